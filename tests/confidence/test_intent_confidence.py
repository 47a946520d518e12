"""What users get, from a tiny encoder that declares itself a sentence encoder."""

import json
import logging
import shutil

import numpy as np
import pyarrow as pa
import pytest
from helpers import intent_rows, slot_rows

import arnlu
from arnlu.batched import Predict
from arnlu.errors import InputError, SettingsError
from arnlu.records import Row, read_rows
from arnlu.tasks.intent.few_shot import _folds, few_shot_settings
from arnlu.tasks.intent.trials import Trials
from arnlu.tasks.postprocessing.calibration import calibration_error
from arnlu.tasks.postprocessing.intent_calibration import fit_calibration
from arnlu.tasks.postprocessing.step import SIMULATED_ASR
from arnlu.tasks.postprocessing.wording import Wording

QUICK = {"learning_rate": 3e-3, "batch_size": 16}
OTHER_TALK = ["where do zebras sleep", "jumping quickly over boxes"]


@pytest.fixture(scope="module")
def sentence_encoder(model_folder, tmp_path_factory):
    """It already knows the topics, as a real one would."""
    folder = shutil.copytree(model_folder / "encoder", tmp_path_factory.mktemp("sentences") / "encoder")
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode_mean_tokens": true}')
    return f"hf:{folder}"


