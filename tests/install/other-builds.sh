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

# build_and_install SOURCE OPTIONS...: unoptimized, since the question is whether it builds.
build_and_install() {
  "${as_user[@]}" "${CMAKE:-cmake}" -S "$@" -B build --log-level=WARNING -DCMAKE_BUILD_TYPE=None \
    -DCMAKE_UNITY_BUILD=ON -DCMAKE_INSTALL_PREFIX="$PWD/installed"
  "${as_user[@]}" "${CMAKE:-cmake}" --build build --parallel "$(nproc)" --target install >/dev/null
  rm -rf build "$1"
}

# From a clone, with Clang, and with MPI, rdma-core and hwloc out of CMake's sight.
offline() {
  git clone -q "file://$root" source
  CXX=clang++ build_and_install source -DFABSCOPE_{MEASURE,SURVEY}=OFF --no-warn-unused-cli \
    -DCMAKE_DISABLE_FIND_PACKAGE_{MPI,PkgConfig}=ON
  if ldd installed/bin/fabscope | grep -E 'mpi|verbs|rdmacm|hwloc|umad'; then return 1; fi
  { installed/bin/fabscope survey --check 2>&1 || (($? == 2)); } | grep 'built without libibumad'
  installed/bin/fabscope simulate -o run.h5
  installed/bin/fabscope report run.h5 -o report.html
}

# As an ordinary user with no network, with GCC 11, and with the system's copies of the bundled headers hidden.
bundle() {
  mkdir source
  tar -xf "$("$root/src/packaging/make-bundle.sh" .)" -C source --strip-components=1
  chmod -R a+rwX "$work"
  # shellcheck disable=SC2016  # expands in the new namespaces
  local as_user=(unshare --net --mount bash -ec '
    for folder in /usr/include/{CLI,fmt,nlohmann,toml++}; do mount -t tmpfs none "$folder"; done
    ip link set lo up
    exec setpriv --reuid 65534 --regid 65534 --clear-groups env HOME="$PWD" "$@"' as-user)
  CC=gcc-11 CXX=g++-11 build_and_install source
  "${as_user[@]}" mpirun.openmpi -n 3 --oversubscribe --mca pml ob1 --mca btl self,vader \
    installed/bin/fabscope sweep --transport tcp -o run.h5
}

mpich() {
  git clone -q "file://$root" source
  build_and_install source -DMPI_EXECUTABLE_SUFFIX=.mpich
  ldd installed/bin/fabscope | grep libmpich
  UCX_TLS=self,sm mpirun.mpich -n 3 installed/bin/fabscope sweep --transport tcp -o run.h5
}

(($#)) || set -- offline bundle mpich
as_user=()
for way; do
  mkdir "$way"
  (cd "$way" && stage "$way" "$way")
done
