"""Safe by default: who is answered, what is never opened or logged, the limits, and clients that misbehave."""

import gc
import io
import os
import re
import signal
import socket
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
import soundfile
from serving.clients import PATIENCE, Client, Gate, raw_request, serving, upload, wait_until, wav
from speech.sounds import ToneRecogniser

import arnlu
from arnlu.serving import limits

ROW = {"asr": "play song for me"}


@pytest.fixture
def hearing(export, tone_plugin):
    with serving(arnlu.load(export, asr="tones")) as client:
        ToneRecogniser.calls.clear()
        yield client


@pytest.fixture
def held(export):
    """A server whose model is held in the middle of a request, until the gate is opened."""
    model = arnlu.load(export)
    gate = Gate(model)
    with serving(model) as client, ThreadPoolExecutor(16) as pool:
        first = pool.submit(client.predict, {"asr": "wait"})
        assert gate.entered.wait(PATIENCE)
        gate.batches.clear()
        yield client, gate, pool
        gate.opened.set()
        assert first.result()


def await_open_requests(client, count):
    wait_until(lambda: client.metric("arnlu_open_requests") == count)


def is_closed_by_server(connection):
    with connection, suppress(ConnectionResetError):
        while connection.recv(1 << 20):
            pass
    return True


def test_another_address_needs_a_token(refused, monkeypatch):
    monkeypatch.setenv("ARNLU_TOKEN", " ")
    monkeypatch.setattr(socket.socket, "bind", lambda *_: pytest.fail("it took the address"))
    for host in ("0.0.0.0", "::", "0"):
        assert "ARNLU_TOKEN" in refused("serve", "no-model", "--host", host)


def test_a_port_in_use_is_one_message(client, refused):
    assert "Address already in use" in refused("serve", "no-model", "--port", client.port)


def test_with_a_token_only_health_is_open(export):
    with serving(arnlu.load(export), token="s3cret\n") as client:
        for method, path in [("POST", "/predict"), ("POST", "/model/parse"), ("PUT", "/lists"), ("GET", "/metrics")]:
            for headers in [{}, {"Authorization": "Bearer s3cre"}, {"Authorization": "Bearer é"}]:
                assert client.ask(method, path, {"text": "a"}, **headers).status == 401
        assert client.ask("GET", "/openapi.json").status == 401
        assert client.ask("POST", "/model/parse", b"{").status == 401
        assert client.ask("POST", "/model/parse?token=no", {"text": "a", "token": "no"}).status == 401
        assert client.post(ROW, Authorization="Bearer s3cret", Host="bot.example").status == 200
        assert client.ask("POST", "/model/parse?token=s3cret", {"text": "a"}).status == 200
        assert client.ask("POST", "/model/parse", {"text": "a", "token": "s3cret"}).status == 200


@pytest.mark.parametrize(
    "headers", [{"Origin": "https://page.example"}, {"Origin": "null"}, {"Host": "page.example:8000"}, {"Host": "["}]
)
def test_a_web_page_gets_nothing_from_loopback(client, headers):
    assert client.post(ROW, **headers).status == 403
    assert client.ask("POST", "/model/parse", {"text": "a"}, **headers).status == 403
    assert client.ask("PUT", "/lists", {}, **headers).status == 403
    assert client.ask("GET", "/metrics", **headers).status == 403
    assert client.post(ROW, Host="[::1]:8000").status == client.post(ROW, Host="LocalHost").status == 200


def test_no_page_would_fetch_scripts(client):
    assert [client.ask("GET", path).status for path in ("/docs", "/redoc", "/")] == [404] * 3


