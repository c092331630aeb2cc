#!/bin/bash
# Usage: tests/install/other-builds.sh [offline] [bundle] [mpich]
# Builds the committed source in the ways that users' sites do, and runs each result. Each is a full build, which is
# why CI leaves them out. Needs Debian's g++-11, mpich and libmpich-dev.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
source "$root/tests/stage.sh"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

shown() { python3 -B "$root/tests/manual.py" "$@"; }

# type_in COMMAND OPTIONS...: runs a command of the manual, with more options.
type_in() { "${as_user[@]}" bash -c "${1/#cmake /${CMAKE:-cmake} } \"\$@\"" type_in "${@:2}"; }

# The question is whether it builds.
unoptimized=(--log-level=WARNING -DCMAKE_BUILD_TYPE=None)

# From the source and the build folder that are here, into ./fabscope.
build_and_install() {
  type_in "$(shown "docs/installing.md" "cmake --build build")" --parallel "$(nproc)" >/dev/null
  HOME=$PWD type_in "$(shown "docs/installing.md" "cmake --install")" >/dev/null
  find . -mindepth 1 -maxdepth 1 ! -name fabscope -exec rm -rf {} +
}

# From a clone, with Clang, and with MPI, rdma-core and hwloc out of CMake's sight.
offline() {
  git clone -q "file://$root" .
  CXX=clang++ type_in "$(shown "docs/installing.md" "FABSCOPE_MEASURE=OFF")" "${unoptimized[@]}" \
    -DFABSCOPE_SURVEY=OFF --no-warn-unused-cli -DCMAKE_DISABLE_FIND_PACKAGE_{MPI,PkgConfig}=ON
  build_and_install
  if ldd fabscope/bin/fabscope | grep -E 'mpi|verbs|rdmacm|hwloc|umad'; then return 1; fi
  { fabscope/bin/fabscope survey --check 2>&1 || (($? == 2)); } | grep 'built without libibumad'
  fabscope/bin/fabscope simulate -o run.h5
  fabscope/bin/fabscope report run.h5 -o report.html
}

# As an ordinary user with no network, with GCC 11, and with the system's copies of the bundled headers hidden.
bundle() {
  "$root/src/packaging/make-bundle.sh" .
  chmod -R a+rwX "$work"
  # shellcheck disable=SC2016  # expands in the new namespaces
  local build as_user=(unshare --net --mount bash -ec '
    for folder in /usr/include/{CLI,fmt,nlohmann,toml++}; do mount -t tmpfs none "$folder"; done
    ip link set lo up
    exec setpriv --reuid 65534 --regid 65534 --clear-groups env HOME="$PWD" "$@"' as-user)
  type_in "$(shown "docs/installing.md" "tar -xf")"
  CC=gcc-11 CXX=g++-11 type_in "$(shown "docs/installing.md" "cmake -S")" "${unoptimized[@]}"
  build=$(shown "docs/installing.md" "--target install")
  type_in "${build/--parallel 8/--parallel $(nproc)}" >/dev/null
  rm -rf build fabscope-*
  "${as_user[@]}" mpirun.openmpi -n 3 --oversubscribe --mca pml ob1 --mca btl self,vader \
    fabscope/bin/fabscope sweep --transport tcp -o run.h5
}

mpich() {
  git clone -q "file://$root" .
  "${CMAKE:-cmake}" -B build "${unoptimized[@]}" -DCMAKE_UNITY_BUILD=ON -DMPI_EXECUTABLE_SUFFIX=.mpich
  build_and_install
  ldd fabscope/bin/fabscope | grep libmpich
  UCX_TLS=self,sm mpirun.mpich -n 3 fabscope/bin/fabscope sweep --transport tcp -o run.h5
}

(($#)) || set -- offline bundle mpich
as_user=()
for way; do
  mkdir "$way"
  (cd "$way" && stage "$way" "$way")
done
