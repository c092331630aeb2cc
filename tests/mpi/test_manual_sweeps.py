"""The sweeps that the manual shows, on the stand-in."""

import shlex

import pytest
from manual import shown


@pytest.mark.parametrize("page", ["docs/gpu.md", "docs/troubleshooting.md"])
def test_the_sweep_works_as_shown(mpirun, standin, gpu_stub, tmp_path, page):
    (tmp_path / "suspects.csv").write_text("src,dst,test\nnode01/standin0:1,node02/standin0:1,write_bw\n")
    arguments = shlex.split(shown(page, "mpirun").partition(" fabscope ")[2])
    done = mpirun(2, *arguments, env=standin("* mbps=100", ports=1) | gpu_stub("cuda"), cwd=tmp_path)
    assert "Pairs: " in done.stdout and " 0 failed" in done.stdout, done.stderr
