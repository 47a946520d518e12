#!/usr/bin/env bash
# Runs the tests of the C++ core, but for the loss kernels, under ASan and UBSan, then fuzzes the aligner:
# scripts/sanitize.sh [FUZZ_SECONDS]
# Needs the development environment on the PATH, g++, and clang with libFuzzer. 0 seconds skips the fuzzing and clang.
set -euo pipefail
cd "$(dirname "$0")/.."
seconds=${1:-60}
work=$PWD/build/sanitize
python=$(command -v python)

# A copy of the package, so that the installed extension is left alone.
rm -rf "$work/site"
mkdir -p "$work/site"
cp -r arnlu docs tests pyproject.toml "$work/site"
rm -f "$work"/site/arnlu/*.so
cmake -S . -B "$work/module" -DCMAKE_CXX_COMPILER=g++ -DARNLU_SANITIZE=ON -DARNLU_CUDA=off -DPython_EXECUTABLE="$python" \
  -Dpybind11_DIR="$(python -m pybind11 --cmakedir)" -DCMAKE_LIBRARY_OUTPUT_DIRECTORY="$work/site/arnlu" >/dev/null
cmake --build "$work/module" --parallel "$(nproc)" >/dev/null
(
  cd "$work/site"
  # Python itself is not built with ASan, so the runtimes are preloaded, and what Python leaks at exit is not counted.
  LD_PRELOAD="$(g++ -print-file-name=libasan.so) $(g++ -print-file-name=libstdc++.so)"
  export LD_PRELOAD ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc
  python -c "from arnlu import _core; assert _core.__file__.startswith('$work'), _core.__file__"
  python -m pytest -q --capture=sys tests/alignment tests/simulation/test_noise.py tests/values \
    tests/speech/test_{biased_search,whisper_network}.py
)

[ "$seconds" -gt 0 ] || exit 0
cmake -S . -B "$work/fuzz" -DCMAKE_CXX_COMPILER=clang++ -DARNLU_FUZZ=ON -DPython_EXECUTABLE="$python" >/dev/null
cmake --build "$work/fuzz" --parallel "$(nproc)" >/dev/null
mkdir -p "$work/corpus"
grep -m 20 '"start"' arnlu/demo/train.jsonl | split -l 1 - "$work/corpus/seed-"
"$work/fuzz/fuzz_align" "$work/corpus" -max_total_time="$seconds" -max_len=600 -verbosity=0 -print_final_stats=1 \
  -artifact_prefix="$work/"
