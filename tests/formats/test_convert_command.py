"""Folders, joining and the command's messages."""

import gzip
import shlex

import pytest
from helpers import write_rows

import arnlu
from arnlu.records import MADE_FROM_ASR


def test_a_folder_is_read_in_any_case_without_hidden_files_or_the_output(saved):
    saved("in/.ipynb_checkpoints/a.csv", "text\nhidden\n")
    saved("in/deep.csv/b.Csv.GZ", gzip.compress(b"text\ntwo\n"))
    folder = saved("in/A.CSV", "text\none\n").parent
    for _ in range(2):
        summary = arnlu.convert_file(folder, folder / "all.csv", "csv")
    assert arnlu.convert(folder / "all.csv", "csv") == [{"text": "one"}, {"text": "two"}]
    assert "Read 2 files" in str(summary)


def test_hypotheses_in_the_source_folder_are_not_also_gold(saved):
    saved("in/gold.csv", "id,text\n1,ring Bo\n")
    hypotheses = saved("in/asr.csv", "id,text\n1,ring bow\n")
    rows = arnlu.convert(hypotheses.parent, "csv", hypotheses=hypotheses)
    assert rows == [{"id": "1", "text": "ring Bo", "asr": "ring bow"}]


def test_a_chosen_column_may_be_in_only_one_side_of_a_join(saved):
    gold = saved("gold.csv", "id,Said\n1,ring Bo\n")
    hypotheses = saved("asr.csv", "id,Heard\n1,ring bow\n")
    rows = arnlu.convert(gold, "csv", hypotheses=hypotheses, columns={"text": "Said", "asr": "Heard"})
    assert rows == [{"id": "1", "text": "ring Bo", "asr": "ring bow"}]


def test_gold_text_among_hypotheses_is_not_taken_for_one(tmp_path):
    gold = [{"id": 1, "text": "a"}, {"id": 2, "text": "b"}]
    hypotheses = write_rows(tmp_path / "asr.jsonl", [{**gold[0], "asr": "eh"}, gold[1]])
    rows = arnlu.convert(write_rows(tmp_path / "gold.jsonl", gold), "jsonl", hypotheses=hypotheses)
    assert [row.get("asr") for row in rows] == ["eh", None]


def test_an_entity_whose_text_is_not_its_slice_is_refused(saved, refused):
    row = {"text": "🙂 Oslo now", "entities": [{"start": 3, "end": 7, "label": "city", "text": "Oslo"}]}
    assert "Oslo" in refused("convert", saved("a.jsonl", row), "-o", "-")


def test_transcripts_of_one_name_in_two_folders_have_distinct_ids(saved):
    folder = [saved(f"in/{day}/1.json", {"text": day}) for day in ("mon", "tue")][-1].parent.parent
    assert [row["id"] for row in arnlu.convert(folder, "whisper")] == ["mon/1", "tue/1"]


def test_joining_replaces_everything_that_was_made_from_the_old_asr(tmp_path):
    stale = {"text": "a", "asr": "old", **dict.fromkeys(MADE_FROM_ASR, "old")}
    gold = write_rows(tmp_path / "gold.jsonl", [{"id": 1, **stale}, {"id": 2, **stale}])
    new = [{"id": 1, "asr": "b", "asr_scores": [0.5]}, {"id": 2, "text": "a", "asr_error": "cut short"}]
    rows = arnlu.convert(gold, "jsonl", hypotheses=write_rows(tmp_path / "asr.jsonl", new))
    assert rows == [{"text": "a", **fields} for fields in new]


@pytest.mark.parametrize(
    "arguments", [["my bot.yml"], ["my bot.yml", "-o", "my bot.jsonl"], ["my bot.yml", "my bot.jsonl"]]
)
def test_an_incomplete_command_says_what_to_type(saved, refused, cli, monkeypatch, arguments):
    monkeypatch.chdir(saved("my bot.yml", "nlu:\n- intent: a\n  examples: [hi]\n").parent)
    suggestion = refused("convert", *arguments).splitlines()[-1]
    cli(*shlex.split(suggestion)[1:])
    assert arnlu.convert("my bot.jsonl", "jsonl")[0]["text"] == "hi"


def test_messages_name_the_option_that_helps(saved, refused):
    assert "give --from" in refused("convert", saved("a.txt", "play O\n"), "-o", "-")
    table = saved("a.csv", "words,split\nhi,dev\n")
    command = "convert", "--from", "csv", table, "-o", "-"
    assert "named \"word\". It begins 'words,split'" in refused(*command, "--column", "text=word")
    assert '"split" is not "test"' in refused(*command, "--column", "text=words", "--split", "test")
    assert "--column" not in refused("convert", "--from", "slue", table, "-o", "-")
