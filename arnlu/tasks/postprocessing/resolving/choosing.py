"""From the candidates of a row's hypotheses to its entities."""

from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from arnlu.alignment.spoken import same_speech
from arnlu.records import Record
from arnlu.tasks.postprocessing.resolving.candidates import Candidate, FinderSpan
from arnlu.tasks.postprocessing.resolving.matching import Fit
from arnlu.tasks.postprocessing.resolving.phrases import touching_pairs
from arnlu.tasks.postprocessing.resolving.ranking import probabilities, rivals
from arnlu.tasks.postprocessing.step import VALUE_PROB

# A wrong value misleads more than misheard words do, so being likelier than they are is not enough.
LEAST_TO_CHANGE = 0.45
LEAST_TO_ADD = 0.45
_LEAST_IF_COMPLETE = 0.2  # where the label's list lacks next to nothing, words that are not in it were misheard
_STRONG_PROB = 0.8
_CLOSED_UNLISTED_PROB = 0.05  # a label with fewer new values than this has a fixed set of them
_LEAST_IF_TYPED = 0.7  # for a learnt value, in a text that no recogniser wrote


class Choice(NamedTuple):
    start: int
    end: int
    label: str
    value: str | None  # None leaves the entity the value that it has
    prob: float
    entity: int | None  # the predicted entity that has this very span and label


def ranked(
    text: str,
    entities: Sequence[Record],
    candidates: Sequence[Candidate],
    least_to_add: float,
    *,
    in_place: bool,
    is_typed: bool,
    complete: Container[str],
) -> list[Choice]:
    """The candidates that are likely enough, best first, and then the finder's entities, so that none is lost."""
    exact: dict[int | None, Candidate] = {}
    for candidate in sorted(candidates, key=lambda candidate: (candidate.kind == "listed", candidate.odds)):
        if candidate.is_exact and candidate.entity is not None:
            exact[candidate.entity] = candidate
    pairs = rivals(candidates, in_place=in_place)
    is_found = [candidate.entity is not None for candidate in candidates]
    for first, second in pairs:
        is_found[first] |= candidates[second].entity is not None
        is_found[second] |= candidates[first].entity is not None
    choices = []
    for candidate, prob, found in zip(candidates, probabilities(candidates, pairs), is_found, strict=True):
        least = LEAST_TO_CHANGE if found else least_to_add
        if found and candidate.label in complete:
            least = _LEAST_IF_COMPLETE
        if is_typed and candidate.kind == "learnt":
            least = max(least, _LEAST_IF_TYPED)
        if candidate.is_strong:
            prob = max(prob, _STRONG_PROB)
        if prob >= least:
            same_words = exact.get(candidate.entity)
            is_outranked = same_words and same_words.kind == "listed"  # words that are in the user's list stand
            choices.append(_choice(text, same_words if same_words and is_outranked else candidate, prob))
    choices.sort(key=lambda choice: -choice.prob)
    for index, entity in enumerate(entities):
        as_heard = Choice(entity["start"], entity["end"], entity["label"], None, 0.0, index)
        choices.append(_choice(text, exact[index], 0.0) if index in exact else as_heard)
    return choices


def _choice(text: str, candidate: Candidate, prob: float) -> Choice:
    heard, source = text[candidate.start : candidate.end], candidate.source
    value: str | None = candidate.value
    if source is None:
        value = candidate.value if candidate.form != heard else None  # another hypothesis's words
    elif source.kind == "learnt" and not source.learnt[candidate.value].is_labelled:
        # The training rows are no list: they have no say in the spelling of words that were rightly heard. But
        # where they show a fixed set of values, an application must get "twelve ounce" for "12-ounce" too.
        is_open = source.unlisted_prob > _CLOSED_UNLISTED_PROB
        wordings = source.learnt[candidate.value].wordings
        if is_open and candidate.entity is not None and any(same_speech(heard, form) for form in wordings):
            value = None
        elif heard.casefold() == candidate.value.casefold():
            value = heard
    return Choice(candidate.start, candidate.end, candidate.label, value, prob, candidate.entity)


def with_fits(choices: Sequence[Choice], fits: Sequence[Fit], spans: Sequence[FinderSpan]) -> list[Choice]:
    """What fits a pattern comes first, unless the finder is surer that all of those words are of another label."""
    entity_at = {span[:3]: span.entity for span in spans}
    trusted = dict(enumerate(fits))
    for index, other in touching_pairs(fits, spans):
        fit, span = fits[index], spans[other]
        if span.start <= fit.start and fit.end <= span.end and span.label != fit.label and span.prob > fit.prob:
            trusted.pop(index, None)
    return [*(Choice(*fit, entity_at.get(fit[:3])) for fit in trusted.values()), *choices]


def with_values(entities: Sequence[Record], choices: Sequence[Choice]) -> list[Record]:
    """Each entity where it is, with the first choice that has its span."""
    first_choices = {choice.entity: choice for choice in reversed(choices)}
    return [_with_value(entity, first_choices[index]) for index, entity in enumerate(entities)]


def chosen_entities(
    text: str, entities: Sequence[Record], runners_up: Sequence[Record], choices: Sequence[Choice]
) -> list[Record]:
    """The first choices that do not clash, in the order of the text."""
    is_taken = bytearray(len(text))
    chosen, new = [], []
    for choice in choices:
        if any(is_taken[choice.start : choice.end]):
            continue
        is_taken[choice.start : choice.end] = b"\1" * (choice.end - choice.start)
        if choice.entity is None:
            new.append(choice)
        else:
            chosen.append(_with_value(entities[choice.entity], choice))
    if new:
        chosen += _new_entities(text, new, [*entities, *runners_up])
    return sorted(chosen, key=lambda entity: entity["start"])


def _new_entities(text: str, choices: Sequence[Choice], seen: Sequence[Record]) -> Iterator[Record]:
    """Each takes its role from the likeliest span of its label that the finder saw there."""
    spans = [Choice(span["start"], span["end"], span["label"], None, span["score"], None) for span in seen]
    nearest: list[Record] = [{"score": 0.0} for _ in choices]
    for index, other in touching_pairs(choices, spans):
        if spans[other].label == choices[index].label and spans[other].prob > nearest[index]["score"]:
            nearest[index] = seen[other]
    for (start, end, label, value, prob, _), found in zip(choices, nearest, strict=True):
        entity = {"start": start, "end": end, "label": label, "text": text[start:end]}
        role = {"role": found["role"]} if "role" in found else {}
        yield entity | {"score": round(max(prob, found["score"]), 4), **role, "value": value, VALUE_PROB: prob}


def _with_value(entity: Record, choice: Choice) -> Record:
    value = {} if choice.value is None else {"value": choice.value}
    return entity | value | {VALUE_PROB: choice.prob}
