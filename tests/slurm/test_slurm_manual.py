"""From the first acceptance to the signature and on, by the manual's own commands, on the stand-in."""

import hashlib
import json
import re

from cluster import running_slurm, wait_for
from manual import ROOT, shown
from verdicts import as_faults

SPEC = """name = "Contract 7"
[cluster]
hosts = "n[1-4]"
ports_per_host = 2
min_coverage = 1.0
[bandwidth]
min_gbps = 0.05
"""
REPLACED = "n2/standin1 serial=2"


def drained(slurm):
    return slurm("sinfo", "-ht", "drain", "-o", "%N").stdout.strip()


def test_accept_repair_sign_and_check_a_returning_node(run, program_on_standin, tmp_path):
    (tmp_path / "jobs").symlink_to(ROOT / "jobs")
    (tmp_path / "contract.toml").write_text(SPEC)
    with running_slurm(run, tmp_path) as slurm:

        def type_in(command, quirks=""):
            done = slurm("bash", "-c", command.replace("-N 1024", "-N 4"), env=program_on_standin(quirks))
            assert done.returncode == 0, done.stderr
            return done.stdout

        def job(command, quirks):
            number = type_in(command, quirks).split()[-1]
            status = slurm.exit_status(number)
            out = re.search(r"--out (\S+)", command)
            folder = tmp_path / (out[1] if out else f"fabscope-screen-{number}")
            return status, json.loads((folder / "verdict.json").read_text()), folder

        broken = "n1/standin0 down; n2/standin1 cut"
        faults = [("port", "dead", "n1/standin0:1"), ("port", "dead", "n2/standin1:1")]
        # A smaller MTU shortens the check of payloads.
        quickly = " -- --test write_bw --timeout 500ms --mtu 1024"
        status, verdict, _ = job(shown("docs/acceptance.md", "screen.sh") + quickly, broken)
        assert (status, as_faults(verdict["findings"])) == (1, faults)

        status, verdict, _ = job(shown("docs/acceptance.md", "--out first") + " --load 1s --cross no" + quickly, broken)
        assert (status, as_faults(verdict["findings"])) == (1, faults)
        type_in(shown("docs/repairs.md", "sh first/drain.txt"))
        assert drained(slurm) == "n[1-2]"

        type_in(shown("docs/repairs.md", "create reservation"))
        type_in(shown("docs/repairs.md", "State=RESUME"))
        again = shown("docs/repairs.md", "--after first")
        status, verdict, folder = job(again, f"{REPLACED}; n4/standin0 cut")
        third = [("port", "dead", "n4/standin0:1")]
        assert (status, as_faults(verdict["findings"])) == (1, third)
        changes = verdict["changes"]
        assert (as_faults(changes["fixed"]), as_faults(changes["new"])) == (faults, third), changes
        assert changes["endpoints"]["replaced"] == ["n2/standin1:1"]
        assert re.findall(r"NodeName=(\S+) State=RESUME", (folder / "resume.txt").read_text()) == ["n1", "n2"]

        status, verdict, folder = job(again.replace("second", "accepted").replace("first", "second"), REPLACED)
        assert (status, as_faults(verdict["changes"]["fixed"])) == (0, third)
        page = (folder / "report.html").read_text().partition('id="certificate"')[2].partition("Signature")[0]
        checksums = [hashlib.sha256(path.read_bytes()).hexdigest() for path in folder.glob("*.h5")]
        assert all(part in page for part in ("verdict>pass", "n[1-4]", "Contract 7", "bandwidth.min_gbps", *checksums))
        type_in(shown("docs/repairs.md", "scontrol delete"))

        returning = shown("docs/monitoring.md", "node-check.sh", {"cn0007": "n3"})
        status, _, folder = job(returning, REPLACED)
        assert (status, (folder / "resume.txt").read_text()) == (0, "scontrol update NodeName=n3 State=RESUME\n")


def test_the_health_check_drains_a_node_that_lost_an_adapter_and_no_other(run, program_on_standin, tmp_path):
    (tmp_path / "contract.toml").write_text(SPEC)
    program = tmp_path / "fabscope"
    program.symlink_to(program_on_standin()["FABSCOPE"])
    check = tmp_path / "check"
    check.write_text(
        f"#!/bin/sh\nexport FABSCOPE={program} SLURM_CONF={tmp_path}/slurm.conf\n"
        f"{ROOT}/jobs/health-check.sh {tmp_path}/contract.toml\necho $SLURMD_NODENAME >> {tmp_path}/checked\n"
    )
    check.chmod(0o755)
    (tmp_path / "more.conf").write_text(f"HealthCheckProgram={check}\nHealthCheckInterval=2\n")
    with running_slurm(run, tmp_path) as slurm:
        program.unlink()
        program.symlink_to(program_on_standin("n3/standin1 absent")["FABSCOPE"])
        (tmp_path / "checked").write_text("")
        wait_for(
            lambda: all((tmp_path / "checked").read_text().count(f"n{n}") > 1 for n in range(1, 5)),
            "two checks of each node",
        )
        assert drained(slurm) == "n3"
        assert "spec expects 2" in slurm("sinfo", "-hR", "-o", "%200E").stdout

    by_hand = shown("docs/monitoring.md", "fabscope doctor", {"fabscope": program})
    sound, lacking = (run(["bash", "-c", by_hand], env={"STANDIN_HOST": host}, cwd=tmp_path) for host in ("n2", "n3"))
    assert (sound.returncode, sound.stdout) == (0, "")
    assert (lacking.returncode, len(lacking.stdout.splitlines())) == (1, 1) and "spec expects 2" in lacking.stdout
