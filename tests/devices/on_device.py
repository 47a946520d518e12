"""Every task on an accelerator. test_devices.py runs this file on the stand-in, and gpu_check.sh on a GPU."""

import pytest
import simulated_device
from devices.cases import NAMES, make_cases
from devices.under_test import DEVICE, IS_SIMULATED, counting_waits

import arnlu
from arnlu.tasks.dst.grammar import DecodeState
from arnlu.training.loop import Loop
from arnlu.training.stepping import Stepper


class Stop(Exception):
    pass


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return make_cases(tmp_path_factory.mktemp("cases"))


def answers(model, rows):
    """Without the scores, whose last digits differ between devices."""
    predictions = [row["prediction"] for row in model.predict(rows)]
    for prediction in predictions:
        prediction.pop("confidence", None)
        prediction.pop("ranking", None)
        for entity in prediction.get("entities", ()):
            del entity["score"]
    return predictions


@pytest.mark.parametrize("name", NAMES)
def test_it_trains_resumes_saves_and_predicts_and_a_step_waits_twice_at_most(name, cases, tmp_path, monkeypatch):
    waits_by_step, step, stops = [], Loop.step, [3]

    def counted_step(loop, *given):
        if loop.position.steps in stops:
            raise Stop(stops.pop())
        with counting_waits() as waits:
            losses = step(loop, *given)
        waits_by_step.append(waits)
        return losses

    monkeypatch.setattr(Loop, "step", counted_step)
    case = cases[name] | {"out": tmp_path / "model", "device": DEVICE}
    with pytest.raises(Stop):
        arnlu.train(**case)
    resumed_at = len(waits_by_step)
    model = arnlu.train(**case, resume=True)
    assert len(waits_by_step) == model.manifest.training["history"][-1]["steps"] > resumed_at
    assert next(model.task.parameters()).device.type == DEVICE

    rows = case["train"]
    on_device = arnlu.load(case["out"], device=DEVICE, settings={"precision": "fp32"})
    assert answers(on_device, rows) == answers(arnlu.load(case["out"], device="cpu"), rows)
    assert len(arnlu.load(case["out"], device=DEVICE, settings={"precision": "bf16"}).predict(rows)) == len(rows)

    most = 2 if model.task.listens else 0
    # A process's first step checks the kernels against their reference.
    assert [waits for waits in waits_by_step[1:] if len(waits) > most] == []


def test_a_tracker_waits_once_a_token(cases, tmp_path, monkeypatch):
    arnlu.train(**cases["dst"], out=tmp_path / "model", device="cpu")
    tracker, tokens, add = arnlu.Tracker(tmp_path / "model", device=DEVICE), [], DecodeState.add_likeliest
    monkeypatch.setattr(DecodeState, "add_likeliest", lambda *given: tokens.append(add(*given)) or tokens[-1])
    with counting_waits() as waits:
        tracker.update("thai")
    assert len(waits) == len(tokens) > 0


def test_the_next_steps_audio_is_read_ahead_and_augmented_as_it_would_be_in_turn(cases, tmp_path, monkeypatch):
    from arnlu.encoders.clips import ClipEncoder

    def losses(name):
        case = cases["dst-whisper-paper"] | {"out": tmp_path / name, "device": DEVICE, "dev": None}
        return arnlu.train(**case).manifest.training["history"][-1]["losses"]

    reads, read, begin = [], ClipEncoder._read, ClipEncoder.begin_step
    monkeypatch.setattr(ClipEncoder, "_read", lambda *given: reads.append(given[1:]) or read(*given))
    ready = []
    monkeypatch.setattr(
        ClipEncoder, "begin_step", lambda self, seed: begin(self, seed) or ready.append(seed in self._prefetched)
    )
    ahead = losses("ahead")
    assert ready == [False, True, False, True] and len(reads) == len(set(reads)) == 16
    monkeypatch.setattr(Stepper, "prefetch", lambda *given: None)
    assert losses("in turn") == pytest.approx(ahead, rel=0.02 if DEVICE == "cuda" else 1e-6)


def test_fp16_trains_where_it_is_safe(cases, tmp_path, monkeypatch):
    monkeypatch.setitem(simulated_device.limits, "has_float64", True)  # as CUDA has; the loss scaler uses it
    case = cases["joint"] | {"device": DEVICE, "epochs": 6}
    model = arnlu.train(**case | {"settings": case["settings"] | {"precision": "fp16"}}, out=tmp_path / "joint")
    first, *_, last = (sum(epoch["losses"].values()) for epoch in model.manifest.training["history"])
    assert last < 0.9 * first
    with pytest.raises(arnlu.ArnluError, match="overflow"):
        arnlu.train(**cases["dst"] | {"settings": {"precision": "fp16"}}, out=tmp_path / "dst", device=DEVICE)


@pytest.mark.skipif(not IS_SIMULATED, reason="the stand-in's memory can be set")
def test_running_out_of_memory_costs_no_row(cases, tmp_path, monkeypatch):
    rows = [
        {"text": "play the song " * 10, "asr": f"play {number} " * 14, "intent": number % 2} for number in range(32)
    ]
    case = cases["intent-paper"] | {"train": rows, "dev": None, "device": DEVICE, "settings": {"batch_size": 32}}
    trained, backward = [], Stepper._backward

    def counted(stepper, examples, share):
        losses = backward(stepper, examples, share)
        trained.append(len(examples))
        return losses

    monkeypatch.setattr(Stepper, "_backward", counted)
    monkeypatch.setitem(simulated_device.limits, "largest_tensor", 30_000)
    model = arnlu.train(**case, out=tmp_path / "model")
    assert sum(trained) == 64 and max(trained) < 32
    assert answers(model, rows) == answers(arnlu.load(tmp_path / "model", device="cpu"), rows)
    monkeypatch.setitem(simulated_device.limits, "largest_tensor", 100)
    with pytest.raises(arnlu.ArnluError, match="too little free memory"):
        model.predict(rows)