def test_no_path_or_url_is_opened(hearing, tmp_path):
    (path := tmp_path / "private.wav").write_bytes(wav("one"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/a.wav"
        for name in (str(path), f"file://{path}", url):
            playlists = [
                f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{name}\n#EXT-X-ENDLIST\n",
                f"ffconcat version 1.0\nfile {name}\n",
            ]
            rows = [{"audio": name}, {"audio": {"path": name}}, {"audio": {"path": name, "bytes": None}}]
            rows += [{"audio": upload(wav("two")), "agent_audio": name}, ROW | {"vocabulary": name}]
            rows += [{"audio": upload(playlist.encode()) | {"path": name}} for playlist in playlists]
            assert {hearing.post(row).status for row in rows} == {400}
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert ToneRecogniser.calls == []
    assert hearing.predict({"audio": upload(wav("two")) | {"path": str(path)}})[0]["asr"] == "two"


def silence(seconds, rate=8000):
    file = io.BytesIO()
    soundfile.write(file, np.zeros(int(seconds * rate), np.int16), rate, format="FLAC" if rate < 1e5 else "WAV")
    return upload(file.getvalue())


def test_audio_is_limited_by_its_length_and_not_its_bytes(hearing):
    assert hearing.predict({"audio": silence(limits.AUDIO_SECONDS)})[0]["asr"] == ""
    for clips in ([silence(121)], [silence(61)] * 2, [silence(121) | {"end": 1}], [silence(0.01, 10**6)]):
        assert hearing.post(*({"audio": clip} for clip in clips)).status == 413
    for clip in ({"bytes": "not base64!"}, {"bytes": 5}, {"bytes": ""}, upload(wav("one")[:5000])):
        assert hearing.post({"audio": clip}).status == 400


def test_audio_with_no_recogniser_says_so(client):
    assert "--asr" in client.ask("POST", "/predict", wav("one"), Content_Type="audio/wav").body["message"]


@pytest.mark.parametrize(
    "rows",
    [
        [ROW] * (limits.ROWS + 1),
        [{"asr": "a" * (limits.ROW_CHARACTERS + 1)}],
        [{"asr": "a", "nbest": ["a" * limits.ROW_CHARACTERS]}],
        [{"asr": "a", "nbest": [""] * limits.HYPOTHESES}],
        [ROW | {"vocabulary": ["a"] * (limits.ROW_ENTRIES + 1)}],
        [ROW | {"vocabulary": {"music_slot": [{"value": "a", "synonyms": ["b"] * limits.ROW_ENTRIES}]}}],
        [ROW | {"mine": [0] * limits.JSON_VALUES}],
    ],
    ids=["rows", "text", "hypotheses' text", "hypotheses", "list", "synonyms", "values"],
)
def test_past_a_limit_is_413(client, rows):
    answer = client.post(*rows)
    assert answer.status == 413 and "over the limit of" in answer.body["message"]


def test_a_large_body_is_refused_before_it_comes(client):
    stated = b"POST /predict HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % (limits.BODY_BYTES + 1)
    with client.connect(stated) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    assert client.ask("POST", "/predict", iter([b" " * (1 << 20)] * 17)).status == 413
    with client.connect(b"GET /health HTTP/1.1\r\nEndless: " + b"a" * limits.HEADER_BYTES) as connection:
        assert connection.recv(12) == b"HTTP/1.1 400"


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"[]",
        b'{"rows": [5]}',
        b'{"rows": [], "vocabulary": []}',
        b'{"rows": [{"asr": "\xff"}]}',
        b'{"rows": [{"asr": "\\ud800"}]}',
        b'{"rows": [{"asr": "a", "n": 1e999}]}',
        b'{"rows": [{"asr": "a", "n": %b}]}' % (b"[" * 300 + b"]" * 300),
        b'{"rows": %b' % (b"[" * 100_000),
        b'{"rows": [{"asr": "a", "vocabulary": [{"pattern": "(a|aa)+b"}]}]}',
    ],
    ids=range(10),
)
def test_a_malformed_body_is_400(client, body):
    answer = client.ask("POST", "/predict", body)
    assert (answer.status, answer.body["status"], answer.body["code"]) == (400, "failure", 400)


def test_requests_that_wait_share_a_batch(held):
    client, gate, pool = held
    waiting = [pool.submit(client.predict, {"asr": f"song {number}"}) for number in range(5)]
    await_open_requests(client, 6)
    gate.opened.set()
    assert [future.result()[0]["asr"] for future in waiting] == [f"song {number}" for number in range(5)]
    assert list(map(len, gate.batches)) == [5]


def test_a_long_request_lets_others_in(held):
    client, gate, pool = held
    long = pool.submit(client.predict, *[ROW] * 1000)
    await_open_requests(client, 2)
    short = pool.submit(client.predict, {"asr": "rain"})
    await_open_requests(client, 3)
    gate.opened.set()
    assert len(long.result()) == 1000 and short.result()
    assert "rain" in gate.batches[0] + gate.batches[1] and len(gate.batches) > 3


def test_a_bad_row_harms_no_other_request_and_is_not_logged(held, caplog):
    client, gate, pool = held
    rows = [ROW, ROW | {"nbest": "a secret"}, ROW, {"asr": "a secret that breaks the model"}, ROW]
    waiting = [pool.submit(client.post, row) for row in rows]
    await_open_requests(client, 6)
    gate.opened.set()
    assert [future.result().status for future in waiting] == [200, 400, 200, 500, 200]
    assert "KeyError" in caplog.text and "secret" not in caplog.text


