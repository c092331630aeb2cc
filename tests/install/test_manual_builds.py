"""The manual's ways to build, up to the compiler. A full build takes minutes, so other-builds.sh does those."""

import os
import shutil

import pytest
from manual import ROOT, shown

SOURCE = ["analysis", "docs", "include", "jobs", "src", "CMakeLists.txt", "CMakePresets.json", "LICENSE", "README.md"]
NAMESPACE = ["unshare", "--map-root-user", "--net", "--mount"]
NO_FABRIC = "ip link set lo up; [ ! -d /sys/class/infiniband ] || mount -t tmpfs none /sys/class/infiniband"


@pytest.fixture
def checkout(run, tmp_path):
    folder = tmp_path / "checkout"
    folder.mkdir()
    run(["cp", "-R", *SOURCE, folder], cwd=ROOT).check_returncode()
    return folder


@pytest.fixture
def type_in(run, tmp_path):
    def check(command, folder, wrapper=(), env=None):
        done = run([*wrapper, "bash", "-ec", command], env={"HOME": tmp_path} | (env or {}), cwd=folder, timeout=300)
        assert done.returncode == 0, (command, done.stdout, done.stderr)

    return check


@pytest.mark.serial
def test_the_quick_start_ends_with_a_report(run, type_in, checkout, fabscope_path, mpi_environment, tmp_path):
    if run([*NAMESPACE, "true"]).returncode != 0:
        pytest.skip("this user cannot make a network namespace")
    cmake = tmp_path / "cmake"
    cmake.write_text(
        f'#!/bin/sh\n[ "$*" != "--build build --target fabscope" ] || exec ln -s {fabscope_path} build/fabscope\n'
        f'exec {shutil.which("cmake")} "$@"\n'
    )
    cmake.chmod(0o755)
    environment = mpi_environment | {"PATH": f"{tmp_path}:{os.environ['PATH']}:/usr/sbin"}
    # Four ranks on a busy machine may be judged slow, and the script then has the verdict's status.
    command = shown("README.md", "quickstart") + " || [[ $? == [13] ]]"
    type_in(f"{NO_FABRIC}; {command}", checkout, NAMESPACE, environment)
    (results,) = checkout.glob("build/quickstart-*.h5")
    assert run([fabscope_path, "query", "state", results]).stdout == "complete\n"
    assert "<html" in results.with_suffix(".html").read_text()


def test_the_source_bundle_is_packed_unpacked_and_configured(type_in, checkout, tmp_path):
    if not (shutil.which("git") and shutil.which("dpkg-query")):
        pytest.skip("the bundle is made with git, from Debian's packages")
    type_in("git init -q; git add .; git -c user.name=test -c user.email=test@localhost commit -qm source", checkout)
    type_in(shown("docs/installing.md", "make-bundle.sh"), checkout)
    cluster = tmp_path / "cluster"
    cluster.mkdir()
    shutil.copy(*checkout.glob("build/*-source.tar.gz"), cluster)
    type_in(shown("docs/installing.md", "tar -xf"), cluster)
    type_in(shown("docs/installing.md", "cmake -S"), cluster)
    assert "bundled/include" in (cluster / "build/compile_commands.json").read_text()


def test_the_build_for_a_laptop_is_configured_without_mpi(type_in, checkout):
    type_in(shown("docs/installing.md", "FABSCOPE_MEASURE=OFF"), checkout)
    assert "MPI_C_" not in (checkout / "build/CMakeCache.txt").read_text()
