"""Fixtures that every command-level test shares."""

import os
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
NO_SHARED_DATA = "the data sets in ../shared/data are not part of the repository"
# Tests in other folders measure something, so they need the machine to themselves.
PARALLEL_FOLDERS = {"cli", "gpu", "install"}

# Keeps Open MPI on loopback and shared memory, and lets many ranks share few cores.
LOCAL_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "^openib,ofi,uct,usnic",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_osc": "^ucx",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_orte_execute_quiet": "1",
}


def run_bounded(command, *, timeout=120, env=None, **options):
    """Like subprocess.run with captured text, but `env` adds to the environment and a timeout ends children too."""
    words = [str(word) for word in command]
    given_input = options.pop("input", None)
    defaults = {
        "stdin": subprocess.DEVNULL if given_input is None else subprocess.PIPE,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
        "text": True,
    }
    environment = os.environ | {name: str(value) for name, value in (env or {}).items()}
    with subprocess.Popen(words, env=environment, start_new_session=True, **defaults | options) as process:
        try:
            stdout, stderr = process.communicate(given_input, timeout=timeout)
        except subprocess.TimeoutExpired:
            stdout, stderr = stop(process)
            pytest.fail(f"{' '.join(words)} ran for more than {timeout} s\n{stdout}\n{stderr}")
        except BaseException:
            stop(process)
            raise
    return subprocess.CompletedProcess(words, process.returncode, stdout, stderr)


def stop(process):
    # SIGTERM comes first because a launcher needs it to end its ranks, which have their own process groups.
    for number in (signal.SIGTERM, signal.SIGKILL):
        try:
            os.killpg(process.pid, number)
            return process.communicate(timeout=5)
        except (ProcessLookupError, subprocess.TimeoutExpired):
            continue
    return "", ""


@pytest.fixture(scope="session")
def repository():
    return ROOT


@pytest.fixture(scope="session")
def fabscope_path():
    path = Path(os.environ.get("FABSCOPE", ROOT / "build" / "fabscope")).resolve()
    if not path.is_file():
        pytest.exit(f"{path} does not exist: run tests/run.sh, or name the program in $FABSCOPE", returncode=2)
    return path


@pytest.fixture(scope="session")
def run():
    """run(command, timeout=, env=, cwd=, input=) runs any program."""
    return run_bounded


@pytest.fixture(scope="session")
def fabscope(fabscope_path):
    """fabscope(*args, timeout=, env=, cwd=, input=) gives the CompletedProcess."""
    return lambda *args, **options: run_bounded([fabscope_path, *args], **options)


@pytest.fixture(scope="session")
def mpi_environment():
    """The variables that keep an MPI job on this machine."""
    return dict(LOCAL_MPI)


@pytest.fixture(scope="session")
def mpirun(fabscope_path):
    """mpirun(ranks, *args, wrapper=[], ...) runs `wrapper... fabscope args...` on local ranks."""

    def launch(ranks, *args, wrapper=(), env=None, **options):
        command = [os.environ.get("MPIRUN", "mpirun"), "-n", ranks, *wrapper, fabscope_path, *args]
        return run_bounded(command, env=LOCAL_MPI | (env or {}), **options)

    return launch


@pytest.fixture
def standin(fabscope_path, tmp_path_factory):
    """standin(quirks, ports=8, ranks_per_host=None) gives the variables for a fresh stand-in fabric."""
    library = Path(os.environ.get("STANDIN_LIBRARY", fabscope_path.parent / "libstandin.so")).resolve()
    if not library.is_file():
        pytest.skip(f"{library} is not built")

    def environment(quirks="", ports=8, ranks_per_host=None):
        return {
            "LD_PRELOAD": str(library),
            "STANDIN_DIR": str(tmp_path_factory.mktemp("standin")),
            "STANDIN_PORTS": str(ports),
            "STANDIN_QUIRKS": quirks,
        } | ({"STANDIN_RANKS_PER_HOST": str(ranks_per_host)} if ranks_per_host else {})

    return environment


@pytest.fixture(scope="session")
def gpu_stub(fabscope_path):
    """gpu_stub("cuda" or "rocm") gives the variable that loads that vendor's stub library."""
    return lambda vendor: {"LD_LIBRARY_PATH": str(fabscope_path.parent / "stubs" / vendor)}


@pytest.fixture
def program_on_standin(fabscope_path, standin, tmp_path_factory):
    """Gives the variables that make a job script run fabscope, and nothing else, on a stand-in fabric.

    Its ports are held to one rate, since the scheduler would otherwise decide which of them look slow. Latency
    cannot be steadied so: measure with `--test write_bw`. It has no switches, so a survey would find a real fabric.
    """

    def environment(quirks="", shell_code_before="", ports=2):
        fabric = standin(f"* mbps=100; {quirks}", ports=ports)
        wrapper = tmp_path_factory.mktemp("wrapper") / "fabscope"
        command = shlex.join(["env", *(f"{name}={value}" for name, value in fabric.items()), str(fabscope_path)])
        wrapper.write_text(f'#!/bin/sh\n[ "$1" != survey ] || exit 2\n{shell_code_before}\nexec {command} "$@"\n')
        wrapper.chmod(0o755)
        return {"FABSCOPE": wrapper, "OMPI_MCA_mpi_yield_when_idle": "1"}

    return environment


@pytest.fixture(scope="session")
def shared_data():
    path = ROOT.parent / "shared" / "data"
    if not path.is_dir():
        pytest.skip(NO_SHARED_DATA)
    return path


def pytest_itemcollected(item):
    if item.path.parent.name not in PARALLEL_FOLDERS:
        item.add_marker("serial")


def fail_if_skipped_in_ci(report):
    """In CI a skip would hide a broken test environment."""
    if os.environ.get("CI") != "true" or not report.skipped or hasattr(report, "wasxfail"):
        return
    reason = report.longrepr[2]
    if NO_SHARED_DATA not in reason:
        report.outcome = "failed"
        report.longrepr = f"CI allows no skip. {reason}"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    fail_if_skipped_in_ci((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    fail_if_skipped_in_ci((yield).get_result())
