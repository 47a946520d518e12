"""What a text model reads: a recogniser's hypotheses, with their probabilities and their words."""

from typing import Annotated, NamedTuple

import msgspec

Prob = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Word(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One entry of a row's `asr_words`."""

    start: int  # offsets into the hypothesis
    end: int
    time: tuple[float, float] | None = None  # seconds
    confidence: Prob | None = None
    speaker: str | int | None = None


class Hypothesis(NamedTuple):
    """One guess at what was said. A recogniser that gives no probability or words leaves them out."""

    text: str
    prob: float | None = None
    words: tuple[Word, ...] = ()


class Hypotheses(tuple[Hypothesis, ...]):
    """All the guesses at one utterance, best first. There is at least one; gold text is the only one of its kind."""

    __slots__ = ()

    @property
    def text(self) -> str:
        """The best hypothesis, into which predicted offsets point."""
        return self[0].text
