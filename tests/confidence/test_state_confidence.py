import json
import math
import random
from types import SimpleNamespace

import numpy as np
import pytest
from dialogues.talks import dialogue_rows

import arnlu
from arnlu.records import read_rows
from arnlu.tasks.dst.grammar import Decoded, DecodeState
from arnlu.tasks.dst.predictor import StatePredictor
from arnlu.tasks.postprocessing.calibration import calibration_error
from arnlu.tasks.postprocessing.familiarity import Familiarity
from arnlu.tasks.postprocessing.pipeline import Pipeline
from arnlu.values.given import GivenLists

SCHEMA = {"slots": {"area": [], "food": []}}
KEYS = "state", "confidence", "understood", "changes"


def scripted():
    """A tracker that reads "SLOT VALUE PROB", and takes any other text for the area "x"."""

    def write(runtime, inputs, least_odds):
        for given in inputs:
            slot, value, prob = given.source.split() if " " in given.source else ("area", "x", 0.99)
            yield Decoded([(slot, value)] if slot != "no" else [], float(prob), {slot: float(prob)}), None

    class Input(SimpleNamespace):
        __hash__ = object.__hash__

    codec = SimpleNamespace(
        turn_input=lambda before, exchange: Input(source=exchange.user),
        state=lambda before, entries, said: before | dict(entries),
    )
    runtime = SimpleNamespace(map_batched=lambda work, items, *_: list(work(None, items)))
    return StatePredictor(runtime, {"output": "state"}, SCHEMA, codec, write)


def fitted(dev=(), **settings):
    pipeline = Pipeline.of(scripted(), SCHEMA, {})
    pipeline.fit([], list(read_rows(dev)) if dev else [], settings, GivenLists())
    return Pipeline.of(scripted(), SCHEMA, json.loads(json.dumps(pipeline.state())))


def track(pipeline, *texts):
    return pipeline.predict(
        list(read_rows({"dialogue": 1, "turn": turn, "asr": text} for turn, text in enumerate(texts)))
    )


def overconfident(count, seed):
    """A value at 0.999 is right 9 times in 10, and one at 0.9 half of the time."""
    draw, rows = random.Random(seed), []
    for dialogue in range(count):
        state = {}
        for turn in range(4):
            slot, (said, true) = draw.choice(["area", "food"]), draw.choice([(0.999, 0.9), (0.999, 0.9), (0.9, 0.5)])
            state = state | {slot: f"v{turn}" if draw.random() < true else "other"}
            rows.append({"dialogue": dialogue, "turn": turn, "asr": f"{slot} v{turn} {said}", "state": state})
    return rows


def test_states_and_changes_are_calibrated_on_new_dialogues():
    rows = overconfident(500, seed=1)
    predictions = fitted(overconfident(300, seed=0)).predict(list(read_rows(rows)))
    pairs = list(zip(rows, predictions, strict=True))
    states = [(found["confidence"], found["state"] == row["state"]) for row, found in pairs]
    changes = [
        (c["confidence"], c["value"] == row["state"][c["slot"]]) for row, found in pairs for c in found["changes"]
    ]
    assert len(changes) == len(rows)  # by default, no doubtful change is refused
    assert calibration_error(*zip(*states, strict=True)) < 0.05
    assert calibration_error(*zip(*changes, strict=True)) < 0.05


def test_doubt_is_carried_until_its_slot_is_written_again():
    turns = track(fitted(), "area a 0.5", "food b 0.9999", "area c 0.9999")
    first, second, third = (turn["confidence"] for turn in turns)
    assert second <= first < 0.7 < 0.95 < third
    assert [change["slot"] for turn in turns for change in turn["changes"]] == ["area", "food", "area"]
    assert turns[1]["understood"] and turns[1]["changes"][0]["confidence"] > 0.99


def test_the_user_sets_the_trade_and_a_refused_turn_changes_nothing():
    at_training, later = fitted(overconfident(100, 0), ask_again=0.5), fitted(overconfident(100, 0))
    later.adjust("ask_again", "0.5")
    for pipeline in (at_training, later):
        sure, unsure, after = track(pipeline, "area a 0.999", "area b 0.9", "food c 0.999")
        assert (unsure["understood"], unsure["state"], unsure["changes"]) == (False, {"area": "a"}, [])
        assert unsure["confidence"] < 0.6 < sure["confidence"]
        assert after["state"] == {"area": "a", "food": "c"}


