"""A backend's hypotheses: checked, joined across the windows of a recording, and written as a row's fields."""

import math
from collections.abc import Iterable, Sequence

from msgspec import to_builtins
from msgspec.structs import replace

from arnlu.records import Record
from arnlu.records.hypotheses import Hypothesis, Word

_PROB_DIGITS = 4  # significant ones; those after them depend on the batch


def as_hypotheses(result: object) -> list[Hypothesis]:
    """What a backend returned for one clip. A ValueError says what it should have been."""
    if not isinstance(result, list | tuple) or isinstance(result, Hypothesis):
        raise ValueError("a list of hypotheses for each clip")
    hypotheses = []
    for given in result:
        hypothesis = Hypothesis(given) if isinstance(given, str) else given
        if not isinstance(hypothesis, Hypothesis) or not isinstance(hypothesis.text, str):
            raise ValueError("strings or Hypothesis objects")
        text, prob, words = hypothesis
        if prob is not None and not 0 <= prob <= 1:
            raise ValueError(f"probabilities from 0 to 1, not {prob}")
        if not all(0 <= word.start < word.end <= len(text) for word in words):
            raise ValueError("words that lie within their text")
        hypotheses.append(Hypothesis(text, None if prob is None else float(prob), tuple(words)))
    return hypotheses


def delayed(hypothesis: Hypothesis, seconds: float) -> Hypothesis:
    """With its words' times later by `seconds`."""
    words = (
        replace(word, time=(round(word.time[0] + seconds, 3), round(word.time[1] + seconds, 3))) if word.time else word
        for word in hypothesis.words
    )
    return hypothesis._replace(words=tuple(words))


def joined(windows: Sequence[Sequence[Hypothesis]]) -> list[Hypothesis]:
    """Consecutive windows' hypotheses as those of the whole: the best of each, then the second best, and so on."""
    windows = [window for window in windows if window]
    if not windows:
        return [Hypothesis("")]
    return distinct(
        _end_to_end([window[rank] if rank < len(window) else window[0] for window in windows])
        for rank in range(max(map(len, windows)))
    )


def distinct(hypotheses: Iterable[Hypothesis]) -> list[Hypothesis]:
    """The first that has each text."""
    by_text: dict[str, Hypothesis] = {}
    for hypothesis in hypotheses:
        by_text.setdefault(hypothesis.text, hypothesis)
    return list(by_text.values())


def _end_to_end(parts: Sequence[Hypothesis]) -> Hypothesis:
    texts: list[str] = []
    words: list[Word] = []
    offset = 0
    for part in parts:
        if not (text := part.text.strip()):
            continue
        indent = len(part.text) - len(part.text.lstrip())
        for word in part.words:
            start, end = max(0, word.start - indent), min(len(text), word.end - indent)
            if start < end:
                words.append(replace(word, start=offset + start, end=offset + end))
        texts.append(text)
        offset += len(text) + 1
    probs = [part.prob for part in parts if part.prob is not None]
    return Hypothesis(" ".join(texts), math.prod(probs) if len(probs) == len(parts) else None, tuple(words))


def asr_fields(hypotheses: Sequence[Hypothesis], *, with_nbest: bool) -> Record:
    best, *others = hypotheses
    fields: Record = {"asr": best.text}
    if with_nbest:
        fields["nbest"] = [other.text for other in others]
    probs = [hypothesis.prob for hypothesis in hypotheses]
    if None not in probs:
        fields["asr_scores"] = [float(f"{prob:.{_PROB_DIGITS}g}") for prob in probs]
    if best.words:
        fields["asr_words"] = [
            to_builtins(word) | ({"time": list(word.time)} if word.time else {}) for word in best.words
        ]
    return fields
