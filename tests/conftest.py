"""Tests need no network and no outside data: models are tiny and random, with tokenizers made on the spot."""

import os

# Most tests feed a model CPU tensors or demand equal bits, so only those that scripts/gpu_check.sh picks see a GPU.
# This comes before torch is imported, since CUDA reads the variable once.
if not os.environ.get("ARNLU_TEST_GPU"):
    os.environ["CUDA_VISIBLE_DEVICES"] = ""

import pytest
from click.testing import CliRunner
from dialogues.talks import dialogue_rows, make_t5
from helpers import intent_rows, make_tiny_model, write_rows
from hypothesis import HealthCheck, settings
from speech import sounds

import arnlu
from arnlu import registry
from arnlu.cli import main

os.environ |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}  # Ray stays on loopback
os.environ |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": os.urandom(16).hex()}  # and serves only these tests

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    return f"hf:{make_tiny_model(tmp_path_factory.mktemp('bert'), 'bert')}"


@pytest.fixture(scope="session")
def train_file(tmp_path_factory):
    return write_rows(tmp_path_factory.mktemp("data") / "train.jsonl", intent_rows(120))


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory, tiny_encoder, train_file):
    folder = tmp_path_factory.mktemp("trained") / "model"
    arnlu.train(train_file, folder, encoder=tiny_encoder, epochs=12, settings={"learning_rate": 3e-3, "batch_size": 16})
    return folder


@pytest.fixture
def cli():
    """Runs a command in this process, and checks that it succeeded."""

    def run(*arguments, stdin=None):
        result = CliRunner().invoke(main, list(map(str, arguments)), input=stdin, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    return run


@pytest.fixture
def refused():
    """Runs a command that must fail with one message and no traceback, and returns that message."""

    def run(*arguments):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code != 0
        assert result.stderr.count("Error: ") == 1
        return result.stderr.partition("Error: ")[2]

    return run


@pytest.fixture
def tone_plugin(monkeypatch):
    """Installs the recogniser and the voice named "tones"."""
    monkeypatch.setattr(sounds.ToneRecogniser, "calls", [])
    monkeypatch.setattr(sounds.ToneVoice, "spoken", [])
    registry.plugin_manager().register(sounds)
    yield
    registry.plugin_manager().unregister(sounds)


@pytest.fixture(scope="session")
def tiny_t5(tmp_path_factory):
    return str(make_t5(tmp_path_factory.mktemp("t5")))


@pytest.fixture(scope="session")
def tracker_folder(tmp_path_factory, tiny_t5):
    folder = tmp_path_factory.mktemp("tracker") / "model"
    settings = {
        "learning_rate": 4e-3,
        "head_learning_rate": 2e-2,
        "batch_size": 16,
        "dev_share": 0,
        "precision": "fp32",
    }
    settings |= {"corrupt": 0, "quiet_share": 1, "tag_values": False}  # or so small a model is not always right
    arnlu.train(dialogue_rows(150), folder, task="dst", encoder=f"t5:{tiny_t5}", epochs=16, settings=settings)
    return folder


@pytest.fixture(scope="session")
def tracker_export(tmp_path_factory, tracker_folder):
    folder = tmp_path_factory.mktemp("tracker") / "export"
    arnlu.export(tracker_folder, folder, check=dialogue_rows(25, seed=1))
    return folder
