"""Each benchmark group holds arnlu and its peers on one input.

    pytest benchmarks [--data FOLDER] [--record]

The figures are printed and saved, and the run fails if a ratio to a peer has fallen well below its recorded one.
docs/results.md says what FOLDER holds, and where that comes from.
"""

import compileall
import time
from collections import defaultdict
from pathlib import Path

import pytest
import ratios
from racing import race

import arnlu
from arnlu.terminal import format_table

_figures, _closing = defaultdict(dict), []


def pytest_addoption(parser):
    parser.addoption("--data", type=Path, help="the folder of public data")
    parser.addoption("--ratios", type=Path, default=Path(__file__).with_name("ratios.json"), help="the recorded ratios")
    parser.addoption("--record", action="store_true", help="write this run's ratios to --ratios, and check none")
    parser.addoption(
        "--models", type=Path, help="keep the models and exports that benchmarks need here, for later runs"
    )
    parser.addoption("--tiny", action="store_true", help="shrink the slowest benchmarks, only to see that they run")
    parser.addoption("--fp32", action="store_true", help="run test_training.py in fp32 even where bf16 is fast")
    parser.addoption(
        "--literal", action="store_true", help="add the literal recipe, which is slow, to test_training.py"
    )
    parser.addoption("--profiles", type=Path, help="a folder for the profiles of test_full_size.py")


@pytest.fixture(scope="session", autouse=True)
def bytecode():
    """As pip leaves a package. In a checkout where Python may not write it, each command would compile its modules."""
    compileall.compile_dir(Path(arnlu.__file__).parent, quiet=1)


@pytest.fixture(scope="session")
def tiny(request):
    return request.config.getoption("--tiny")


@pytest.fixture(scope="session")
def data(request):
    return request.config.getoption("--data") or pytest.skip("needs --data")


@pytest.fixture(scope="session")
def models(request, tmp_path_factory):
    folder = request.config.getoption("--models") or tmp_path_factory.mktemp("models")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@pytest.fixture
def report(benchmark):
    """Records a contender's seconds, and whatever else was measured, for the closing table."""

    def record(group, contender, seconds, **notes):
        benchmark.group = group
        benchmark.extra_info.setdefault(group, {})[contender] = {"seconds": seconds, **notes}
        _figures[group][contender] = {"seconds": seconds, **notes}

    return record


@pytest.fixture
def compare(benchmark, report):
    """Races the contenders, and reports each one's time and memory."""

    def run(group, contenders, rounds):
        for name, usage in race(benchmark, contenders, rounds).items():
            report(group, name, usage.seconds, MB=round(usage.megabytes))

    return run


def pytest_sessionfinish(session):
    if not _figures:
        return
    path, found = session.config.getoption("--ratios"), ratios.ratios_of(_figures)
    saved = session.config.rootpath / ".benchmarks" / time.strftime("%Y%m%d-%H%M%S.json")
    ratios.write(saved, {"figures": _figures, "ratios": found})
    _closing.append(f"Saved in {saved}.")
    if session.config.getoption("--record"):
        ratios.write(path, ratios.read(path) | found)
        return
    if new := found.keys() - ratios.read(path).keys():
        _closing.append(f"{len(new)} of these ratios are not in {path}, so they were not checked. --record adds them.")
    if fallen := ratios.regressions(found, ratios.read(path)):
        _closing.extend(f"REGRESSED {line}" for line in fallen)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter):
    table = [["input", "contender", "notes", "time", "time over arnlu's"]]
    for group, contenders in _figures.items():
        ours = contenders.get("arnlu", next(iter(contenders.values())))["seconds"]
        for name, figures in contenders.items():
            seconds = figures["seconds"]
            shown = f"{seconds * 1e6:,.0f} us" if seconds < 0.01 else f"{seconds:.3f} s"
            described = ", ".join(f"{key} {value}" for key, value in figures.items() if key != "seconds")
            table.append([group, name, described, shown, f"{seconds / ours:.2f}"])
    if _figures:
        terminalreporter.write_line("\n".join(["", format_table(table, text_columns=3), *_closing]))
