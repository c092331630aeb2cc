"""The batch jobs under a real Slurm of four nodes, which measure on the stand-in device."""

import csv
import json
import re
from collections import Counter

import pytest
from cluster import running_slurm, wait_for


@pytest.fixture(scope="module")
def slurm(run, tmp_path_factory):
    with running_slurm(run, tmp_path_factory.mktemp("slurm")) as cluster:
        yield cluster


@pytest.fixture
def submit(slurm, program_on_standin, repository, tmp_path):
    def start(script, *options, quirks="", before="", nodes=("-N", "4"), ports=2):
        environment = program_on_standin(quirks, before, ports)
        options += ("--test", "write_bw") if "--" in options else ("--", "--test", "write_bw")
        return slurm.submit(*nodes, repository / "jobs" / script, "--out", tmp_path, *options, env=environment)

    return start


def culprits(folder):
    findings = json.loads((folder / "verdict.json").read_text())["findings"]
    return sorted(subject for finding in findings for subject in finding["subjects"])


def test_acceptance_passes_a_healthy_cluster_with_a_second_fabric(slurm, submit, tmp_path):
    assert slurm.exit_status(submit("acceptance.sh", "--load", "1s", quirks="*/standin2 isolated", ports=3)) == 0
    assert "2 separate fabrics" in (tmp_path / "verdict.txt").read_text()
    stages = {path.stem for path in tmp_path.glob("*.h5")}
    assert stages == {"all-pairs", "payloads", "bisection", "cross-rail", "load"}
    assert "payload corruption" not in (tmp_path / "verdict.txt").read_text()
    assert (tmp_path / "good-hosts.txt").read_text().strip() == "n[1-4]"
    assert "<html" in (tmp_path / "report.html").read_text()


def test_acceptance_fails_a_port_that_spoils_one_message_in_a_thousand(slurm, submit, tmp_path):
    job = submit("acceptance.sh", "--load", "1s", "--cross", "no", quirks="n2/standin1 corrupt_every=1000")
    assert slurm.exit_status(job) == 1
    findings = json.loads((tmp_path / "verdict.json").read_text())["findings"]
    assert [(one["subjects"], one["symptom"]) for one in findings] == [(["n2/standin1:1"], "corrupt")]


def test_screen_goes_on_without_a_hung_node_and_names_it(slurm, submit, tmp_path):
    hang = '[ "$SLURMD_NODENAME" = n3 ] && exec sleep 60'
    job = submit("screen.sh", "--host-timeout", "4", quirks="n2/standin1 cut", before=hang)
    assert slurm.exit_status(job) == 1
    assert culprits(tmp_path) == ["n2/standin1:1", "n3"]
    assert slurm("bash", "-e", tmp_path / "drain.txt").returncode == 0
    drained = slurm("sinfo", "-ht", "drain", "-o", "%N").stdout
    slurm("scontrol", "update", "NodeName=n[2-3]", "State=RESUME")
    assert drained == "n[2-3]\n"


def test_signalled_job_is_requeued_on_its_nodes_and_completes(slurm, submit, fabscope, tmp_path):
    job = submit("screen.sh", "--", "--rails", "cross", "--duration", "300ms", nodes=("-N", "3"))
    wait_for(lambda: "ok" in fabscope("export", tmp_path / "sample.h5").stdout.split(","), "the first results")
    assert slurm("scancel", "--batch", "--signal=USR1", job).returncode == 0
    wait_for(lambda: slurm.field(job, "JobState") == "PENDING", "the requeue")
    assert slurm.field(job, "ReqNodeList") == "n[1-3]"
    before = fabscope("export", tmp_path / "sample.h5").stdout

    # Slurm restarts it after cred_expire. Started sooner, a node can refuse its credential as revoked.
    assert slurm.exit_status(job) == 0
    assert slurm.field(job, "Restarts") == "1"

    def readings(text):
        rows = csv.DictReader(text.splitlines())
        return Counter((row["src"], row["dst"], row["test"], row["round"], row["seconds"]) for row in rows)

    kept, final = readings(before), readings(fabscope("export", tmp_path / "sample.h5").stdout)
    assert kept and not kept - final
    assert final - kept


def test_slurmctld_loads_the_inferred_topology(run, fabscope, tmp_path):
    latency = {True: 1.0, False: 1.6}
    rows = [
        f"n{one},n{other},{latency[(one <= 2) == (other <= 2)]}"
        for one in range(1, 5)
        for other in range(1, 5)
        if one != other
    ]
    (tmp_path / "latency.csv").write_text("\n".join(["src,dst,latency_us", *rows]))
    fabscope("import", tmp_path / "latency.csv", "-o", tmp_path / "run.h5").check_returncode()
    (tmp_path / "topology.conf").write_text(fabscope("topology", tmp_path / "run.h5", "--format", "slurm").stdout)
    with running_slurm(run, tmp_path) as slurm:
        loaded = slurm("scontrol", "show", "topology").stdout
    assert sorted(re.findall(r"Level=(\d).* Nodes=(\S+)", loaded)) == [
        ("0", "n[1-2]"),
        ("0", "n[3-4]"),
        ("1", "n[1-4]"),
    ]
