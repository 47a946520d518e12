#!/usr/bin/env bash
# Installs the last commit as users would, and runs the demo outside the checkout: from a wheel built from the sdist and
# from a git URL, each with nvcc and without. It needs nvcc on PATH, and the network.
set -euo pipefail
checkout=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
command -v nvcc >/dev/null || { echo "This needs nvcc on PATH." >&2 && exit 1; }
unset PYTHONPATH ARNLU_CUDA CUDACXX
git clone --quiet "$checkout" clone
"${PYTHON:-python3}" -m venv venv
pip=(venv/bin/python -m pip --quiet)
"${pip[@]}" install build
venv/bin/python -m build --sdist --outdir sdist clone >/dev/null

# Every program but nvcc, which may share a folder with the compiler.
mkdir no-nvcc
for folder in ${PATH//:/ }; do
  find "$folder/" -mindepth 1 -maxdepth 1 ! -name nvcc -exec ln -s -t no-nvcc {} + 2>/dev/null || true
done

check() {
  local route=$1 path=$2 expected=$3 source=git+file://$checkout
  if [ "$route" = wheel ]; then
    rm -rf wheel
    PATH=$path "${pip[@]}" wheel --no-deps --no-cache-dir --wheel-dir wheel sdist/*.tar.gz
    source=$(echo wheel/*.whl)
  fi
  PATH=$path "${pip[@]}" install -c clone/constraints.txt "$source"
  venv/bin/arnlu info | grep "$expected"
  venv/bin/python -c "import importlib.resources as r; assert (r.files('arnlu') / 'py.typed').is_file()"
  venv/bin/arnlu demo 2>demo.log || { cat demo.log && exit 1; }
  "${pip[@]}" uninstall --yes arnlu
  echo "ok: $route, $expected"
}

for route in wheel git; do
  check "$route" "$PATH" "built with nvcc\|CUDA kernels"
  check "$route" "$work/no-nvcc" "built without CUDA"
done
