"""Servers on loopback for the benchmarks, and load from wrk, which takes little of their processor."""

import http.client
import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

HERE = Path(__file__).parent
CLIENTS = 16


class Running:
    def __init__(self, process, port):
        self.process, self.port = process, port
        self.url = f"http://127.0.0.1:{port}"
        self._connection = http.client.HTTPConnection("127.0.0.1", port)
        self._sent = 0

    def wait_until_up(self):
        while self.process.poll() is None:
            with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", self.port)):
                return
            time.sleep(0.05)
        raise RuntimeError("The server has ended.")

    def predict(self, rows):
        body = json.dumps({"rows": rows}).encode()
        self._connection.request("POST", "/predict", body, {"Content-Type": "application/json"})
        return json.loads(self._connection.getresponse().read())["rows"]

    def load(self, requests, seconds):
        """Each client sends a request as soon as it has its last answer. Each call goes on through the file."""
        options = ["-t1", f"-c{CLIENTS}", f"-d{seconds}s", "--timeout", "60s", "-s", HERE / "load.lua"]
        printed = subprocess.check_output(["wrk", *options, self.url, "--", requests, str(self._sent)], text=True)
        figures = json.loads(printed.splitlines()[-1])
        self._sent += figures["requests"]
        return figures


def write_requests(path, requests):
    path.write_text("".join(f"{route} {json.dumps(body)}\n" for route, body in requests))
    return path


@contextmanager
def _started(arguments_for):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([sys.executable, *map(str, arguments_for(port))]) as process:
        try:
            yield Running(process, port)
        finally:
            process.terminate()


def arnlu_server(*arguments):
    return _started(lambda port: ["-m", "arnlu", *arguments, "--port", port])


def plain_server(model, kind):
    return _started(lambda port: [HERE / "plain_server.py", model, port, kind])
