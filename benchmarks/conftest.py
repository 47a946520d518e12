"""Each benchmark group holds arnlu and its peers on one input. The ratios are printed at the end of the run.

    pytest benchmarks --data FOLDER

docs/results.md says what FOLDER holds, and where that comes from.
"""

from collections import defaultdict
from pathlib import Path

import pytest

from arnlu.tables import format_table

_figures = defaultdict(dict)


def pytest_addoption(parser):
    parser.addoption("--data", type=Path, help="the folder of public data")
    parser.addoption("--tracker", type=Path, help="a default tracker trained on MultiWOZ")
    parser.addoption(
        "--baseline", type=Path, help="the peer script for align; default: DATA/../baselines/rapidfuzz_transfer.py"
    )


@pytest.fixture(scope="session")
def data(request):
    return request.config.getoption("--data") or pytest.skip("needs --data")


@pytest.fixture(scope="session")
def baseline_script(request, data):
    path = request.config.getoption("--baseline") or data.resolve().parent / "baselines" / "rapidfuzz_transfer.py"
    return path if path.exists() else pytest.skip("needs --baseline")


@pytest.fixture
def report(benchmark):
    """Records a contender's seconds, and whatever else was measured, for the closing table."""

    def record(group, contender, seconds, **notes):
        benchmark.group = group
        benchmark.extra_info.setdefault(group, {})[contender] = {"seconds": seconds, **notes}
        _figures[group][contender] = seconds, notes

    return record


def pytest_terminal_summary(terminalreporter):
    table = [["input", "contender", "notes", "time", "time over arnlu's"]]
    for group, contenders in _figures.items():
        ours = contenders.get("arnlu", next(iter(contenders.values())))[0]
        for name, (seconds, notes) in contenders.items():
            shown = f"{seconds * 1e6:,.0f} us" if seconds < 0.01 else f"{seconds:.3f} s"
            described = ", ".join(f"{key} {value}" for key, value in notes.items())
            table.append([group, name, described, shown, f"{seconds / ours:.2f}"])
    if _figures:
        terminalreporter.write_line("\n" + format_table(table, text_columns=3))
