"""The sweeps that the manual shows, on the stand-in."""

import os

import pytest
from manual import shown


@pytest.fixture
def type_in(run, fabscope_path, mpi_environment, standin, tmp_path):
    def on_two_hosts(command, env=None):
        environment = mpi_environment | standin("* mbps=100", ports=1) | (env or {})
        environment["PATH"] = f"{fabscope_path.parent}:{os.environ['PATH']}"
        command = command.replace("mpirun", f"{os.environ.get('MPIRUN', 'mpirun')} -n 2")
        done = run(["bash", "-c", command], env=environment, cwd=tmp_path)
        assert "Pairs: " in done.stdout and " 0 failed" in done.stdout, done.stderr

    return on_two_hosts


def test_a_sweep_from_gpu_memory(type_in, gpu_stub, rows, tmp_path):
    type_in(shown("docs/gpu.md", "mpirun"), gpu_stub("cuda"))
    assert {row["memory"] for row in rows(path=tmp_path / "gpu.h5") if row["status"] == "ok"} == {"host", "cuda"}


def test_a_sweep_of_the_suspects(type_in, rows, tmp_path):
    (tmp_path / "suspects.csv").write_text("src,dst,test\nnode01/standin0:1,node02/standin0:1,write_bw\n")
    type_in(shown("docs/troubleshooting.md", "mpirun"))
    measured = {(row["src"], row["dst"]) for row in rows(path=tmp_path / "more.h5") if row["test"] == "write_bw"}
    assert measured == {("node01/standin0:1", "node02/standin0:1")}
