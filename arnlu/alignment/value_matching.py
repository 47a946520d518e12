"""Matches predicted values to gold ones by what was said, in time near linear in their number."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from typing import Protocol

from arnlu.alignment.spoken import spelling_key
from arnlu.alignment.written.comparison import same_value, sort_keys

_NEIGHBOURS = 16  # on each side, among the gold values in sorted order


class Valued(Protocol):
    """An entity, gold or predicted, with its label and its role each in one spelling."""

    @property
    def label(self) -> str: ...
    @property
    def role(self) -> str | None: ...
    @property
    def value(self) -> str: ...


def right_guesses(gold: Sequence[Valued], guesses: Sequence[Valued]) -> list[bool]:
    """Whether each guess has the label and the value of a gold entity that no other guess has taken.

    A gold entity with a role needs a guess with that role. One with none takes any of the guesses that are left.
    """
    wanted: dict[tuple[str, str | None], list[str]] = {}
    for entity in gold:
        wanted.setdefault((entity.label, entity.role), []).append(entity.value)
    are_right = [False] * len(guesses)
    for by_role in (True, False):
        found: dict[tuple[str, str | None], list[int]] = {}
        for index, guess in enumerate(guesses):
            if not are_right[index] and (guess.role is not None or not by_role):
                found.setdefault((guess.label, guess.role if by_role else None), []).append(index)
        for kind, indices in found.items():
            left = match_values(wanted.get(kind, []), [guesses[index].value for index in indices])
            spare = Counter(left) if left else {}
            for index in reversed(indices):  # of equal guesses, the later ones are too many
                if spare.get(guesses[index].value):
                    spare[guesses[index].value] -= 1
                else:
                    are_right[index] = True
    return are_right


def match_values(gold: Sequence[str], guesses: Sequence[str]) -> list[str]:
    """The guesses that are left when each gold value has taken at most one that says the same.

    Saying the same is not transitive: "nineteen thirty" is both 19:30 and 1930. So no key can stand for a value. Values
    that are spelt alike are paired first. Then the guesses with the fewest possible partners choose before the others.
    """
    if gold == guesses:
        return []
    if not (gold and guesses):
        return list(guesses)
    if len(gold) == len(guesses) == 1:
        return [] if same_value(gold[0], guesses[0]) else list(guesses)
    spellings = {spelling_key(value): value for value in gold}
    unmatched = Counter(spellings[spelling_key(value)] for value in gold)
    left = []
    for guess in guesses:
        if unmatched.get(partner := spellings.get(spelling_key(guess), "")):
            unmatched[partner] -= 1
        else:
            left.append(guess)
    missed = [value for value, count in unmatched.items() if count]
    if not (missed and left):
        return left
    partners = _possible_partners(missed, set(left))
    wrong = []
    for guess in sorted(left, key=lambda guess: (len(partners[guess]), guess)):
        free = next((value for value in partners[guess] if unmatched[value]), None)
        if free is None:
            wrong.append(guess)
        else:
            unmatched[free] -= 1
    return wrong


def _possible_partners(gold: list[str], guesses: set[str]) -> dict[str, list[str]]:
    """Few gold values are all tried. Many are sorted so that the forms of one value lie together."""
    if len(gold) <= _NEIGHBOURS:
        return {guess: [value for value in sorted(gold) if same_value(value, guess)] for guess in guesses}
    ordered = sorted((key, value) for value in gold for key in sort_keys(value))
    partners = {}
    for guess in guesses:
        indices = (bisect_left(ordered, (key, guess)) for key in sort_keys(guess))
        nearby = {value for index in indices for _, value in ordered[max(index - _NEIGHBOURS, 0) : index + _NEIGHBOURS]}
        partners[guess] = [value for value in sorted(nearby) if same_value(value, guess)]
    return partners
