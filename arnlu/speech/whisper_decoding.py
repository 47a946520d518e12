"""What a search asks of Whisper's decoder, and the two ways to answer: through torch, and in 8 bits."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from arnlu.encoders.internals.whisper_decoder import Decoder
from arnlu.encoders.internals.whisper_int8 import Int8Whisper
from arnlu.encoders.internals.whisper_padding import Frames
from arnlu.ops.hardware import to_device
from arnlu.speech.beams import BeamSearch
from arnlu.speech.biased_beams import BiasedSearch

_DEAD = -1  # as a parent, for a beam that costs nothing

Search = BeamSearch | BiasedSearch


class NextTokens(NamedTuple):
    """Log-probabilities among the tokens of text and the end token. Those that Whisper suppresses have -inf."""

    tokens: NDArray[np.int64]  # (clips, beams, count), each beam's likeliest first
    log_probs: NDArray[np.float32]  # of `tokens`
    favoured_log_probs: NDArray[np.float32]  # (clips, beams, favoured)


class Decoding(Protocol):
    """A batch of clips, part of the way through their transcripts. Only `next_tokens` waits for the device."""

    def feed(self, tokens: Tensor | ArrayLike) -> None:
        """Give each beam its latest token: (clips, beams). A clip has one beam until `keep` is called."""

    def logits(self) -> Tensor:
        """Of every token, marks included, on the device: (clips, beams, vocabulary). This is for the prompt."""

    def next_tokens(self, count: int, favoured: NDArray[np.int64] | None = None) -> NextTokens:
        """Each beam's `count` likeliest tokens, and the log-probabilities of `favoured` however unlikely they are.

        `favoured` is (tokens,) for all beams alike, or (clips, beams, tokens).
        """

    def keep(self, clips: Sequence[int], parents: Sequence[Sequence[int]]) -> None:
        """Go on with `clips`, and for each with these of its beams. A clip may move only to an ended one's index.

        A parent of -1 makes a dead beam, which may be fed any token and gives every next one a log-probability of -inf.
        """


class TorchDecoding:
    """`suppressions` is what to add to the first token's logits, and to those of later ones."""

    def __init__(self, decoder: Decoder, suppressions: Tensor) -> None:
        self._decoder, self._device = decoder, suppressions.device
        self._suppression, self._later_suppression = suppressions
        self._states = torch.empty(0)
        self._is_dead = np.zeros((1, 1, 1), bool)

    def feed(self, tokens: Tensor | ArrayLike) -> None:
        tokens = tokens if isinstance(tokens, Tensor) else np.asarray(tokens)
        self._states = self._decoder.step(to_device(tokens, self._device))

    def logits(self) -> Tensor:
        return self._decoder.logits(self._states)

    def next_tokens(self, count: int, favoured: NDArray[np.int64] | None = None) -> NextTokens:
        log_probs = (self.logits()[..., : len(self._suppression)] + self._suppression).log_softmax(-1)
        self._suppression = self._later_suppression
        best, tokens = log_probs.topk(min(count, log_probs.shape[2]))
        parts = [tokens.float(), best]  # tokens are exact as floats, so one read fetches all
        if favoured is not None:
            parts.append(log_probs.gather(2, to_device(favoured, self._device).expand(*log_probs.shape[:2], -1)))
        found, scores, others = np.split(torch.cat(parts, 2).cpu().numpy(), [best.shape[2], 2 * best.shape[2]], 2)
        scores, others = (np.where(self._is_dead, np.float32(-np.inf), part) for part in (scores, others))
        return NextTokens(found.astype(np.int64), scores, others)

    def keep(self, clips: Sequence[int], parents: Sequence[Sequence[int]]) -> None:
        self._is_dead = np.array(parents)[..., None] < 0
        beams = (np.array(clips)[:, None] * self._states.shape[1] + np.maximum(parents, 0)).flatten()
        self._decoder.keep(clips, to_device(beams, self._device))


class Int8Decoding:
    """Here a dead beam costs nothing."""

    def __init__(self, model: Int8Whisper, audio: Iterable[Frames], suppressions: Tensor) -> None:
        self._model, self._decoding = model, model.start(audio)
        self._suppression, self._later_suppression = suppressions.numpy()
        self._position = 0
        self._shape: tuple[int, ...] = ()

    def feed(self, tokens: Tensor | ArrayLike) -> None:
        tokens = np.asarray(tokens, np.int64)
        self._decoding.feed(self._model.embed(tokens, self._position))
        self._position, self._shape = self._position + 1, tokens.shape

    def logits(self) -> Tensor:
        return torch.from_numpy(self._decoding.logits())

    def next_tokens(self, count: int, favoured: NDArray[np.int64] | None = None) -> NextTokens:
        suppression, self._suppression = self._suppression, self._later_suppression
        favoured = np.empty(0, np.int64) if favoured is None else favoured
        favoured = np.broadcast_to(favoured, (*self._shape, favoured.shape[-1]))
        return NextTokens(*self._decoding.next_tokens(suppression, min(count, len(suppression)), favoured))

    def keep(self, clips: Sequence[int], parents: Sequence[Sequence[int]]) -> None:
        self._decoding.keep(clips, parents)


def run_searches(decoding: Decoding, searches: Sequence[Search], count: int) -> None:
    """Take each clip's search to its end, from the prompt. It is offered each beam's `count` likeliest tokens."""
    active = searches
    while True:
        tokens, log_probs, _ = decoding.next_tokens(count)
        parents = [search.advance(*rows) for search, *rows in zip(active, tokens, log_probs, strict=True)]
        if not (clips := _compacted([bool(beams) for beams in parents])):
            return
        active = [active[clip] for clip in clips]
        most = max(map(len, parents))
        decoding.keep(clips, [_padded(parents[clip], most, _DEAD) for clip in clips])
        decoding.feed([_padded([beam.tokens[-1] for beam in search.live], most, 0) for search in active])


def _padded(values: list[int], length: int, filler: int) -> list[int]:
    return values + [filler] * (length - len(values))


def _compacted(goes_on: Sequence[bool]) -> list[int]:
    """The clips that go on. The last of them fill the gaps of those that ended, so that the rest need not move."""
    remaining = [clip for clip, is_active in enumerate(goes_on) if is_active]
    count = len(remaining)
    return [index if goes_on[index] else remaining.pop() for index in range(count)]
