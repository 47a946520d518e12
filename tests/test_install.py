"""The serving install is enough to serve: these run in an environment that has its packages and no others."""

import json
import os
import re
import runpy
import subprocess
import sysconfig
import tarfile
import urllib.request
import venv
from importlib.metadata import distribution
from pathlib import Path

import pytest
from dialogues.talks import dialogue_rows
from helpers import approximately, read_rows, slot_rows, write_rows
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import arnlu

ROOT = Path(__file__).parents[1]
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
NEED_MORE = {"train", "export", "report", "align_report", "compare"}


def requirements(choice):
    """Those that setup.py asks for, where ARNLU_INSTALL is `choice`."""
    given = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ARNLU_INSTALL", choice)
        patch.setattr("setuptools.setup", lambda **arguments: given.update(arguments))
        runpy.run_path(ROOT / "setup.py")
    return given["install_requires"]


def with_dependencies(lines):
    """The names of the distributions that pip would install for these requirements."""
    found, waiting = set(), [(line, "") for line in lines]
    while waiting:
        line, extra = waiting.pop()
        requirement = Requirement(line)
        if requirement.marker is None or requirement.marker.evaluate({"extra": extra}):
            name = canonicalize_name(requirement.name)
            for new_extra in {"", *requirement.extras} - {known for other, known in found if other == name}:
                found.add((name, new_extra))
                waiting += [(needed, new_extra) for needed in distribution(name).requires or ()]
    return {name for name, _ in found}


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Its packages are links to the installed ones, so it takes no network and no time."""
    folder = tmp_path_factory.mktemp("serving")
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    links = {"arnlu": Path(arnlu.__file__).parent}
    for installed in map(distribution, with_dependencies(requirements("serving"))):
        links |= {path.parts[0]: installed.locate_file(path.parts[0]) for path in installed.files}
    for name in links.keys() - {"..", "__pycache__"}:
        (packages / name).symlink_to(links[name])
    return folder / "bin/python"


@pytest.fixture(scope="module")
def joint_export(tmp_path_factory):
    folder = tmp_path_factory.mktemp("joint")
    with tarfile.open(ROOT / "tests/released/0.3.0/joint-export.tar.xz") as files:
        files.extractall(folder, filter="data")
    return folder / "model"


def run(python, *arguments):
    return subprocess.run([python, "-I", *arguments], env=ENVIRONMENT, capture_output=True, text=True)


def test_the_usual_install_has_everything_and_the_serving_one_no_torch():
    usual, serving = requirements(""), requirements("serving")
    assert {*serving} < {*usual} and {"torch", "transformers", "fastapi"} <= with_dependencies(usual)
    assert with_dependencies(serving).isdisjoint({"torch", "transformers", "matplotlib"})
    with pytest.raises(SystemExit, match='must be "all" or "serving"'):
        requirements("small")


def test_exports_predict_and_evaluate(python, joint_export, tracker_export, tmp_path):
    (tmp_path / "values.json").write_text(json.dumps(["Radio", "South"]))
    settings = {"snap": str(tmp_path / "values.json")}
    for folder, rows in (joint_export, slot_rows(9)), (tracker_export, dialogue_rows(5)):
        given = folder, write_rows(tmp_path / "in", rows), "--set", f"snap={settings['snap']}"
        for command in ["predict", *given, "-o", tmp_path / "out"], ["evaluate", *given]:
            done = run(python, "-m", "arnlu", *command)
            assert done.returncode == 0, done.stderr
        assert read_rows(tmp_path / "out") == approximately(arnlu.load(folder, settings=settings).predict(rows))


def test_an_export_is_served(python, tracker_export):
    command = [python, "-I", "-m", "arnlu", "serve", tracker_export, "--port", "0"]
    with subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(found for line in server.stderr if (found := re.search(r"http://127\.0\.0\.1:\d+", line)))
            body = json.dumps({"rows": [{"text": "south"}]}).encode()
            request = urllib.request.Request(f"{address[0]}/predict", body, {"Content-Type": "application/json"})
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
                assert json.load(response)["rows"][0]["prediction"]["state"] == {"area": "south"}
        finally:
            server.terminate()


def test_the_text_tools_and_the_help_work(python):
    names = sorted({*arnlu.__all__} - NEED_MORE)
    done = run(python, "-c", f"import huggingface_hub.file_download, arnlu; [getattr(arnlu, name) for name in {names}]")
    assert done.returncode == 0, done.stderr
    assert "export" in run(python, "-m", "arnlu", "--help").stdout
    assert re.search("torch +not installed", run(python, "-m", "arnlu", "info").stdout)


def test_what_needs_more_says_so(python, model_folder, joint_export, tmp_path):
    rows = write_rows(tmp_path / "rows.jsonl", slot_rows(3))
    for command in (
        ["train", "--train", rows, "--out", tmp_path / "model"],
        ["export", model_folder, "-o", tmp_path / "export"],
        ["predict", model_folder, rows, "-o", "-"],
        ["evaluate", joint_export, rows, "--report", tmp_path / "report.html"],
        ["transcribe", write_rows(tmp_path / "clips.jsonl", [{"audio": "a.wav"}]), "-o", "-", "--asr", "whisper"],
        ["demo"],
    ):
        message = run(python, "-m", "arnlu", *command).stderr
        assert "Install all of it with `pip install .`" in message and "Traceback" not in message, (command, message)
    assert "InstallError: arnlu.train needs torch" in run(python, "-c", "import arnlu; arnlu.train").stderr
