#!/usr/bin/env bash
# Runs the tests of models with the oldest supported transformers, which is put in build/ and leaves .venv as it is.
set -euo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-.venv/bin/python}
"$python" -m pip install --quiet --upgrade --no-deps --target build/oldest -r constraints-oldest.txt
export PYTHONPATH=$PWD/build/oldest${PYTHONPATH:+:$PYTHONPATH}
"$python" -c "import transformers; print('transformers', transformers.__version__)" |
  grep -x "transformers $(sed -n 's/^transformers==//p' constraints-oldest.txt)"
export PYTEST_DISABLE_PLUGIN_AUTOLOAD=1  # the newer huggingface_hub names a plugin that the older one lacks
"$python" -m pytest -q tests/released tests/test_{encoders,model,conformance,export}.py \
  tests/dialogues/test_{t5,tracking}.py tests/speech/test_{audio_encoders,backends}.py
