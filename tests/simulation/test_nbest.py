"""Simulated lists of hypotheses."""

import random

import pytest
from helpers import write_rows

import arnlu
from arnlu.alignment.words import align_words
from arnlu.records import read_rows
from arnlu.simulation.nbest import vary_lists
from arnlu.simulation.simulator import Simulator

TEXTS = [
    f"{verb} the {thing} for {person} {when}"
    for verb in ("send", "find", "cancel")
    for thing in ("weather forecast", "morning train", "piano lesson", "water bill")
    for person in ("my brother", "the doctor", "our manager")
    for when in ("tonight", "next week", "after lunch")
]


@pytest.fixture(scope="module")
def listed():
    return arnlu.noise([{"text": text} for text in TEXTS], wer=0.3, nbest=10)


def test_lists_are_distinct_ranked_and_scored(listed):
    for row in listed:
        texts, scores = [row["asr"], *row["nbest"]], row["asr_scores"]
        assert 1 < len(set(texts)) == len(texts) == len(scores) <= 10
        assert scores == sorted(scores, reverse=True)
        assert sum(scores) == pytest.approx(1, abs=1e-3)


def test_the_best_of_a_list_has_fewer_errors_but_not_none(listed):
    errors = [
        align_words([row["text"]] * len(row["asr_scores"]), [row["asr"], *row["nbest"]]).counts[:, 1:].sum(1)
        for row in listed
    ]
    assert 0.4 < sum(map(min, errors)) / sum(row_errors[0] for row_errors in errors) < 0.85


def test_a_list_changes_nothing_else(listed):
    alone = arnlu.noise([{"text": text} for text in TEXTS], wer=0.3)
    assert alone == [{"text": row["text"], "asr": row["asr"]} for row in listed]


def test_the_command_writes_the_same_lists(listed, cli, refused, tmp_path):
    source = write_rows(tmp_path / "in.jsonl", [{"text": text} for text in TEXTS])
    cli("noise", source, "-o", tmp_path / "out.jsonl", "--wer", 0.3, "--nbest", 10)
    assert [row.fields for row in read_rows(tmp_path / "out.jsonl")] == listed
    assert "from 1 to 100" in refused("noise", source, "-o", tmp_path / "none.jsonl", "--nbest", 0)


def test_odd_texts_get_valid_lists():
    texts = ["", "?", "导航到北京大学东门", "我要去上海火车站", "play <unk> now", " ".join(TEXTS * 8)]
    rows = arnlu.noise([{"text": text} for text in texts], nbest=5)
    assert all(len(row.hypotheses()) <= 5 for row in read_rows(rows))
    assert all(abs(len(other) - len(rows[-1]["asr"])) < 100 for other in rows[-1]["nbest"])


def test_chinese_lists_have_no_spaces():
    rows = arnlu.noise([{"text": text} for text in ("导航到北京大学东门", "我要去上海火车站") * 10], nbest=5)
    others = [other for row in rows for other in row["nbest"]]
    assert others
    assert not any(" " in other for other in others)


def test_training_meets_every_kind_of_row(listed):
    pairs = [{"text": row["text"], "asr": row["asr"]} for row in listed]
    rows = list(read_rows([*pairs, *listed, {"text": "no pair"}]))
    varied = vary_lists(rows, Simulator(TEXTS), random.Random(0))
    assert [row.model_input() for row in varied] == [row.model_input() for row in rows]
    kinds = {tuple(sorted(row.fields.keys() - {"text", "asr"})) for row in varied[: len(pairs)]}
    assert kinds == {(), ("nbest",), ("asr_scores", "nbest"), ("asr_words",)}
    real = [row.fields for row in varied[len(pairs) : -1]]
    assert all(fields in choices for fields, *choices in zip(real, pairs, listed, strict=True))
    assert 0 < sum("nbest" not in fields for fields in real) < len(real) / 2
