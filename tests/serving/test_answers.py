"""The server gives the answers that `predict` gives, however requests come together."""

import json
import os
import signal
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from dialogues.talks import dialogue_rows
from helpers import slot_rows
from jsonschema import Draft202012Validator
from serving.clients import released, serving, upload, wav

import arnlu
from arnlu.serving import rasa, workers
from arnlu.tasks.postprocessing.resolving.resolver import Resolver

RAIN = {"asr": "the forecast for rain today"}


def values(row):
    return [entity["value"] for entity in row["prediction"]["entities"]]


def test_rows_come_back_as_predict_gives_them(client, export):
    rows = [*slot_rows(700), "play song for me", {"asr": "", "mine": [10**30]}, {"asr_error": "lost", "prediction": 1}]
    rows.append({"asr": "play sung", "nbest": ["play song"], "asr_scores": [0.5, 0.4], "audio": "kept.wav"})
    assert client.predict(*rows) == arnlu.load(export).predict(rows)
    assert client.predict() == []


def test_a_torch_model_is_served_too(tmp_path):
    model = arnlu.load(released("intent", tmp_path))
    with serving(model) as client:
        assert client.predict(RAIN) == model.predict([RAIN])
        assert "no lists" in client.ask("PUT", "/lists", ["rain"]).body["message"]


def test_a_body_as_windows_tools_save_it_is_read(client):
    body = b"\xef\xbb\xbf" + json.dumps({"rows": [RAIN]}, indent=2).replace("\n", "\r\n").encode()
    assert client.ask("POST", "/predict", body).body["rows"] == client.predict(RAIN)


def test_an_offer_of_http2_does_not_lose_the_body(client):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": ""}
    assert client.post(RAIN, **offer).body["rows"] == client.predict(RAIN)


def test_a_requests_lists_reach_no_other_answer(client):
    spellings = ["RAIN", "Rain", None] * 20

    def ask(spelling):
        return values(*client.predict(RAIN | {"vocabulary": spelling and {"weather_slot": [spelling]}}))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, spellings)) == [[spelling or "rain"] for spelling in spellings]


def test_lists_are_replaced_whole_or_not_at_all(export, tmp_path):
    (tmp_path / "lists.json").write_text(json.dumps({"weather_slot": ["Rain", {"pattern": r"\d{4}"}]}))
    with serving(arnlu.load(export, settings={"snap": tmp_path / "lists.json"})) as client:
        assert values(*client.predict(RAIN)) == ["Rain"]
        assert client.ask("PUT", "/lists", {"weather_slot": ["RAIN", {"pattern": r"\d{4}"}]}).status == 204
        for lists, cause in [
            ({"weather_slot": ["rAin"], "whether_slot": ["x"]}, 'Did you mean "weather_slot"'),
            ({"weather_slot": "rain"}, "The body does not hold lists"),
            ({"weather_slot": [{"pattern": r"\d{5}"}]}, "not started with"),
            (b'"lists.json"', "cannot be read"),
        ]:
            answer = client.ask("PUT", "/lists", lists)
            assert answer.status == 400 and cause in answer.body["message"]
        assert values(*client.predict(RAIN)) == ["RAIN"]
        assert client.ask("PUT", "/lists", {}).status == 204
        assert values(*client.predict(RAIN)) == ["rain"]


def test_lists_that_were_replaced_are_freed(export, monkeypatch):
    steps, prepare = [], Resolver.prepare
    monkeypatch.setattr(Resolver, "prepare", lambda step: (steps.append(weakref.ref(step)), prepare(step)))
    with serving(arnlu.load(export)) as client:
        for value in ("Rain", "RAIN"):
            client.ask("PUT", "/lists", {"weather_slot": [value]})
        assert [step() is None for step in steps[1:]] == [True, False]


def test_workers_have_the_servers_settings_and_lists_and_may_die(export, monkeypatch, caplog):
    answered_by, ask = [], workers._Worker.ask

    def noted(worker, message):
        reply = ask(worker, message)
        if isinstance(message, list) and reply is not None:
            answered_by.append(worker._process.pid)
        return reply

    monkeypatch.setattr(workers._Worker, "ask", noted)
    monkeypatch.setattr("arnlu.serving.service.Service._open_requests", lambda service: 2)  # none is alone
    model, rows = arnlu.load(export, settings={"threshold": 0.01}), [*slot_rows(20), RAIN]
    with serving(model, workers=2) as client:
        assert client.predict(*rows) == model.predict(rows) != arnlu.load(export).predict(rows)
        assert "row 2" in client.post(RAIN, {"asr": 5}).body["message"]
        client.ask("PUT", "/lists", {"weather_slot": ["RAIN"]})
        assert "RAIN" in values(*client.predict(RAIN))
        assert len(answered_by) >= 3
        os.kill(answered_by[-1], signal.SIGKILL)
        assert all("RAIN" in values(*client.predict(RAIN)) for _ in range(3))
    assert caplog.text.count("A worker process has ended") == 1


@pytest.mark.usefixtures("tone_plugin")
def test_audio_comes_as_a_body_or_within_rows(export):
    model = arnlu.load(export, asr="tones")
    with serving(model) as client:
        (whole,) = client.ask("POST", "/predict", wav("one two"), Content_Type="audio/wav").body["rows"]
        part = upload(wav("one two")) | {"start": 0.6}
        mixed = client.predict({"audio": upload(wav("three")), "id": 1}, RAIN, {"audio": part, "asr": "stale"})
    (expected,) = model.predict([{"audio": wav("one two")}])
    assert whole == {name: value for name, value in expected.items() if name != "audio"}
    assert [row["asr"] for row in (whole, *mixed)] == ["one two", "three", RAIN["asr"], "two"]
    assert mixed[0]["id"] == 1 and not any("audio" in row for row in mixed)


