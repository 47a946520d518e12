import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import marked_row, read_rows, slot_rows, write_rows
from safetensors.torch import load_file

import arnlu
from arnlu.alignment.mentions import word_spans
from arnlu.tasks.ner import schema
from arnlu.tasks.ner.finder import EntityFinder
from arnlu.tasks.ner.settings import METHODS
from arnlu.training.loop import Loop
from arnlu.training.settings import resolve, suited_to

QUICK = {"learning_rate": 5e-3, "head_learning_rate": 5e-3, "batch_size": 16}


@pytest.fixture(scope="module")
def fit(tmp_path_factory, tiny_encoder):
    def fit(rows, *, task="ner", epochs=12, out=None, settings=None, **options):
        folder = out or tmp_path_factory.mktemp("entities")
        settings = QUICK | (settings or {})
        arnlu.train(rows, folder, task=task, encoder=tiny_encoder, epochs=epochs, settings=settings, **options)
        return arnlu.load(folder)

    return fit


@pytest.fixture(scope="module")
def joint(fit):
    return fit(slot_rows(150), task="joint")


def phrases(model, text):
    return [(each["text"], each["label"]) for each in model.predict([text])[0]["prediction"]["entities"]]


@pytest.mark.parametrize("method", ["default", "both", "tagger-both"])
def test_unaligned_rows_teach_a_model_that_reads_asr_text(method, fit):
    result = arnlu.evaluate(fit(slot_rows(150), method=method), slot_rows(60, seed=1))
    assert result.gold["end_to_end_f1"].value > 0.95 and result.asr["span_f1"].value > 0.95
    assert 0.3 < result.asr["end_to_end_f1"].value < 0.7  # half of the values were misheard
    assert result.cost["end_to_end_f1"].low > 0


@pytest.mark.parametrize(("task", "method"), [*(("ner", method) for method in METHODS), ("joint", "paper")])
def test_every_method_trains_on_awkward_rows(task, method, fit):
    awkward = [
        {"text": "", "asr": "", "entities": []},
        {"text": "play song", "entities": [{"start": 5, "end": 7, "label": 7}]},
        marked_row("wake {...} me {now}", ""),
        marked_row("play {the {radio}}", "play the radio"),
    ]
    rows = [{"intent": "music", **row} for row in awkward] + slot_rows(3)
    model = fit(rows, task=task, method=method, epochs=1, settings={"batch_size": 1, "precision": "bf16"})
    assert model.predict(["", "?!"])[1]["prediction"]["entities"] == []


def test_entities_with_no_words_are_counted(fit, monkeypatch):
    warnings = []
    monkeypatch.setattr(schema.log, "warning", warnings.append)
    fit([marked_row("wake {...} me {now}", "wake me now")], epochs=1)
    assert warnings == ["1 training entities hold only punctuation or space, and cannot be learnt."]


def test_one_pass_gives_intent_and_slots(joint, monkeypatch):
    calls, read = [], joint.task.encoder.read
    monkeypatch.setattr(joint.task.encoder, "read", lambda windows: calls.append(1) or read(windows))
    prediction = joint.predict([{"text": "ignored", "asr": "now play radio song for me"}])[0]["prediction"]
    assert len(calls) == 1 and prediction["intent"] == "music"
    (entity,) = prediction["entities"]
    assert entity.pop("score") > 0.5
    assert entity == {"start": 9, "end": 19, "label": "music_slot", "text": "radio song", "value": "radio song"}


def test_case_and_punctuation_change_only_the_offsets(joint):
    assert phrases(joint, '  "Now, PLAY… Radio-Song, for me!"') == [("Radio-Song", "music_slot")]
    plain, written = (row["prediction"] for row in joint.predict(["wake me timer please", "Wake me: Timer, please."]))
    assert plain["confidence"] == written["confidence"]
    assert plain["entities"][0]["score"] == written["entities"][0]["score"]


