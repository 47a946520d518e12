import random
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import slot_rows

import arnlu
from arnlu.records import read_rows
from arnlu.tasks.postprocessing.calibration import calibration_error
from arnlu.tasks.postprocessing.entity_confidence import EntityConfidence
from arnlu.tasks.postprocessing.step import SIMULATED_ASR, VALUE_PROB


def found(row, score=0.99):
    """A finder that marks all that it reads, and is always as sure."""
    text = row.model_input()
    entity = {"start": 0, "end": len(text), "label": row.fields.get("label", "name"), "text": text, "score": score}
    return {"entities": [entity | {"value": text, VALUE_PROB: 0.9}]}


def named(is_heard, label="name", **more):
    entities = [{"start": 0, "end": 5, "label": label}]
    return {"text": "monro", "asr": "monro" if is_heard else "munro", "entities": entities, "label": label, **more}


def fitted(records):
    step, finder = EntityConfidence({}, None), SimpleNamespace(predict_all=lambda rows: list(map(found, rows)))
    step.fit(SimpleNamespace(dev_rows=list(read_rows(records)) if records else [], predictor=finder))
    return EntityConfidence({}, step.state())


def scores(step, *records):
    rows = list(read_rows(records))
    return [prediction["entities"][0]["score"] for prediction in step(rows, list(map(found, rows)))]


def test_a_score_becomes_the_share_that_is_right_for_its_label_and_its_kind_of_text():
    step = fitted([named(index % 10 < 6) for index in range(500)] + [named(index % 10, "day") for index in range(500)])
    asked = {"asr": "smith"}, {"asr": "smith", "label": "day"}, {"text": "smith"}
    assert scores(step, *asked) == pytest.approx([0.6, 0.9, 1], abs=0.03)


def test_real_errors_are_preferred_to_simulated_ones():
    simulated = [named(False, **{SIMULATED_ASR: True})] * 400
    assert scores(fitted([named(index % 10) for index in range(200)] + simulated), {"asr": "smith"})[0] > 0.85
    assert scores(fitted(simulated), {"asr": "smith"})[0] < 0.1


def test_the_recognisers_confidence_in_the_entitys_words_is_learnt():
    def timed(count, seed):
        draw = random.Random(seed)
        sureness = [draw.choice([0.3, 0.95]) for _ in range(count)]
        return [
            named(draw.random() < sure, asr_words=[{"start": 0, "end": 5, "confidence": sure}]) for sure in sureness
        ]

    step, test = fitted(timed(1500, 0)), timed(1000, 1)
    given = scores(step, *test)
    assert calibration_error(given, [row["asr"] == row["text"] for row in test]) < 0.05
    assert np.ptp(given) > 0.5
    assert scores(step, {"asr": "smith"})[0] == pytest.approx(0.625, abs=0.05)


def test_with_no_dev_rows_doubt_still_counts():
    asked = [
        {"text": "ann"},
        {"asr": "ann"},
        {"asr": "ann", "nbest": ["dan", "and"]},
        {"asr": "ann", "asr_scores": [0.2]},
    ]
    gold, heard, disputed, doubted = scores(fitted([]), *asked)
    assert 0.99 > gold > heard > disputed > doubted > 0.3


def test_doubt_about_other_words_of_a_list_does_not_count():
    row = {"asr": "ann", "nbest": ["ann here"]}
    sure, doubted = scores(fitted([]), row | {"asr_scores": [0.8, 0.2]}, row | {"asr_scores": [0.04, 0.01]})
    assert sure == doubted


def test_until_it_is_fitted_scores_stay_and_nothing_private_shows():
    rows = list(read_rows([{"asr": "ann"}]))
    step = EntityConfidence({}, EntityConfidence({}, None).state())
    (entity,) = step(rows, [found(rows[0])])[0]["entities"]
    assert entity == {"start": 0, "end": 3, "label": "name", "text": "ann", "score": 0.99, "value": "ann"}


def test_a_model_and_its_export_change_scores_alone(tiny_encoder, tmp_path):
    options = {"task": "ner", "encoder": tiny_encoder, "epochs": 12, "settings": {"learning_rate": 3e-3}}
    model = arnlu.train(slot_rows(90), tmp_path / "m", dev=slot_rows(40, seed=1), **options)
    arnlu.export(tmp_path / "m", tmp_path / "export")

    def entities(predictor):
        return [entity for row in predictor.predict(slot_rows(20, seed=2)) for entity in row["prediction"]["entities"]]

    calibrated, exported = entities(model), entities(arnlu.load(tmp_path / "export"))
    steps = model.pipeline._steps
    steps[[step.name for step in steps].index(EntityConfidence.name)] = EntityConfidence({}, None)
    raw = entities(model)
    given, in_export, finders = ([entity.pop("score") for entity in listed] for listed in (calibrated, exported, raw))
    assert calibrated == exported == raw != []
    assert given == pytest.approx(in_export, abs=0.03)
    assert given != finders


def test_a_plugins_entities_need_no_score():
    predictions = [{"entities": [{"start": 0, "end": 3, "label": "name", "text": "ann", "value": "ann"}]}]
    assert fitted([])(list(read_rows([{"asr": "ann"}])), predictions) == predictions
