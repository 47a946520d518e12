"""Two ways to join a turn's audio to the text of the state, as what T5's decoder attends to."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, linear, pad

from arnlu.ops.ctc import BLANK, CtcLoss, ctc_loss
from arnlu.ops.hardware import to_device
from arnlu.ops.padding import padded, take, trimmed
from arnlu.tasks.dst.codec import TurnInput
from arnlu.tasks.dst.generator import Generator, Memory

_T5_STATE_SIZE = 0.2  # the spread of its encoder's outputs


class Downsampler(nn.Module):
    """Two strided convolutions over each clip's states. Being given no padding, they cannot depend on the batch."""

    def __init__(self, audio_dim: int, dim: int, width: int, stride: int, dropout: float) -> None:
        super().__init__()
        self.before = nn.LayerNorm(audio_dim)
        self.after = nn.LayerNorm(dim)
        self.dropout = nn.Dropout(dropout)
        self.first = nn.Conv1d(audio_dim, dim, width, stride, width // 2)
        self.second = nn.Conv1d(dim, dim, width, stride, width // 2)

    def forward(self, clips: Sequence[Tensor]) -> list[Tensor]:
        states, lengths = self.dropout(self.before(torch.cat(list(clips)))), list(map(len, clips))
        states, lengths = _convolved(self.first, states, lengths)
        states, lengths = _convolved(self.second, gelu(states), lengths)
        return list(self.after(states).split(lengths))


def _convolved(layer: nn.Conv1d, states: Tensor, lengths: list[int]) -> tuple[Tensor, list[int]]:
    """Clips laid end to end, as one product. A convolution would be planned anew for the length of every clip."""
    (width,), (stride,) = layer.kernel_size, layer.stride
    margins = 0, 0, width // 2, width // 2
    windows = [pad(clip, margins).unfold(0, width, stride).flatten(1) for clip in states.split(lengths)]
    return linear(torch.cat(windows), layer.weight.flatten(1), layer.bias), list(map(len, windows))


class LayerFusion(nn.Module):
    """The paper's: SelfAttention([T5Encoder(text); Conv(AudioEncoder(audio))])."""

    def __init__(self, audio_dim: int, dim: int) -> None:
        super().__init__()
        self.shorten = Downsampler(audio_dim, dim, width=9, stride=3, dropout=0.1)
        heads = max(count for count in range(1, 9) if dim % count == 0)
        self.layer = nn.TransformerEncoderLayer(dim, heads, 4 * dim, 0.0, "gelu", batch_first=True, norm_first=True)
        # It starts as the identity, so a trained text tracker still reads its text.
        for projection in (self.layer.self_attn.out_proj, self.layer.linear2):
            nn.init.zeros_(projection.weight)
            nn.init.zeros_(projection.bias)

    def frames(self, states: Sequence[Tensor]) -> list[Tensor]:
        """What `forward` takes of each clip."""
        frames: list[Tensor] = self.shorten(states)
        return frames

    def forward(self, generator: Generator, turns: Sequence[TurnInput], frames: Sequence[Tensor | None]) -> Memory:
        memory = generator.read(turns)
        texts = (memory.states / _T5_STATE_SIZE).split(memory.lengths)
        inputs = [
            text if audio is None else torch.cat([text, audio]) for text, audio in zip(texts, frames, strict=True)
        ]
        grid, mask = padded(inputs)
        lengths = list(map(len, inputs))
        states = torch.cat(trimmed(self.layer(grid, src_key_padding_mask=~mask), lengths))
        return Memory(states * _T5_STATE_SIZE, lengths, memory.sources)


class FrameLogits(NamedTuple):
    """One clip's scores for the blank and each token."""

    on_device: Tensor
    on_host: Tensor  # a copy with no gradient, from which the runs are read


class TokenFusion(nn.Module):
    """Audio as soft tokens in the place of the user's words, which a text tracker can read with little to learn.

    CTC on the transcripts teaches which token each frame is. A run of frames that agree becomes one vector: the mean
    of the tokens' vectors, weighted by their probabilities, so the tracker sees the doubt and its loss reaches the
    audio.
    """

    def __init__(self, audio_dim: int, dim: int, tokens: Sequence[int]) -> None:
        super().__init__()
        self.shorten = Downsampler(audio_dim, dim, width=5, stride=2, dropout=0.2)
        self._tokens = list(tokens)
        self._units = {token: unit for unit, token in enumerate(self._tokens, BLANK + 1)}
        self.classifier = nn.Linear(dim, len(tokens) + 1)

    def frames(self, states: Sequence[Tensor]) -> list[FrameLogits]:
        """What `forward` takes of each clip. This is the one time that a step waits for the device."""
        frames = self.shorten(states)
        lengths = list(map(len, frames))
        logits = self.classifier(torch.cat(frames)).float()
        return list(map(FrameLogits, logits.split(lengths), logits.detach().cpu().split(lengths)))

    def transcript_loss(self, frames: Sequence[FrameLogits], transcripts: Sequence[Sequence[int]]) -> CtcLoss:
        targets = [[self._units[token] for token in tokens if token in self._units] for tokens in transcripts]
        on_device, on_host = zip(*frames, strict=True)
        return ctc_loss(torch.cat(on_device), torch.cat(on_host), list(map(len, on_host)), targets)

    def forward(self, generator: Generator, turns: Sequence[TurnInput], frames: Sequence[FrameLogits | None]) -> Memory:
        sources = [turn.source for turn in turns]
        table = generator.vectors(self._tokens)
        texts = generator.input_vectors(turns).split(list(map(len, sources)))
        inputs, copyable = [], []
        for text, source, logits in zip(texts, sources, frames, strict=True):
            if logits is not None:
                probs, tokens = self._soft_tokens(logits)
                text = torch.cat([text[:-1], (probs @ table).to(text.dtype), text[-1:]])  # before the end token
                source = (*source, *tokens)
            inputs.append(text)
            copyable.append(source)
        return generator.encode(torch.cat(inputs), list(map(len, inputs)), copyable)

    def _soft_tokens(self, logits: FrameLogits) -> tuple[Tensor, list[int]]:
        """For each run of frames that is not blank: the tokens' probabilities, and the likeliest token."""
        units, runs = logits.on_host.argmax(1).unique_consecutive(return_inverse=True)
        spoken = (units != BLANK).nonzero()[:, 0]
        probs = logits.on_device.softmax(-1)[:, BLANK + 1 :]
        sums = probs.new_zeros(len(units), len(self._tokens)).index_add(0, to_device(runs, probs.device), probs)
        sums = take(sums, spoken)
        return sums / sums.sum(1, keepdim=True), [self._tokens[unit - BLANK - 1] for unit in units[spoken].tolist()]
