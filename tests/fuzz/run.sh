#!/bin/bash
# Fuzzes parsers from the seeds in tests/samples, under AddressSanitizer and UndefinedBehaviorSanitizer.
# usage: tests/fuzz/run.sh [SECONDS_EACH [TARGET...]]    (default: 3 seconds, every target; SEED=N varies the run)
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
seconds=${1:-3}
fuzzer=build-sanitize/tests/fuzz/fabscope_fuzz

cmake --preset sanitize --log-level=WARNING >/dev/null
cmake --build build-sanitize --target fabscope_fuzz --parallel "$(nproc)"
targets=("${@:2}")
((${#targets[@]})) || mapfile -t targets < <(FUZZ_TARGET='' "$fuzzer")
((${#targets[@]}))

for target in "${targets[@]}"; do
  folder=build-sanitize/fuzz/$target
  rm -rf "$folder/corpus"
  mkdir -p "$folder/corpus"
  case $target in
    spec) cp jobs/*.toml "$folder/corpus" ;;
    journal) ;; # writes its own seed
    *) cp tests/samples/"$target"/* "$folder/corpus" ;;
  esac
  # The time limit allows for a hostlist that expands to its limit in this unoptimized build.
  FUZZ_TARGET=$target FUZZ_FOLDER=$folder UBSAN_OPTIONS=print_stacktrace=1 "$fuzzer" -seed="${SEED:-1}" \
    -max_total_time="$seconds" -max_len=6000 -timeout=120 -dict=tests/fuzz/words.dict -print_funcs=0 \
    -artifact_prefix="$folder/" "$folder/corpus" >"$folder/log" 2>&1 || {
    tail -n 60 "$folder/log"
    echo "$target failed; repeat it with: FUZZ_TARGET=$target FUZZ_FOLDER=$folder $fuzzer INPUT" >&2
    exit 1
  }
  echo "$target: $(grep '^Done' "$folder/log")"
done
