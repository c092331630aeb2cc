"""Signals, kills and rival jobs: the sweep ends, and what it had measured stays readable."""

import contextlib
import os
import random
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import h5py
import pytest

RANKS = 4
SWEEP = ("sweep", "--transport", "tcp", "--device", "lo", "--test", "send_lat", "--no-retest")
SLOW = (*SWEEP, "--duration", "700ms")


class Job:
    """A sweep in the background, whose ranks leave their process ids in files."""

    def __init__(self, program, environment, output, args, ranks):
        self.program, self.output = program, output
        note_pid = ["sh", "-c", 'echo $$ >"$0.pid$OMPI_COMM_WORLD_RANK"; exec "$@"', output]
        words = ["mpirun", "-n", ranks, "--mca", "odls_base_sigkill_timeout", 0 if ranks == 2 else 1, *note_pid]
        self.process = subprocess.Popen(
            [str(word) for word in [*words, program, *args, "-o", output]],
            env=os.environ | environment,
            text=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )

    def stored_rows(self):
        exported = subprocess.run([self.program, "export", self.output], capture_output=True, timeout=60, check=False)
        return len(exported.stdout.splitlines()) - 1

    def wait_for(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert self.process.poll() is None, self.end()
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def signal(self, rank, number):
        with open(f"{self.output}.pid{rank}") as file:
            os.kill(int(file.read()), number)

    def end(self):
        text, _ = self.process.communicate(timeout=60)
        return self.process.returncode, text


@pytest.fixture
def start(fabscope_path, mpi_environment, output):
    jobs = []

    def launch(*args, path=output, ranks=RANKS):
        jobs.append(Job(fabscope_path, mpi_environment, path, args, ranks))
        return jobs[-1]

    yield launch
    for job in jobs:
        if job.process.poll() is None:
            job.process.terminate()
        with contextlib.suppress(ValueError):
            job.end()


@pytest.fixture
def measuring(start):
    job = start(*SLOW, "--rank-timeout", "3s", "--size", "2,4")
    job.wait_for(lambda: job.stored_rows() > 0)
    return job


@pytest.fixture
def assert_resumable(mpirun, output, rows, analysis):
    def check():
        before = rows()
        assert 0 < len(before) < 24
        assert analysis()["verdict"] == "incomplete"
        resumed = mpirun(RANKS, "sweep", "--resume", "-o", output)
        assert resumed.returncode == 0, resumed
        assert len({(row["src"], row["dst"], row["bytes"]) for row in rows()}) == len(rows()) == 24
        assert all(row | {"run_state": "complete"} in rows() for row in before[:2])

    return check


def test_a_time_limit_closes_the_file(mpirun, output, assert_resumable):
    assert (
        mpirun(RANKS, *SWEEP, "--duration", "200ms", "-s", "2,4", "--time-limit", "100ms", "-o", output).returncode == 3
    )
    assert_resumable()


def test_the_early_warning_closes_the_file(start, output, rows):
    job = start(*SWEEP, "--soak", "1h")
    job.wait_for(lambda: job.stored_rows() > 0)
    job.signal(2, signal.SIGUSR1)
    status, text = job.end()
    assert (status, "SIGUSR1" in text) == (3, True)
    with h5py.File(output) as file:
        assert len(file["measurements/send_lat/src"]) == len(rows())


@pytest.mark.parametrize("rank", [0, 3])
def test_termination_saves_the_results(measuring, assert_resumable, rank):
    measuring.signal(rank, signal.SIGTERM)
    status, text = measuring.end()
    assert (status, "SIGTERM" in text) == (3, True)
    assert_resumable()


@pytest.mark.parametrize("rank", [0, 2])
def test_a_stopped_rank_is_named(measuring, assert_resumable, rank):
    measuring.signal(rank, signal.SIGSTOP)
    status, text = measuring.end()
    assert (status, f"rank {rank} on " in text) == (3, True), text
    assert_resumable()


@pytest.mark.parametrize(("ranks", "victim"), [(2, 0), (19, 18)])
def test_a_kill_in_a_long_round_keeps_its_finished_steps(start, mpirun, output, rows, analysis, ranks, victim):
    # One round of four steps. With 19 ranks the tree has two levels.
    pairs = output.with_name("pairs.txt")
    ends = [f"{socket.gethostname().split('.')[0]}-rank{rank}/lo:1" for rank in (0, ranks - 1)]
    pairs.write_text(" ".join(ends) + "\n")
    job = start(*SWEEP, "--pairs", pairs, "--duration", "1s", "--size", "2:16", ranks=ranks)
    job.wait_for(lambda: job.stored_rows() > 0)
    job.signal(victim, signal.SIGKILL)
    job.end()
    before = rows()
    assert {row["status"] for row in before} == {"ok"}
    assert "16" not in {row["bytes"] for row in before}
    assert analysis()["verdict"] == "incomplete"

    resumed = mpirun(ranks, "sweep", "--resume", "-o", output)
    assert resumed.returncode == 0, resumed
    after = rows()
    assert len({(row["src"], row["bytes"]) for row in after}) == len(after) == 4 * len({row["src"] for row in before})
    assert all(row | {"run_state": "complete"} in after for row in before)


def test_two_jobs_share_hosts_but_not_a_file(start, mpirun, output):
    first = start(*SWEEP, "--soak", "1h")
    first.wait_for(lambda: first.stored_rows() > 0)
    for flag in ("--force", "--resume"):
        assert mpirun(2, *SWEEP, "-o", output, flag).returncode == 2
    assert mpirun(3, *SWEEP, "-o", output.with_name("other.h5")).returncode == 0
    assert first.process.poll() is None


def test_fifty_kills_at_random_times(start, fabscope, tmp_path):
    def kill(seed):
        chance = random.Random(seed)
        path = tmp_path / f"killed{seed}.h5"
        # Short runs, so that kills fall into creating, journalling and compacting alike.
        job = start(*SWEEP, "--duration", "1ms", "--soak", "300ms", path=path, ranks=2)
        job.wait_for(lambda: path.exists() or job.process.poll() is not None)
        time.sleep(chance.uniform(0, 0.4))
        seen = job.stored_rows() if seed % 2 else 0
        with contextlib.suppress(ProcessLookupError):
            job.signal(chance.randrange(2), signal.SIGKILL)
        job.end()
        assert job.stored_rows() >= seen, seed
        return fabscope("analyze", path).returncode

    with ThreadPoolExecutor(3) as pool:
        statuses = list(pool.map(kill, range(50)))
    assert set(statuses) <= {0, 3}
    assert 3 in statuses


def test_a_file_that_never_answers_ends_the_job(mpirun, output, tmp_path):
    os.mkfifo(tmp_path / "spec.toml")
    result = mpirun(2, *SWEEP, "--spec", tmp_path / "spec.toml", "--rank-timeout", "1s", "-o", output)
    assert (result.returncode, "file system" in result.stderr) == (3, True), result
