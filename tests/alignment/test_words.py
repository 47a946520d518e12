import random

import jiwer
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from naive import edit_distance, with_errors
from rapidfuzz.distance import Levenshtein

import arnlu
from arnlu import _core

words = st.lists(st.sampled_from(["a", "b", "cc", "Cc", "é", "語", "x" * 16, "x" * 17, "x" * 40 + "y"]), max_size=140)


def cost_of_valid_path(reference, hypothesis):
    aligned = arnlu.align_words([" ".join(reference)], [" ".join(hypothesis)])
    path = aligned[0]
    assert [step.reference for step in path if step.edit != "I"] == reference
    assert [step.hypothesis for step in path if step.edit != "D"] == hypothesis
    assert all((step.edit == "=") == (step.reference == step.hypothesis) for step in path)
    assert aligned.counts[0].tolist() == [aligned.edits.count(edit) for edit in b"=SDI"]
    return sum(step.edit != "=" for step in path)


@settings(max_examples=300)
@given(words, words)
def test_paths_are_as_cheap_as_the_naive_algorithm_finds(reference, hypothesis):
    assert cost_of_valid_path(reference, hypothesis) == edit_distance(reference, hypothesis)


@pytest.mark.parametrize("length", [63, 64, 65, 128, 129, 400])
def test_block_boundaries_against_the_naive_algorithm(length):
    chooser = random.Random(length)
    reference = chooser.choices("abcdef", k=length)
    hypothesis = ["z", *with_errors(reference, 0.4, "abcdef", chooser), "z"]
    assert cost_of_valid_path(reference, hypothesis) == edit_distance(reference, hypothesis)


@pytest.mark.parametrize("seed", range(60))
def test_long_inputs_reach_the_band_and_the_saved_columns(seed):
    chooser = random.Random(seed)
    vocabulary = [f"w{number}" for number in range(chooser.choice([2, 30, 3000]))]
    reference = chooser.choices(vocabulary, k=chooser.choice([300, 1500, 6000, 20000]))
    hypothesis = with_errors(reference, chooser.choice([0.01, 0.2, 1]), vocabulary, chooser)
    for side in (reference, hypothesis):
        if chooser.random() < 0.4:  # a long stretch is missing
            start = chooser.randrange(len(side))
            del side[start : start + chooser.randrange(len(side))]
    assert cost_of_valid_path(reference, hypothesis) == Levenshtein.distance(reference, hypothesis)


def test_counts_equal_jiwers_ties_included():
    chooser = random.Random(0)
    references = [chooser.choices("abcd", k=chooser.randint(1, 300)) for _ in range(400)]
    hypotheses = [" ".join(with_errors(reference, 0.5, "abcd", chooser)) for reference in references]
    references = [" ".join(reference) for reference in references]
    expected = jiwer.process_words(references, hypotheses)
    aligned = arnlu.align_words(references, hypotheses, threads=3)
    assert aligned.counts.sum(0).tolist() == [
        expected.hits,
        expected.substitutions,
        expected.deletions,
        expected.insertions,
    ]
    assert aligned.wer == pytest.approx(expected.wer)


def test_threads_do_not_change_the_result():
    chooser = random.Random(1)
    sides = [[" ".join(chooser.choices("abc", k=50)) for _ in range(3000)] for _ in range(2)]
    assert arnlu.align_words(*sides, threads=1).edits == arnlu.align_words(*sides, threads=4).edits


@given(st.text(st.sampled_from("ab \t\n\x1c\x85\xa0\u3000\x00é😀") | st.characters(), max_size=150))
def test_verbatim_words_are_those_of_str_split(text):
    assert [text[start:end] for start, end in _core.word_spans(text, _core.VERBATIM)] == text.split()


@settings(max_examples=300)
@given(st.text("aA19 '.,:$%&+@-_/#`{", max_size=150).map(lambda text: text.replace(" ", "-")))
def test_the_ascii_splitter_agrees_with_the_general_one(text):
    # With no space to stop at, one character outside ASCII sends the whole text down the general path.
    for splitting in (_core.BARE, _core.NORMALISED):
        assert _core.word_spans(text, splitting) == _core.word_spans(text + "…", splitting)
    assert set(arnlu.align_words([text], [text + "…"], normalise=True).edits) <= {ord("=")}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Don't pay $5.20, R&D—ok?", ["Don't", "pay", "$5.20", "R&D", "ok"]),
        ("北京abc 1，2", ["北", "京", "abc", "1", "2"]),
        ("👩‍👩‍👧🇫🇷🇩🇪👍🏽", ["👩‍👩‍👧", "🇫🇷", "🇩🇪", "👍🏽"]),
        ("हिन्दी cafe\u0301", ["हिन्दी", "cafe\u0301"]),
    ],
)
def test_normalised_words(text, expected):
    assert [text[start:end] for start, end in _core.word_spans(text, _core.NORMALISED)] == expected


def test_either_side_may_be_empty():
    aligned = arnlu.align_words(["", "a b", ""], ["x", "", ""])
    assert aligned.edits == b"IDD"
    assert aligned[-1] == []
    assert len(arnlu.align_words([], [])) == 0


def test_view_lines_up_wide_characters_and_wraps():
    aligned = arnlu.align_words(["see 北京 now"], ["see x now too"])
    assert aligned.view(0) == "gold see 北京 now *\nasr  see x    now too\n         S        I"
    assert aligned.view(0, width=14).count("gold") == 2


@pytest.mark.parametrize(
    ("references", "hypotheses", "message"),
    [(["a"], [], "1 references but 0"), ("a", "b", "two lists"), (["a", None], ["a", "b"], "index 1")],
)
def test_bad_arguments(references, hypotheses, message):
    with pytest.raises(arnlu.ArnluError, match=message):
        arnlu.align_words(references, hypotheses)
