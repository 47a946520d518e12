"""Learns a recogniser's profile from its output beside the gold text."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from arnlu import _core
from arnlu.alignment.confusion import MARKER
from arnlu.alignment.pairs import checked_pair
from arnlu.alignment.words import WordAlignments
from arnlu.parallel.threads import thread_count
from arnlu.records import Row, in_chunks
from arnlu.simulation.profile import DELETED, OUTCOMES, PADDED, REPLACED, RIGHT, START, Profile, WordErrorModel

_RARE = 2  # words seen this often or less stand for those that were never seen
_PRIOR_WORDS = 2.0
_GUESS_SHARE = 0.15
_LONGEST_PHRASE = 8  # words; more than this in one place is other speech, such as a second speaker's


class _Counts:
    def __init__(self) -> None:
        self.outcomes: Counter[tuple[str, int, bool, int]] = Counter()  # word, previous outcome, is last, outcome
        self.heard_as: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.inserted: Counter[str] = Counter()
        self.errors = self.words = 0

    def add(self, gold: str, asr: str, edits: str) -> None:
        said = [gold[start:end].lower() for start, end in _core.word_spans(gold, _core.NORMALISED)]
        previous = START
        for number, (word, (outcome, phrase)) in enumerate(zip(said, _outcomes(asr, edits), strict=True), 1):
            self.outcomes[word, previous, number == len(said), outcome] += 1
            if phrase:
                (self.heard_as[word] if outcome == REPLACED else self.inserted)[phrase] += 1
            previous = outcome


def _outcomes(asr: str, edits: str) -> Iterator[tuple[int, str]]:
    """Each gold word's outcome, with its replacement or what was inserted. Insertions join a replaced neighbour."""
    spans = _core.word_spans(asr, _core.NORMALISED)
    markers = {found.start(1) for found in MARKER.finditer(asr)}

    def phrase(first: int, count: int) -> str:
        text = ""
        previous_end = len(asr)
        for start, end in spans[first : first + min(count, _LONGEST_PHRASE)]:
            if previous_end < start:
                text += " "
            text += f"<{asr[start:end]}>" if start in markers else asr[start:end]
            previous_end = end
        return text.lower()

    heard = 0
    for found in re.finditer("(I*)(SI*|[=D])(I*$)?", edits):
        before, edit, after = found.groups("")
        count = len(found[0].replace("D", ""))  # of ASR words
        if edit[0] == "S":
            yield REPLACED, phrase(heard, count)
        elif edit == "D":
            yield DELETED, ""
        elif before or after:
            yield PADDED, phrase(heard, len(before)) if before else phrase(heard + 1, len(after))
        else:
            yield RIGHT, ""
        heard += count


def learn_profile(rows: Iterable[Row]) -> Profile | None:
    """From rows with `text` and `asr`; None if they hold no error. Case and punctuation are not learnt."""
    counts = _Counts()
    for chunk in in_chunks(rows):
        pairs = [checked_pair(row) for row in chunk]
        # Word for word, not by what was said: that "25" comes out as "twenty five" is worth learning.
        said, heard = tuple(pair.text for pair in pairs), tuple(pair.asr for pair in pairs)
        aligned = WordAlignments(said, heard, _core.NORMALISED, thread_count(None))
        counts.errors += int(aligned.counts[:, 1:].sum())
        counts.words += int(aligned.counts[:, :3].sum())
        edits, bounds = aligned.edits.decode(), aligned.bounds.tolist()
        for index, pair in enumerate(pairs):
            counts.add(pair.text, pair.asr, edits[bounds[index] : bounds[index + 1]])
    return _estimate(counts) if any(outcome != RIGHT for *_, outcome in counts.outcomes) else None


def _estimate(counts: _Counts) -> Profile:
    words = {word: index for index, word in enumerate(dict.fromkeys(key[0] for key in counts.outcomes))}
    seen = np.zeros((len(words), START + 1, 2, len(OUTCOMES)))
    for (word, previous, is_last, outcome), count in counts.outcomes.items():
        seen[words[word], previous, int(is_last), outcome] = count
    by_word = seen.sum((1, 2))
    is_rare = by_word.sum(1) <= _RARE
    overall = (by_word.sum(0) + 0.01) / by_word.sum()
    unseen = by_word[is_rare].sum(0) + _PRIOR_WORDS * overall
    unseen /= unseen.sum()
    odds = by_word + _PRIOR_WORDS * unseen
    odds /= odds.sum(1, keepdims=True)

    rare_phrases = Counter[str]()
    for word, phrases in counts.heard_as.items():
        if is_rare[words[word]]:
            rare_phrases += phrases
    parts = [0.1, 0.0, 0.0]
    for phrase, count in rare_phrases.items():
        parts[min(phrase.count(" "), 2)] += count
    markers = {phrase: float(count) for phrase, count in rare_phrases.items() if MARKER.fullmatch(phrase)}

    def word_model(word: str) -> WordErrorModel:
        phrases = counts.heard_as.get(word, Counter())
        # Replacements that were seen once say how often the next will be a new one.
        return WordErrorModel(
            odds[words[word]].tolist(), dict(phrases), (1 + sum(n == 1 for n in phrases.values())) / 2
        )

    return Profile(
        _context_odds(seen, odds).tolist(),
        {word: word_model(word) for word in words},
        WordErrorModel(unseen.tolist(), markers, 1 + rare_phrases.total() - sum(markers.values())),
        dict(counts.inserted),
        parts,
        _GUESS_SHARE,
        counts.errors / counts.words,
    )


def _context_odds(seen: NDArray[np.float64], word_odds: NDArray[np.float64]) -> NDArray[np.float64]:
    """What the context adds to the words' own odds: fitted, since hard words in a row would pass for a burst."""
    occurrences = seen.sum(-1).reshape(len(seen), -1)  # by word and context
    observed = seen.sum(0).reshape(-1, len(OUTCOMES))
    odds: NDArray[np.float64] = np.ones_like(observed)
    for _ in range(30):
        expected = odds * ((occurrences / (word_odds @ odds.T)).T @ word_odds)
        odds *= (observed + 0.1) / (expected + 0.1)
    return odds.reshape(seen.shape[1:])
