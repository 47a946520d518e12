"""Matches predicted values to gold ones by what was said, in time near linear in their number."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence

from arnlu.alignment.spoken import spelling_key
from arnlu.alignment.written.comparison import same_value, sort_keys

_NEIGHBOURS = 16  # on each side, among the gold values in sorted order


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
