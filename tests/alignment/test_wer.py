import json
import random

import jiwer
import pytest
from helpers import marked_row, write_rows
from naive import with_errors

import arnlu


def test_rates_equal_jiwers_on_any_number_of_threads():
    chooser = random.Random(0)
    vocabulary = ["the", "The", "cat,", "naïve", "東京", "don't"]
    gold = [chooser.choices(vocabulary, k=chooser.randint(0, 40)) for _ in range(1500)]
    rows = [{"text": " ".join(words), "asr": " ".join(with_errors(words, 0.3, vocabulary, chooser))} for words in gold]
    sides = [row["text"] for row in rows], [row["asr"] for row in rows]
    expected, rates = jiwer.process_words(*sides), arnlu.wer(rows, threads=1)
    assert (rates.substitutions, rates.deletions, rates.insertions) == (
        expected.substitutions,
        expected.deletions,
        expected.insertions,
    )
    assert rates.wer == pytest.approx(expected.wer)
    assert rates.cer == pytest.approx(jiwer.cer(*sides))
    assert arnlu.wer(rows, threads=3) == rates


@pytest.mark.parametrize(("text", "asr"), [("", ""), ("", "a bc"), ("a bc", ""), (" a  b ", "a b")])
def test_empty_sides_and_spacing_are_as_in_jiwer(text, asr):
    rates = arnlu.wer([{"text": text, "asr": asr}])
    assert (rates.wer, rates.cer) == pytest.approx((jiwer.wer(text, asr), jiwer.cer(text, asr)))


def test_normalising():
    rows = [{"text": "Hello, Zoë! 你好。", "asr": "hello zoe 你 号"}]
    assert arnlu.wer(rows).wer == pytest.approx(4 / 3)
    rates = arnlu.wer(rows, normalise=True)
    assert (rates.wer, rates.cer) == pytest.approx((1 / 4, 1 / 11))


def test_confusions_and_labels(cli, tmp_path):
    rows = [marked_row("call {jon smith} now", "call john smith")] * 2 + [
        marked_row("pay {25} {today}", "pay twenty five today")
    ]
    report = json.loads(cli("wer", write_rows(tmp_path / "in.jsonl", rows), "--json", "--confusions", 2).stdout)
    assert [report[key] for key in ("substitutions", "deletions", "insertions", "words")] == [3, 2, 1, 11]
    assert report["confusions"] == [
        {"gold": "jon", "asr": "john", "count": 2},
        {"gold": "now", "asr": None, "count": 2},
    ]
    assert report["by_label"]["L0"]["wer"] == pytest.approx(4 / 5)
    assert report["by_label"]["L0"]["cer"] == pytest.approx((1 + 1 + 11) / (9 + 9 + 2))
    assert report["by_label"]["L1"]["wer"] == 0


def test_chosen_rows_are_shown(cli, refused, tmp_path):
    path = write_rows(tmp_path / "in.jsonl", [{"id": 7, "text": "a b", "asr": "a \x1b[2J"}, {"text": "c", "asr": "d"}])
    assert cli("wer", path, "--show", 7).stdout == "line 1  7  WER 50.0%\ngold a b\nasr  a \\x1b[2J\n       S\n\n"
    assert "gold c" in cli("wer", path, "--show-line", 2).stdout
    assert 'no row with id "8"' in refused("wer", path, "--show", 8)


def test_no_rows_is_not_a_perfect_score(refused, tmp_path):
    assert "has no rows" in refused("wer", write_rows(tmp_path / "in.jsonl", []))
