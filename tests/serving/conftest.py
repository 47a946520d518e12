import pytest
from serving.clients import released, serving

import arnlu


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    return released("joint-export", tmp_path_factory.mktemp("joint"))


@pytest.fixture(scope="module")
def client(export):
    with serving(arnlu.load(export)) as client:
        yield client