@pytest.fixture(scope="module")
def model(sentence_encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("few") / "model"
    return arnlu.train(intent_rows(90), folder, encoder=sentence_encoder, settings={"learning_rate": 1e-4})


def predictions(model, rows):
    return [row["prediction"] for row in model.predict(rows)]


def test_requests_are_understood_and_other_talk_is_not(model):
    rows = intent_rows(60, seed=1)
    found = predictions(model, rows)
    assert (
        np.mean([one["understood"] and one["intent"] == row["intent"] for one, row in zip(found, rows, strict=True)])
        > 0.8
    )
    assert not any(one["understood"] for one in predictions(model, OTHER_TALK))


@pytest.mark.parametrize("text", ["", "Uh...", "[MUSIC]", "you", "Thank you for watching."])
def test_non_speech_is_never_understood(model, text):
    (found,) = predictions(arnlu.load(model.folder, settings={"ask_again": 0}), [{"asr": text}])
    assert (found["confidence"], found["understood"]) == (0, False)


def test_the_ranking_starts_with_the_answer_and_falls(model):
    for found in predictions(model, [*intent_rows(20, seed=1), *OTHER_TALK]):
        assert list(found) == ["intent", "confidence", "understood", "ranking"]
        assert found["ranking"][0] == {"intent": found["intent"], "confidence": found["confidence"]}
        confidences = [guess["confidence"] for guess in found["ranking"]]
        assert confidences == sorted(confidences, reverse=True)
        assert len(confidences) == 3
        assert sum(confidences) <= 1.0002


def test_a_recognisers_doubt_lowers_confidence(model):
    sure, unsure = predictions(model, [{"asr": "song radio rain", "asr_scores": [prob]} for prob in (0.99, 0.01)])
    assert sure["confidence"] > unsure["confidence"]


def test_the_user_sets_the_share_that_is_asked_again(model):
    def asked(share):
        found = predictions(arnlu.load(model.folder, settings={"ask_again": share}), intent_rows(90, seed=1))
        return np.mean([not one["understood"] for one in found])

    assert asked(0) == 0
    assert asked(0.1) < asked(0.99)


def test_an_export_answers_alike(model, tmp_path):
    arnlu.export(arnlu.load(model.folder, settings={"ask_again": 0.5}), tmp_path / "export")
    rows = [*intent_rows(30, seed=1), *OTHER_TALK, "um"]
    expected = predictions(arnlu.load(model.folder, settings={"ask_again": 0.5}), rows)
    for exported, original in zip(predictions(arnlu.load(tmp_path / "export"), rows), expected, strict=True):
        assert exported["confidence"] == pytest.approx(original["confidence"], abs=2e-4)
        assert (exported["intent"], exported["understood"]) == (original["intent"], original["understood"])


def test_batches_have_the_new_fields(model):
    table = Predict(model.folder)(pa.table({"text": ["play the song"]}))
    assert table["prediction"].to_pylist() == predictions(model, ["play the song"])


def test_the_step_saves_one_vector_an_intent_and_no_text(model):
    saved = json.loads((model.folder / "postprocessing.json").read_text())["intent_confidence"]
    assert len(saved["centres"]) == 3 * 32 * 2 * 4 // 3
    assert not {"album", "forecast", "please"} & set(json.dumps(saved).replace('"', " ").split())


def test_a_small_set_ends_with_a_cross_validated_score(sentence_encoder, tmp_path, caplog):
    rows = [*intent_rows(30), *({**row, "intent": "tunes"} for row in intent_rows(30, seed=2)[::3])]
    with caplog.at_level(logging.INFO, "arnlu"):
        arnlu.train(rows, tmp_path / "model", encoder=sentence_encoder, epochs=2)
    assert "Cross-validated accuracy" in caplog.text
    assert "music / tunes" in caplog.text
    assert "loss" not in caplog.text


def test_a_joint_model_of_one_intent_trains_and_exports(tiny_encoder, tmp_path):
    rows = slot_rows(90)[::3]
    model = arnlu.train(rows, tmp_path / "model", task="joint", encoder=tiny_encoder, epochs=6, settings=QUICK)
    assert arnlu.export(model, tmp_path / "export").largest_gap < 1e-3
    request, *others = predictions(model, ["play song for me", *OTHER_TALK])
    assert (request["intent"], request["understood"]) == ("music", True)
    assert not any(other["understood"] for other in others)


def test_one_intent_needs_the_default_method_and_a_scope(tiny_encoder, tmp_path):
    with pytest.raises(InputError, match="needs two or more"):
        arnlu.train(intent_rows(9)[::3], tmp_path / "a", encoder=tiny_encoder, method="paper")
    with pytest.raises(InputError, match="Every training row is out of scope"):
        arnlu.train([{"text": "hello", "intent": "oos"}], tmp_path / "b", encoder=tiny_encoder)


@pytest.mark.parametrize("method", ["few-shot", "full"])
def test_the_users_out_of_scope_rows_are_rejected_and_never_predicted(sentence_encoder, tmp_path, method):
    def rows(seed):
        return [row | {"intent": "out_of_scope"} if row["intent"] == "alarm" else row for row in intent_rows(150, seed)]

    options = {"encoder": sentence_encoder, "method": method, "epochs": 6, "settings": {"learning_rate": 5e-4}}
    model = arnlu.train(rows(0), tmp_path / "model", dev=rows(1)[:60], **options)
    found = predictions(model, rows(2))
    assert {guess["intent"] for one in found for guess in one["ranking"]} == {"music", "weather"}
    assert np.mean([one["understood"] for one in found[2::3]]) < 0.1
    assert np.mean([one["understood"] for one in found[::3]]) > 0.8


def test_a_model_with_nothing_held_out_cannot_count_a_share(model_folder):
    with pytest.raises(SettingsError, match="--dev"):
        arnlu.load(model_folder, settings={"ask_again": 0.1})


def test_the_method_follows_the_size_of_the_set(sentence_encoder, tiny_encoder):
    def chosen(count, encoder=sentence_encoder, method="default", keys=()):
        settings = {"method": method, "encoder": encoder}
        return few_shot_settings(list(read_rows(row | {"asr": None} for row in intent_rows(count))), settings, keys)

    assert chosen(500) == chosen(500, "minilm") == {"method": "few-shot", "pooling": "mean"}
    assert chosen(501) == chosen(30, tiny_encoder) == chosen(30, method="gold") == chosen(30, keys=["kl_weight"]) == {}
    assert chosen(501, tiny_encoder, "few-shot") == {"method": "few-shot", "pooling": "mean"}


def test_a_small_set_with_real_errors_gets_the_spelling_vote(model):
    assert model.manifest.training["settings"]["method"] == "few-shot"
    assert model.manifest.task_settings["spelling_weight"] == 0.5


def test_copies_and_groups_stay_in_one_fold():
    fields = [{"text": "Hi!"}, {"text": "a", "group": "g"}, {"text": "hi"}, {"text": "b", "group": "g"}, {"text": "c"}]
    assert _folds(list(read_rows(fields)), np.array([0, 0, 0, 0, 1])).tolist() == [0, 1, 0, 1, -1]


def test_real_asr_text_is_preferred_to_gold_and_simulated_text():
    def trials(fields, accuracy):
        return [Row(fields | {"intent": "a" if index < 200 * accuracy else "b"}, None, 1) for index in range(200)]

    real = trials({"asr": "x"}, 0.6)
    rows = [*real, *trials({"text": "x"}, 1), *trials({"asr": "x", SIMULATED_ASR: True}, 1)]
    every = Trials(rows, np.tile([0.99, 0.01], (600, 1)), np.full(600, 0.8))
    confidences = fit_calibration(every, ["a", "b"]).confidences(every, np.array([True, True]))
    assert calibration_error(confidences[:200], [row.fields["intent"] == "a" for row in real]) < 0.02


@pytest.mark.parametrize(
    ("text", "intent", "plausibility"),
    [
        ("Unmute the call", "mute", 0.1),
        ("Don't mute me", "mute", 0.1),
        ("I can't mute it", "mute", 1),
        ("it is unmute now so mute it", "mute", 1),
        ("unmute the call", "maybe", 1),
        ("unlock the door", "door", 1),  # one of its rows says so
        ("that is invalid", "complain", 1),  # its rows say "not valid"
        ("Hmm...", "maybe", 1),
        ("um", "maybe", 0),
        ("?", "maybe", 1),
        ("", "maybe", 0),
        ("uh", "maybe", 0),  # only misheard so
    ],
)
def test_wording_never_overrules_the_users_rows(text, intent, plausibility):
    labelled = {"mute it": "mute", "hmm": "maybe", "lock up": "door", "unlock it": "door", "not valid": "complain"}
    labelled["?"] = "maybe"
    rows = read_rows({"text": said, "asr": "uh", "intent": label} for said, label in labelled.items())
    assert Wording.of(list(rows)).plausibility(text, intent) == plausibility
