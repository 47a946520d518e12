"""N-gram probabilities that keep only what several groups of sentences share."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

START, END = "<s>", "</s>"

_ORDER = 4
_DISCOUNT = 0.75

Ngram = tuple[str, ...]


def learn_ngrams(sentences: Iterable[tuple[Sequence[str], Hashable]], min_groups: int) -> str:
    """From sentences' tokens, each with its group, to lines such as "0.25 can i have": P(have | can i) is 0.25.

    This is interpolated Kneser-Ney smoothing, and what a history's lines leave of 1 goes to the next shorter history.
    An n-gram that fewer than `min_groups` groups have is left out, and its whole count goes to the shorter one.

    >>> print(learn_ngrams([(["hello"], "ann"), (["hello"], "bob"), (["my", "secret"], "bob")], 2))
    0.625 <s> hello </s>
    0.4167 <s> hello
    0.25 hello </s>
    0.05 hello
    0.25 </s>
    """
    counts: list[defaultdict[Ngram, int]] = [defaultdict(int) for _ in range(_ORDER + 1)]  # by length
    groups: defaultdict[Ngram, set[Hashable]] = defaultdict(set)  # no more than it takes to keep the n-gram
    for tokens, group in sentences:
        padded = (START, *tokens, END)
        for end in range(2, len(padded) + 1):
            ngram = padded[max(end - _ORDER, 0) : end]
            counts[len(ngram)][ngram] += 1
            if len(seen := groups[ngram]) < min_groups:
                seen.add(group)
    lines = []
    for length in range(_ORDER, 0, -1):
        totals: defaultdict[Ngram, int] = defaultdict(int)
        for ngram, count in counts[length].items():
            totals[ngram[:-1]] += count
        for ngram, count in counts[length].items():
            sharing = groups.pop(ngram)
            is_kept = len(sharing) >= min_groups
            if is_kept:
                lines.append(f"{(count - _DISCOUNT) / totals[ngram[:-1]]:.4g} {' '.join(ngram)}")
            counts[length - 1][ngram[1:]] += 1 if is_kept else count
            if len(seen := groups[ngram[1:]]) < min_groups:
                seen |= sharing
    return "\n".join(lines)


def parse_ngrams(lines: str) -> list[tuple[list[str], float]]:
    """What `learn_ngrams` wrote, as each n-gram's tokens and probability."""
    return [(tokens, float(prob)) for prob, *tokens in map(str.split, lines.splitlines())]
