import json
import signal
import subprocess
import sys
import time

import pytest
import torch
from filelock import FileLock
from helpers import intent_rows, write_rows

import arnlu
from arnlu.training import loop, stepping

QUICK = {"learning_rate": 3e-3, "batch_size": 16}


def weights(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.safetensors")}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def account(folder):
    return json.loads((folder / "arnlu.json").read_text())["training"]


@pytest.fixture
def options(tiny_encoder, train_file, tmp_path):
    return ["train", "--task", "intent", "--encoder", tiny_encoder, "--train", train_file, "--out", tmp_path / "model"]


def test_robust_training_learns_what_gold_training_cannot(model_folder, tiny_encoder, train_file, tmp_path):
    test = intent_rows(90, seed=1)
    gold_only = arnlu.evaluate(
        arnlu.train(train_file, tmp_path, encoder=tiny_encoder, method="gold", epochs=12, settings=QUICK), test
    )
    robust = arnlu.evaluate(model_folder, test)
    assert min(robust.gold["accuracy"].value, robust.asr["accuracy"].value, gold_only.gold["accuracy"].value) > 0.95
    assert gold_only.asr["accuracy"].value < 0.8
    assert gold_only.cost["accuracy"].low > 0


@pytest.mark.parametrize(
    ("method", "terms"),
    [
        *[(baseline, ["intent"]) for baseline in ("gold", "asr", "both")],
        *[("kl", ["intent", "kl"]), ("default", ["intent", "kl", "spelling"])],
        *[("ride1", ["intent", "triplet"]), ("paper", ["intent", "triplet", "kl"])],
    ],
)
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_every_method_trains_on_awkward_rows(method, terms, precision, tiny_encoder, tmp_path):
    rows = [
        *({"text": "play " * count, "intent": "music"} for count in range(1, 8)),  # no ASR text; batches of one class
        {"text": "rain " * 60, "asr": "", "intent": 7},  # a class of one row, longer than the model's window
        {"text": "wake " * 50, "asr": None, "intent": "alarm"},
    ]
    model = arnlu.train(
        rows,
        tmp_path,
        encoder=tiny_encoder,
        method=method,
        epochs=1,
        settings={"batch_size": 2, "precision": precision},
    )
    assert list(account(tmp_path)["history"][0]["losses"]) == terms
    assert model.manifest.schema == {"labels": [7, "alarm", "music"]}


@pytest.mark.parametrize(("method", "ignored"), [("gold", "asr"), ("asr", "text")])
def test_a_single_stream_baseline_never_reads_the_other(method, ignored, tiny_encoder, tmp_path):
    rows = intent_rows(20)
    for name, data in (("a", rows), ("b", [{**row, ignored: "wind"} for row in rows])):
        arnlu.train(data, tmp_path / name, encoder=tiny_encoder, method=method, epochs=1)
    assert weights(tmp_path / "a") == weights(tmp_path / "b")


def test_the_seed_decides_the_weights_and_the_callers_generator_is_left_alone(tiny_encoder, tmp_path):
    state = torch.get_rng_state()
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        arnlu.train(intent_rows(20), tmp_path / name, encoder=tiny_encoder, epochs=1, seed=seed)
    assert weights(tmp_path / "a") == weights(tmp_path / "b") != weights(tmp_path / "c")
    assert torch.equal(state, torch.get_rng_state())


def test_the_best_dev_epoch_is_kept(tiny_encoder, train_file, tmp_path):
    # With every dev label wrong, learning makes the dev score fall.
    dev = [
        {**row, "intent": {"music": "alarm", "alarm": "weather"}.get(row["intent"], "music")}
        for row in intent_rows(60, 1)
    ]
    arnlu.train(train_file, tmp_path, dev=dev, encoder=tiny_encoder, epochs=10, settings=QUICK)
    scores = [sum(epoch["dev"].values()) for epoch in account(tmp_path)["history"]]
    kept = arnlu.evaluate(tmp_path, dev)
    best = max(scores) / 2
    near_best = [epoch for epoch, score in enumerate(scores) if score / 2 >= best - (best * (1 - best) / 60) ** 0.5]
    assert account(tmp_path)["kept_epoch"] - 1 == near_best[-1] < len(scores) - 1
    assert kept.gold["accuracy"].value + kept.asr["accuracy"].value == pytest.approx(scores[near_best[-1]])


def test_a_killed_run_resumes_to_the_same_weights(options, cli, refused, tmp_path):
    dev = write_rows(tmp_path / "dev.jsonl", intent_rows(30, 1))
    options += ["--dev", dev, "--method", "paper", "--epochs", 8, "--set", "batch_size=8"]
    command = [sys.executable, "-m", "arnlu", *map(str, options), "--set", "checkpoint_seconds=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("epoch 2:") for line in process.stderr)
        time.sleep(0.05)
        process.kill()
    assert process.returncode == -signal.SIGKILL

    assert "unfinished run" in refused(*options)
    assert "seed was 0 and is now 1" in refused(*options, "--resume", "--seed", 1)
    assert "train was 120 rows" in refused(*options, "--resume", "--train", dev)
    assert "not a finished arnlu model" in refused("predict", tmp_path / "model", dev, "-o", "-")
    assert "Resuming in epoch" in cli(*options, "--resume").stderr
    cli(*options, "--out", tmp_path / "whole")
    assert weights(tmp_path / "model") == weights(tmp_path / "whole")
    assert account(tmp_path / "model")["history"] == account(tmp_path / "whole")["history"]
    assert "already finished" in cli(*options, "--resume").stderr


@pytest.mark.parametrize("steps", [0, 3, 4, 8])
def test_resuming_within_an_epoch_and_at_its_end(steps, tiny_encoder, tmp_path, monkeypatch):
    def train(name, **more):
        settings = {"batch_size": 8, "checkpoint_seconds": 0}
        arnlu.train(
            intent_rows(32),
            tmp_path / name,
            dev=intent_rows(9, 1),
            encoder=tiny_encoder,
            epochs=3,
            settings=settings,
            **more,
        )

    def seed_or_stop(*key):
        if key[2:3] == (steps,):
            raise KeyboardInterrupt
        seed_torch(*key)

    seed_torch = stepping.seed_torch
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(stepping, "seed_torch", seed_or_stop)
        train("stopped")
    train("stopped", resume=True)
    train("whole")
    assert weights(tmp_path / "stopped") == weights(tmp_path / "whole")


def test_minutes_fit_the_whole_schedule(tiny_encoder, tmp_path, monkeypatch):
    clock, rates, real_step = [0.0], [], loop.Loop.step

    def step(self, batch, rate_share):
        clock[0] += 1
        rates.append(rate_share)
        return real_step(self, batch, rate_share)

    monkeypatch.setattr(loop.Loop, "step", step)
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    arnlu.train(intent_rows(20), tmp_path, encoder=tiny_encoder, minutes=1, settings={"batch_size": 4}, started=-10)
    assert 45 <= len(rates) <= 50
    assert rates[0] < 0.2 and max(rates) > 0.95 and rates[-1] < 0.05


def test_options_override_set_which_overrides_the_config(cli, tiny_encoder, tmp_path):
    write_rows(tmp_path / "rows.jsonl", intent_rows(9))
    config = f'train = "rows.jsonl"\nout = "model"\nencoder = "{tiny_encoder}"\n'
    config += 'method = "paper"\nepochs = 3\nmargin = 0.1\nseed = 4'
    (tmp_path / "run.toml").write_text(config, encoding="utf-8-sig")
    result = cli("train", "--config", tmp_path / "run.toml", "--set", "margin=0.3", "--set", "epochs=2", "--epochs", 1)
    manifest = arnlu.load(tmp_path / "model").manifest
    assert (manifest.task_settings["margin"], manifest.task_settings["kl_weight"]) == (0.3, 5)
    assert (manifest.training["settings"]["epochs"], manifest.training["settings"]["seed"]) == (1, 4)
    assert "triplet loss" in result.stderr and result.stdout == ""


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["--encoder", "minlm"], 'no encoder named "minlm". Did you mean "minilm"?'),
        (["--encoder", "org/model"], 'write "hf:org/model"'),
        (["--encoder", "hf"], "needs a hub id or a folder"),
        (["--encoder", "hf:/no/such/folder"], 'Cannot load the model "/no/such/folder"'),
        (["--task", "poetry"], 'no task named "poetry"'),
        (["--method", "ride3"], 'no intent method named "ride3"'),
        (["--set", "lerning_rate=1"], 'Did you mean "learning_rate"?'),
        (["--set", "margin"], "KEY=VALUE"),
        (["--set", "batch_size=many"], "batch_size cannot be 'many'"),
        (["--set", "learning_rate=nan"], "learning_rate cannot be 'nan'"),
        (["--epochs", 0], "epochs cannot be 0"),
        (["--method", "gold", "--set", "kl_weight=1"], "compare two streams"),
        (["--config", "absent.toml"], "Cannot read absent.toml"),
    ],
)
def test_bad_options_leave_no_folder(extra, message, options, refused, tmp_path):
    assert message in refused(*options, *extra)
    assert not (tmp_path / "model").exists()


