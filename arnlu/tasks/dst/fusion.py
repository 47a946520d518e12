"""Two ways to join a turn's audio to the text of the state, as what T5's decoder attends to."""

from collections.abc import Sequence
from itertools import chain

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from arnlu.ops.padding import padded
from arnlu.tasks.ctc import BLANK, ctc_losses
from arnlu.tasks.dst.codec import Tokens
from arnlu.tasks.dst.generator import Generator, Memory

_T5_STATE_SIZE = 0.2  # the spread of its encoder's outputs


class Shortener(nn.Module):
    """Two strided convolutions over one clip's states. Being given no padding, they cannot depend on the batch."""

    def __init__(self, audio_dim: int, dim: int, width: int, stride: int, dropout: float) -> None:
        super().__init__()
        self.before, self.after, self.dropout = nn.LayerNorm(audio_dim), nn.LayerNorm(dim), nn.Dropout(dropout)
        self.first, self.second = (nn.Conv1d(size, dim, width, stride, width // 2) for size in (audio_dim, dim))

    def forward(self, states: Tensor) -> Tensor:
        frames: Tensor = self.after(self.second(gelu(self.first(self.dropout(self.before(states)).T))).T)
        return frames


class LayerFusion(nn.Module):
    """The paper's: SelfAttention([T5Encoder(text); Conv(AudioEncoder(audio))])."""

    def __init__(self, audio_dim: int, dim: int) -> None:
        super().__init__()
        self.shorten = Shortener(audio_dim, dim, width=9, stride=3, dropout=0.1)
        heads = max(count for count in range(1, 9) if dim % count == 0)
        self.layer = nn.TransformerEncoderLayer(dim, heads, 4 * dim, 0.0, "gelu", batch_first=True, norm_first=True)
        # It starts as the identity, so a trained text tracker still reads its text.
        for last in (self.layer.self_attn.out_proj, self.layer.linear2):
            nn.init.zeros_(last.weight)
            nn.init.zeros_(last.bias)

    def forward(self, generator: Generator, sources: Sequence[Tokens], frames: Sequence[Tensor | None]) -> Memory:
        text = generator.read(sources)
        parts = zip((text.states / _T5_STATE_SIZE).split(text.lengths), frames, strict=True)
        grid, mask = padded([read if heard is None else torch.cat([read, heard]) for read, heard in parts])
        states = self.layer(grid, src_key_padding_mask=~mask)[mask] * _T5_STATE_SIZE
        return Memory(states, mask.sum(1).tolist(), sources)


class TokenFusion(nn.Module):
    """Audio as soft tokens in the place of the user's words, which a text tracker can read with little to learn.

    CTC on the transcripts teaches which token each frame is. A run of frames that agree becomes one vector: the mean
    of the tokens' own, weighted by their chances, so the tracker sees the doubt and its loss reaches the audio.
    """

    def __init__(self, audio_dim: int, dim: int, tokens: Sequence[int]) -> None:
        super().__init__()
        self.shorten = Shortener(audio_dim, dim, width=5, stride=2, dropout=0.2)
        self._tokens = list(tokens)
        self._units = {token: unit for unit, token in enumerate(self._tokens, BLANK + 1)}
        self.classifier = nn.Linear(dim, len(tokens) + 1)

    def transcript_losses(self, frames: Sequence[Tensor], transcripts: Sequence[Sequence[int]]) -> Tensor:
        targets = [[self._units[token] for token in own if token in self._units] for own in transcripts]
        return ctc_losses(self.classifier(torch.cat(list(frames))).split(list(map(len, frames))), targets)

    def forward(self, generator: Generator, sources: Sequence[Tokens], frames: Sequence[Tensor | None]) -> Memory:
        table = generator.vectors(self._tokens)
        texts = generator.vectors(chain.from_iterable(sources)).split(list(map(len, sources)))
        inputs, heard = [], []
        for text, source, own in zip(texts, sources, frames, strict=True):
            chances = table.new_zeros(0, len(table)) if own is None else self._token_chances(own)
            inputs.append(torch.cat([text[:-1], (chances @ table).to(text.dtype), text[-1:]]))  # before the end token
            heard.append((*source, *(self._tokens[unit] for unit in chances.argmax(1).tolist())))
        return generator.encode(torch.cat(inputs), list(map(len, inputs)), heard)

    def _token_chances(self, frames: Tensor) -> Tensor:
        chances = self.classifier(frames).float().softmax(-1)
        units, runs = chances.argmax(1).unique_consecutive(return_inverse=True)
        sums = chances.new_zeros(len(units), len(self._tokens)).index_add(0, runs, chances[:, BLANK + 1 :])
        sums = sums[units != BLANK]
        result: Tensor = sums / sums.sum(1, keepdim=True)
        return result
