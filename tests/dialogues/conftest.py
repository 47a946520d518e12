import pytest
from dialogues.talks import dialogue_rows, make_t5

import arnlu


@pytest.fixture(scope="session")
def tiny_t5(tmp_path_factory):
    return str(make_t5(tmp_path_factory.mktemp("t5")))


@pytest.fixture(scope="session")
def tracker_folder(tmp_path_factory, tiny_t5):
    folder = tmp_path_factory.mktemp("tracker") / "model"
    settings = {"learning_rate": 4e-3, "head_learning_rate": 2e-2, "batch_size": 16, "dev_share": 0}
    arnlu.train(dialogue_rows(150), folder, task="dst", encoder=f"t5:{tiny_t5}", epochs=16, settings=settings)
    return folder
