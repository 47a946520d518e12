import json
import shutil
from pathlib import Path

import pytest
import torch
from helpers import intent_rows, make_tiny_model, read_rows, write_rows

import arnlu


def test_the_folder_is_self_contained(tmp_path):
    source = make_tiny_model(tmp_path / "source", "roberta")
    trained = arnlu.train(intent_rows(30), tmp_path / "a", encoder=f"hf:{source}", epochs=1)
    shutil.rmtree(source)
    moved = (tmp_path / "a").rename(tmp_path / "my model")
    assert arnlu.load(moved).predict(intent_rows(9, 1)) == trained.predict(intent_rows(9, 1))
    assert {path.suffix for path in moved.rglob("*") if path.is_file()} == {".json", ".md", ".safetensors"}
    assert len({path.stat().st_mode for path in moved.rglob("*") if path.is_file()}) == 1
    manifest = json.loads((moved / "arnlu.json").read_text())
    assert (manifest["format_version"], manifest["task"], manifest["encoder"]) == (1, "intent", "hf")


def test_predict_reads_asr_where_there_is_one_and_never_a_label(model_folder):
    rows = [
        {"text": "play the song", "asr": "rain today", "intent": {"not": "read"}},
        {"text": "play the song", "asr": None},
    ]
    rows += ["wake me now", {"text": "play the song", "asr": ""}, ""]
    predictions = [row["prediction"] for row in arnlu.load(model_folder).predict(rows)]
    assert [each["intent"] for each in predictions[:3]] == ["weather", "music", "alarm"]
    assert predictions[3] == predictions[4]
    assert all(0 <= each["confidence"] <= 1 for each in predictions)
    assert "prediction" not in rows[0]


def test_predict_then_score_agrees_with_evaluate(model_folder, cli, tmp_path):
    rows = [
        {**row, "group": number // 2, "intent": row["intent"] if number % 5 else "other"}
        for number, row in enumerate(intent_rows(60, 2))
    ]
    source = write_rows(tmp_path / "in.jsonl", rows)
    cli("predict", model_folder, source, "-o", tmp_path / "out.jsonl")
    assert read_rows(tmp_path / "out.jsonl") == arnlu.load(model_folder).predict(rows)
    evaluation = json.loads(cli("evaluate", model_folder, source, "--json").stdout)
    assert json.loads(cli("score", tmp_path / "out.jsonl", "--json").stdout) == evaluation["asr"]
    assert (evaluation["asr"]["rows"], evaluation["asr"]["groups"]) == (60, 30)
    assert cli("evaluate", model_folder, source).stdout.split()[:4] == ["gold", "text", "ASR", "text"]


def test_each_column_covers_the_rows_that_have_its_transcript(model_folder):
    rows = intent_rows(6)
    del rows[0]["asr"], rows[1]["asr"], rows[2]["text"]
    result = arnlu.evaluate(model_folder, rows)
    assert (result.gold.rows, result.asr.rows, result.cost.rows) == (5, 4, 3)
    assert arnlu.evaluate(model_folder, rows[:2]).asr is None


def test_predict_keeps_other_fields_exactly_and_fails_whole(model_folder, cli, refused, tmp_path):
    line = b'{"n":0.12345678901234567890123,"text":"rain"'
    assert cli("predict", model_folder, "-", "-o", "-", stdin=line + b"}").stdout_bytes.startswith(
        line + b',"prediction":'
    )
    path = write_rows(tmp_path / "rows.jsonl", [{"text": "rain"}, {"txt": "rain"}])
    assert 'line 2: the row has no "text" or "asr"' in refused("predict", model_folder, path, "-o", path)
    assert read_rows(path) == [{"text": "rain"}, {"txt": "rain"}]


def edit_manifest(**changes):
    def edit(folder):
        path = folder / "arnlu.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    return edit


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (edit_manifest(format_version=2), "has format version 2"),
        (edit_manifest(encoder="os:system"), 'no encoder named "os:system"'),
        (edit_manifest(schema={"labels": ["a", "b"]}), "does not match"),
        (edit_manifest(schema={}), "is damaged"),
        (lambda folder: (folder / "arnlu.json").write_text("{"), "Cannot read"),
        (lambda folder: (folder / "head.safetensors").write_text("cut short"), "is damaged"),
        (lambda folder: shutil.rmtree(folder / "encoder"), "encoder/ is missing"),
        (shutil.rmtree, "no such folder"),
    ],
)
def test_a_damaged_folder_gives_one_message(damage, message, model_folder, train_file, refused, tmp_path):
    damage(shutil.copytree(model_folder, tmp_path / "model"))
    assert message in refused("evaluate", tmp_path / "model", train_file)


class Planted:
    def __init__(self, mark):
        self.mark = mark

    def __reduce__(self):
        return Path.touch, (self.mark,)


def test_loading_runs_no_code_from_the_folder(model_folder, tmp_path):
    encoder, mark = shutil.copytree(model_folder, tmp_path / "model") / "encoder", tmp_path / "ran"
    manifest = encoder.parent / "arnlu.json"  # whoever plants code can mend the checksums too
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"checksums": {}}))
    (encoder / "own.py").write_text(f"open({str(mark)!r}, 'w')")
    classes = {"AutoConfig": "own.Own", "AutoModel": "own.Own", "AutoTokenizer": ["own.Own", "own.Own"]}
    planted = {"auto_map": classes, "attn_implementation": "nobody/no-such-kernel"}
    for path in (encoder / "config.json", encoder / "tokenizer_config.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | planted))
    assert arnlu.load(encoder.parent).predict(["rain"]) == arnlu.load(model_folder).predict(["rain"])
    (encoder / "model.safetensors").unlink()
    torch.save(Planted(mark), encoder / "pytorch_model.bin")
    with pytest.raises(arnlu.ArnluError, match="Cannot load"):
        arnlu.load(encoder.parent)
    assert not mark.exists()
