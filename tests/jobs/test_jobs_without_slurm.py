"""The job scripts with mpirun and a stand-in for ssh, whose hosts are all this machine."""

import csv
import json
import re
import shlex
import shutil

import pytest
from manual import shown

NAMESPACE = ["unshare", "--map-root-user", "--net", "--uts", "--mount"]
SSH = """#!/bin/bash
while [[ $1 == -* ]]; do shift; done
export STANDIN_HOST=$1 TMPDIR={folder}/$1
shift
[[ -e $TMPDIR/off ]] && echo "no route to host $STANDIN_HOST" >&2 && exit 255
mkdir -p "$TMPDIR"
exec unshare --uts bash -c "hostname $STANDIN_HOST; $*"
"""


@pytest.fixture
def job(run, repository, program_on_standin, tmp_path):
    if run([*NAMESPACE, "true"]).returncode != 0:
        pytest.skip("this user cannot make a network namespace")
    ssh = tmp_path / "reach"
    ssh.write_text(SSH.format(folder=tmp_path))
    ssh.chmod(0o755)

    def start(script, *options, quirks="", before="", wrapper=()):
        command = [
            *wrapper,
            repository / "jobs" / script.removeprefix("jobs/"),
            "--ssh",
            ssh,
            "--out",
            tmp_path / "my results",
            *options,
        ]
        command += ["--test", "write_bw"] if "--" in options else ["--", "--test", "write_bw"]
        environment = program_on_standin(quirks, before)
        result = run(
            [*NAMESPACE, repository / "tests/jobs/private-network", tmp_path, *command], env=environment, timeout=300
        )
        print(result.stdout, result.stderr)
        return result

    return start


def findings(folder):
    verdict = json.loads((folder / "my results" / "verdict.json").read_text())
    return sorted((*finding["subjects"], finding["symptom"]) for finding in verdict["findings"])


def test_acceptance_names_a_cut_port_and_an_unreachable_host(job, tmp_path):
    (tmp_path / "cn10").mkdir()
    (tmp_path / "cn10" / "off").touch()
    quirks = "* isolated; cn09/standin0 cut"
    result = job("acceptance.sh", "--hosts", "cn[08-11]", "--load", "1s", "--", "--timeout", "500ms", quirks=quirks)
    assert result.returncode == 1
    assert findings(tmp_path) == [("cn09/standin0:1", "dead"), ("cn10", "dead")]
    assert "no route to host cn10" in (tmp_path / "my results" / "report.html").read_text()
    assert not list(tmp_path.glob("*/cross-rail*.h5"))


@pytest.mark.parametrize(("gpu", "status"), [("auto", 1), ("no", 0)])
def test_acceptance_measures_from_the_gpus_that_the_hosts_have(job, gpu_stub, tmp_path, gpu, status):
    stub = f"export LD_LIBRARY_PATH={gpu_stub('cuda')['LD_LIBRARY_PATH']}"
    options = "--hosts", "a,b,c", "--load", "1s", "--cross", "no", "--gpu", gpu
    result = job("acceptance.sh", *options, quirks="b/standin1 gpu_refuses", before=stub)
    assert result.returncode == status
    assert findings(tmp_path) == [("b/standin1:1", "dead")] * status
    assert ("GPU memory" in result.stdout.partition("Not covered")[2]) == (gpu == "no")


def test_node_check_tells_which_end_is_at_fault(job, tmp_path):
    site = {"node[1-3]": "a,b,c", "eth0": "mgmt0", "1m": "500ms"}
    acceptance = shlex.split(shown("docs/acceptance.md", "acceptance.sh --hosts", site))
    # A smaller MTU shortens the check of payloads.
    quickly = "--", "--mtu", "1024"
    assert job(*acceptance, "--cross", "no", *quickly).returncode == 0
    results = tmp_path / "my results"
    check = "--baseline", results.rename(tmp_path / "accepted"), "--nodes", "c", "--hosts"
    assert "two partners" in job("node-check.sh", *check, "a,c").stderr
    for at_fault, status, drained, resumed in ("c", 1, "NodeName=c ", ""), ("a", 0, "", "NodeName=c "):
        result = job("node-check.sh", *check, "a,b", *quickly, "--timeout", "500ms", quirks=f"{at_fault}/standin1 cut")
        assert result.returncode == status
        for name, expected in ("drain.txt", drained), ("resume.txt", resumed):
            assert "".join(re.findall(r"NodeName=\S+ ", (results / name).read_text())) == expected
        shutil.rmtree(results)


def test_the_manuals_sweep_of_many_sizes(job, fabscope, tmp_path):
    (tmp_path / "hosts.txt").write_text("a\nb\n")
    site = {"hosts.txt": tmp_path / "hosts.txt"}
    job(*shlex.split(shown("docs/acceptance.md", "mpirun.sh", site)))
    # The rate of small messages follows the scheduler, so the verdict is not the point.
    rows = csv.DictReader(fabscope("export", tmp_path / "my results" / "sweep.h5").stdout.splitlines())
    assert {int(row["bytes"]) for row in rows if row["status"] == "ok"} == {2**power for power in range(1, 21)}
    assert (tmp_path / "my results" / "report.html").exists()


