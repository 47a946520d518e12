import json
import math
import random

import pytest
from dialogues.talks import AREAS, FOODS, dialogue_rows
from helpers import read_rows, write_rows

import arnlu
from arnlu.tasks.dst.codec import Exchange
from arnlu.tasks.dst.grammar import DecodeState
from arnlu.tasks.dst.objective import corrupt_state, subsample_unchanged
from arnlu.tasks.dst.turns import Step

TEST = dialogue_rows(40, seed=1)


def states(model, rows):
    return [row["prediction"]["state"] for row in model.predict(rows)]


def test_it_learns_changes_deletions_and_the_recognisers_errors(tracker_folder, cli, tmp_path):
    assert any(row["text"] == "forget area" for row in TEST)
    assert states(arnlu.load(tracker_folder), TEST) == [row["state"] for row in TEST]
    result = json.loads(cli("evaluate", tracker_folder, write_rows(tmp_path / "t", TEST), "--json").stdout)
    for column in ("gold", "asr"):
        assert result[column]["groups"] == 40
        assert [result[column]["metrics"][name]["value"] for name in ("jga", "jga_true_previous")] == [1, 1]
        assert result[column]["by_turn"]["0"]["mentions"] == 40


@pytest.mark.parametrize(("second", "kept"), [(0.75, 2), (0.72, 1)])
def test_an_epochs_lead_is_judged_over_dialogues(second, kept, tiny_t5, tmp_path, monkeypatch):
    scores = iter([0.8, second])  # its standard error is 0.063 over the 40 dialogues, and about 0.04 over their turns
    monkeypatch.setattr("arnlu.training.loop.Loop._score_dev", lambda _: {"asr": next(scores)})
    model = arnlu.train(dialogue_rows(5), tmp_path, dev=TEST, task="dst", encoder=f"t5:{tiny_t5}", epochs=2)
    assert model.manifest.training["kept_epoch"] == kept


def test_only_the_true_previous_score_reads_labels(tracker_folder):
    rows = [
        {"dialogue": 1, "turn": 0, "text": "thanks", "state": {"area": "east", "colour": "red"}},
        {"dialogue": 1, "turn": 1, "agent": "what else", "text": "thanks", "state": {"area": "east", "colour": "red"}},
    ]
    result = arnlu.evaluate(tracker_folder, rows)
    assert (result.gold["jga"].value, result.gold["jga_true_previous"].value) == (0, 0.5)
    assert result.unseen_labels == ["colour"]
    assert states(arnlu.load(tracker_folder), rows) == [{}, {}]


def test_rows_may_come_in_any_order_and_in_any_number(tracker_folder, cli, tmp_path):
    rows = [{**row, "dialogue": f"{row['dialogue']}-{copy}"} for copy in range(45) for row in TEST]
    random.Random(0).shuffle(rows)
    assert len(rows) > 4096
    unlabelled = [{**row, "state": "not read"} for row in rows]
    cli("predict", tracker_folder, write_rows(tmp_path / "in", unlabelled), "-o", tmp_path / "out")
    assert [row["prediction"]["state"] for row in read_rows(tmp_path / "out")] == [row["state"] for row in rows]


def test_a_live_tracker_agrees_and_can_be_corrected(tracker_folder, model_folder):
    tracker = arnlu.Tracker(tracker_folder)
    for row in TEST[:20]:
        if not row["turn"]:
            tracker.reset()
        assert tracker.update(row["asr"], agent=row["agent"]) == row["state"]
    tracker.state = {"area": "east", "own": "kept"}
    assert tracker.update("thai", agent="what else") == {"area": "east", "own": "kept", "food": "thai"}
    with pytest.raises(arnlu.ArnluError, match="--task dst"):
        arnlu.Tracker(model_folder)


@pytest.mark.parametrize(
    ("turns", "message"),
    [
        ([0, 1, 1], 'line 4: dialogue "x" has turn 1 twice: line 3 is the other'),
        ([0, 2], 'line 3: dialogue "x" goes from turn 0 to 2: turn 1 is missing'),
        ([1, 2], 'dialogue "x" starts at turn 1: turn 0 is missing'),
        ([0, None], '"turn" has the wrong type'),
    ],
)
def test_missing_and_repeated_turns_are_named(tracker_folder, refused, tmp_path, turns, message):
    rows = [TEST[0], *({"dialogue": "x", "turn": turn, "text": "a", "state": {}} for turn in turns)]
    path = write_rows(tmp_path / "rows", rows)
    assert message in refused("predict", tracker_folder, path, "-o", tmp_path / "out")
    assert message in refused("train", "--task", "dst", "--train", path, "--out", tmp_path / "m")
    if turns[0] == 0:
        scored = write_rows(path, [{**row, "prediction": {"state": {}}} for row in rows])
        assert message in refused("score", scored)


def test_turns_may_count_from_one(tracker_folder):
    assert states(arnlu.load(tracker_folder), [{**row, "turn": row["turn"] + 1} for row in TEST]) == [
        row["state"] for row in TEST
    ]


