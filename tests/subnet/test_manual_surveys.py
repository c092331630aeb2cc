"""The manual's commands that join a survey to measurements: ibsim has the switches, and the stand-in the same ports."""

import csv
import json
import os
import shlex

import h5py
import pytest
from manual import ROOT, shown
from slurm.cluster import running_slurm
from subnet import fat_tree
from verdicts import Verdict, as_faults

HOSTS = ["n1", "n2", "n3", "n4"]
NAME_BY_RANK = ["sh", "-c", 'STANDIN_HOST=n$((${OMPI_COMM_WORLD_RANK:-$PMI_RANK} + 1)) exec "$@"', "rank"]


@pytest.fixture
def subnet(start_subnet, mpirun, standin, tmp_path):
    """Two leaves with two hosts each, whose ports have the GUIDs that the stand-in gives them."""
    options = "--test", "send_lat", "--pattern", "ring", "--no-retest", "-o", tmp_path / "ports.h5"
    mpirun(len(HOSTS), "sweep", *options, wrapper=NAME_BY_RANK, env=standin(ports=1))
    with h5py.File(tmp_path / "ports.h5") as run:
        guids = dict(zip(run["endpoints/host"].asstr(), map(int, run["endpoints/guid"])))
    net = fat_tree(leaves=2, hosts_per_leaf=2)
    for host in HOSTS:
        # ibsim adds a port's number to its node's GUID.
        net = net.replace(f'Ca 1 "c{host} ', f'caguid={guids[host] - 1:#x}\nCa 1 "c{host} ')
        net = net.replace(f"c{host} mlx5_0", f"{host} standin0")
    return start_subnet(net)


def survey(subnet, command):
    """The tests are root, on a node of the simulated subnet."""
    sudo, program, *arguments = shlex.split(command)
    assert (sudo, program) == ("sudo", "fabscope")
    subnet.output(subnet.fabscope_path, *arguments)


def test_a_cover_between_two_surveys(subnet, run, fabscope, mpi_environment, standin):
    def type_in(command, env=None):
        path = {"PATH": f"{subnet.fabscope_path.parent}:{os.environ['PATH']}"}
        return run(["bash", "-c", command], env=path | (env or {}), cwd=subnet.folder)

    survey(subnet, shown("docs/switches.md", "survey -o before.h5"))
    site = {"mpirun": f"{os.environ.get('MPIRUN', 'mpirun')} -n 4", "fabscope": f"{shlex.join(NAME_BY_RANK)} fabscope"}
    sweep = type_in(shown("docs/switches.md", "mpirun", site), mpi_environment | standin("* mbps=100", ports=1))
    assert "Pairs: " in sweep.stdout and " 0 failed" in sweep.stdout, sweep.stderr
    subnet.say('PerformanceSet "spine2"[2] PortCounters.LinkErrorRecoveryCounter=5')
    survey(subnet, shown("docs/switches.md", "survey -o after.h5"))

    analysis = type_in(shown("docs/switches.md", "fabscope analyze"))
    assert analysis.returncode == 1, analysis.stderr
    assert "leaf2 port 4" in analysis.stdout and "spine2 port 2" in analysis.stdout
    verdict = Verdict(fabscope, *(subnet.folder / f"{name}.h5" for name in ("before", "run", "after")))
    assert ("link", "errors") in {fault[:2] for fault in verdict.faults}, verdict


def test_an_acceptance_with_a_survey_and_a_cabling_plan(subnet, run, program_on_standin):
    folder = subnet.folder
    (folder / "jobs").symlink_to(ROOT / "jobs")
    (folder / "contract.toml").write_text('[cluster]\nhosts = "n[1-4]"\n[bandwidth]\nmin_gbps = 0.05\n')
    (folder / "plan.csv").write_text("n1,,leaf1,1,A1\nn2,,leaf1,2,A2\nn3,,leaf2,1,B1\nn4,,leaf2,5,B2\n")
    survey(subnet, shown("docs/acceptance.md", "fabscope survey"))
    command = shown("docs/acceptance.md", "--survey survey.h5", {"-N 1024": "-N 4"})
    quickly = " --load 500ms --cross no -- --test write_bw --mtu 1024"
    with running_slurm(run, folder) as slurm:
        submitted = slurm("bash", "-c", command + quickly, env=program_on_standin(ports=1))
        assert submitted.returncode == 0, submitted.stderr
        job = submitted.stdout.split()[-1]
        assert slurm.exit_status(job) == 1
        assert "survey -o" in slurm.log(job)

    findings = json.loads((folder / "surveyed/verdict.json").read_text())["findings"]
    assert [fault for fault in as_faults(findings) if fault[1] != "slow"] == [("miscabled", "config", "n4/standin0:1")]
    rows = csv.DictReader((folder / "surveyed/work-order.csv").read_text().splitlines())
    (row,) = (row for row in rows if row["kind"] == "miscabled")
    assert (row["host"], row["location"], row["switch"]) == ("n4", "B2", "leaf2")
