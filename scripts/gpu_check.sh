#!/usr/bin/env bash
# Builds, checks and times arnlu on a GPU machine that has no network. docs/gpu.md explains the steps.
#
#   scripts/gpu_check.sh fetch BUNDLE [TRAIN TEST]   where there is a network: gather what the GPU machine may lack
#   scripts/gpu_check.sh run BUNDLE OUT [STEP...]    on the GPU machine: run these steps, or all, in the order given
#
# BUNDLE gets three folders. Every run needs common/, and a step is skipped if it needs another that was not brought.
# Environment: LIMIT (seconds for the whole run, 570), WORK (where the build is kept between runs), PYTHON,
# PYTHON_VERSION (the GPU machine's, for fetch), and REHEARSE=1 (tiny sizes on the CPU, to try the script itself).
set -uo pipefail

# name, time limit in seconds, and the folder of BUNDLE that it needs; the most important first
STEPS="
kernels         120  common
tasks           240  audio
train           150  common
train-speech    120  audio
predict         100  common
transcribe      150  audio
accuracy        240  minilm
kernel-timing   200  common
sanitizer       240  common
profile         180  audio
"
BUILD_LIMIT=300

mode=${1:?fetch or run}
bundle=$(realpath -m "${2:?a folder for the bundle}")
repository=$(realpath "$(dirname "$0")/..")
python=$(command -v "${PYTHON:-python3}") || { echo "There is no ${PYTHON:-python3}." >&2 && exit 2; }

download() {
  local folder=$bundle/$1
  shift
  rm -f "$folder"/*.whl # two versions of one package would stop the install
  "$python" -m pip download --quiet --no-deps --only-binary :all: --python-version "${PYTHON_VERSION:-3.12}" \
    --platform manylinux_2_28_x86_64 --platform manylinux2014_x86_64 -c "$repository/constraints.txt" -d "$folder" "$@"
}

if [ "$mode" = fetch ]; then
  set -e
  download common cffi click isal msgspec pybind11 pycld2 pycparser pypinyin pyspellchecker rapidfuzz soundfile soxr \
    ttstokenizer unicode-rbnf
  download audio av
  if [ $# -ge 4 ]; then "$python" "$repository/scripts/gpu_accuracy.py" pack "$3" "$4" "$bundle/minilm"; fi
  du -s --apparent-size --block-size=1K "$bundle"/* | awk '{ printf "%5.1f MiB  %s\n", $1 / 1024, $2 }'
  exit
fi
[ "$mode" = run ] || { echo "The first argument is fetch or run, not $mode." >&2 && exit 2; }

out=$(realpath -m "${3:?a folder for the results}")
shift 3
names=$(awk 'NF { print $1 }' <<<"$STEPS" | xargs)
for name in "$@"; do
  [[ " $names " == *" $name "* ]] || { echo "There is no step $name. The steps are: $names." >&2 && exit 2; }
done
chosen=${*:-$names}
work=$(realpath -m "${WORK:-${TMPDIR:-/tmp}/arnlu-gpu-check}")
logs=$work/logs
rehearse=${REHEARSE:-}
export bundle python work logs rehearse

step_build() {
  for wheel in "$bundle"/*/*.whl; do "$python" -m zipfile -e "$wheel" "$work/site" || return; done
  local built
  built=$work/core-$(find csrc CMakeLists.txt -type f | sort | xargs sha1sum | sha1sum | cut -c1-12)
  if [ ! -e "$built/finished" ]; then
    cmake -S . -B "$built" -DCMAKE_BUILD_TYPE=Release -DARNLU_CUDA=on -DPython_EXECUTABLE="$python" \
      -Dpybind11_DIR="$("$python" -m pybind11 --cmakedir)" &&
      cmake --build "$built" --parallel "$(nproc)" && touch "$built/finished" || return
  fi
  cp "$built"/_core*.so arnlu/ && "$python" -m arnlu info | tee "$logs/info.txt" || return
  # With no GPU in sight, the other steps would pass on the CPU.
  [ -n "$rehearse" ] || { nvidia-smi && "$python" -c "import torch; torch.ones(1, device='cuda').item()"; }
}

tests() { "$python" -m pytest -v --tb=short --durations=5 -p no:cacheprovider "$@"; }

timings() { tests --ratios "$logs/ratios.json" --record ${rehearse:+--tiny} "$@"; }

# Leaving out the suite's own conftest.py saves importing transformers.
step_kernels() { tests --confcutdir tests/ops tests/ops/test_losses.py tests/ops/test_gateway.py -k "not host"; }

step_tasks() {
  tests --import-mode importlib ${rehearse:+-p simulated_device --simulated-device} \
    tests/devices/on_device.py tests/speech/on_device.py
}

step_train() { timings benchmarks/test_full_size.py -k "test_training and not whisper"; }

step_train-speech() { timings benchmarks/test_full_size.py -k "test_training and whisper"; }

step_predict() { timings benchmarks/test_full_size.py -k "test_inference and predict"; }

step_transcribe() { timings benchmarks/test_full_size.py -k "test_inference and transcribe"; }

