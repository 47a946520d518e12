import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import pytest
import ray
from dialogues.talks import dialogue_rows
from helpers import intent_rows, read_rows, slot_rows, write_rows
from scale import witness
from speech.sounds import WORDS, record

import arnlu
from arnlu import registry


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """A Ray instance that speaks only on loopback."""
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("{}")  # without one, Ray asks cloud metadata services where it is
    (home / "witness-1.dist-info").mkdir()
    (home / "witness-1.dist-info/METADATA").write_text("Metadata-Version: 2.1\nName: witness\nVersion: 1\n")
    (home / "witness-1.dist-info/entry_points.txt").write_text("[arnlu]\nmain = scale.witness\n")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    paths = os.pathsep.join([str(home), str(Path(__file__).parents[1])])
    command = [sys.executable, "-u", "-m", "ray.scripts.scripts", "start", "--head", "--block", f"--port={port}"]
    command += ["--node-ip-address=127.0.0.1", "--include-dashboard=false", "--disable-usage-stats", "--num-cpus=2"]
    with (
        tempfile.TemporaryDirectory() as short_path,  # for its sockets
        subprocess.Popen(
            [*command, "--num-gpus=0", "--object-store-memory=200000000", f"--temp-dir={short_path}"],
            env=os.environ | {"HOME": str(home), "PYTHONPATH": paths},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        ) as head,
    ):
        try:
            log = []
            assert any(log.append(line) or "Ray runtime started" in line for line in head.stdout), "".join(log)
            yield f"127.0.0.1:{port}"
        finally:
            ray.shutdown()
            os.killpg(head.pid, signal.SIGKILL)  # asked politely, it waits half a minute for work to drain


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_align_gives_the_plain_runs_bytes_and_errors(address, cli, refused, tmp_path, monkeypatch):
    monkeypatch.setattr("arnlu.alignment.transfer._TASK_BYTES", 3000)
    files = [write_rows(tmp_path / f"{count}.jsonl", slot_rows(count, count)) for count in (200, 0, 7)]
    plain = cli("align", *files, "-o", tmp_path / "plain").stderr
    assert cli("align", *files, "-o", tmp_path / "ray", "--ray", address).stderr == plain
    assert contents(tmp_path / "ray") == contents(tmp_path / "plain")
    write_rows(files[0], [*slot_rows(100), {"text": "no asr"}])
    assert refused("align", files[0], "-o", "-", "--ray", address) == refused("align", files[0], "-o", "-")


def test_correct_gives_the_plain_runs_bytes(address, cli, tmp_path, monkeypatch):
    monkeypatch.setattr("arnlu.values.correction._TASK_BYTES", 1000)
    (tmp_path / "places.txt").write_text("Albuquerque\n")
    rows = [{"id": number, "asr": "fly to albert kirky" if number % 3 else "fly home"} for number in range(100)]
    command = "correct", write_rows(tmp_path / "rows.jsonl", rows), "-o", "-", "--vocabulary", tmp_path / "places.txt"
    plain = cli(*command).stdout
    assert "Albuquerque" in plain
    assert cli(*command, "--ray", address).stdout == plain


def test_a_killed_worker_loses_no_row_and_each_worker_loads_once(address, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # relative paths must mean the same to a worker
    (tmp_path / "in").mkdir()
    texts = list(map(" ".join, product(WORDS, WORDS, WORDS[:2])))
    rows = [{"audio": record(tmp_path / "in" / f"{text}.wav", text), "text": text} for text in texts]
    for part in range(4):
        write_rows(tmp_path / "in" / f"{part}.jsonl", rows[part::4])
    registry.plugin_manager().register(witness)
    (tmp_path / "names.txt").write_text("Moorpark")
    try:
        cli("transcribe", "in", "-o", "out", "--asr", "witness:.", "--bias", "names.txt", "--ray", address)
    finally:
        registry.plugin_manager().unregister(witness)
    for part in range(4):
        heard = [row["asr"] for row in read_rows(tmp_path / "out" / f"{part}.jsonl")]
        assert heard == [f"{text} Moorpark" for text in texts[part::4]]
    loads = (tmp_path / "loads").read_text().split()
    assert (tmp_path / "killed").exists() and str(os.getpid()) not in loads
    assert 2 <= len(loads) == len(set(loads)) < len(texts) // 16


def test_predict_keeps_dialogues_whole_across_files(address, tracker_folder, model_folder, tmp_path, monkeypatch):
    monkeypatch.setattr("arnlu.models.model._TURNS_A_TASK", 10)
    turns = dialogue_rows(30, seed=3)
    random.Random(0).shuffle(turns)
    with ray.init(address, logging_level="ERROR"):  # a program that has joined already stays joined
        for folder, rows in ((tracker_folder, turns), (model_folder, intent_rows(40, 3))):
            files = [write_rows(tmp_path / f"{part}.jsonl", rows[part::3]) for part in range(3)]
            model = arnlu.load(folder)
            model.predict_file(files, tmp_path / "plain")
            monkeypatch.setattr(model.task, "predict", None)
            assert model.predict_file(files, tmp_path / "ray", ray=address) == len(rows)
            assert contents(tmp_path / "ray") == contents(tmp_path / "plain")
        assert ray.is_initialized()


def test_the_callables_drop_into_ray_data(address, model_folder):
    rows = [{"text": "a", "asr": "a", "entities": [], "intent": "music"}] * 4 + slot_rows(20)
    rows = [row | {"id": number} for number, row in enumerate(rows)]
    with ray.init(address, logging_level="ERROR"):
        data = ray.data.from_items(rows, override_num_blocks=6).map_batches(arnlu.batched.Align(), batch_size=4)
        data = data.map_batches(arnlu.batched.Predict(model_folder), batch_format="pyarrow", batch_size=None)
        found = sorted(
            (row for batch in data.iter_batches(batch_format="pyarrow") for row in batch.to_pylist()),
            key=lambda row: row["id"],
        )
    wanted = arnlu.load(model_folder).predict(arnlu.align(rows))
    for row in (*found, *wanted):
        for guess in (row["prediction"], *row["prediction"]["ranking"]):
            guess.pop("confidence")
    assert found == wanted


def test_without_ray_the_remedy_is_named(refused, train_file, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert "pip install" in refused("align", train_file, "-o", "-", "--ray", "auto")


def test_an_address_with_no_cluster_is_refused_at_once(refused, train_file):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        assert "Connection refused" in refused("align", train_file, "-o", "-", "--ray", address)
