#!/usr/bin/env bash
# Makes .venv and installs this checkout into it, at the pinned versions: scripts/setup.sh [EXTRAS]
set -euo pipefail
cd "$(dirname "$0")/.."
"${PYTHON:-python3}" -m venv .venv
.venv/bin/python -m pip install --quiet -c constraints.txt -e ".${1:+[$1]}"
# pip does this for any install but an editable one, and it is a fifth of a short command's time.
.venv/bin/python -m compileall -q arnlu