def test_a_tracker_that_listens_takes_bytes(tmp_path):
    with serving(arnlu.load(released("spoken-dst", tmp_path))) as client:
        (row,) = client.predict({"audio": upload((tmp_path / "two.flac").read_bytes())})
    assert row["prediction"]["state"] == row["tracker"]["state"] == {"digit": "two"}


@pytest.mark.parametrize(("kind", "workers"), [("tracker_folder", 1), ("tracker_export", 2)])
def test_turns_need_no_server_to_remember_them(request, monkeypatch, kind, workers):
    monkeypatch.setattr("arnlu.serving.service.Service._open_requests", lambda service: 2)
    folder = request.getfixturevalue(kind)
    rows, model = dialogue_rows(6, seed=1), arnlu.load(folder)
    with serving(model, workers=workers) as first, serving(arnlu.load(folder)) as second:
        expected = model.predict(rows)
        assert first.predict(*rows) == expected
        for index, (row, wanted) in enumerate(zip(rows, expected, strict=True)):
            if row["turn"] == 0:
                saved = {}
            (answer,) = (first, second)[index % 2].predict(row | {"tracker": saved})
            saved = answer["tracker"]
            assert answer["prediction"]["state"] == wanted["prediction"]["state"]
            assert answer["prediction"]["confidence"] == pytest.approx(wanted["prediction"]["confidence"], abs=2e-4)

        (answer,) = first.predict({"asr": "south", "tracker": {"state": {"food": "greek"}}})
        assert answer["prediction"]["state"] == {"food": "greek", "area": "south"}
        for row, status, cause in [
            ({"state": {"food": "greek"}}, 400, "is a label"),
            ({"tracker": {"food": "greek"}}, 400, "not a saved tracker"),
            ({"tracker": {"state": {"food": "x" * 6000}}}, 413, "5,000 characters"),
            ({"dialogue": "d", "turn": 3}, 400, "turn 1 is missing"),
        ]:
            answer = first.post(row | {"asr": "south"})
            assert answer.status == status and cause in answer.body["message"]
        assert first.ask("POST", "/model/parse", {"text": "south"}).status == 400


def test_rasas_shape(client):
    (row,) = client.predict(RAIN)
    prediction, (found,) = row["prediction"], row["prediction"]["entities"]
    answer = client.ask("POST", "/model/parse", {"text": RAIN["asr"], "message_id": "m1", "token": None}).body
    assert answer["text"] == RAIN["asr"]
    assert answer["intent"] == {"name": "weather", "confidence": prediction["confidence"]}
    assert [guess["name"] for guess in answer["intent_ranking"]] == [guess["intent"] for guess in prediction["ranking"]]
    (entity,) = answer["entities"]
    assert entity.items() >= {"entity": "weather_slot", "start": 17, "end": 21, "value": "rain"}.items()
    assert entity["confidence"] == entity["confidence_entity"] == found["score"]
    assert client.ask("POST", "/model/parse?emulation_mode=LUIS", {"text": "rain"}).status == 400


def test_what_is_not_understood_falls_back():
    ranking = [{"intent": 7, "confidence": 0.2}]
    answer = rasa.parsed("hm", {"intent": 7, "confidence": 0.2, "understood": False, "ranking": ranking})
    assert answer.intent == rasa.Intent("nlu_fallback", 0.8)
    assert answer.intent_ranking == [answer.intent, rasa.Intent("7", 0.2)]


@pytest.mark.parametrize(
    ("text", "intent", "entities"),
    [
        ("/restart", {"name": "restart", "confidence": 1}, []),
        (' /book@0.5{"n": 2, "to": ["a", "b"]}', {"name": "book", "confidence": 0.5}, [2, "a", "b"]),
        ("/book{oops}", {"name": "book", "confidence": 1}, []),
    ],
)
def test_a_buttons_payload_is_not_given_to_the_model(client, text, intent, entities):
    answer = client.ask("POST", "/model/parse", {"text": text}).body
    assert answer["intent"] == intent
    assert [entity["value"] for entity in answer["entities"]] == entities


def test_answers_fit_the_description(client):
    document = client.ask("GET", "/openapi.json").body
    assert document["paths"].keys() == {"/predict", "/model/parse", "/lists", "/health", "/metrics"}
    for path, body in [("/predict", {"rows": [RAIN]}), ("/predict", {}), ("/model/parse", {"text": RAIN["asr"]})]:
        answer = client.ask("POST", path, body)
        content = document["paths"][path]["post"]["responses"][str(answer.status)]["content"]
        Draft202012Validator(document | content["application/json"]["schema"]).validate(answer.body)


def test_metrics_count_requests_and_not_the_warm_up(export):
    with serving(arnlu.load(export)) as client:
        assert client.metric("arnlu_batch_rows_sum") == 0
        client.predict(RAIN, RAIN)
        client.post({})
        client.ask("GET", "/no-such-secret")
        assert client.metric('arnlu_requests_total{path="/predict",status="200"}') == 1
        assert client.metric('arnlu_requests_total{path="/predict",status="400"}') == 1
        assert client.metric("arnlu_batch_rows_sum") == 2
        assert "secret" not in client.ask("GET", "/metrics").body
