"""Draft transcripts for recordings that have only states: a recogniser's text, with the labels' values put in.

From states alone, a tracker must find out both where each value is said and how it sounds, and a few hundred
recordings let it learn them by heart first. A transcript, even a rough one, teaches each word by itself.
"""

from collections.abc import Collection, Sequence
from random import Random
from typing import NamedTuple

from arnlu.records import Row
from arnlu.records.dialogues import DONT_CARE, in_dialogues, state_of
from arnlu.tasks.dst.settings import DstSettings
from arnlu.values.catalogue import MAX_ENTRY_CHARACTERS, Catalogue, Match
from arnlu.values.edits import EditedText, Replacement

FEWEST_TO_TUNE = 20  # recordings with transcripts, for Whisper's decoder to learn from

_MENTION_RATE, _MIN_SCORE = 0.2, 1e-3  # so that the search gives every run of words that might be the value
_LEAST_LIKENESS = -3.0  # in nats a character. Gibberish is likelier as any value than as itself, and fails this
_LEAST_EVIDENCE = 1.0  # in nats: how much likelier the words are if the value was said, than if it was not


class Draft(NamedTuple):
    text: str
    values_found: int


def has_transcript(row: Row) -> bool:
    return row.fields.get("text") is not None or row.fields.get("asr") is not None


def lacks_agents_words(row: Row) -> bool:
    """Whether the turn's clip begins with the agent's speech, of which there is no transcript."""
    return row.fields.get("agent_audio") is not None and not row.fields.get("agent")


def turns_to_draft(rows: Sequence[Row], settings: DstSettings, most: int | None) -> dict[int, set[str]]:
    """The values that each recorded turn sets, by the index of its row, if it has no transcript and would use one."""
    recorded = [index for index, row in enumerate(rows) if row.fields.get("audio") is not None]
    if settings.fusion == "layer" or (settings.fusion is None and len(recorded) < FEWEST_TO_TUNE):
        return {}
    if any(map(lacks_agents_words, rows)):
        return {}
    lacking = [index for index in recorded if not has_transcript(rows[index])]
    if most is not None and len(lacking) > most:
        lacking = sorted(Random(0).sample(lacking, most))
    new_values = {}
    for indices in in_dialogues(rows):
        states = [state_of(rows[index]) for index in indices]
        for index, before, after in zip(indices, [{}, *states], states, strict=False):
            new_values[index] = {value for slot, value in after.items() if value not in (before.get(slot), DONT_CARE)}
    return {index: new_values[index] for index in lacking}


def drafted(heard: str, values: Collection[str], language: str) -> Draft:
    """A recogniser's text, with each value in the place of the words that sound most like it, if any do.

    Args:
        heard: What the recogniser wrote.
        values: Those that the turn sets.
        language: A code such as "en".

    >>> drafted("A light rose 12 ounce coffee.", ["light roast", "twelve ounce", "soy milk"], "en")
    Draft(text='A light roast twelve ounce coffee.', values_found=2)
    """
    matches = [
        match
        for value in sorted(values)
        if len(value) <= MAX_ENTRY_CHARACTERS
        for match in Catalogue([value], language=language).find([heard], rate=_MENTION_RATE, min_score=_MIN_SCORE)[0]
        if _evidence(match) >= _LEAST_EVIDENCE and match.log_likelihood >= _LEAST_LIKENESS * len(value)
    ]
    chosen: list[Match] = []
    for match in sorted(matches, key=_evidence, reverse=True):
        if not any(_is_rival(match, other) for other in chosen):
            chosen.append(match)
    replacements = sorted(Replacement(match.start, match.end, match.value, match.score) for match in chosen)
    return Draft(EditedText(heard, replacements).new, len(chosen))


def _evidence(match: Match) -> float:
    return match.log_likelihood - match.log_background


def _is_rival(first: Match, second: Match) -> bool:
    return first.value == second.value or (first.start < second.end and second.start < first.end)
