"""Plugins as users meet them: distributions with an `arnlu` entry point."""

import shutil
import sys

import pytest
from helpers import intent_rows

import arnlu
from arnlu import registry

LETTERS = """
from pathlib import Path
import torch
from safetensors.torch import load_file, save_file
import arnlu

class Letters(torch.nn.Module):
    dim, modality = 16, "text"

    def __init__(self, source):
        super().__init__()
        self.table = torch.nn.Embedding(256, self.dim)
        if source:
            self.load_state_dict(load_file(Path(source) / "table.safetensors"))

    def prepare(self, inputs):
        return torch.nn.utils.rnn.pad_sequence([torch.tensor([1, *text.encode()]) for text in inputs], batch_first=True)

    def forward(self, batch):
        return self.table(batch), batch != 0

    def save(self, folder):
        save_file(self.state_dict(), folder / "table.safetensors")

@arnlu.hookimpl
def arnlu_encoders():
    return {"letters": f"{__name__}:Letters", "typo": f"{__name__}:Leters"}

@arnlu.hookimpl
def arnlu_asr_backends():
    return {"parrot": "never_imported:Parrot"}
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    names = []

    def install(name, code):
        names.append(name)
        metadata = tmp_path / "site" / name / f"{name}-1.0.dist-info"
        metadata.mkdir(parents=True)
        (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (metadata / "entry_points.txt").write_text(f"[arnlu]\nmain = {name}\n")
        (metadata.parent / f"{name}.py").write_text(code)
        monkeypatch.syspath_prepend(metadata.parent)
        registry.plugin_manager.cache_clear()
        return metadata.parent

    yield install
    registry.plugin_manager.cache_clear()
    for name in names:
        sys.modules.pop(name, None)


def test_an_encoder_plugin_trains_saves_and_loads(install, tmp_path):
    site = install("letters_plugin", LETTERS)
    arnlu.testing.check_encoder("letters")
    trained = arnlu.train(intent_rows(30), tmp_path / "model", encoder="letters", epochs=2)
    with pytest.raises(arnlu.ArnluError, match='"letters" cannot be exported'):
        arnlu.export(trained, tmp_path / "export")
    loaded = arnlu.load(tmp_path / "model")
    assert loaded.predict(["rain", "play the song"]) == trained.predict(["rain"]) + trained.predict(["play the song"])
    shutil.rmtree(site)
    registry.plugin_manager.cache_clear()
    with pytest.raises(arnlu.ArnluError, match=r'(?s)no encoder named "letters".*distribution "letters_plugin"'):
        arnlu.load(tmp_path / "model")


def test_info_lists_plugins_and_kernels(install, cli):
    install("letters_plugin", LETTERS)
    report = cli("info").stdout
    for expected in ("letters [letters_plugin (main)]", "parrot", "minilm", "intent", "CPU kernels"):
        assert expected in report


def test_two_plugins_with_one_name_are_both_named(install):
    install("first_plugin", LETTERS)
    install("second_plugin", LETTERS)
    with pytest.raises(arnlu.ArnluError, match=r"(?=.*first_plugin)(?=.*second_plugin)"):
        registry.find("encoder", "letters")


def test_a_broken_plugin_is_reported_and_stops_nothing_else(install, monkeypatch):
    warnings = []
    monkeypatch.setattr(registry.log, "warning", lambda message, *parts: warnings.append(message % parts))
    install("broken_plugin", "import absent_dependency")
    install("letters_plugin", LETTERS)
    assert registry.find("encoder", "letters").dim == 16
    assert "broken_plugin" in warnings[0] and "absent_dependency" in warnings[0]
    with pytest.raises(arnlu.ArnluError, match=r"from letters_plugin .* fails to load"):
        registry.find("encoder", "typo")
