"""Which of the labels' changes the ASR text shows. To be taught any other would teach a tracker to guess."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from rapidfuzz.fuzz import partial_ratio

from arnlu.alignment.confusion import fold
from arnlu.records.dialogues import DONT_CARE, State, count_values
from arnlu.records.hypotheses import Hypothesis
from arnlu.tasks.dst.codec import Exchange
from arnlu.tasks.dst.doubts import readings
from arnlu.tasks.dst.replacement import mentions

_SHORTEST_TELLING = 3  # characters; a digit in the text may count something else
_LEAST_LIKENESS = 80  # of 100, as "center" has to "centre"
_FEWEST_REPEATS = 3  # of a mishearing, for it to be learnt
_MOST_RIVALS = 20


class Transition(NamedTuple):
    before: State
    after: State


class LabelledTurn(NamedTuple):
    gold: Exchange
    asr: Exchange
    labels: Transition


class _Mishearing(NamedTuple):
    value: str | None
    heard: str  # in the place of the value, or of the whole turn if the value was not said word for word


def user_shows(exchange: Exchange, value: str) -> bool:
    """Whether the user's words, or an alternative for them, have the value or a near spelling of it."""
    return len(value) >= _SHORTEST_TELLING and any(
        partial_ratio(value.lower(), text.lower().center(len(value) + 2), score_cutoff=_LEAST_LIKENESS)
        for text in readings(exchange.user, exchange.doubts)
    )


def agent_shows(exchange: Exchange, value: str, slot_values: Sequence[str]) -> bool:
    """Whether the agent names this value alone. "Cheap or expensive?" shows neither."""
    agent = exchange.agent.lower()
    if len(value) < _SHORTEST_TELLING or not mentions(agent, value):
        return False
    rest = agent.replace(value.lower(), " ")
    return not any(mentions(rest, rival) for rival in slot_values[:_MOST_RIVALS])


def shown_transitions(dialogues: Sequence[Sequence[LabelledTurn]]) -> list[list[Transition]]:
    """Each turn's states, for a tracker that makes every change which the ASR text shows, and no other.

    A value that the recogniser lost stays out of the state until a later turn shows it. A mishearing that recurs is
    a way of showing the value, and can be learnt.
    """
    counts = count_values(turn.labels.after for dialogue in dialogues for turn in dialogue)
    values = {slot: [value for value, _ in counts[slot].most_common(_MOST_RIVALS)] for slot in counts}
    misheard = [[dict(_misheard_changes(turn, values)) for turn in dialogue] for dialogue in dialogues]
    repeats = Counter(mishearing for dialogue in misheard for turn in dialogue for mishearing in turn.values())

    def lost_slots(turn: Mapping[str, _Mishearing]) -> set[str]:
        return {slot for slot, found in turn.items() if not found.heard or repeats[found] < _FEWEST_REPEATS}

    return [
        list(_transitions(dialogue, list(map(lost_slots, turns)), values))
        for dialogue, turns in zip(dialogues, misheard, strict=True)
    ]


def _transitions(
    dialogue: Sequence[LabelledTurn], lost_slots: Sequence[set[str]], values: Mapping[str, Sequence[str]]
) -> Iterator[Transition]:
    stale: dict[str, str | None] = {}  # what the tracker holds in the slots whose change it has missed
    for (gold, asr, (before, after)), lost in zip(dialogue, lost_slots, strict=True):
        held = with_values(before, stale)
        for slot in list(stale):
            is_replaced = before.get(slot) != after.get(slot)
            if is_replaced or user_shows(asr, after[slot]) or agent_shows(asr, after[slot], values[slot]):
                del stale[slot]
        missed = {slot: held.get(slot) for slot in sorted(lost)}
        yield Transition(held, with_values(after, stale | missed))
        # Whether a later turn repeats a paraphrase, such as "I don't care", is not known. So the label's value is used.
        stale |= {slot: value for slot, value in missed.items() if slot in after and user_shows(gold, after[slot])}


def with_values(state: State, values: Mapping[str, str | None]) -> State:
    """None unsets a slot."""
    return {slot: value for slot, value in {**state, **values}.items() if value is not None} if values else state


def _misheard_changes(turn: LabelledTurn, values: Mapping[str, Sequence[str]]) -> Iterator[tuple[str, _Mishearing]]:
    gold, asr, (before, after) = turn
    if asr.clip or asr.user == gold.user:
        return
    for slot in before.keys() | after.keys():
        value = after.get(slot)
        # The agent's question tells when a garbled answer is "I don't care", so that guess is worth teaching.
        if value in (before.get(slot), DONT_CARE) or (value and user_shows(asr, value)):
            continue
        is_said = bool(value) and mentions(gold.user.lower(), value or "")
        if value and is_said and agent_shows(asr, value, values[slot]):
            continue
        heard = [_heard_as(gold.user, text, value if is_said else None) for text in readings(asr.user, asr.doubts)]
        if None not in heard:
            yield slot, _Mishearing(value, heard[0] or "")


def _heard_as(said: str, heard: str, value: str | None) -> str | None:
    """What stands in the value's place, or None if it came through. A paraphrase needs half of the turn's words."""
    said, heard = said.lower(), heard.lower()
    errors = [bin_ for bin_ in fold([Hypothesis(said), Hypothesis(heard)]).bins if bin_.start < bin_.end]
    if value is None:
        return heard if 2 * len(errors) > len(said.split()) else None
    start = said.find(value.lower())
    replaced = [bin_.alternatives[0].text for bin_ in errors if bin_.start < start + len(value) and start < bin_.end]
    return " ".join(filter(None, replaced)) if replaced else None
