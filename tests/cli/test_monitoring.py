"""Metrics, trends, and one host against the spec."""

import json
import os
import re
import shutil
from pathlib import Path

import h5py
import pytest
from host_trees import GEN5, Tree

SHAPE = "--hosts", 32, "--adapters", 2, "--hosts-per-leaf", 8, "--oversubscription", 2
PORT = "cn0007/mlx5_1:1"


def rename_host(path, old, new):
    with h5py.File(path, "r+") as run:
        hosts = [new if host == old else host for host in run["endpoints/host"].asstr()]
        del run["endpoints/host"]
        run["endpoints/host"] = hosts


def test_promtool_accepts_the_metrics_and_they_are_bounded(fabscope, run, tmp_path):
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "fabscope"
    promtool = shutil.which("promtool", path=f"{os.environ['PATH']}:{cache}")
    if not promtool:
        pytest.skip("tests/cli/fetch-promtool has not been run")
    tests = "--test", "send_lat,read_lat,write_bw,read_bw", "--size", "2:64K"
    fabscope("simulate", *SHAPE, *tests, "--fault", f"port-slow@{PORT}", "-o", tmp_path / "run.h5")
    rename_host(tmp_path / "run.h5", "cn0009", 'a"b\\c\n{d}')
    metrics = fabscope("analyze", tmp_path / "run.h5", "--format", "prometheus").stdout
    checked = run([promtool, "check", "metrics"], input=metrics)
    assert checked.returncode == 0, checked.stderr
    assert 'fabscope_verdict{verdict="fail"} 1' in metrics
    assert len(re.findall("^fabscope_port_", metrics, re.MULTILINE)) == 4 * 64
    rates = re.findall(
        r'^fabscope_port_bandwidth\w+{host="cn0007",device="mlx5_(.):1".*"tx".* (\S+)', metrics, re.MULTILINE
    )
    assert {rail: float(rate) * 8e-9 for rail, rate in rates} == pytest.approx({"0": 394, "1": 197}, rel=0.03)


@pytest.fixture
def weeks(fabscope, tmp_path):
    def run(fault_in, *flags, count=12):
        paths = [tmp_path / f"week{week}.h5" for week in range(count)]
        for week, path in enumerate(paths):
            fault = ("--fault", fault_in(week)) if week > 0 and fault_in else ()
            assert fabscope("simulate", *SHAPE, *flags, *fault, "--seed", 100 + week, "-o", path).returncode != 2
        return paths

    return run


def declines(done):
    return {(decline["kind"], decline["name"]) for decline in json.loads(done.stdout)["declines"]}


@pytest.mark.parametrize("flags", [(), ("--rough",)])
def test_a_steady_fabric_has_no_decline(fabscope, weeks, flags):
    paths = weeks(None, *flags)
    done = fabscope("trend", *paths, "--json")
    assert (done.returncode, declines(done)) == (0, set())
    assert fabscope("trend", *paths[:3]).returncode == 3


@pytest.mark.parametrize("flags", [(), ("--rough",)])
def test_a_port_that_loses_one_percent_a_week_is_named_before_it_fails(fabscope, weeks, flags):
    paths = weeks(lambda week: f"port-slow@{PORT}={week}%", *flags)
    assert fabscope("analyze", paths[7]).returncode == 0
    for known in paths[:8], sorted(paths):
        done = fabscope("trend", *known, "--json")
        assert (done.returncode, declines(done)) == (1, {("port", PORT)})


def test_a_port_is_followed_through_a_new_name_and_a_new_adapter(fabscope, weeks, tmp_path):
    paths = weeks(lambda week: f"port-slow@{PORT}={week}%")
    for path in paths[5:]:
        rename_host(path, "cn0007", "<new>")
    for path in paths[9:]:
        with h5py.File(path, "r+") as run:
            run["endpoints/guid"][13] += 1 << 40
    done = fabscope("trend", *paths, "--json", "-o", tmp_path / "trend.html")
    assert declines(done) == {("port", "<new>/mlx5_1:1")}
    ports = json.loads(done.stdout)["ports"]
    assert (len(ports), len(ports[13]["history"]), ports[13]["series"][0]["values"].count(None)) == (64, 2, 0)
    page = (tmp_path / "trend.html").read_text()
    assert "<new>" not in page and page.count("&#60;new&#62;/mlx5_1:1 in ") == 2 * 12


@pytest.mark.parametrize(("dead_weeks", "expected"), [(range(5, 6), {("port", PORT)}), (range(2, 4), set())])
def test_a_port_that_died_is_named_until_it_works_again(fabscope, weeks, tmp_path, dead_weeks, expected):
    paths = weeks(lambda week: f"port-dead@{PORT}" if week in dead_weeks else f"port-slow@{PORT}=1%", count=6)
    done = fabscope("trend", *paths, "--json", "-o", tmp_path / "trend.html")
    assert (done.returncode, declines(done)) == (len(expected), expected)


def test_a_rail_that_declines_is_named_and_none_of_its_ports(fabscope, weeks):
    assert declines(fabscope("trend", *weeks(lambda week: f"rail-slow@1={week}%"), "--json")) == {("rail", "rail 1")}


@pytest.mark.parametrize(
    ("terms", "check"),
    [
        ("[cluster]\nports_per_host = 2\n[ports]\nlink_gbps = 400", None),
        ("[cluster]\nports_per_host = 3", "spec-ports"),
        ("[ports]\nlink_gbps = 800", "spec-rate"),
        ('[ports]\nfirmware = "1.2.3"', "spec-firmware"),
        ('[cluster]\nports_per_host = 3\n[[group]]\nhosts = "cn1"\nports_per_host = 2', None),
        ('[cluster]\nhosts = "cn[2-9]"\nports_per_host = 3', None),
    ],
)
def test_the_doctor_holds_one_host_to_the_spec(fabscope, tmp_path, terms, check):
    tree = Tree(tmp_path / "tree")
    for name in "ib0", "ib1":
        tree.device(name, tree.card(GEN5)[0], 400)
    (tmp_path / "spec.toml").write_text(terms)

    def doctor(form):
        flags = "--sysfs-root", tree.root, "--spec", tmp_path / "spec.toml", "--format", form
        return fabscope("doctor", *flags, env={"FABSCOPE_HOST": "cn1"})

    assert {finding["check"] for finding in json.loads(doctor("json").stdout)["findings"]} == ({check} - {None})
    reason = doctor("reason")
    assert (reason.returncode, len(reason.stdout.splitlines())) == ((1, 1) if check else (0, 0))
