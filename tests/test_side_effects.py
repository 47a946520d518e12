"""A command harms nothing outside its result, however it is called or killed."""

import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from helpers import intent_rows, slot_rows, write_rows

import arnlu
from arnlu.models.manifest import read_manifest, verify_checksums
from arnlu.records import scratch
from arnlu.records.files import open_output
from arnlu.tasks.ner import spans


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("report", ["in/a.jsonl", "out/a.jsonl", "out/../in/a.jsonl", "symbolic", "hard", "dangling"])
@pytest.mark.parametrize(("source", "output"), [("in/a.jsonl", "out/a.jsonl"), ("in", "out")])
def test_aligns_report_replaces_neither_input_nor_output(source, output, report, refused, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("in", "out"):
        (tmp_path / name).mkdir()
    rows = write_rows(tmp_path / "in" / "a.jsonl", slot_rows(3))
    (tmp_path / "symbolic").symlink_to(rows)
    (tmp_path / "hard").hardlink_to(rows)
    (tmp_path / "dangling").symlink_to("out/a.jsonl")
    before = contents(tmp_path)
    assert "would overwrite the" in refused("align", source, "-o", output, "--report", report)
    assert contents(tmp_path) == before


def test_a_report_replaces_no_file_behind_a_pipe(refused, tmp_path):
    rows = write_rows(tmp_path / "a.jsonl", slot_rows(3))
    assert "would overwrite the output" in refused("align", rows, "-o", "-", "--report", "-")
    with rows.open() as stdin:
        command = [sys.executable, "-m", "arnlu", "align", "-", "-o", "-", "--report", rows]
        assert b"would overwrite the input" in subprocess.run(command, stdin=stdin, capture_output=True).stderr


@pytest.mark.parametrize("report", ["a.jsonl", "m/arnlu.json", "m/head.safetensors", "m/encoder/config.json"])
def test_evaluates_report_replaces_neither_rows_nor_a_model(report, model_folder, tmp_path):
    rows, other = write_rows(tmp_path / "a.jsonl", intent_rows(3)), shutil.copytree(model_folder, tmp_path / "m")
    before = contents(tmp_path)
    with pytest.raises(arnlu.ArnluError, match="would overwrite the input"):
        arnlu.report([model_folder, other], rows, tmp_path / report)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("unnamed", [True, False], ids=["unnamed files", "scratch folders"])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_killed_run_leaves_nothing_that_outlasts_the_next(number, unnamed, tmp_path, monkeypatch):
    if not unnamed:
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    elif (descriptor := scratch._open_unnamed(tmp_path)) is None:
        pytest.skip("this file system has no unnamed files")
    else:
        os.close(descriptor)
    output = write_rows(tmp_path / "out.jsonl", slot_rows(5000))
    old = output.read_bytes()
    program = "import os, signal, arnlu.__main__ as m; signal.signal(signal.SIGHUP, signal.SIG_DFL); "
    program += "m.run()" if unnamed else "vars(os).pop('O_TMPFILE', None); m.run()"
    with subprocess.Popen([sys.executable, "-c", program, "align", "-", "-o", output], stdin=subprocess.PIPE) as run:
        run.stdin.write(old)  # more than a pipe holds, so the run is under way when this returns
        run.stdin.flush()
        run.send_signal(number)
    assert run.returncode != 0
    assert output.read_bytes() == old
    if number == signal.SIGKILL and not unnamed:
        assert len(list(tmp_path.iterdir())) == 2
        with open_output(output) as stream:
            stream.write(b"new")
    assert list(tmp_path.iterdir()) == [output]


def test_a_scratch_folder_in_use_is_left_alone(tmp_path):
    with scratch.scratch_folder(tmp_path / "out") as first:
        (first / "work").write_text("half")
        with scratch.scratch_folder(tmp_path / "out") as second:
            assert second != first
        assert (first / "work").read_text() == "half"
    assert not list(tmp_path.iterdir())


def test_loops_compile_where_numba_has_nowhere_to_cache_them(monkeypatch):
    from numba.core.caching import CacheImpl

    monkeypatch.setattr(CacheImpl, "_locator_classes", [])
    compiled = spans._compiled(spans.best_tags.__wrapped__)
    assert compiled(np.log(np.float32([[0.1, 0.8, 0.1], [0.1, 0.1, 0.8]])), np.array([0, 2])).tolist() == [1, 2]


@pytest.mark.parametrize("name", ["head.safetensors", "encoder/model.safetensors", "encoder/tokenizer.json"])
def test_one_changed_bit_fails_the_checksums_and_a_users_own_file_does_not(name, model_folder, tmp_path):
    folder = shutil.copytree(model_folder, tmp_path / "m")
    (folder / "README.md").write_text("mine")
    verify_checksums(folder, read_manifest(folder))
    data = bytearray((folder / name).read_bytes())
    data[-9] ^= 1
    (folder / name).write_bytes(data)
    with pytest.raises(arnlu.ArnluError, match=f"is damaged: {name} has changed"):
        verify_checksums(folder, read_manifest(folder))
