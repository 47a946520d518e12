"""Times contenders in turns, so that a machine whose speed drifts treats them alike."""

import multiprocessing
import re
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

# The launcher is small and runs nothing else, since a child's peak memory counts what its parent held when it forked.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # the peak of a process, or how far a call raised it


def run_python(*arguments):
    command = [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return Usage(*map(float, done.stdout.splitlines()[-1].split()))


def _peak_megabytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def timed(function, repeats=1, settle=lambda: None):
    """A contender that calls `function`. `settle` waits for work that was only queued."""

    def contender():
        settle()
        Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from what is held now
        held = _peak_megabytes()
        started, cpu_started = time.perf_counter(), time.process_time()
        for _ in range(repeats):
            function()
        settle()
        seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
        return Usage(seconds / repeats, cpu_seconds / repeats, _peak_megabytes() - held)

    return contender


def race(benchmark, contenders, rounds):
    """Each contender's median usage. A contender is a function that runs once and returns its `Usage`."""
    runs = {name: [] for name in contenders}

    def one_round():
        for name, contender in contenders.items():
            runs[name].append(contender())

    benchmark.pedantic(one_round, rounds=rounds)
    return {name: Usage(*map(median, zip(*usages, strict=True))) for name, usages in runs.items()}


def steps_in_turns(contenders, start_method="forkserver"):
    """The usage of each step of each contender, which runs in a process of its own while the others wait.

    A contender is a function that is given `end_turn`, and calls it after each of its steps.
    """
    context = multiprocessing.get_context(start_method)
    context.set_forkserver_preload(["transformers.trainer"])
    processes, pipes, usages = {}, {}, {name: [] for name in contenders}
    for name, contender in contenders.items():
        pipes[name], far_end = context.Pipe()
        processes[name] = context.Process(target=_take_turns, args=(contender, far_end), daemon=True)
        processes[name].start()
        far_end.close()
    while pipes:
        for name, pipe in list(pipes.items()):
            pipe.send("go")
            try:
                usages[name].append(pipe.recv())
            except EOFError:
                del pipes[name]
                processes[name].join()
                assert processes[name].exitcode == 0, f"{name} failed"
    return usages


def _take_turns(contender, pipe):
    def wait_for_turn():
        pipe.recv()
        return time.perf_counter(), time.process_time()

    def end_turn():
        nonlocal started, cpu_started
        pipe.send(Usage(time.perf_counter() - started, time.process_time() - cpu_started, _peak_megabytes()))
        started, cpu_started = wait_for_turn()

    started, cpu_started = wait_for_turn()
    contender(end_turn)
