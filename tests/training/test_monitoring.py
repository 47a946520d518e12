import sys
from importlib.machinery import ModuleSpec
from unittest.mock import MagicMock

import pytest
from helpers import intent_rows

import arnlu
from arnlu.training.loop import Loop


@pytest.fixture
def train(tiny_encoder, tmp_path):
    def run(resume=False, **settings):
        settings |= {"batch_size": 2, "checkpoint_seconds": 0}
        options = {"encoder": tiny_encoder, "method": "paper", "epochs": 2, "settings": settings, "resume": resume}
        return arnlu.train(intent_rows(60), tmp_path / "model", dev=intent_rows(9, seed=5), **options)

    return run


@pytest.fixture
def wandb(monkeypatch):
    module = MagicMock(__spec__=ModuleSpec("wandb", None))
    monkeypatch.setitem(sys.modules, "wandb", module)
    return module


def test_tensorboard_gets_the_losses_and_dev_scores(train):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    model = train(log_to="tensorboard")
    logged = events.EventAccumulator(str(model.folder / "logs")).Reload()
    history = model.manifest.training["history"]
    assert [(point.step, point.value) for point in logged.Scalars("dev/asr")] == [
        (epoch["steps"], pytest.approx(epoch["dev"]["asr"])) for epoch in history
    ]
    assert {f"loss/{name}" for name in history[0]["losses"]} < set(logged.Tags()["scalars"])
    assert arnlu.load(model.folder).predict(["play"])


def test_a_resumed_run_goes_on_in_the_same_wandb_run(train, wandb, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Loop, "_score_dev", MagicMock(side_effect=KeyboardInterrupt))
        train(log_to="wandb")
    train(resume=True, log_to="wandb")
    first, second = (call.kwargs for call in wandb.init.call_args_list)
    assert first["id"] == second["id"]
    assert first["config"]["method"] == "paper"
    run = wandb.init.return_value
    assert run.finish.call_count == 2
    assert set(run.log.call_args.args[0]) == {"dev/gold", "dev/asr"}


def test_a_failed_login_is_one_message_and_the_run_can_go_on_unlogged(train, wandb):
    wandb.init.side_effect = RuntimeError("No API key configured.")
    with pytest.raises(arnlu.ArnluError, match="Cannot log to wandb: No API key"):
        train(log_to="wandb")
    assert not (train().folder / "logs").exists()
    assert wandb.init.call_count == 1


def test_a_missing_package_is_named(train, monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", None)
    with pytest.raises(arnlu.ArnluError, match="pip install wandb"):
        train(log_to="wandb")
