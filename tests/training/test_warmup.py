"""The warm-up of a run that the clock ends."""

import time

import pytest
from helpers import intent_rows

import arnlu
from arnlu.training.loop import Loop


def rates_of(monkeypatch, seconds_of_step, *arguments, **options):
    clock, rates = [0.0], []

    def step(loop, batch, rate_share):
        clock[0] += seconds_of_step(loop.position.steps)
        rates.append(rate_share)
        loop.position.steps += 1
        return {}

    monkeypatch.setattr(Loop, "step", step)
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    arnlu.train(intent_rows(20), *arguments, settings={"batch_size": 4, "warmup": 0.05}, **options)
    return rates


def test_slow_first_steps_do_not_shorten_the_warmup(tiny_encoder, tmp_path, monkeypatch):
    rates = rates_of(monkeypatch, lambda step: 2 if step < 30 else 0.5, tmp_path, encoder=tiny_encoder, minutes=5)
    assert rates[:30] == pytest.approx([(step + 0.5) / 30 for step in range(30)], abs=0.02)
    assert max(rates) > 0.97 and rates[-1] < 0.01


def test_minutes_that_are_not_reached_change_no_rate(tiny_encoder, tmp_path, monkeypatch):
    options = {"encoder": tiny_encoder, "epochs": 20}
    unbounded = rates_of(monkeypatch, lambda step: 1, tmp_path / "a", **options)
    assert rates_of(monkeypatch, lambda step: 1, tmp_path / "b", minutes=60, **options) == pytest.approx(unbounded)
