"""The benchmarks' own machinery. Nothing here is timed."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import arnlu
from arnlu.cli import COMMANDS

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


def test_a_fallen_ratio_fails_the_run(tmp_path):
    for name in ("conftest.py", "racing.py", "ratios.py"):
        shutil.copy(BENCHMARKS / name, tmp_path)

    def run(seconds, *options):
        figures = {"arnlu": seconds, "arnlu, a variant": 1, "peer": 4}
        lines = "".join(f"    report('job', {name!r}, {value})\n" for name, value in figures.items())
        (tmp_path / "test_job.py").write_text(f"def test_job(report):\n{lines}")
        command = [sys.executable, "-B", "-m", "pytest", "-p", "no:hypothesispytest", tmp_path, *options]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert run(1, "--record").returncode == 0
    assert json.loads((tmp_path / "ratios.json").read_text()) == {"job | peer": 4}
    assert run(1.2).returncode == 0
    slower = run(2)
    assert slower.returncode == 1 and "REGRESSED job | peer: 2.0 is down from 4.0" in slower.stdout
    assert list((tmp_path / ".benchmarks").glob("*.json"))


def test_every_command_and_function_has_a_benchmark():
    code = "".join(path.read_text() for path in BENCHMARKS.glob("test_*.py"))
    assert [name for name in COMMANDS if f'"{name}"' not in code] == []
    untimed = {name for name in arnlu.__all__ if not re.search(rf"arnlu\.{name}\(", code)}
    # A function that a timed command only passes its options to is timed by that.
    behind_commands = {"compare", "compare_recognisers", "serve", "speak", "transcribe", "transcribe_file"}
    assert untimed == {"ArnluError", "Model", "hookimpl"} | behind_commands
