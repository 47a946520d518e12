import json

import pytest


@pytest.fixture
def saved(tmp_path):
    """Writes text, bytes or JSON under a path with a space in it."""

    def save(name, content):
        path = tmp_path / "my files" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return save
