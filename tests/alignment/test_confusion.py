"""Hypotheses folded into a word confusion network."""

import random

import pytest

from arnlu.alignment.confusion import fold, hypothesis_shares
from arnlu.records.hypotheses import Hypothesis, Word


def listed(*texts, scores=None):
    return list(map(Hypothesis, texts, scores or [None] * len(texts)))


def spelt_out(network):
    return [
        (network.text[bin.start : bin.end], [alternative.text for alternative in bin.alternatives])
        for bin in network.bins
    ]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["call oleg"], []),
        (["call oleg", "call oleg"], []),
        (["call oleg", "Call Oleg!"], []),
        (["at 42", "at forty two"], []),
        (["at forty two now", "at 42 no"], [("now", ["no"])]),
        (["set 5", "set -5"], [("5", ["-5"])]),
        (["call oleg", "call oh leg", "tall oleg"], [("call", ["tall"]), ("oleg", ["oh leg"])]),
        (["call oleg", "please call oleg now"], [("", ["please"]), ("", ["now"])]),
        (["call oleg", ""], [("call", [""]), ("oleg", [""])]),
        (["", "call oleg", ""], [("", ["call oleg"])]),
        (["导航到北京", "导航到背景"], [("北", ["背"]), ("京", ["景"])]),
    ],
)
def test_bins_hold_what_differs(texts, expected):
    assert spelt_out(fold(listed(*texts))) == expected


def test_hypotheses_that_agree_add_up():
    network = fold(listed("a cat", "a Hat", "the hat", "a bat", scores=[0.2, 0.1, 0.1, 0.1]), power=1)
    assert spelt_out(network) == [("a", ["the"]), ("cat", ["Hat", "bat"])]
    assert [network.bins[1].prob, *(prob for _, prob in network.bins[1].alternatives)] == pytest.approx([0.4, 0.4, 0.2])


@pytest.mark.parametrize("scores", [None, [0, 0, 0], [0.5, None, 0.1]])
def test_rank_stands_in_for_missing_scores(scores):
    assert hypothesis_shares(listed("a", "b", "a", scores=scores)) == pytest.approx({"a": 8 / 11, "b": 3 / 11})


def test_only_the_ratios_of_scores_count():
    tiny, large = (hypothesis_shares(listed("a", "b", scores=scores)) for scores in ([9e-40, 1e-40], [0.9, 0.1]))
    assert tiny == pytest.approx(large)


def test_a_words_confidence_caps_its_probability():
    best = Hypothesis("去北京 now", None, (Word(1, 3, confidence=0.4), Word(4, 7, confidence=0.9), Word(0, 1)))
    assert [bin[:3] for bin in fold([best]).bins] == [(1, 2, 0.4), (2, 3, 0.4), (4, 7, 0.9)]
    assert fold([best, Hypothesis("去北京 no")]).bins[2].prob == pytest.approx(2 / 3)


def test_the_alternatives_of_one_hypothesis_spell_it():
    draw = random.Random(0)
    for _ in range(500):
        best, other = (" ".join(draw.choices(["ab", "cd", "ef", "gh"], k=draw.randrange(8))) for _ in range(2))
        network, text = fold(listed(best, other)), best
        for bin in reversed(network.bins):
            assert bin.prob + bin.alternatives[0].prob == pytest.approx(1)
            text = f"{text[: bin.start]} {bin.alternatives[0].text} {text[bin.end :]}"
        assert text.split() == other.split()
