"""Runs fabscope and perftest on the stand-in device, on this machine."""

import csv
import functools
import os
import re
import statistics
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
PROGRAM = Path(os.environ.get("FABSCOPE", ROOT / "build" / "fabscope")).resolve()

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--mca", "pml", "ob1"]
MPIRUN += ["--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo", "--mca", "osc", "^ucx"]

# perftest listens on every address, so both ends run in a network namespace that has only loopback.
PERFTEST_PAIR = """
ip link set lo up
STANDIN_HOST=server "$@" >/dev/null &
until ss -Hltn | grep -q .; do kill -0 $! || exit; sleep 0.05; done
STANDIN_HOST=client $CLIENT_WRAPPER "$@" 127.0.0.1 && wait $!
"""


def on_standin(words: list[str], folder: str, quirks: str, ports: int, allowed: set[int], **variables: str) -> str:
    fabric = {"STANDIN_DIR": folder, "STANDIN_QUIRKS": quirks, "STANDIN_PORTS": str(ports)}
    result = subprocess.run(
        words, env=os.environ | fabric | variables, capture_output=True, text=True, timeout=900, check=False
    )
    if result.returncode not in allowed:
        raise RuntimeError(f"{' '.join(words)} ended with {result.returncode}\n{result.stdout}{result.stderr}")
    return result.stderr


def preload() -> list[str]:
    return ["env", f"LD_PRELOAD={PROGRAM.parent / 'libstandin.so'}"]


def sweep(ranks: int, args: str, quirks: str = "", ports: int = 1, wrapper: str = "") -> str:
    with tempfile.TemporaryDirectory() as folder:
        words = [*MPIRUN, "-n", str(ranks), *preload(), *wrapper.split(), str(PROGRAM), "sweep", "--no-retest"]
        # The status is a verdict on the stand-in's uneven speed, so the rows must say that all ran.
        stderr = on_standin([*words, "-o", f"{folder}/run.h5", *args.split()], folder, quirks, ports, {0, 1, 3})
        table = subprocess.run([PROGRAM, "export", f"{folder}/run.h5"], capture_output=True, text=True, check=True)
        if {row["status"] for row in csv.DictReader(table.stdout.splitlines())} != {"ok"}:
            raise RuntimeError(f"not every pair was measured\n{stderr}")
        return stderr


@functools.cache
def round_costs(ranks: int, ports: int) -> dict[str, float]:
    """The median of five jobs' timings, since a second in which the machine is busy can double those of one."""
    rounds = "--soak 1s" if ranks < 64 else "--pattern sample --rounds 48"
    jobs = [timings(sweep(ranks, f"--timings -n 16 -s 8 {rounds}", ports=ports)) for _ in range(5)]
    return {name: statistics.median(job[name] for job in jobs) for name in jobs[0]}


def built(bench: str) -> str:
    subprocess.run(["cmake", "--build", PROGRAM.parent, "--target", bench], capture_output=True, check=True)
    return str(PROGRAM.parent / "tests" / "bench" / "sweep" / bench)


@functools.cache
def root_milliseconds() -> dict[str, float]:
    """What root_bench prints."""
    with tempfile.TemporaryDirectory() as folder:
        return figures_in(subprocess.check_output([built("root_bench"), f"{folder}/run.h5"], text=True))


def peak_megabytes() -> dict[str, float]:
    """What memory_bench prints, the largest of each name, and the size of its file."""
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder) / "run.h5"
        # With 18 ranks, rank 0 has all the children that a rank can have.
        words = [*MPIRUN, "-n", "18", *preload(), built("memory_bench"), str(result)]
        peaks = re.findall(r"Peak: (\w+)=(\d+)", on_standin(words, folder, "", 8, {1}))
        largest = dict(sorted((name, float(value)) for name, value in peaks))
        return largest | {"file": result.stat().st_size / 1e6}


def perftest(command: str, quirks: str, client_wrapper: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        words = ["unshare", "--map-root-user", "--net", *preload(), "bash", "-c", PERFTEST_PAIR, "pair"]
        on_standin([*words, *command.split()], folder, quirks, 1, {0}, CLIENT_WRAPPER=client_wrapper)


def figures_in(text: str) -> dict[str, float]:
    return {name: float(value) for name, value in re.findall(r"(\w+)=([\d.]+)", text)}


def timings(stderr: str) -> dict[str, float]:
    """The figures that `sweep --timings` prints."""
    return figures_in(next(line for line in stderr.splitlines() if line.startswith("Timings:")))
