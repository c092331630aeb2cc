# shellcheck shell=bash
# What building, testing and checking fabscope need. Sourced by quickstart.sh, tests/run.sh and .ci/run.

# Columns: purpose, package on Debian and Ubuntu, how to find it on any system.
# Never list opensm: installing it starts a subnet manager on the fabric. tests/subnet/unpack-opensm gets it instead.
package_table() {
  cat <<'TABLE'
build g++                 program:c++
build cmake               program:cmake
build ninja-build         program:ninja
build pkg-config          program:pkg-config
build openmpi-bin         program:mpirun
build libopenmpi-dev      program:mpicc
build libibverbs-dev      header:infiniband/verbs.h
build ibverbs-providers   header:infiniband/verbs.h
build libibumad-dev       header:infiniband/umad.h
build librdmacm-dev       header:rdma/rdma_cma.h
build libnl-3-dev         header:libnl3/netlink/version.h
build libhwloc-dev        header:hwloc.h
build libhdf5-dev         program:h5cc
build zlib1g-dev          header:zlib.h
build libdeflate-dev      header:libdeflate.h
build libfmt-dev          header:fmt/core.h
build libcli11-dev        header:CLI/CLI.hpp
build nlohmann-json3-dev  header:nlohmann/json.hpp
build libtomlplusplus-dev header:toml++/toml.h
build libyaml-dev         header:yaml.h
build nettle-dev          header:nettle/sha2.h
test  libgtest-dev        header:gtest/gtest.h
test  libgmock-dev        header:gmock/gmock.h
test  libbenchmark-dev    header:benchmark/benchmark.h
test  python3-pytest      python:pytest
test  python3-pytest-xdist python:xdist
test  python3-h5py        python:h5py
test  python3-pandas      python:pandas
test  python3-matplotlib  python:matplotlib
test  python3-pip         python:pip
test  python3-wheel       python:wheel
test  iproute2            program:ip
test  procps              program:ps
test  file                program:file
test  dpkg-dev            program:dpkg-shlibdeps
test  groff-base          program:groff
test  graphviz            program:dot
extra ccache              program:ccache
extra perftest            program:ib_write_bw
extra valgrind            program:valgrind
extra qemu-system-x86     program:qemu-system-x86_64
extra busybox-static      program:busybox
extra cpio                program:cpio
extra kmod                program:depmod
extra nftables            program:nft
extra dropbear-bin        program:dropbear
extra openssh-client      program:ssh
extra make                program:make
extra xz-utils            program:xz
extra libelf1             program:depmod
extra chromium            program:chromium
extra ibsim-utils         program:ibsim
extra infiniband-diags    program:ibnetdiscover
extra libwrap0            program:ibsim
extra slurmctld           program:slurmctld
extra slurmd              program:slurmd
extra slurm-client        program:sbatch
extra munge               program:munged
extra libpmix-dev         program:slurmd
lint  git                 program:git
lint  clang               program:clang++
lint  libclang-rt-dev     program:clang++
lint  clang-format        program:clang-format
lint  clang-tidy          program:clang-tidy
lint  shellcheck          program:shellcheck
lint  mypy                program:mypy
TABLE
}

has_apt() { command -v apt-get >/dev/null && command -v dpkg-query >/dev/null; }

# Distribution packages install their modules for this Python, whichever one comes first on the PATH.
system_python() { if has_apt; then echo /usr/bin/python3; else echo python3; fi; }

is_present() {
  local package=$1 name=${2#*:}
  if has_apt; then
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] && return
    # A site's own MPI will do. Everything else comes from the distribution.
    [[ $package == *openmpi* ]] || return
  fi
  case $2 in
    program:*) PATH=$PATH:/usr/sbin command -v "$name" >/dev/null ;;
    header:*) echo "#include <$name>" | "${CXX:-c++}" -std=c++20 -x c++ -E - &>/dev/null ;;
    python:*) "$(system_python)" -c "import $name" 2>/dev/null ;;
  esac
}

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

can_install() { has_apt && { ((EUID == 0)) || command -v sudo >/dev/null; }; }

# ensure_packages PURPOSE...
# Installs what is missing, or lists it and fails. Without an `extra` package some tests skip, so it only warns.
ensure_packages() {
  local purpose package probe needed=() extras=() listing=''
  while read -r purpose package probe; do
    [[ " $* " == *" $purpose "* ]] || continue
    is_present "$package" "$probe" && continue
    if [[ $purpose == extra ]]; then extras+=("$package"); else needed+=("$package"); fi
    listing+=$(printf '\n  %-32s Debian package %s' "${probe/:/ }" "$package")
  done < <(package_table)
  [[ $listing ]] || return 0

  if ! can_install; then
    echo "These are missing; install them, or load the modules that provide them:$listing" >&2
    ((${#needed[@]} == 0)) || return 2
    return 0
  fi
  echo "Installing ${needed[*]} ${extras[*]}" >&2
  local install=(as_root env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -qq -y
    --no-install-recommends)
  as_root apt-get update -qq || echo "Going on with the package lists that are there." >&2
  "${install[@]}" "${needed[@]}" >/dev/null || return 2
  "${install[@]}" "${extras[@]}" >/dev/null && return
  for package in "${extras[@]}"; do
    "${install[@]}" "$package" >/dev/null || echo "Without $package some tests will skip." >&2
  done
}
