"""Prints a server's errors and memory under full load: python benchmarks/soak.py EXPORT DATA [MINUTES]

Snips' training rows go to /predict and /model/parse. One in ten has a word that was never sent before, and one in
fifty has a list of its own. Memory is the resident size of the server and its workers.
"""

import sys
import tempfile
from pathlib import Path

import psutil
from servers import arnlu_server, write_requests

from arnlu.records import read_rows


def requests(data):
    for index, row in enumerate(read_rows(data / "snips/train.jsonl.gz")):
        text = row.model_input() + " NOVEL" * (index % 10 == 0)
        lists = {"vocabulary": ["NOVEL", *text.split()]} if index % 50 == 1 else {}
        yield ("/model/parse", {"text": text} | lists) if index % 3 else ("/predict", {"rows": [{"asr": text} | lists]})


def megabytes(pid):
    server = psutil.Process(pid)
    return sum(process.memory_info().rss for process in (server, *server.children())) / 1e6


def main(export, data, minutes):
    with tempfile.TemporaryDirectory() as folder, arnlu_server("serve", export, "--workers", 2) as server:
        path = write_requests(Path(folder) / "requests", requests(data))
        server.wait_until_up()
        print("| minute | requests | errors | MB |\n|---|---|---|---|")
        print(f"| 0 | | | {megabytes(server.process.pid):.1f} |")
        for minute in range(1, minutes + 1):
            figures = server.load(path, 60)
            memory = megabytes(server.process.pid)
            print(f"| {minute} | {figures['requests']:,} | {figures['errors']} | {memory:.1f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]) if len(sys.argv) > 3 else 10)
