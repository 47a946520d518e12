"""Tracking beside whole-state generation, and a step of the end-to-end tracker beside one with the stock encoder."""

import resource

import numpy as np
import pytest
import torch
from racing import race, timed

import arnlu
from arnlu.encoders.t5 import T5
from arnlu.models.weights import build_encoder
from arnlu.ops.hardware import choose_device
from arnlu.ops.padding import padded
from arnlu.records import read_rows
from arnlu.records.dialogues import in_dialogues
from arnlu.tasks.dst.task import DstTask
from arnlu.training.loop import Loop
from arnlu.training.settings import resolve

DIALOGUES = 32


def test_tracking(benchmark, report, data, request):
    """Turn by turn, 32 dialogues at a time. The peer is transformers' `generate` on `slot=value; ...`.

    It is held to the true states' tokens, so it works exactly as long as a perfect tracker would.
    """
    model = arnlu.load(request.config.getoption("--tracker") or pytest.skip("needs --tracker"))
    rows = list(read_rows(data / "multiwoz/dstc11-test.jsonl.gz"))
    dialogues = [[rows[place].fields for place in own] for own in in_dialogues(rows)[-DIALOGUES:]]
    t5 = T5().to(choose_device()).eval()

    def written(row):
        return "; ".join(f"{slot}={value}" for slot, value in row["state"].items())

    def whole_state():
        for turn in range(max(map(len, dialogues))):
            going = [own for own in dialogues if turn < len(own)]
            inputs = [
                f"{written(own[turn - 1]) if turn else ''} agent: {own[turn]['agent']} user: {own[turn]['text']}"
                for own in going
            ]
            length = max(map(len, t5.tokenizer([written(own[turn]) for own in going]).input_ids))
            batch = t5.tokenizer(inputs, padding=True, return_tensors="pt").to(t5.model.device)
            t5.model.generate(**batch, min_new_tokens=length, max_new_tokens=length, do_sample=False, num_beams=1)

    flat = [row for own in dialogues for row in own]

    def live():
        for own in dialogues:
            tracker = arnlu.Tracker(model)
            for row in own:
                tracker.update(row["text"], agent=row["agent"])

    contenders = {"arnlu": timed(lambda: model.predict(flat)), "arnlu, a turn at a time": timed(live)}
    contenders["whole state"] = timed(whole_state)
    for name, usage in race(benchmark, contenders, rounds=1).items():
        report(f"tracking {len(flat)} turns", name, usage.seconds, **{"turns/s": f"{len(flat) / usage.seconds:.1f}"})


def test_spoken_step(benchmark, report, data, tmp_path):
    """The paper's model with whisper-tiny and t5-small, all of it training, on eight SpokenWOZ turns of 2 to 6 s."""
    rows = [row.reading("audio") for row in read_rows(data / "speech/spokenwoz/turns.jsonl")]
    recipe = resolve({"task": "dst", "encoder": "whisper", "method": "gold"})
    examples = DstTask.examples(rows, recipe.task)
    batch = [each for each in examples if 2 <= each.content.asr.clip.seconds <= 6][:8]
    assert len(batch) == 8

    def stepper(stock):
        encoder = build_encoder("whisper", None)
        if stock:
            ear = encoder.encoder

            def states(windows):
                mels = ear.features(list(windows), sampling_rate=16000, return_tensors="pt").input_features
                whole = ear.model(mels.to(ear.model.device)).last_hidden_state
                return padded(
                    [own[: int(np.ceil(len(window) / 320))] for own, window in zip(whole, windows, strict=True)]
                )

            ear._states = states
        torch.manual_seed(0)
        task = DstTask(encoder, recipe.task, DstTask.describe(examples, recipe.task), T5()).to(choose_device())
        loop = Loop(task.train(), lambda epoch: examples, [], recipe.loop, tmp_path / "no checkpoint")
        return timed(lambda: [float(loss) for loss in loop.step(batch, 0.5).values()])

    ours = stepper(stock=False)
    ours()
    ours()
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024  # run alone, this is arnlu's peak
    contenders = {"arnlu": ours, "stock encoder": stepper(stock=True)}
    for name, usage in race(benchmark, contenders, rounds=3).items():
        report("a step of the spoken tracker", name, usage.seconds, **({"MB": megabytes} if name == "arnlu" else {}))
