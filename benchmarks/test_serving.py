"""`arnlu serve` beside a plain FastAPI wrapper round the same export. The load needs wrk on the PATH."""

import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from servers import CLIENTS, Running, arnlu_server, plain_server, write_requests

import arnlu
from arnlu.records import read_rows


@pytest.fixture(scope="module", params=["intent", "joint"])
def export(request, data, models):
    """The int8 exports of test_inference.py."""
    task = request.param
    if not (models / f"{task}-int8").exists():
        if not (models / task / "arnlu.json").exists():
            arnlu.train(data / "snips/train.jsonl.gz", models / task, task=task, epochs=1, resume=True)
        check = data / "snips/dev.jsonl.gz"
        arnlu.export(models / task, models / f"{task}-int8", int8=True, check=check, min_agreement=0.9)
    return models / f"{task}-int8"


@pytest.fixture(scope="module")
def rows(data):
    """So many that no server is sent a text twice."""
    texts = dict.fromkeys(row.model_input() for row in read_rows(data / "snips/train.jsonl.gz"))
    return [{"asr": text} for text in texts]


@pytest.mark.skipif(not shutil.which("wrk"), reason="needs wrk")
def test_speed(export, rows, benchmark, report, tmp_path, tiny):
    requests = write_requests(tmp_path / "requests", (("/predict", {"rows": [row]}) for row in rows))
    with ExitStack() as stack:
        servers = {
            "arnlu": stack.enter_context(arnlu_server("serve", export)),
            "plain FastAPI": stack.enter_context(plain_server(export, "def")),
            "plain FastAPI, async": stack.enter_context(plain_server(export, "async")),
        }
        model = arnlu.load(export)
        model.prepare()
        for server in servers.values():
            server.wait_until_up()
        alone = _lone_seconds({"Python": model} | servers, rows[-(20 if tiny else 150) :])
        rounds = []
        benchmark.pedantic(
            lambda: rounds.append({name: server.load(requests, 2) for name, server in servers.items()}),
            rounds=1 if tiny else 3,
        )
    for name in servers:
        runs = [figures[name] for figures in rounds]
        assert sum(run["errors"] for run in runs) == 0
        rates = sorted(round(run["requests"] / run["seconds"]) for run in runs)
        report(
            f"serve {export.name}, {CLIENTS} clients",
            name,
            1 / statistics.median(rates),
            a_second=rates,
            p99_ms=round(1000 * statistics.median(run["p99"] for run in runs)),
            alone_ms=round(1000 * alone[name], 2),
            python_ms=round(1000 * alone["Python"], 2),
        )


def _lone_seconds(contenders, rows):
    """The median, for one row at a time. They take turns of 25 rows, so that a drift in the machine's speed cancels."""
    seconds = {name: [] for name in contenders}
    for start in range(0, len(rows), 25):
        for name, contender in contenders.items():
            for row in rows[start : start + 25]:
                began = time.perf_counter()
                contender.predict([row])
                seconds[name].append(time.perf_counter() - began)
    return {name: statistics.median(times) for name, times in seconds.items()}


def test_concurrent_clients_get_the_answers_of_predict(export, data):
    rows = [row.fields for row in read_rows(data / "snips/dev.jsonl.gz")]
    with arnlu_server("serve", export, "--workers", 2) as server, ThreadPoolExecutor(CLIENTS) as pool:
        server.wait_until_up()

        def one_by_one(first):
            client = Running(server.process, server.port)
            return [client.predict([row])[0] for row in rows[first::CLIENTS]]

        answers = list(pool.map(one_by_one, range(CLIENTS)))
    expected = arnlu.load(export).predict(rows)
    assert answers == [expected[first::CLIENTS] for first in range(CLIENTS)]


def test_schemathesis_finds_no_fault(export, tmp_path, tiny):
    pytest.importorskip("schemathesis")
    # A row that fits the description may still be refused: it may have no text, or a label that the model lacks.
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    with arnlu_server("serve", export) as server:
        server.wait_until_up()
        options = ["--checks", checks, "--max-examples", "10" if tiny else "200", "--seed", "0"]
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", *options]
        subprocess.run(command, cwd=tmp_path, check=True)
