"""The compiled loops, against their definitions."""

from itertools import product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from arnlu.tasks.ner.spans import Found, best_tags, select
from arnlu.tokenization.words import windows

SPANS = st.lists(st.tuples(st.integers(0, 9), st.integers(0, 4), st.integers(0, 2), st.floats(0, 1)), max_size=14)


@given(SPANS, st.booleans())
def test_selection_is_greedy_by_score(drawn, nested):
    spans = [(first, first + extra, kind, chance) for first, extra, kind, chance in drawn]
    expected = []
    for span in sorted(spans, key=lambda span: -span[3]):
        words = set(range(span[0], span[1] + 1))
        others = [set(range(kept[0], kept[1] + 1)) for kept in expected]
        if span[3] > 0.3 and all(
            not words & other or (nested and (words <= other or words >= other)) for other in others
        ):
            expected.append(span)
    columns = [np.array([span[index] for span in spans], float if index == 3 else int) for index in range(4)]
    kept = list(zip(*select(Found(*columns), 0.3, nested=nested)[0], strict=True))
    assert kept == sorted(expected, key=lambda span: (span[0], -span[1]))


@given(st.integers(0, 2**32 - 1))
def test_viterbi_finds_the_best_well_formed_tags_of_each_sentence(seed):
    scores = np.random.default_rng(seed).normal(size=(7, 5)).astype(np.float32)

    def best(part):
        legal = (
            tags
            for tags in product(range(5), repeat=len(part))
            if all(tag % 2 or not tag or last in (tag, tag - 1) for last, tag in zip((0, *tags), tags, strict=False))
        )
        return max(legal, key=lambda tags: part[range(len(part)), tags].sum())

    assert tuple(best_tags(scores, np.array([0, 4, 4, 7]))) == best(scores[:4]) + best(scores[4:])


@given(st.integers(0, 2000), st.integers(8, 200))
def test_the_cores_of_windows_tile_the_text_with_context_round_them(tokens, size):
    laid = list(windows(tokens, size))
    assert [token for _, core in laid for token in core] == list(range(tokens))
    for window, core in laid:
        assert len(window) <= size
        assert (window.start, window.stop) == (max(core.start - size // 6, 0), min(core.stop + size // 6, tokens))
    assert sum(len(window) for window, _ in laid) <= 1.5 * tokens + size
