"""Which of a catalogue's matches to write into a transcript."""

import math
import re
import unicodedata
from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from arnlu.languages.pinyin import has_chinese, likeness_of_changes
from arnlu.values.catalogue import Match
from arnlu.values.edits import Replacement

MIN_SCORE = 0.11
"""For rare words. It is far below a half, since rare words that sound like an entry were mostly misheard anyway."""

# The log frequency from which a word counts as common: about the first 2,500 English words, and the first 9,000.
# A glossary is held to the stricter one, since its mistake would be made in every row that has the word.
COMMON_FOR_ROW, COMMON_FOR_GLOSSARY = -11, -13

_LEAST_PINYIN_LIKENESS = 0.6
_MOST_SURE = 0.999  # so that odds are finite
_PUNCTUATION_OR_SPACE = re.compile(r"[^\w'&+#%@$]+")
_ACCENT = re.compile("[\u0300-\u036f]")
_NOT_DIGIT = re.compile(r"\D")


def _plain(text: str) -> str:
    return _PUNCTUATION_OR_SPACE.sub(" ", text.casefold().replace("’", "'")).strip()


def _is_rightly_heard(heard: str, form: str) -> bool:
    """Case and punctuation are no mishearing, and nor are a plural, accents that the list lacks, or "Q2" for "Q3"."""
    heard, form = _plain(heard), _plain(form)
    heard_digits, form_digits = _NOT_DIGIT.sub("", heard), _NOT_DIGIT.sub("", form)
    is_another_number = bool(heard_digits and form_digits and heard_digits != form_digits)
    unaccented = _ACCENT.sub("", unicodedata.normalize("NFD", heard))
    return unaccented == form or heard in (form, f"{form}s", f"{form}es") or is_another_number


def _min_score(log_frequency: float, log_common: float) -> float:
    """Replacing a word that was right does harm, and a common word is mostly right. So it needs higher odds."""
    odds = MIN_SCORE / (1 - MIN_SCORE) * math.exp(max(0.0, log_frequency - log_common))
    return odds / (1 + odds)


def as_replacements(matches: Iterable[Match], log_common: float) -> list[Replacement]:
    """A synonym stays a synonym: a transcript holds what was said."""
    return [
        Replacement(match.start, match.end, match.form, match.score, _min_score(match.log_background, log_common))
        for match in matches
    ]


def from_glossary(text: str, matches: Iterable[Match]) -> list[Replacement]:
    """`as_replacements`, for the matches of a glossary in `text`.

    There are no frequencies of Chinese words, so a common ending such as "hospital" would count as strong evidence.
    The characters that would change must therefore sound alike.
    """
    replacements = []
    for match in matches:
        log_common = COMMON_FOR_GLOSSARY
        if has_chinese(match.form):
            likeness = likeness_of_changes(text[match.start : match.end], match.form)
            if likeness < _LEAST_PINYIN_LIKENESS:
                continue
            if likeness == 1:
                log_common = COMMON_FOR_ROW
        replacements += as_replacements([match], log_common)
    return replacements


def choose(text: str, candidates: Iterable[Replacement]) -> list[Replacement]:
    """The likeliest candidates that do not overlap, in the order of the text, less those that would change nothing."""
    taken: list[tuple[int, int]] = []
    chosen = []
    for candidate in sorted(candidates, key=lambda candidate: -candidate.score):
        start, end, form, score, min_score = candidate
        heard = text[start:end]
        is_rightly_heard = _is_rightly_heard(heard, form)
        index = bisect_right(taken, (end, 0))
        if (score < min_score and not is_rightly_heard) or (index > 0 and taken[index - 1][1] > start):
            continue
        insort(taken, (start, end))  # words that were rightly heard are taken too, which protects them
        if not is_rightly_heard:
            is_capitalised = heard[0].isupper() and form.islower()
            chosen.append(candidate._replace(text=form[0].upper() + form[1:]) if is_capitalised else candidate)
    return sorted(chosen)


def pooled(hypotheses: Sequence[str], candidates: Sequence[Sequence[Replacement]]) -> list[Replacement]:
    """Candidates for the first hypothesis, from those of all. Each hypothesis adds its odds, weighted by 1 / rank."""
    total_weight = sum(1 / rank for rank in range(1, len(hypotheses) + 1))
    odds: defaultdict[tuple[int, int, str], float] = defaultdict(float)
    min_scores: dict[tuple[int, int, str], float] = {}  # as for the best hypothesis that has the candidate
    for rank, (hypothesis, found) in enumerate(zip(hypotheses, candidates, strict=True), 1):
        for start, end, form, score, min_score in found if rank == 1 else _moved(found, hypothesis, hypotheses[0]):
            prob = min(score, _MOST_SURE)
            odds[start, end, form] += prob / (1 - prob) / rank / total_weight
            min_scores.setdefault((start, end, form), min_score)
    return [Replacement(*key, total / (1 + total), min_scores[key]) for key, total in odds.items()]


def _moved(candidates: Sequence[Replacement], source: str, target: str) -> Iterator[Replacement]:
    """Candidates in `source`, each over the words of `target` that lie in its place."""
    if not candidates:
        return
    from arnlu.alignment.words import align_words  # rows with one hypothesis start sooner without NumPy

    aligned = align_words([source], [target], normalise=True, threads=1)[0]
    steps = [index for index, word in enumerate(aligned) if word.reference_span]
    source_ends = [word.reference_span[1] for word in aligned if word.reference_span]
    source_starts = [word.reference_span[0] for word in aligned if word.reference_span]
    for candidate in candidates:
        first, last = bisect_right(source_ends, candidate.start), bisect_right(source_starts, candidate.end - 1) - 1
        if first > last:
            continue
        # One word is often heard as several, so words that only the target has belong to a neighbour that differs.
        begin, end = steps[first], steps[last] + 1
        while aligned[steps[first]].edit != "=" and begin > 0 and aligned[begin - 1].edit == "I":
            begin -= 1
        while aligned[steps[last]].edit != "=" and end < len(aligned) and aligned[end].edit == "I":
            end += 1
        spans = [word.hypothesis_span for word in aligned[begin:end] if word.hypothesis and word.hypothesis_span]
        if spans:
            yield candidate._replace(start=spans[0][0], end=spans[-1][1])
