"""The shapes of the classes that plugins provide. Tasks subclass `arnlu.tasks.base.Task` instead."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from torch import Tensor

    from arnlu.records import Row
    from arnlu.records.hypotheses import Hypothesis


class Encoder(Protocol):
    """A `torch.nn.Module`, built as `Class(source)`: a hub id, a folder that `save` wrote, or None for its default.

    It may also have `pool(batch) -> Tensor`, one vector an input. Without it, tasks average the states.
    With `fp16_is_safe = True`, it runs in fp16 on a GPU that has no bf16.
    """

    dim: int
    modality: str  # "text" or "audio"

    def prepare(self, inputs: Sequence[Any]) -> Any:
        """Whatever `forward` takes, on the encoder's device. No input may be cut short."""

    def __call__(self, batch: Any) -> tuple[Tensor, Tensor]:
        """`forward`: states of shape (inputs, length, dim), and a mask that is true where they are not padding."""

    def save(self, folder: Path) -> None:
        """Write all that is needed to build this encoder again with no network."""


@runtime_checkable
class WordEncoder(Protocol):
    """What a text encoder needs besides, to serve the entity tasks. They keep the offsets and lay out the windows."""

    @property
    def room(self) -> int:
        """The most tokens in a window, special tokens apart."""

    def word_ids(self, words: Sequence[str]) -> Sequence[Sequence[int]]:
        """Each word's tokens. A word begins with a space where the text has one before it."""

    def read(self, windows: Sequence[Sequence[int]]) -> tuple[Any, Any]:
        """A vector for each window, such as [CLS], and the states of all the windows' own tokens, end to end."""


class ClipReader(Protocol):
    """An audio encoder as a task is given it: wrapped so that it takes clips. Plugins do not implement this."""

    def clip_states(self, clips: Sequence[Any]) -> list[Tensor]:
        """Each clip's (frames, dim) states."""


@runtime_checkable
class Writer(Protocol):
    """What a text encoder needs besides, to serve state tracking: a decoder. Sequences are laid end to end."""

    dim: int
    vocabulary_size: int
    start_token: int
    end_token: int
    dropout: float  # the task sets it

    def word_ids(self, words: Sequence[str]) -> Sequence[Sequence[int]]:
        """As for `WordEncoder`."""

    def text_of(self, ids: Sequence[int]) -> str: ...

    def input_vectors(self, ids: Tensor) -> Tensor: ...

    def output_vectors(self, ids: Tensor) -> Tensor:
        """Their products with a state of the decoder are the tokens' logits."""

    def encode(self, vectors: Tensor, lengths: Sequence[int]) -> Tensor: ...

    def decoder(self, memory: Tensor, lengths: Sequence[int]) -> Any:
        """`decoder(vectors, lengths)` gives the next tokens' states; `decoder.keep(indices)` drops other sequences."""


class Scorer(Protocol):
    """Scores that are functions of summed counts, which is what lets any of them be bootstrapped.

    Built with no arguments. One that has `normalisation`, a sentence, gets `normalise = True` if the user asks.
    One that has `checked(rows)` is given a scored file's rows to pass on, and may refuse them.
    """

    headline: str  # the score that chooses the best epoch

    def count(self, row: Row, prediction: Mapping[str, Any] | None) -> Mapping[Hashable, float]:
        """What one labelled row adds to the counts. No prediction is a wrong one."""

    def scores(self, totals: Mapping[Any, NDArray[np.float64]]) -> Mapping[Any, NDArray[np.float64]]:
        """Scores from 0 to 1, by name or by (label, name).

        Each array holds the value on the data as it is, then one for each resample.
        """


class AsrBackend(Protocol):
    """A speech recogniser, built as `Class(source)`.

    It is never given silence, or a clip longer than its `max_seconds` (30 if it has none). These members are optional:

    - `use_device(name: str)` is called first, if the user named a device, such as "cpu" or "cuda:1".
    - `configure(*, language: str | None, nbest: int)` is called next.
    - `time_words()` is called next, if the user asked for `asr_words`. Each best hypothesis should then have `words`.
    - `use_bias(bias: Bias | None)` is called before every batch. `bias.bonus(text)` is what to add to a text's
      log-probability, and `bias.start()` gives it piece by piece, for a search. None asks for no bias.
    - `batch_factor: int` asks for that many times the usual batch, which is 16 clips or 120 seconds.
    - `transcribe_in(clips, languages) -> (hypotheses, languages)` is called in place of `transcribe`, so that a long
      recording is heard in one language. Each clip comes with a language, or with None to have it detected.
    """

    sample_rate: int

    def transcribe(self, clips: Sequence[NDArray[np.float32]]) -> Sequence[Sequence[str | Hypothesis]]:
        """For each mono clip, a list of its hypotheses, best first: strings, or `Hypothesis(text, prob)`."""


class TtsBackend(Protocol):
    """A voice, built as `Class(source)`."""

    sample_rate: int

    def speak(self, text: str) -> NDArray[np.float32]:
        """Mono samples from -1 to 1. The text is not blank."""
