"""Tracking beside whole-state generation, and a step of the end-to-end tracker beside one with the stock encoder."""

import resource
from collections import deque
from functools import partial

import torch
from loops import DEVICE, synchronise, training_loop
from racing import race, timed
from torch.nn import functional

import arnlu
from arnlu.encoders.t5 import T5
from arnlu.models.weights import build_encoder
from arnlu.records import read_rows
from arnlu.records.dialogues import in_dialogues
from arnlu.tasks.dst import search
from arnlu.tasks.dst.codec import Codec
from arnlu.tasks.dst.grammar import DecodeState
from arnlu.tasks.dst.search import StateSearch
from arnlu.tasks.dst.turns import read_steps

DIALOGUES = 32
LIVE_DIALOGUES = 6
WHISPER_FRAMES = 3000  # of the 30 s that the stock encoder must be given


def hold_to_true_changes(task, rows, monkeypatch):
    """The network runs as ever, but each token written is the right one, so it works as long as a perfect tracker."""
    codec, steps = task.codec, read_steps(list(read_rows(rows)), task.settings)
    true_changes = {
        codec.turn_input(step.before, step.asr).source: codec.target(step.before, step.after) for step in steps
    }
    by_exchange = {step.asr: codec.target(step.before, step.after) for step in steps}
    turn_input, run_search, waiting = Codec.turn_input, StateSearch.__call__, deque()

    def noted_input(codec, before, exchange):
        given = turn_input(codec, before, exchange)
        true_changes.setdefault(given.source, by_exchange[exchange])  # the state may be spelled otherwise by now
        return given

    def guided_search(state_search, start, sources, lengths, least_odds):
        waiting.extend(true_changes[source] for source in sources)
        return run_search(state_search, start, sources, lengths, 0.0)

    class GuidedState(DecodeState):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.true_tokens = iter(waiting.popleft())

        def add_likeliest(self, value_token, value_log_prob, mark_log_probs):
            token = next(self.true_tokens)
            if token in mark_log_probs:
                self.add_mark(token)
            else:
                self.add_value(token)
            return token

    monkeypatch.setattr(Codec, "turn_input", noted_input)
    monkeypatch.setattr(StateSearch, "__call__", guided_search)
    monkeypatch.setattr(search, "DecodeState", GuidedState)


def untrained_tracker(data, folder, count):
    """A MultiWOZ tracker after a step or two, which knows the slots and the values, and `count` of its dialogues."""
    rows = list(read_rows(data / "multiwoz/dstc11-test.jsonl.gz"))
    options = {"task": "dst", "minutes": 0.01, "resume": True, "settings": {"dev_share": 0, "noise": 0}}
    model = arnlu.load(arnlu.train([row.fields for row in rows], folder, **options).folder)
    return model, [[rows[index].fields for index in indices] for indices in in_dialogues(rows)[-count:]]


def track_live(model, dialogues):
    for dialogue in dialogues:
        tracker = arnlu.Tracker(model)
        for row in dialogue:
            tracker.update(row.get("asr", row["text"]), agent=row["agent"])


def test_tracking(benchmark, report, data, tiny, tmp_path, monkeypatch):
    """Turn by turn, 32 dialogues at a time. The peer is transformers' `generate` on `slot=value; ...`.

    Both are held to the true states' tokens, so neither needs to be trained.
    """
    model, dialogues = untrained_tracker(data, tmp_path / "tracker", 1 if tiny else DIALOGUES)
    turns = [row for dialogue in dialogues for row in dialogue]
    hold_to_true_changes(model.task, turns, monkeypatch)
    t5 = T5().to(DEVICE).eval()

    def written(row):
        return "; ".join(f"{slot}={value}" for slot, value in row["state"].items())

    def whole_state():
        for turn in range(max(map(len, dialogues))):
            active = [dialogue for dialogue in dialogues if turn < len(dialogue)]
            inputs = []
            for dialogue in active:
                before = written(dialogue[turn - 1]) if turn else ""
                inputs.append(f"{before} agent: {dialogue[turn]['agent']} user: {dialogue[turn]['text']}")
            length = max(map(len, t5.tokenizer([written(dialogue[turn]) for dialogue in active]).input_ids))
            batch = t5.tokenizer(inputs, padding=True, return_tensors="pt").to(DEVICE)
            t5.model.generate(**batch, min_new_tokens=length, max_new_tokens=length, do_sample=False, num_beams=1)

    predicted = []
    contenders = {
        "arnlu": timed(lambda: predicted.extend(model.predict(turns))),
        "arnlu, a turn at a time": timed(lambda: track_live(model, dialogues)),
        "whole state": timed(whole_state),
    }
    usages = race(benchmark, contenders, rounds=1)
    assert arnlu.score(predicted)["jga"].value > 0.9, "arnlu did not write the true states, so its work was not equal"
    for name, usage in usages.items():
        report(f"tracking {len(turns)} turns", name, usage.seconds, **{"turns/s": f"{len(turns) / usage.seconds:.1f}"})


def test_exported_turn(benchmark, report, data, models, tiny, monkeypatch):
    """One live MultiWOZ turn, in torch and exported. All are held to the true changes, so they do the same work."""
    model, dialogues = untrained_tracker(data, models / "tracker", 1 if tiny else LIVE_DIALOGUES)
    turns = [row for dialogue in dialogues for row in dialogue]
    hold_to_true_changes(model.task, turns, monkeypatch)
    trackers = {}
    for name, precision in ("arnlu", "int8"), ("arnlu, fp32", "fp32"):
        if not (folder := models / f"tracker-{precision}").exists():
            arnlu.export(model, folder, int8=precision == "int8", check=dialogues[0])
        trackers[name] = arnlu.load(folder)
    trackers["in torch"] = model
    for tracker in trackers.values():
        track_live(tracker, dialogues[:1])
    contenders = {name: timed(partial(track_live, tracker, dialogues)) for name, tracker in trackers.items()}
    for name, usage in race(benchmark, contenders, rounds=1 if tiny else 3).items():
        report("an exported tracker's turn", name, usage.seconds / len(turns), turns=len(turns))


def padded_pass(model, mels):
    """Whisper's encoder as transformers runs it."""
    grid = torch.stack([functional.pad(mel, (0, WHISPER_FRAMES - mel.shape[1])) for mel in mels])
    states = model(grid).last_hidden_state
    return [clip[: (mel.shape[1] + 1) // 2] for clip, mel in zip(states, mels, strict=True)]


def test_spoken_step(benchmark, report, data, tiny):
    """The paper's model with whisper-tiny and t5-small, all of it training, on eight SpokenWOZ turns of 2 to 6 s."""
    size = 1 if tiny else 8

    def stepper(stock):
        encoder = build_encoder("whisper", None)
        if stock:
            encoder.encoder.forward_pass = padded_pass
        choices = {"task": "dst", "encoder": "whisper", "method": "gold"}
        loop, examples = training_loop(data / "speech/spokenwoz/turns.jsonl", choices, encoder, T5())
        batch = [example for example in examples if 2 <= example.content.asr.clip.seconds <= 6][:size]
        assert len(batch) == size
        contender = timed(lambda: loop.step(batch, 0.5), settle=synchronise)
        contender()
        return contender

    ours = stepper(stock=False)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024  # run alone, this is arnlu's peak
    contenders = {"arnlu": ours, "stock encoder": stepper(stock=True)}
    for name, usage in race(benchmark, contenders, rounds=1 if tiny else 3).items():
        report("a step of the spoken tracker", name, usage.seconds, **({"MB": megabytes} if name == "arnlu" else {}))