@pytest.mark.parametrize("text", ["", "Um...", "[MUSIC]"])
def test_non_speech_changes_no_state_but_an_old_trackers(text):
    (new,), (old,) = (track(pipeline, text) for pipeline in (fitted(), Pipeline.of(scripted(), SCHEMA, {})))
    assert (new["state"], new["understood"]) == ({}, False)
    assert (old["state"], old["understood"]) == ({"area": "x"}, True)


def test_a_slots_probability_is_its_entrys_or_that_of_passing_it_over():
    draft = DecodeState({"area": (10,), "food": (11,), "price": (12,)}, 1, 9, 9)
    draft.add_mark(11, {token: math.log(prob) for token, prob in {1: 0.05, 10: 0.1, 11: 0.8, 12: 0.05}.items()})
    draft.add_value(5, math.log(0.5))
    draft.add_mark(1, {1: math.log(0.7), 10: -99.0, 12: math.log(0.3)})
    decoded = draft.result(1.0)
    assert decoded.prob == pytest.approx(0.8 * 0.5 * 0.7)
    assert decoded.slot_probs == pytest.approx({"area": 0.9, "food": 0.4, "price": 0.7})


def test_a_live_tracker_gives_what_predict_does_and_trusts_the_application(tracker_folder):
    rows, tracker = dialogue_rows(8, seed=1), arnlu.Tracker(tracker_folder)
    for row in arnlu.load(tracker_folder).predict(rows):
        if not row["turn"]:
            tracker.reset()
        assert tracker.update(row["asr"], agent=row["agent"]) == row["prediction"]["state"]
        assert tuple(row["prediction"]) == KEYS
        assert tracker.confidence == pytest.approx(row["prediction"]["confidence"], abs=2e-4)
        assert tracker.understood == row["prediction"]["understood"]
        assert len(tracker.changes) == len(row["prediction"]["changes"])
    confidences = []
    for corrected in (None, {"area": "south"}):
        tracker.reset()
        tracker.update("east")
        saved = tracker.save()
        saved["beliefs"]["area"][1] = 0.1
        tracker.restore(saved)
        tracker.state = corrected or tracker.state
        tracker.update("thanks", agent="what else")
        confidences.append(tracker.confidence)
    assert confidences[0] < 0.2 < 0.7 < confidences[1]


class Ear:
    """A sample is a word's number. Like a real encoder's, a state depends on what came just before."""

    sample_rate = 100
    vectors = np.random.default_rng(0).normal(size=(2, 40, 24))

    def sounds_in(self, clips):
        words = [np.abs(samples).round().astype(int) % 40 for samples in clips]
        return [(self.vectors[0, said] * self.vectors[1, np.roll(said, 1)]).astype(np.float32) for said in words]


class Recording(tuple):
    def samples(self, rate):
        return np.array(self, np.float32)


def sentence(draw, words):
    """Three phrases of three words, between silences."""
    starts = [draw.choice(words[::3]) for _ in range(3)]
    spoken = [start + offset for start in starts for offset in range(3)]
    return Recording([0] * draw.randint(5, 30) + spoken + [0] * draw.randint(5, 30))


def test_other_speech_and_silence_are_unfamiliar_with_no_examples_of_them():
    draw, ours, others = random.Random(0), range(10, 22), range(22, 37)
    learnt = Familiarity.fitted(Ear(), [sentence(draw, ours) for _ in range(150)])
    familiarity = Familiarity(json.loads(json.dumps(learnt.state())))

    def odds(recordings):
        return familiarity.scope_odds(Ear().sounds_in([recording.samples(100) for recording in recordings]))

    assert odds([sentence(draw, ours) for _ in range(30)]).min() > 0
    assert odds([*(sentence(draw, others) for _ in range(30)), Recording([0] * 50), Recording([0])]).max() < 0


def test_nothing_is_rejected_on_few_clips_or_by_an_encoder_that_cannot_tell():
    draw = random.Random(0)
    assert Familiarity.fitted(Ear(), [sentence(draw, range(10, 22)) for _ in range(10)]) is None
    palindromes = [Recording((half := sentence(draw, range(10, 22))) + half[::-1]) for _ in range(60)]
    assert Familiarity.fitted(Ear(), palindromes) is None