def test_values_snap_to_a_list(tracker_folder, refused, cli, tmp_path):
    (tmp_path / "lists.json").write_text(json.dumps({"food": ["Greak", "Thai street food"], "area": ["west"]}))
    rows = [{"dialogue": n, "turn": 0, "text": text} for n, text in enumerate(["greek", "thai", "north"])]
    path = write_rows(tmp_path / "in", rows)
    cli("predict", tracker_folder, path, "-o", path, "--set", f"snap={tmp_path / 'lists.json'}")
    assert [row["prediction"]["state"] for row in read_rows(path)] == [
        {"food": "Greak"},
        {"food": "thai"},
        {"area": "north"},
    ]
    (tmp_path / "lists.json").write_text('{"fod": ["a"]}')
    assert 'Did you mean "food"' in refused(
        "predict", tracker_folder, path, "-o", path, "--set", f"snap={tmp_path / 'lists.json'}"
    )
    assert "takes only least_odds, precision, snap" in refused(
        "predict", tracker_folder, path, "-o", path, "--set", "history=2"
    )


@pytest.mark.parametrize(
    ("method", "settings", "losses"),
    [
        ("paper", {}, {"state"}),
        ("gold", {"precision": "bf16"}, {"state"}),
        ("default", {"streams": "both", "kl_weight": 1, "corrupt": 0.3, "dropout": 0.1, "history": 3}, {"state", "kl"}),
    ],
)
def test_each_method_learns_and_reloads(tiny_t5, tmp_path, method, settings, losses):
    settings = {"learning_rate": 3e-3, **settings}
    model = arnlu.train(
        dialogue_rows(30),
        tmp_path / "m",
        task="dst",
        encoder=f"t5:{tiny_t5}",
        method=method,
        epochs=3,
        settings=settings,
    )
    first, *_, last = (epoch["losses"] for epoch in model.manifest.training["history"])
    assert first.keys() == losses
    assert last["state"] < 0.7 * first["state"]
    assert states(model, TEST[:9]) == states(arnlu.load(tmp_path / "m"), TEST[:9])
    tracker, longest = arnlu.Tracker(model), max(TEST, key=lambda row: row["turn"])["dialogue"]
    rows = [row for row in TEST if row["dialogue"] == longest]
    assert [tracker.update(row["asr"], agent=row["agent"]) for row in rows] == states(model, rows)


def test_a_state_is_corrupted_only_where_the_turn_can_mend_it():
    values, kept = {"area": AREAS, "food": FOODS, "price": ["cheap", "dear"]}, {"area": "north", "food": "thai"}
    exchange, after = Exchange((), "which price", "any price, in the north"), kept | {"price": "dontcare"}
    steps = [corrupt_state(Step(exchange, exchange, kept, after), 1, values, random.Random(seed)) for seed in range(30)]
    assert all(step.after == after and step.before["food"] == "thai" for step in steps)
    assert {step.before.get("area") for step in steps} == {None, "north", "south", "east"}
    assert {step.before.get("price") for step in steps} == {"cheap", "dear"}


def test_a_change_must_be_likelier_than_leaving_its_slot_alone(tracker_folder):
    draft = DecodeState({"area": (10,), "food": (11,), "price": (12,)}, 1, 9, 9)
    for marker, chances, value_chance in ((11, {1: 0.2, 10: 0.1, 11: 0.6, 12: 0.1}, 0.4), (12, {1: 0.1, 12: 0.9}, 0.4)):
        draft.add_mark(marker, {token: math.log(chance) for token, chance in chances.items()})
        draft.add_value(5, math.log(value_chance))
    kept = [[slot for slot, _ in draft.likely_entries(odds)] for odds in (0.79, 0.81, 3.7)]
    assert kept == [["food", "price"], ["price"], []]
    wary = states(arnlu.load(tracker_folder, settings={"least_odds": "1e6"}), TEST)
    assert sum(map(len, wary)) < 0.75 * sum(map(len, states(arnlu.load(tracker_folder), TEST)))


def test_unusable_input_is_explained(tiny_encoder, tiny_t5, refused, tmp_path):
    def train(rows, encoder):
        return refused(
            "train",
            "--task",
            "dst",
            "--train",
            write_rows(tmp_path / "t", rows),
            "--out",
            tmp_path / "m",
            "--encoder",
            encoder,
        )

    assert "Use --encoder t5" in train(TEST, tiny_encoder)
    assert "nothing to learn" in train([{**row, "state": {"a": "none"}} for row in TEST], f"t5:{tiny_t5}")
    assert "the limit is 5,000" in train([{**TEST[0], "asr": "a" * 5001}], f"t5:{tiny_t5}")
    assert '"state[...]" has the wrong type' in train([{**TEST[0], "state": {"hotel": {"area": "x"}}}], f"t5:{tiny_t5}")


def test_a_turn_of_too_many_tokens_is_refused(tracker_folder):
    with pytest.raises(arnlu.ArnluError, match="the limit is 4,000"):
        arnlu.Tracker(tracker_folder).update("\N{GRINNING FACE}" * 1000)


def test_only_idle_turns_are_left_out_of_a_step():
    idle, naming = (Exchange((), "", text) for text in ("thanks", "is it north"))
    batch = [Step(idle, idle, {}, {})] * 400 + [Step(naming, naming, {}, {}), Step(idle, idle, {}, {"area": "east"})]
    steps, weights = subsample_unchanged(batch, 0.25, AREAS, random.Random(0))
    assert 70 < len(steps) < 130 and steps[-2:] == batch[-2:]
    assert sum(weights) == pytest.approx(1, rel=0.25)
