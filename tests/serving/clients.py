"""A real server on a free loopback port, and plain clients for it."""

import base64
import http.client
import io
import json
import socket
import tarfile
import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import soundfile
from speech.sounds import tones

from arnlu.serving.server import Server

PATIENCE = 60  # seconds; only a test that has failed waits so long


def released(name, folder):
    """A tiny model that needs no training."""
    with tarfile.open(Path(__file__).parents[1] / f"released/0.3.0/{name}.tar.xz") as files:
        files.extractall(folder, filter="data")
    return folder / "model"


def wav(text):
    file = io.BytesIO()
    soundfile.write(file, tones(text), 16000, format="WAV")
    return file.getvalue()


def upload(content):
    return {"bytes": base64.b64encode(content).decode()}


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


class Answer(NamedTuple):
    status: int
    body: object
    headers: object


class Client:
    def __init__(self, port):
        self.port = port

    def ask(self, method, path, body=None, **headers):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as connection:
            data = json.dumps(body) if isinstance(body, dict | list) else body
            connection.request(method, path, data, {name.replace("_", "-"): value for name, value in headers.items()})
            response = connection.getresponse()
            content = response.read()
        is_json = response.headers["content-type"] == "application/json"
        return Answer(response.status, json.loads(content) if is_json else content.decode(), response.headers)

    def post(self, *rows, **headers):
        return self.ask("POST", "/predict", {"rows": list(rows)}, **headers)

    def predict(self, *rows):
        answer = self.post(*rows)
        assert answer.status == 200, answer.body
        return answer.body["rows"]

    def metric(self, name):
        lines = self.ask("GET", "/metrics").body.splitlines()
        return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(name))

    def connect(self, sent=b""):
        connection = socket.create_connection(("127.0.0.1", self.port), PATIENCE)
        connection.sendall(sent)
        return connection


def raw_request(*rows):
    body = json.dumps({"rows": rows}).encode()
    return b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)


@contextmanager
def serving(model, token=None, workers=1):
    with closing(Server("127.0.0.1", 0, token)) as server:
        thread = threading.Thread(target=server.run, args=(model, workers), daemon=True)
        thread.start()
        client = Client(server.port)
        wait_until(lambda: not thread.is_alive() or _is_up(client))
        try:
            yield client
        finally:
            server.stop()
            thread.join(PATIENCE)
        assert not thread.is_alive()


def _is_up(client):
    try:
        return client.ask("GET", "/health").status == 200
    except ConnectionRefusedError:
        return False


class Gate:
    """Holds a model at any batch that has the text "wait", and notes every batch's texts."""

    def __init__(self, model):
        self.batches, self.entered, self.opened = [], threading.Event(), threading.Event()
        self._predict, model.pipeline.predict = model.pipeline.predict, self

    def __call__(self, rows):
        texts = [row.fields.get("asr") for row in rows]
        self.batches.append(texts)
        if "wait" in texts:
            self.entered.set()
            assert self.opened.wait(PATIENCE)
        if "a secret that breaks the model" in texts:
            raise KeyError(texts)
        return self._predict(rows)
