"""Sweeps over real sockets on loopback, where ranks stand in for hosts."""

import itertools
from pathlib import Path

import h5py
import pytest

TCP = ("sweep", "--transport", "tcp", "--device", "lo", "--duration", "2ms")
no_rdma = pytest.mark.skipif(any(Path("/sys/class/infiniband").glob("*")), reason="this machine has an RDMA device")


@pytest.mark.parametrize("ranks", [2, 3, 4, 19])
def test_every_pair_once(mpirun, output, rows, ranks):
    result = mpirun(ranks, *TCP, "-o", output)
    assert result.returncode == 0, result
    assert "loopback" in result.stdout
    names = sorted({row["src"] for row in rows()})
    assert len(names) == ranks
    expected = [(*pair, test, "ok") for pair in itertools.permutations(names, 2) for test in ("send_bw", "send_lat")]
    assert sorted((row["src"], row["dst"], row["test"], row["status"]) for row in rows()) == expected


def test_the_file_describes_itself(mpirun, output):
    assert mpirun(4, "sweep", "--transport", "tcp", "-o", output, env={"PBS_JOBID": "77"}).returncode == 0
    assert [path.name for path in output.parent.iterdir()] == [output.name]
    with h5py.File(output) as file:
        assert file.attrs["job_id"] == b"77"
        assert b"--transport tcp" in file.attrs["command_line"]


def test_iterations_alone_are_the_only_bound(mpirun, output):
    result = mpirun(
        2, "sweep", "--transport", "tcp", "-d", "lo", "-n", 7, "-s", "1,3000,1M", "-b", "--verify", "-o", output
    )
    assert result.returncode == 0, result
    with h5py.File(output) as file:
        assert list(file["measurements/send_lat/samples"]) == [7] * 6
        assert list(file["measurements/send_bw/messages"]) == [7] * 6


@pytest.mark.parametrize("pattern", ["ring", "incast", "bisection", "serial"])
def test_patterns(mpirun, output, rows, pattern):
    result = mpirun(4, *TCP, "--pattern", pattern, "-o", output)
    assert result.returncode == 0, result
    assert {row["status"] for row in rows()} == {"ok"}


def test_latency_beside_background_load(mpirun, output, rows):
    result = mpirun(6, *TCP, "--background", "bisection", "--pattern", "sample", "--rounds", 1, "-o", output)
    assert result.returncode == 0, result
    assert {row["status"] for row in rows() if row["load"] == "background"} == {"ok"}


def test_a_dry_run_writes_nothing(mpirun, output):
    result = mpirun(3, *TCP, "--dry-run", "-o", output)
    assert result.returncode == 0, result
    assert "rank[0-2]" in result.stdout
    assert not list(output.parent.iterdir())


@no_rdma
def test_no_silent_fall_back_to_tcp(mpirun, output):
    result = mpirun(4, "sweep", "-o", output)
    assert result.returncode == 2
    assert result.stderr.count("--transport tcp") == 1
    assert not output.exists()


@pytest.mark.parametrize(
    ("args", "named"),
    [
        (["--bogus"], "--bogus"),
        (["--size", "64Q"], "64Q"),
        (["--test", "write_bw"], "write_bw"),
        (["--device", "nosuch0"], "nosuch0"),
        (["-c", "ud"], "--connection"),
        (["--sl", "3"], "--sl"),
        (["-o", "/nonexistent/run.h5"], "/nonexistent"),
    ],
)
def test_bad_input_is_told_once(mpirun, tmp_path, args, named):
    result = mpirun(3, "sweep", "--transport", "tcp", *args, cwd=tmp_path)
    assert result.returncode == 2
    messages = [line for line in result.stderr.splitlines() if line.startswith("fabscope:")]
    assert len(messages) == 1
    assert named in messages[0]
    assert not list(tmp_path.iterdir())


def test_a_file_is_kept_without_force(mpirun, output):
    assert mpirun(2, *TCP, "-o", output).returncode == 0
    precious = output.read_bytes()
    refused = mpirun(2, *TCP, "-o", output)
    assert refused.returncode == 2
    assert "--force" in refused.stderr
    assert output.read_bytes() == precious
    assert mpirun(2, *TCP, "-o", output, "--force").returncode == 0


def test_a_later_slurm_task_without_mpi_says_why_it_ends(fabscope, output):
    result = fabscope(*TCP, "-o", output, env={"SLURM_PROCID": 3})
    assert result.returncode == 2
    assert "--mpi=pmix" in result.stderr


def test_one_rank_is_too_few(fabscope, output):
    result = fabscope(*TCP, "-o", output)
    assert result.returncode == 2
    assert "mpirun" in result.stderr


def test_a_mistyped_command_is_told_once(mpirun):
    result = mpirun(3, "swep")
    assert (result.returncode, result.stderr.count("not a command")) == (2, 1)
