"""A real Slurm of four nodes, in namespaces of its own."""

import os
import re
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

NAMESPACES = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--fork", "--kill-child"]
SEARCH_PATH = os.environ["PATH"] + ":/usr/sbin"


def wait_for(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.2)
    return value


class Slurm:
    def __init__(self, run, pid, folder):
        self.run = run
        self.folder = folder
        kinds = {"net": "net", "uts": "uts", "mount": "mnt", "pid": "pid_for_children"}
        self.enter = ["nsenter", *(f"--{flag}=/proc/{pid}/ns/{name}" for flag, name in kinds.items())]

    def __call__(self, *command, env=None):
        environment = {"SLURM_CONF": self.folder / "slurm.conf"} | (env or {})
        return self.run([*self.enter, f"--wd={self.folder}", *command], env=environment)

    def submit(self, *arguments, env):
        submitted = self("sbatch", "--parsable", *arguments, env=env)
        assert submitted.returncode == 0, submitted.stderr
        return submitted.stdout.strip()

    def field(self, job, name):
        return re.search(rf"\b{name}=(\S*)", self("scontrol", "show", "job", job).stdout)[1]

    def log(self, job):
        path = Path(self.field(job, "StdOut"))
        return path.read_text() if path.exists() else ""

    def exit_status(self, job):
        wait_for(lambda: self.field(job, "JobState") in ("COMPLETED", "FAILED"), f"job {job}", seconds=300)
        print(self.log(job))
        return int(self.field(job, "ExitCode").split(":")[0])


@contextmanager
def running_slurm(run, folder):
    if not all(shutil.which(name, path=SEARCH_PATH) for name in ("slurmctld", "slurmd", "sbatch", "munged")):
        pytest.skip("Slurm is not installed")
    if run([*NAMESPACES, "true"]).returncode != 0:
        pytest.skip("Slurm runs in namespaces of its own, which takes root")
    log = folder / "daemons.log"
    command = [*NAMESPACES, Path(__file__).with_name("start-slurm"), folder]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as cluster:
        slurm = Slurm(run, cluster.pid, folder)

        def is_ready():
            assert cluster.poll() is None, log.read_text()
            return "slurmd started" in log.read_text() and slurm("sinfo", "-ho", "%D %t").stdout == "4 idle\n"

        try:
            wait_for(is_ready, "Slurm to start")
            yield slurm
        finally:
            cluster.kill()