def test_an_unreachable_hub_gives_one_message(options, refused, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert 'Cannot load the model "arnlu-tests/absent"' in refused(*options, "--encoder", "hf:arnlu-tests/absent")


@pytest.mark.parametrize("option", ["--train", "--dev"])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"id": "x", "text": "a", "label": "b"}, 'line 3 (id "x"): the row has no "intent" field'),
        ({"intent": "b"}, 'line 3: the row has no "text" or "asr" field'),
        ({"text": "a", "intent": " "}, '"intent" is empty'),
        ({"text": "a", "intent": ["b"]}, '"intent" has the wrong type'),
        ({"text": "a", "intent": "b", "group": []}, '"group" has the wrong type'),
        ({"text": "a" * 20_001, "intent": "b"}, "the limit for training is 20,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_rows_are_found_before_training(option, row, message, options, refused, tmp_path):
    assert message in refused(*options, option, write_rows(tmp_path / "bad.jsonl", [*intent_rows(2), row]))
    assert not (tmp_path / "model").exists()


def test_too_little_data(options, refused, tmp_path):
    assert "has no rows" in refused(*options, "--train", write_rows(tmp_path / "none.jsonl", []))
    assert "5 or more" in refused(*options, "--train", write_rows(tmp_path / "one.jsonl", intent_rows(1)))


def test_out_is_never_overwritten(options, model_folder, refused, tmp_path):
    before = contents(model_folder)
    assert "already holds a model" in refused(*options, "--out", model_folder)
    assert "Cannot resume" in refused(*options, "--out", model_folder, "--resume")
    assert contents(model_folder) == before
    (tmp_path / "notes.txt").write_text("mine")
    assert "is not empty" in refused(*options, "--out", tmp_path, "--resume")
    assert "is a file" in refused(*options, "--out", tmp_path / "notes.txt")
    assert contents(tmp_path) == {tmp_path / "notes.txt": b"mine"}


def test_two_runs_cannot_share_a_folder(options, refused, tmp_path):
    work = tmp_path / "model" / "unfinished"
    work.mkdir(parents=True)
    (work / "run.json").write_text("{}")
    with FileLock(work / "lock"):
        assert "Another run" in refused(*options)


def test_divergence_is_an_error_and_not_a_model(options, refused, tmp_path):
    assert "diverged" in refused(
        *options, "--set", "learning_rate=1e9", "--set", "head_learning_rate=1e9", "--epochs", 9
    )
    assert not (tmp_path / "model" / "arnlu.json").exists()