step_accuracy() { "$python" scripts/gpu_accuracy.py compare "$bundle/minilm" ${rehearse:+--tiny}; }

step_kernel-timing() {
  local selection=cuda
  [ -z "$rehearse" ] || selection="cpu and paired"
  timings benchmarks/test_losses.py -k "$selection"
}

sanitize() {
  local tool=$1 sanitizer selection=gpu
  # The kernels' launches report their own errors, and torch provokes harmless ones as it probes the driver.
  sanitizer=(compute-sanitizer --tool "$tool" --error-exitcode 1 --report-api-errors no)
  # Watching arnlu's kernels alone is far quicker, but initcheck must also see what torch's kernels write.
  [ "$tool" = initcheck ] || sanitizer+=(--kernel-name kns=arnlu)
  [ -z "$rehearse" ] || { sanitizer=(env) && selection="baseline and by_hand"; }
  # With torch's allocator caching, an overrun would land inside one of its large blocks and go unseen.
  PYTORCH_NO_CUDA_MEMORY_CACHING=1 "${sanitizer[@]}" "$python" -m pytest -q -p no:cacheprovider \
    --confcutdir tests/ops tests/ops/test_losses.py -k "$selection" >"$logs/sanitizer-$tool.txt" 2>&1
  local status=$?
  echo "RESULT $tool: exit $status; $(grep -E ' (passed|failed)|SUMMARY' "$logs/sanitizer-$tool.txt" | tr '\n' ' ')"
  return $status
}

step_sanitizer() {
  local jobs=() status=0
  for tool in memcheck racecheck synccheck initcheck; do
    sanitize "$tool" &
    jobs+=($!)
  done
  for job in "${jobs[@]}"; do wait "$job" || status=1; done
  return $status
}

step_profile() { timings benchmarks/test_full_size.py -k test_profile --profiles "$logs"; }

# shellcheck disable=SC2046
export -f $(compgen -A function)

summarise() {
  local row
  printf -v row '%-14s %-32s %4d s' "$1" "$2" "$3"
  echo "$row" | tee -a "$logs/steps.txt"
  {
    grep -hE '^(torch|transformers) |losses on' "$logs/info.txt"
    [ -n "$rehearse" ] && echo "A rehearsal on the CPU: no figure here says anything about a GPU."
    [ -n "$rehearse" ] || nvidia-smi --query-gpu=name,driver_version --format=csv,noheader
    for name in build $chosen; do
      [ ! -e "$logs/$name.log" ] ||
        sed -nE '/^input +contender/,/^Saved in/{/^Saved in/!p}; s/^RESULT //p; /^(FAILED|ERROR) /p' "$logs/$name.log"
    done | cut -c1-200
    echo
    cat "$logs/steps.txt"
  } >"$out/summary.txt" 2>&1
  tar -czf "$out/logs.tar.gz" -C "$work" logs # after every step, in case the run is killed
}

run_step() {
  local name=$1 limit=$2 needs=$3 started=$SECONDS outcome
  local left=$((${LIMIT:-570} - SECONDS - 10))
  [ -z "$rehearse" ] || limit=$left
  if [ ! -d "$bundle/$needs" ]; then
    outcome="SKIPPED: no $needs/ in the bundle"
  elif [ "$left" -lt 30 ]; then
    outcome="SKIPPED: no time left"
  else
    # An interrupt lets pytest print what it has measured so far.
    timeout --signal INT --kill-after 8 $((limit < left ? limit : left)) bash -c "set -o pipefail; step_$name" \
      >"$logs/$name.log" 2>&1
    case $? in
      0) outcome=ok ;;
      124 | 137) outcome="OUT OF TIME" ;;
      *) outcome=FAILED ;;
    esac
    [ "$outcome" = ok ] || tail -n 15 "$logs/$name.log" | cut -c1-200
  fi
  summarise "$name" "$outcome" $((SECONDS - started))
  [ "$outcome" = ok ]
}

# The steps run in a copy, so that the build never replaces the repository's own extension.
rm -rf "$work/tree" "$logs"
mkdir -p "$out" "$work/tree" "$work/site" "$logs" && touch "$logs/info.txt" || exit
tar -C "$repository" --exclude '*.so' --exclude __pycache__ -c arnlu benchmarks csrc scripts tests CMakeLists.txt \
  pyproject.toml | tar -C "$work/tree" -x || exit
cd "$work/tree" || exit
export PYTHONPATH=$work/tree:$work/tree/tests:$work/site${PYTHONPATH:+:$PYTHONPATH} PATH=$PATH:/usr/local/cuda/bin
export HF_HUB_OFFLINE=1 PYTHONUNBUFFERED=1 ARNLU_TEST_GPU=1 COLUMNS=200
[ -z "$rehearse" ] || export CUDA_VISIBLE_DEVICES=

failed=0
if run_step build "$BUILD_LIMIT" common; then
  for name in $chosen; do
    read -r _ limit needs < <(grep "^$name " <<<"$STEPS")
    run_step "$name" "$limit" "$needs" || failed=1
  done
else
  failed=1
fi
echo
cat "$out/summary.txt"
exit $failed