def test_a_client_that_hangs_up_is_dropped_from_the_queue(held, caplog):
    client, gate, pool = held
    with client.connect(raw_request({"asr": "gone"})), client.connect(raw_request(ROW)[:-5]):
        await_open_requests(client, 2)
    await_open_requests(client, 1)
    patient = pool.submit(client.predict, ROW)
    gate.opened.set()
    assert patient.result() and gate.batches == [[ROW["asr"]]] and not caplog.text


def test_a_failed_request_leaves_nothing_for_the_collector(client):
    padding = {"mine": "a" * 1_000_000}
    gc.disable()
    tracemalloc.start()
    try:
        for row in [{"asr": 5}, {"asr": "a", "nbest": [""] * 200}] * 5:
            assert client.post(row | padding).status in (400, 413)
            client.connect(raw_request(*[ROW] * 500, ROW | padding)).close()
        wait_until(lambda: tracemalloc.get_traced_memory()[0] < 5_000_000)
    finally:
        tracemalloc.stop()
        gc.enable()


def test_a_rows_list_leaves_nothing_for_the_collector(client):
    def catalogues():
        return sum(type(held) is arnlu.Catalogue for held in gc.get_objects())

    before = catalogues()
    gc.disable()
    try:
        for number in range(60):
            client.predict(ROW | {"vocabulary": ["song", f"name {number}"]})
        assert catalogues() - before < 60  # the latest few lists are kept, with two each
    finally:
        gc.enable()


def test_a_full_queue_is_503(held):
    client, gate, _ = held
    connections = [client.connect(raw_request(ROW)) for _ in range(limits.OPEN_REQUESTS - 1)]
    await_open_requests(client, limits.OPEN_REQUESTS)
    answer = client.post(ROW)
    assert (answer.status, answer.headers["Retry-After"]) == (503, "1")
    assert client.ask("GET", "/health").status == 200
    gate.opened.set()
    for connection in connections:
        with connection:
            assert connection.recv(12) == b"HTTP/1.1 200"
    assert client.predict(ROW)


def test_large_bodies_share_a_budget_that_small_ones_are_outside(client, monkeypatch):
    monkeypatch.setattr(limits, "OPEN_BYTES", 300_000)
    large = ROW | {"mine": "a" * 200_000}
    with client.connect(raw_request(large)[:-1]):
        wait_until(lambda: client.post(large).status == 503)
        assert client.predict(ROW)
    wait_until(lambda: client.post(large).status == 200)


def test_slow_clients_are_cut_off(export, monkeypatch):
    with serving(arnlu.load(export)) as client:
        monkeypatch.setattr(limits, "TRANSFER_SECONDS", 0.2)
        refused_early = b"POST /nowhere HTTP/1.1\r\nContent-Length: 5\r\n\r\n"
        starts = [b"", b"\r\n", b"POST /predict HTTP/1.1\r\nHo", raw_request(ROW)[:-5], refused_early]
        assert all(map(is_closed_by_server, list(map(client.connect, starts))))
        monkeypatch.undo()
        *most, last = raw_request(ROW | {"mine": "a" * 15_000_000}).rpartition(b"}")[:2]
        never_reads = client.connect(*most)
        monkeypatch.setattr(limits, "TRANSFER_SECONDS", 0.2)
        never_reads.sendall(last)
        assert never_reads.recv(12) == b"HTTP/1.1 200"
    never_reads.close()  # the server has stopped without it


_WITHOUT_TORCH = """
import sys
sys.modules.update(torch=None, transformers=None)
from arnlu.__main__ import run
run()
"""


def test_the_command_needs_no_torch_and_sigterm_finishes_what_was_accepted(export):
    command = [sys.executable, "-c", _WITHOUT_TORCH, "serve", export, "--port", "0", "--workers", "2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            client = Client(int(re.search(r"http://127\.0\.0\.1:(\d+)", process.stderr.readline())[1]))
            request = raw_request(*[{"asr": f"play secret {number}"} for number in range(300)])
            connections = [client.connect(request[:-1]) for _ in range(4)]
            idle = client.connect()
            assert client.post({"asr": "a secret", "nbest": 5}).status == 400
            os.killpg(process.pid, signal.SIGTERM)  # as a service manager does, to the workers too
            assert is_closed_by_server(idle)
            for connection in connections:
                connection.sendall(request[-1:])
            for connection in connections:
                with connection, connection.makefile("rb") as answer:
                    assert answer.read().count(b'"prediction"') == 300
            assert (process.wait(PATIENCE), process.stderr.read()) == (0, "")
        finally:
            process.kill()