def test_long_text_is_tagged_to_its_end(fit):
    def joined(rows):
        return marked_row(" ".join(rows), "") | {"asr": None}

    lines = [row["text"].replace(" song", " {song}") for row in slot_rows(900)]
    rows = [joined(lines[start : start + 150]) for start in range(0, 900, 150)]
    for row in rows:
        row["entities"] = [{**each, "label": "song"} for each in row["entities"]]
    model = fit(rows[1:], epochs=10, settings={"batch_size": 4})
    long = " ".join([rows[0]["text"]] * 8)
    found = model.predict([long])[0]["prediction"]["entities"]
    assert [each["text"] for each in found] == ["song"] * long.count("song")
    assert found[-1]["start"] == long.rindex("song")


def test_nested_entities_are_learnt_as_nested(fit):
    # Both labels are [UNK] to the tiny encoder, so this also shows that such types are told apart.
    rows = [
        marked_row(f"{word} play {{the {{radio}} song}}", "") | {"asr": None} for word in ["now", "please", "me"] * 20
    ]
    assert phrases(fit(rows), "now play the radio song") == [("the radio song", "L0"), ("radio", "L1")]
    assert len(phrases(fit(rows, settings={"nested": False}), "now play the radio song")) == 1


def test_the_type_encoder_is_trained_apart_and_not_saved(fit, tmp_path):
    (tmp_path / "types.toml").write_text('\ufeffmusic_slot = "song album radio"\n')
    (tmp_path / "run.toml").write_text('descriptions = "types.toml"\n')
    model = fit(slot_rows(30), method="gold", epochs=1, out=tmp_path / "model", config=tmp_path / "run.toml")
    assert model.task.descriptions == {
        "alarm_slot": "alarm slot",
        "music_slot": "song album radio",
        "weather_slot": "weather slot",
    }
    head = load_file(tmp_path / "model" / "head.safetensors")
    assert not any("encoder" in name for name in head)
    assert head["type_states"].abs().min() > 0
    assert not torch.allclose(head["type_states"], model.task._describe_types(model.task.encoder), atol=1e-3)


def test_a_stopped_run_resumes_to_the_same_weights(fit, tmp_path, monkeypatch):
    options = {"method": "paper", "epochs": 3, "dev": slot_rows(9, 1), "settings": {"checkpoint_seconds": 0}}
    expected, step = fit(slot_rows(48), **options), Loop.step

    def stop(self, *arguments):
        if self.position.steps == 5:
            raise KeyboardInterrupt
        return step(self, *arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Loop, "step", stop)
        fit(slot_rows(48), out=tmp_path, **options)
    resumed = fit(slot_rows(48), out=tmp_path, resume=True, **options)
    torch.testing.assert_close(resumed.task.state_dict(), expected.task.state_dict(), rtol=0, atol=0)


def test_the_span_limit_grows_to_fit_the_data(fit):
    rows = [marked_row("play {" + "song " * 44 + "song} now", "") | {"asr": None}] * 32
    model = fit(rows, method="gold", epochs=20)
    assert model.manifest.schema["max_width"] == 45
    assert phrases(model, rows[0]["text"]) == [("song " * 44 + "song", "L0")]


def test_an_unseen_label_is_a_miss_and_is_named(joint):
    result = arnlu.evaluate(joint, [marked_row("play {song} for me", "play song for me") | {"intent": "music"}])
    assert result.unseen_labels == ["L0"] and result.asr.by_label["L0"]["end_to_end_f1"].value == 0
    assert "not trained on these labels" in str(result)


