import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from dialogues.talks import dialogue_rows
from helpers import intent_rows, slot_rows

import arnlu

TASKS = "intent", "joint", "dst"

needs_thread_names = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def launch(*command):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    parts = [str(part).replace("PORT", port) for part in command]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    done = subprocess.run([sys.executable, "-m", *parts], capture_output=True, text=True, env=environment, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stderr


def train_as_team(folder, calls, *flags):
    (folder / "runs.json").write_text(json.dumps(calls))
    options = "--nproc-per-node=2", "--master-addr=127.0.0.1", "--master-port=PORT"
    return launch("torch.distributed.run", *options, Path(__file__).with_name("team_member.py"), folder, *flags)


def assert_workers_ended(folder):
    """A Gloo worker that frees a tensor while Python shuts down aborts the process, though only now and then."""
    for rank in range(2):
        during, at_exit = map(int, (folder / f"workers-{rank}").read_text().split())
        assert at_exit < during  # the default group's may stay, but were given no tensors


@pytest.fixture(scope="module")
def runs(tmp_path_factory, tiny_encoder, tiny_t5):
    """Several runs from one launch, which is most of their time. The odd sizes leave a process with no rows."""
    folder = tmp_path_factory.mktemp("team")
    settings = {"batch_size": 8, "precision": "fp32", "checkpoint_seconds": 0, "learning_rate": 1e-3}
    calls = {
        "intent": {"train": intent_rows(41), "dev": intent_rows(11, 1), "method": "default"},
        "joint": {"train": slot_rows(25), "dev": slot_rows(7, 1), "task": "joint"},
        "dst": {"train": dialogue_rows(12), "dev": dialogue_rows(5, 1), "task": "dst", "encoder": f"t5:{tiny_t5}"},
    }
    calls["intent"]["dev"][0]["intent"] = "other"  # a row counted twice, or not at all, then shows in the score
    calls = {
        name: {"encoder": tiny_encoder, "epochs": 2, "settings": settings, "out": str(folder / name)} | call
        for name, call in calls.items()
    }
    stopped = calls["intent"] | {"out": str(folder / "resumed")}
    timed = calls["intent"] | {"out": str(folder / "timed"), "epochs": None, "minutes": 0.06}
    train_as_team(folder, [*calls.values(), stopped | {"stop": 8}, stopped | {"resume": True}, timed])
    return folder, calls


@pytest.mark.parametrize("task", TASKS)
def test_two_processes_train_as_one_does_on_two_parts(task, runs, tmp_path):
    folder, calls = runs
    one = arnlu.train(**calls[task] | {"out": tmp_path / "one", "settings": calls[task]["settings"] | {"parts": 2}})
    two = arnlu.load(folder / task)
    for ours, theirs in zip(one.manifest.training["history"], two.manifest.training["history"], strict=True):
        assert (ours["steps"], ours["dev"]) == (theirs["steps"], pytest.approx(theirs["dev"]))
        assert ours["losses"] == pytest.approx(theirs["losses"], rel=1e-3)
    # Adam turns a gradient that is only rounding, as a key's bias has, into a full step.
    gaps = torch.cat(
        [(a - b).abs().flatten() for a, b in zip(one.task.parameters(), two.task.parameters(), strict=True)]
    )
    assert (gaps[gaps > 0] > 1e-4).sum() < 0.01 * len(gaps.nonzero()) + 1


def test_a_batch_in_parts_learns_as_it_does_whole(tiny_t5, tmp_path):
    def losses(parts):
        settings = {"parts": parts, "precision": "fp32", "dev_share": 0, "batch_size": 7}
        options = {"task": "dst", "method": "gold", "encoder": f"t5:{tiny_t5}", "epochs": 2, "settings": settings}
        history = arnlu.train(dialogue_rows(12), tmp_path / str(parts), **options).manifest.training["history"]
        return [epoch["losses"]["state"] for epoch in history]

    assert losses(3) == pytest.approx(losses(1), rel=5e-3)  # a part's softmax spans its own inputs' tokens


def test_a_team_resumes_to_the_same_weights(runs):
    folder, _ = runs
    for name in ("head.safetensors", "encoder/model.safetensors"):
        assert (folder / "resumed" / name).read_bytes() == (folder / "intent" / name).read_bytes()


def test_the_dev_score_counts_each_row_once(runs):
    folder, calls = runs
    model = arnlu.load(folder / "timed")
    account, result = model.manifest.training, arnlu.evaluate(model, calls["intent"]["dev"])
    kept = account["history"][account["kept_epoch"] - 1]["dev"]
    assert kept == pytest.approx({"gold": result.gold["accuracy"].value, "asr": result.asr["accuracy"].value})
    assert 0 < kept["gold"] < 1


@needs_thread_names
def test_a_teams_threads_end_before_python_does(runs):
    assert_workers_ended(runs[0])


@needs_thread_names
def test_a_program_may_join_and_leave_the_process_group_by_itself(tiny_encoder, tmp_path):
    call = {"train": intent_rows(16), "dev": intent_rows(4, 1), "encoder": tiny_encoder, "epochs": 1}
    assert "Traceback" not in train_as_team(tmp_path, [call | {"out": str(tmp_path / "m")}], "--join")
    assert_workers_ended(tmp_path)


def test_the_command_under_accelerate_launch(tiny_encoder, train_file, tmp_path):
    options = "--multi_gpu", "--num_processes=2", "--main_process_ip=127.0.0.1", "--main_process_port=PORT"
    command = "arnlu", "train", "--train", train_file, "--out", tmp_path / "m", "--encoder", tiny_encoder, "--epochs", 1
    log = launch("accelerate.commands.launch", *options, "-m", *command)
    assert log.count("as one of 2 processes") == log.count("epoch 1:") == 1
    assert arnlu.load(tmp_path / "m").manifest.training["history"][0]["steps"] == 4
