"""Every command that writes rows treats bad input and bad luck in the same way."""

import json
import logging
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
from click.testing import CliRunner
from helpers import intent_rows, read_rows, write_rows
from speech.sounds import record

import arnlu
from arnlu.cli import main
from arnlu.records import files

pytestmark = pytest.mark.usefixtures("tone_plugin")


@pytest.fixture(params=["convert", "transcribe", "noise", "speak", "align", "predict", "correct"])
def command(request, model_folder, tmp_path):
    extra = {
        "transcribe": ["--asr", "tones"],
        "speak": ["--tts", "tones", "--audio-folder", tmp_path / "a"],
        "predict": [model_folder],
    }
    return [request.param, *extra.get(request.param, [])]


@pytest.fixture
def rows(tmp_path):
    row = {"text": "one", "asr": "one", "audio": record(tmp_path / "a.wav", "one"), "custom": 10**30}
    return write_rows(tmp_path / "rows.jsonl", [row] * 3)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"{oops", "not valid json"),
        (b'{"text": "\xff"}', "not utf-8"),
        (b'{"text":"","asr":"","a":' + b"[" * 200 + b"]" * 200 + b"}", "more than 200 deep"),
    ],
    ids=["json", "encoding", "nesting"],
)
def test_a_bad_row_is_named_and_the_old_file_kept(command, rows, refused, line, cause):
    rows.write_bytes(before := rows.read_bytes() + line + b"\n")
    message = refused(*command, rows, "-o", rows).lower()
    assert "rows.jsonl, line 4: " in message
    assert cause in message
    assert rows.read_bytes() == before


def test_input_and_output_may_be_one_path(command, rows, cli):
    cli(*command, rows, "-o", rows)
    assert [row["custom"] for row in read_rows(rows)] == [10**30] * 3


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_one_message(command, rows, refused):
    assert "Cannot write /dev/full: No space left" in refused(*command, rows, "-o", "/dev/full")


def test_ctrl_c_leaves_the_old_file_and_no_partial_one(command, rows, monkeypatch):
    def interrupted(stream, path, mode):
        if mode == "rb":
            raise KeyboardInterrupt
        return nullcontext(stream)

    before = rows.read_bytes()
    monkeypatch.setattr(files, "_gzip_by_name", interrupted)
    assert CliRunner().invoke(main, list(map(str, [*command, rows, "-o", rows]))).exit_code == 130
    assert rows.read_bytes() == before
    assert not list(rows.parent.glob(".*"))


@pytest.mark.parametrize("name", ["convert", "noise", "align", "correct"])
def test_a_closed_pipe_is_no_error_message(name, tmp_path):
    path = write_rows(tmp_path / "rows.jsonl", intent_rows(5000))
    with subprocess.Popen(
        [sys.executable, "-m", "arnlu", name, path, "-o", "-"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert json.loads(process.stdout.readline())["id"] == "r0"
        process.stdout.close()
        assert process.stderr.read() == b""


def test_train_warns_of_rows_that_dev_shares(tiny_encoder, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("arnlu"), "propagate", True)
    train = intent_rows(30)
    arnlu.train(train, tmp_path / "m", dev=[{**train[0], "text": "new"}, train[4]], encoder=tiny_encoder, epochs=1)
    assert (
        '1 of the 2 dev rows are training rows too, which flatters dev scores. The first is row 2 (id "r4").'
        in caplog.text
    )