def test_the_commands_agree(cli, tiny_encoder, tmp_path):
    source = write_rows(tmp_path / "rows.jsonl", slot_rows(60))
    model, out = tmp_path / "model", tmp_path / "out.jsonl"
    quick = [f"--set={key}={value}" for key, value in QUICK.items()]
    cli("train", "--task", "joint", "--encoder", tiny_encoder, "--train", source, "--out", model, "--epochs", 6, *quick)
    cli("predict", model, source, "-o", out)
    assert any(row["prediction"]["entities"] for row in read_rows(out))
    evaluated = json.loads(cli("evaluate", model, source, "--json").stdout)
    assert json.loads(cli("score", out, "--json").stdout) == evaluated["asr"]


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        ([{"text": "hello", "entities": []}], {}, "No training row has an entity"),
        ([{"text": "hello"}], {}, 'row 1: the row has no "entities" field'),
        (arnlu.align([{"text": "hello", "asr": "hollow"}]), {}, 'row 1: the row has no "entities" field'),
        ([marked_row("{a b c}", "a b c")], {"max_width": 2}, "has 3 words, and spans have at most 2"),
        ([marked_row("{" + "a " * 300 + "}", "")], {}, "has 300 words, and spans have at most 256"),
        ([{"text": "a", "entities": [{"start": 0, "end": 2, "label": "X"}]}], {}, "entity 0 ends at 2"),
        (slot_rows(3), {"descriptions": "absent.toml"}, "Cannot read absent.toml"),
        (slot_rows(3), {"descriptions": __file__}, "does not hold descriptions"),
        (slot_rows(3), {"finder": "tagger", "nested": True}, "are about spans"),
    ],
)
def test_refusals(rows, settings, message, fit, tmp_path):
    with pytest.raises(arnlu.ArnluError, match=message):
        fit(rows, settings=settings, out=tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_the_threshold_can_be_changed_at_prediction_and_unk_is_no_entity(tiny_encoder, tmp_path):
    arnlu.train(slot_rows(30), tmp_path, task="ner", method="gold", encoder=tiny_encoder, epochs=1)

    def found(threshold):
        rows = arnlu.load(tmp_path, settings={"threshold": threshold}).predict(["unk", "<unk>", "< UNK >"])
        return [[entity["text"] for entity in row["prediction"]["entities"]] for row in rows]

    assert found("0") == [["unk"], [], []]
    assert found(0.999999) == [[], [], []]
    with pytest.raises(arnlu.ArnluError, match="threshold cannot be"):
        found(2)


@pytest.mark.parametrize(
    ("rows", "choices", "threshold"),
    [(2001, {}, 0.6), (2000, {}, 0.5), (2000, {"threshold": 0.8}, 0.8), (2001, {"method": "paper"}, 0.5)],
)
def test_the_default_threshold_is_higher_for_a_large_set(rows, choices, threshold):
    recipe = resolve({"task": "ner", "language": "en"} | choices)
    assert suited_to(recipe, list(arnlu.records.read_rows(slot_rows(rows)))).task.threshold == threshold


@pytest.mark.parametrize(
    ("rows", "choices", "epochs"),
    [
        (2001, {"minutes": 30}, 9),
        (2001, {"minutes": 30, "epochs": 20}, 20),
        (2001, {"minutes": 30, "method": "paper"}, None),
        (2001, {}, None),
        (2000, {"minutes": 30}, None),
    ],
)
def test_minutes_alone_do_not_make_the_joint_default_overfit_a_large_set(rows, choices, epochs):
    recipe = resolve({"task": "joint", "language": "en"} | choices)
    assert suited_to(recipe, list(arnlu.records.read_rows(slot_rows(rows)))).loop.epochs == epochs


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("jessica <unk>", ["jessica <unk>"]),
        ("<unk> dot com", ["<unk> dot com"]),
        ("[UNK] and < unk > ?", ["[UNK] and < unk >"]),
        ("<unk> <unk>", []),
        ("<junk food>", ["junk food"]),
    ],
)
def test_an_unk_at_the_edge_of_an_entity_keeps_its_brackets(text, expected):
    spans = word_spans(text)
    one_entity = np.log(np.eye(3, dtype=np.float32)[[1] + [2] * (len(spans) - 1)] + 1e-6)
    finder = EntityFinder({"types": {"name": "name"}}, 0.5, lambda _: one_entity, None, None, np.take)
    (found,) = finder([text], [spans], SimpleNamespace(first=one_entity, word_bounds=np.array([0, len(spans)])))
    assert [entity["text"] for entity in found["entities"]] == expected


@pytest.mark.parametrize("method", ["default", "gold", "tagger"])
def test_a_barely_trained_finder_finds_next_to_nothing(method, tiny_encoder, tmp_path):
    rows = slot_rows(30)
    for number, row in enumerate(rows):
        row["entities"][0]["label"] = f"type{number}"
    settings = {"nested": method == "gold"}
    model = arnlu.train(rows, tmp_path, task="ner", method=method, encoder=tiny_encoder, epochs=1, settings=settings)
    assert sum(len(row["prediction"]["entities"]) for row in model.predict(rows)) < len(rows)
