#!/bin/bash
# Installs what is missing, builds into build/ and runs every test. Any arguments go to pytest.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source jobs/packages.sh
source tests/stage.sh

in_ci=OFF
[[ ${CI:-} == true ]] && in_ci=ON

build() {
  cmake --preset release --log-level=WARNING -DFABSCOPE_TESTS=ON -DFABSCOPE_WERROR=$in_ci >/dev/null
  cmake --build build --parallel "$(nproc)"
}

prepare_lab() {
  if ((EUID != 0)) || ! has_apt; then
    echo "The RDMA lab needs root on Debian, so its tests will skip."
  elif ! tests/lab/rdma-lab prepare; then
    echo "The RDMA lab could not be prepared, so its tests will skip."
  fi
}

prepare_subnet() {
  tests/subnet/unpack-opensm >/dev/null ||
    echo "OpenSM could not be unpacked, so the tests on a simulated subnet will skip."
}

prepare_promtool() {
  tests/cli/fetch-promtool >/dev/null || echo "promtool could not be unpacked, so the check of the metrics will skip."
}

# A stage in which the arguments choose no test has not failed.
run_pytest() { "$(system_python)" -m pytest tests --durations=10 "$@" || [[ $? == 5 && ${chosen[*]} ]]; }

chosen=("$@")
stage packages ensure_packages build test extra
stage build build
stage "unit tests" ctest --test-dir build --parallel "$(nproc)" --output-on-failure --no-tests=error
stage promtool prepare_promtool
stage "program tests, in parallel" run_pytest -m "not serial" --numprocesses "$(nproc)" --dist loadfile "$@"
stage "subnet manager" prepare_subnet
stage "lab kernel" prepare_lab
stage "program tests, one at a time" run_pytest -m serial "$@"
