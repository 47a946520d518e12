"""Hub ids, against a hub of the tests' own on loopback."""

import hashlib
import json
import shutil
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from helpers import intent_rows, write_rows
from huggingface_hub import constants

import arnlu
from arnlu.models.hub import model_folder as locate
from arnlu.models.hub import trained_folder
from arnlu.models.manifest import read_manifest, write_manifest

TEXTS = ["play a song", "will it rain"]


def digest(data):
    return hashlib.sha1(data).hexdigest()


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.repositories, self.requests, self.is_down = {}, [], False

    def publish(self, name, folder, revision="main"):
        paths = sorted(path for path in folder.rglob("*") if path.is_file())
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
        commit = digest(b"".join(files.values()))
        self.repositories.setdefault(name, {}).update(dict.fromkeys([revision, commit], (commit, files)))
        return commit


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        owner, name, action, revision, *rest = urlsplit(self.path).path.removeprefix("/api/models")[1:].split("/")
        revisions = self.server.repositories.get(f"{owner}/{name}")
        if self.server.is_down:
            return self.reply(503)
        if revisions is None:
            return self.reply(404, headers={"X-Error-Code": "RepoNotFound"})
        if unquote(revision) not in revisions:
            return self.reply(404, headers={"X-Error-Code": "RevisionNotFound"})
        commit, files = revisions[unquote(revision)]
        if action == "tree":
            tree = [
                {"type": "file", "path": path, "size": len(data), "oid": digest(data)} for path, data in files.items()
            ]
            return self.reply(200, json.dumps(tree).encode())
        if action == "revision":
            about = {"id": f"{owner}/{name}", "sha": commit, "siblings": [{"rfilename": path} for path in files]}
            return self.reply(200, json.dumps(about).encode())
        if (data := files.get("/".join(rest))) is None:
            return self.reply(404, headers={"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        return self.reply(200, data, {"X-Repo-Commit": commit, "ETag": f'"{digest(data)}"'})

    do_HEAD = do_GET

    def reply(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with Hub() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        settings = {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.chdir(tmp_path)
        yield server
        server.shutdown()


def released(name, folder):
    with tarfile.open(Path(__file__).parent / f"released/0.3.0/{name}.tar.xz") as files:
        files.extractall(folder, filter="data")
    return folder / "model"


def test_functions_and_commands_take_an_id(hub, model_folder, cli, tmp_path):
    hub.publish("acme/topics", model_folder)
    rows = write_rows(tmp_path / "rows.jsonl", intent_rows(9))
    assert arnlu.load("acme/topics").predict(TEXTS) == arnlu.load(model_folder).predict(TEXTS)
    for command in (["predict", rows, "-o", "-"], ["evaluate", rows]):
        assert cli(command[0], "acme/topics", *command[1:]).stdout == cli(command[0], model_folder, *command[1:]).stdout
    cli("evaluate", model_folder, rows, "--compare", "acme/topics", "--report", "report.json")
    assert '"acme/topics"' in Path("report.json").read_text()
    assert arnlu.batched.Predict("acme/topics")({"text": ["play a song"]})["prediction"][0]["intent"] == "music"
    further = arnlu.train(rows, "further", encoder="hf:acme/topics", epochs=1)
    assert further.manifest.training["base_models"] == ["acme/topics"]


def test_a_hub_model_exports_and_an_export_opens_from_the_hub(hub, model_folder, cli, tmp_path):
    hub.publish("acme/topics", model_folder)
    cli("export", "acme/topics", "-o", "fast")
    hub.publish("acme/fast", tmp_path / "fast")
    assert arnlu.load("acme/fast").predict(TEXTS) == arnlu.load("fast").predict(TEXTS)


def test_a_revision_chooses_the_model(hub, model_folder, tmp_path):
    hub.publish("acme/bot", model_folder)
    commit = hub.publish("acme/bot", released("dst", tmp_path / "old"), "refs/pr/1")
    names = "acme/bot", "acme/bot@refs/pr/1", f"hf://acme/bot@{commit}"
    assert [read_manifest(locate(name)).task for name in names] == ["intent", "dst", "dst"]
    assert arnlu.Tracker("acme/bot@refs/pr/1").update("south") == {"area": "south"}


@pytest.mark.parametrize("kind", ["new", "with no checksums"])
def test_a_cached_model_opens_with_no_hub(kind, hub, model_folder, monkeypatch, tmp_path):
    hub.publish("acme/bot", model_folder if kind == "new" else released("intent-export", tmp_path / "old"))
    wanted = arnlu.load("acme/bot").predict(TEXTS)
    hub.is_down = True
    assert arnlu.load("acme/bot").predict(TEXTS) == wanted
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    hub.requests.clear()
    assert arnlu.load("acme/bot").predict(TEXTS) == wanted
    with pytest.raises(arnlu.ArnluError, match="cannot be reached, and the model is not in its cache"):
        arnlu.load("acme/other")
    assert not hub.requests


def test_a_folder_wins_unless_the_hub_is_asked_for(hub, model_folder, tmp_path):
    hub.publish("acme/bot", released("dst", tmp_path / "old"))
    shutil.copytree(model_folder, "acme/bot")
    assert arnlu.load("acme/bot").manifest.task == "intent" and not hub.requests
    assert read_manifest(locate("hf://acme/bot")).task == "dst"


@pytest.mark.parametrize(
    "path",
    ["modle", "runs/modle", "./gone/model", "../model", "/gone/model", "a/b/c", "gone/model/", "~/model", "my runs/x"],
)
def test_the_hub_never_hears_of_a_mistyped_path(path, hub):
    Path("runs").mkdir()
    for given in (path, Path("gone/model")):
        with pytest.raises(arnlu.ArnluError, match="there is no such folder"):
            arnlu.load(given)
    assert trained_folder(path) is None and not hub.requests


def test_what_is_not_on_the_hub_is_explained(hub, model_folder, train_file, refused):
    hub.publish("acme/bot", model_folder)
    hub.publish("acme/bert", model_folder / "encoder")
    assert "no such folder, and the hub has no such model" in refused("evaluate", "acme/bott", train_file)
    assert "no such revision" in refused("evaluate", "acme/bot@v9", train_file)
    assert "is not a hub id" in refused("evaluate", "hf://bot", train_file)
    assert "--encoder hf:acme/bert" in refused("evaluate", "acme/bert", train_file)
    assert trained_folder("acme/bert") is None
    assert all(request.endswith("arnlu.json") for request in hub.requests)


def test_only_data_is_fetched(hub, model_folder, tmp_path):
    folder = shutil.copytree(model_folder, tmp_path / "extra")
    for name in ("setup.py", "encoder/pytorch_model.bin", "encoder/model.safetensors.index.json"):
        (folder / name).write_text("not to be fetched")
    hub.publish("acme/bot", folder)
    cached = arnlu.load("acme/bot").folder
    assert not any(b"not to be fetched" in path.read_bytes() for path in cached.rglob("*.*"))
    (cached / "encoder/pytorch_model.bin").write_text("fetched by another program")
    with pytest.raises(arnlu.ArnluError, match="could hold code"):
        arnlu.load("acme/bot")


def test_a_model_that_needs_a_pickle_is_refused(hub, model_folder, tmp_path):
    folder = shutil.copytree(model_folder, tmp_path / "pickled")
    (folder / "encoder/model.safetensors").rename(folder / "encoder/pytorch_model.bin")
    write_manifest(folder, read_manifest(folder))
    hub.publish("acme/bot", folder)
    with pytest.raises(arnlu.ArnluError, match=r"pytorch_model\.bin', which could hold code"):
        arnlu.load("acme/bot")
    assert all(request.endswith("arnlu.json") for request in hub.requests)
