"""The analyze command on simulated runs: its formats, several files, and the site's own files."""

import csv
import json
import shlex
from xml.etree import ElementTree

import pytest

SLOW_PORT = "port-slow-rx@cn0005/mlx5_1:1=0.4"


@pytest.fixture(scope="module")
def runs(fabscope, tmp_path_factory):
    folder = tmp_path_factory.mktemp("analyze")
    for name, flags in {
        "healthy": [],
        "broken": ["--fault", SLOW_PORT, "--fault", "host-dead@cn0009"],
        "bisection": ["--fault", SLOW_PORT, "--pattern", "bisection"],
    }.items():
        shape = ["--hosts", "24", "--hosts-per-leaf", "8", "--adapters", "2", "--oversubscription", "2"]
        assert fabscope("simulate", *shape, *flags, "-o", folder / f"{name}.h5").returncode == (name != "healthy")
    return folder


def test_drain_and_good_hosts(fabscope, runs):
    drain = fabscope("analyze", runs / "broken.h5", "--format", "drain")
    assert drain.returncode == 1
    assert [shlex.split(line) for line in drain.stdout.splitlines()] == [
        ["scontrol", "update", "NodeName=cn0005", "State=DRAIN", "Reason=fabscope: port mlx5_1:1 slow"],
        ["scontrol", "update", "NodeName=cn0009", "State=DRAIN", "Reason=fabscope: host dead"],
    ]
    assert (
        fabscope("analyze", runs / "broken.h5", "--format", "good-hosts").stdout
        == "cn[0001-0004,0006-0008,0010-0024]\n"
    )
    assert fabscope("analyze", runs / "healthy.h5", "--format", "drain").stdout == ""


def test_several_files_name_each_cause_once(fabscope, runs):
    done = fabscope("analyze", *(runs / f"{name}.h5" for name in ("healthy", "broken", "bisection")), "--json")
    assert done.returncode == 1
    assert [found["subjects"] for found in json.loads(done.stdout)["findings"]] == [["cn0009"], ["cn0005/mlx5_1:1"]]


def test_junit_is_xml_and_never_replaces_another_file(fabscope, runs, tmp_path):
    fabscope("analyze", runs / "broken.h5", "--junit", tmp_path / "verdict.xml")
    suite = ElementTree.parse(tmp_path / "verdict.xml").find("testsuite")
    failed = [case.get("classname") for case in suite.findall("testcase[failure]")]
    assert [group for group in failed if group != "fabscope.criteria"] == ["fabscope.host", "fabscope.port"]
    assert (int(suite.get("failures")), int(suite.get("tests"))) == (len(failed), len(suite.findall("testcase")))
    slip = fabscope("analyze", runs / "broken.h5", "--junit", runs / "healthy.h5")
    assert (slip.returncode, "not XML" in slip.stderr) == (2, True)
    assert fabscope("analyze", runs / "healthy.h5").returncode == 0


def test_excluded_hosts_fail_a_healthy_run(fabscope, runs, tmp_path):
    (tmp_path / "out").write_text("")
    assert fabscope("analyze", runs / "healthy.h5", "--excluded", tmp_path / "out").returncode == 0
    (tmp_path / "out").write_text("cn0025\tunreachable: no answer\r\ncn0026\tlocked memory\n")
    done = fabscope("analyze", runs / "healthy.h5", "--excluded", tmp_path / "out", "--json")
    found = [(one["kind"], one["symptom"], one["subjects"]) for one in json.loads(done.stdout)["findings"]]
    assert found == [("host", "dead", ["cn0025"]), ("host", "config", ["cn0026"])]


def test_suspects_are_those_of_the_json(fabscope, runs):
    listed = fabscope("analyze", runs / "broken.h5", "--format", "suspects")
    table = csv.DictReader(listed.stdout.splitlines())
    assert (listed.returncode, table.fieldnames) == (1, ["src", "dst", "test"])
    assert list(table) == json.loads(fabscope("analyze", runs / "broken.h5", "--json").stdout)["suspects"]


def test_the_doctors_findings_keep_their_check_and_id(fabscope, runs, tmp_path):
    (tmp_path / "sys/class/infiniband").mkdir(parents=True)
    doctor = fabscope("doctor", "--json", "--sysfs-root", tmp_path / "sys")
    (tmp_path / "doctor.json").write_text(doctor.stdout)
    (seen,) = json.loads(doctor.stdout)["findings"]
    done = fabscope("analyze", runs / "healthy.h5", "--doctor", tmp_path / "doctor.json", "--json")
    (found,) = json.loads(done.stdout)["findings"]
    assert (found["check"], found["id"], found["hosts"]) == ("no-adapter", seen["id"], seen["subjects"])


@pytest.mark.parametrize("flags", [["--spec", ""], ["--routes", "x"], ["--json", "--format", "drain"]])
def test_bad_usage(fabscope, runs, flags):
    done = fabscope("analyze", runs / "healthy.h5", *flags)
    assert (done.returncode, done.stdout, flags[0] in done.stderr) == (2, "", True)


