import gzip
import json

from helpers import read_rows, slot_rows, write_rows
from speech.sounds import record

import arnlu


def test_a_folder_keeps_its_layout_and_each_file_its_own_result(cli, model_folder, tmp_path):
    (tmp_path / "in/deeper").mkdir(parents=True)
    names = ["a.jsonl", "b.jsonl", "deeper/a.jsonl", "z.jsonl"]
    for name, count in zip(names, (5, 0, 9, 0), strict=True):
        write_rows(tmp_path / "in" / name, slot_rows(count, count))
    (tmp_path / "in/c.jsonl.gz").write_bytes(gzip.compress((tmp_path / "in/a.jsonl").read_bytes()))
    (tmp_path / "in/notes.txt").write_text("not rows")
    out = tmp_path / "in/out"
    for command in (["align"], ["predict", model_folder]):  # the second must not read the first's results
        cli(*command, tmp_path / "in", "-o", out)
        assert sorted(str(path.relative_to(out)) for path in out.rglob("*.*")) == sorted([*names, "c.jsonl.gz"])
        for name in names:
            assert (out / name).read_bytes() == cli(*command, tmp_path / "in" / name, "-o", "-").stdout_bytes
        assert gzip.decompress((out / "c.jsonl.gz").read_bytes()) == (out / "a.jsonl").read_bytes()


def test_each_files_audio_is_found_from_its_own_folder(tone_plugin, tmp_path):
    for word in ("one", "two"):
        (tmp_path / word).mkdir()
        write_rows(tmp_path / word / f"{word}.jsonl", [{"audio": record(tmp_path / word / "clip.wav", word)}])
    for _ in range(2):
        arnlu.transcribe_file(sorted(tmp_path.glob("[ot][nw]*/*.jsonl")), tmp_path / "out", asr="tones")
    assert read_rows(tmp_path / "out/two.jsonl") == [{"audio": "../two/clip.wav", "asr": "two"}]
    assert read_rows(tmp_path / "out/one.jsonl")[0]["asr"] == "one" and not list(tmp_path.glob("*.unfinished"))


def test_mistakes_are_found_before_any_work(refused, tmp_path):
    (tmp_path / "other").mkdir()
    first, twin = (write_rows(tmp_path / name, slot_rows(2)) for name in ("a.jsonl", "other/a.jsonl"))
    out = ("-o", tmp_path / "out")
    assert "would both be written" in refused("align", first, twin, *out)
    assert "No such file" in refused("align", first, tmp_path / "absent.jsonl", *out)
    inner = write_rows(tmp_path / "other/b.jsonl", slot_rows(2))
    assert "twice" in refused("align", inner, tmp_path, *out)
    assert "must be a folder" in refused("align", first, twin, "-o", tmp_path / "out.jsonl")
    assert "must be a folder" in refused("align", tmp_path, "-o", "-")
    assert not (tmp_path / "out").exists()


def test_a_bad_row_leaves_its_own_output_as_it_was(refused, tmp_path):
    files = write_rows(tmp_path / "a.jsonl", slot_rows(2)), write_rows(tmp_path / "b.jsonl", [{"text": "no asr"}])
    (tmp_path / "out").mkdir()
    (tmp_path / "out/b.jsonl").write_text(json.dumps({"earlier": True}))
    assert "b.jsonl, line 1" in refused("align", *files, "-o", tmp_path / "out")
    assert read_rows(tmp_path / "out/b.jsonl") == [{"earlier": True}]