def test_sweep_goes_on_when_a_host_dies_in_the_middle(job, tmp_path):
    die_once_measuring = f"""
    if [ "$STANDIN_HOST $1" = "c sweep" ]; then
      (until [ -e "{tmp_path}/my results/sweep.h5" ]; do sleep 0.1; done; touch {tmp_path}/c/off; kill -9 $$) &
    fi"""
    result = job("mpirun.sh", "--hosts", "a,b,c,d", "--", "--duration", "200ms", before=die_once_measuring)
    assert result.returncode == 1
    assert findings(tmp_path) == [("c", "dead")]
    assert (tmp_path / "my results" / "good-hosts.txt").read_text().strip() == "a,b,d"


def test_a_stage_that_cannot_run_is_no_pass(job, tmp_path):
    result = job("acceptance.sh", "--hosts", "a,b", "--cross", "no", before='case "$*" in *--soak*) exit 2;; esac')
    assert result.returncode == 3
    assert "has not written load.h5" in result.stdout
    assert "id=verdict>incomplete" in (tmp_path / "my results" / "report.html").read_text()


@pytest.mark.parametrize("first", [":", '{mpirun} "$@" --time-limit 1ms'])
def test_a_launcher_that_crashes_leaves_the_job_incomplete(job, tmp_path, first):
    mpirun = shutil.which("mpirun")
    (tmp_path / "mpirun").write_text(
        f'#!/bin/sh\n[ "$1" = --version ] && exec {mpirun} "$@"\n{first.format(mpirun=mpirun)}\nkill -SEGV $$\n'
    )
    (tmp_path / "mpirun").chmod(0o755)
    on_path = ["sh", "-c", f'ulimit -c 0; PATH={tmp_path}:$PATH exec "$@"', "-"]
    result = job("mpirun.sh", "--hosts", "a,b,c,d", wrapper=on_path)
    assert result.returncode == 3
    assert "mpirun ended with status 139" in result.stderr


@pytest.mark.parametrize(("rails", "refused"), [("standin1", False), ("standin0,standin1", True)])
def test_a_management_port_on_an_rdma_adapter_is_refused_only_if_it_is_a_rail(job, rails, refused):
    adapter = "mount -t tmpfs none /sys/class/net && mkdir -p /sys/class/net/mgmt0/device/infiniband/standin0"
    result = job("screen.sh", "--hosts", "a,b", "--", "-d", rails, wrapper=["sh", "-c", adapter + ' && exec "$@"', "-"])
    assert ("--management" in result.stderr, "MPI stays on mgmt0" in result.stderr) == (refused, not refused)


def test_help_has_a_line_for_each_option(run, repository):
    text = run([repository / "jobs/acceptance.sh", "--help"]).stdout
    options = [line.split()[0] for line in text.splitlines() if line.startswith("  --")]
    assert options[-8:] == ["--after", "--load", "--cross", "--gpu", "--gpu-map", "--survey", "--m-keys", "--spec,"]


def test_soak_refuses_the_folder_of_other_hosts(job):
    assert job("soak.sh", "--hosts", "a,b", "--load", "500ms").returncode == 0
    result = job("soak.sh", "--hosts", "a,b,c")
    assert result.returncode == 2
    assert "a run on other hosts" in result.stderr


def test_a_stopped_job_is_resumed_and_a_finished_one_refused(job, tmp_path):
    options = ["--hosts", "a,b,c,d", "--", "--duration", "100ms"]
    assert job("screen.sh", *options, "--time-limit", "1ms").returncode == 3
    assert job("screen.sh", *options).returncode == 0
    before = {path: path.read_bytes() for path in (tmp_path / "my results").iterdir()}
    result = job("screen.sh", *options, quirks="b/standin0 cut")
    assert result.returncode == 2
    assert "finished" in result.stderr
    assert before == {path: path.read_bytes() for path in (tmp_path / "my results").iterdir()}


def test_host_file_as_an_editor_saves_it(job, tmp_path):
    (tmp_path / "hosts").write_bytes(b"\xef\xbb\xbfr[1-2]n[09-10] slots=8\r\n\r\n# spare\r\n  gpu1 # new\r\nr1n09")
    job("screen.sh", "--hostfile", tmp_path / "hosts", before='[ "$1" = query ] || exit 1')
    assert (tmp_path / "my results" / "hosts.txt").read_text().split() == ["gpu1", "r1n09", "r1n10", "r2n09", "r2n10"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "name the hosts"),
        (["--hosts", "a"], "two hosts or more"),
        (["--hosts", "a[3-1]"], "runs backwards"),
        (["--hosts", "a,b[1"], "without its ']'"),
        (["--hosts", "a,-b"], "is not a host name"),
        (["--hosts", "a,b", "--load", "soon"], "--load takes a time"),
        (["--hosts", "a,b", "--size", "1M"], "go after --"),
        (["--hosts", "a,b", "--spec", "absent.toml"], "cannot read absent.toml"),
        (["--hosts", "a,b", "--management", "eth9"], "no management interface eth9"),
        (["--hosts", "a,b", "--", "--size", "big"], "--size"),
    ],
)
def test_bad_usage(job, options, message):
    result = job("acceptance.sh", *options)
    assert result.returncode == 2
    assert message in result.stderr
