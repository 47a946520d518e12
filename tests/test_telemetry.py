"""Importing arnlu turns off its dependencies' telemetry, before any of them is loaded."""

import json
import os
import subprocess
import sys

OFF = {
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
}
PROGRAM = f"""
import json, os, sys
import arnlu
assert not sys.modules.keys() & {{"onnxruntime", "huggingface_hub", "datasets", "ray"}}
print(json.dumps({{name: os.environ.get(name) for name in {list(OFF)}}}))
"""


def switches_after_import(**chosen):
    environment = {name: value for name, value in os.environ.items() if name not in OFF} | chosen
    return json.loads(subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment))


def test_telemetry_is_off_by_default():
    assert switches_after_import() == OFF


def test_a_users_choice_stands():
    assert switches_after_import(ORT_DISABLE_TELEMETRY="0") == OFF | {"ORT_DISABLE_TELEMETRY": "0"}
