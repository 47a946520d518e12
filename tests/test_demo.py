import re

from helpers import read_rows

from arnlu.demo import chain


def test_the_demo_runs_the_chain_and_ends_on_recovered_values(cli, refused, tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(chain, "_EPOCHS", 1)
    result = cli("demo", "--encoder", tiny_encoder, "--out", tmp_path)
    table, recovered = result.stdout.split("\n\nMisheard")
    assert '"maple gerage" -> Maple Garage' in recovered
    for line, name in zip(table.splitlines()[-2:], ["gold text only", "robust"], strict=True):
        assert name in line
        assert len(re.findall(r"[\d.]+ \[[\d.]+, [\d.]+\]", line)) == 2
    assert {path.name for path in tmp_path.iterdir()} == {
        "train.jsonl",
        "test.jsonl",
        "aligned.jsonl",
        "gold",
        "default",
    }
    assert "is not empty" in refused("demo", "--out", tmp_path)


def test_held_out_sentences_are_not_in_the_training_rows():
    train, test = ({row["text"] for row in read_rows(chain.DATA / name)} for name in ("train.jsonl", "test.jsonl"))
    assert len(test) > 40
    assert not train & test