@pytest.mark.parametrize(
    ("fault", "kind"),
    [("cable-slow=0.5", "link"), ("cable-dead", "link"), ("miscabled", "miscabled"), ("missing-uplinks=0.5", "group")],
)
def test_network_faults_with_topology_and_routes(fabscope, tmp_path, fault, kind):
    files = {name: tmp_path / name for name in ("topology", "routes", "truth")}
    saves = [word for name, path in files.items() for word in (f"--save-{name}", path)]
    fabscope("simulate", "--hosts", "48", "--hosts-per-leaf", "8", "--fault", fault, *saves, "-o", tmp_path / "run.h5")
    done = fabscope(
        "analyze", tmp_path / "run.h5", "--topology", files["topology"], "--routes", files["routes"], "--json"
    )
    verdict = json.loads(done.stdout)
    (found,) = verdict["findings"]
    assert found["kind"] == kind and found["subjects"]
    assert all(subject in files["truth"].read_text() for subject in found["subjects"])
    assert any("switch-to-switch links" in note for note in verdict["notes"])


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ("--time-limit 500ms", 3),
        ("--time-limit 2s", 3),
        ("--hosts 65 --adapters 2", 0),
        ("--adapters 2 --test write_bw", 0),
        ("--test write_bw --no-retest", 3),
    ],
)
def test_collisions_of_one_host_are_no_fault(fabscope, tmp_path, flags, status):
    done = fabscope("simulate", *flags.split(), "-o", tmp_path / "run.h5")
    assert done.returncode == status, done.stdout


def test_a_dead_cable_without_routes_is_one_finding(fabscope, tmp_path):
    fabscope("simulate", "--oversubscription", 2, "--fault", "cable-dead", "-o", tmp_path / "run.h5")
    (found,) = json.loads(fabscope("analyze", tmp_path / "run.h5", "--json").stdout)["findings"]
    assert (found["kind"], found["symptom"]) == ("group", "dead")


def test_one_disturbed_repeat_does_not_hide_thin_uplinks(fabscope, tmp_path):
    flags = "--seed 3000485 --hosts 512 --routing adaptive --link-gbps 200 --switch-ns 200 --cable-metres 17"
    flags += " --offset-ns 10 --noise-ns 30 --bandwidth-noise 0.013"
    flags += " --fault missing-uplinks=0.5 --fault missing-uplinks=0.49"
    fabscope("simulate", *flags.split(), "-o", tmp_path / "run.h5")
    findings = json.loads(fabscope("analyze", tmp_path / "run.h5", "--json").stdout)["findings"]
    assert [found["kind"] for found in findings] == ["group", "group"]


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("flags", ["", "--no-retest", "--time-limit 3s", "--test write_bw", "--pattern sample"])
def test_a_dead_uplink_drains_no_host(fabscope, tmp_path, flags, seed):
    run = tmp_path / "run.h5"
    fabscope("simulate", "--hosts", 128, "--fault", "cable-dead", "--seed", seed, *flags.split(), "-o", run)
    findings = json.loads(fabscope("analyze", run, "--json").stdout)["findings"]
    assert {found["symptom"] for found in findings} == {"dead"}
    assert "scontrol" not in fabscope("analyze", run, "--format", "drain").stdout
    if flags in ("", "--no-retest"):
        assert [(found["kind"], len(found["subjects"])) for found in findings] == [("group", 16)]


@pytest.mark.parametrize("flags", ["--time-limit 3s", "--pattern sample", "--pattern ring"])
def test_a_dead_port_is_named_from_few_pairs(fabscope, tmp_path, flags):
    fault = "port-dead@cn0005/mlx5_0:1"
    fabscope("simulate", "--hosts", 128, "--fault", fault, *flags.split(), "-o", tmp_path / "run.h5")
    (found,) = json.loads(fabscope("analyze", tmp_path / "run.h5", "--json").stdout)["findings"]
    assert (found["kind"], found["symptom"], found["subjects"]) == ("port", "dead", ["cn0005/mlx5_0:1"])


def test_incast_counts_each_round_when_pairs_repeat(fabscope, tmp_path):
    flags = "--hosts 34 --hosts-per-leaf 17 --test write_bw --pattern incast --rounds 100"
    done = fabscope("simulate", *flags.split(), "-o", tmp_path / "run.h5")
    assert done.returncode == 0
    assert "from 16 senders, 99% of what its link allows" in done.stdout


@pytest.mark.parametrize(
    ("flags", "expected"),
    [([], []), (["--no-retest"], []), (["--fault", "port-slow-rx@cn0005/mlx5_0:1=0.2"], [["cn0005/mlx5_0:1"]])],
)
def test_incast_tells_a_slow_target_from_two_that_share_an_uplink(fabscope, tmp_path, flags, expected):
    shape = ["--hosts", 128, "--oversubscription", 4, "--pattern", "incast", "--seed", 500001]
    fabscope("simulate", *shape, *flags, "-o", tmp_path / "run.h5")
    findings = json.loads(fabscope("analyze", tmp_path / "run.h5", "--json").stdout)["findings"]
    assert [found["subjects"] for found in findings] == expected
