"""Runs in which the verdict must blame what is at fault, all of it, and nothing else."""

import csv

import pytest
from cases import SAMPLES, fault_flags, hosts, port
from verdicts import hosts_of


@pytest.mark.parametrize("miscabled", [[port(80)], [port(80), port(200)]], ids=["one", "two"])
def test_miscabled_ports_beside_a_slow_one(cases, miscabled):
    faults = fault_flags("port-slow", [port(181)], "30%") + fault_flags("miscabled", miscabled)
    verdict = cases.judge("--hosts 256 --hosts-per-leaf 32 --disclose routes", *faults)
    assert verdict.faults == cases.planted, verdict


@pytest.mark.parametrize("patterns", [["all-pairs"], ["all-pairs", "bisection", "ring"]], ids=["alone", "combined"])
def test_a_slow_rail_does_not_hide_oversubscription(cases, patterns):
    fabric, spec = "--hosts 64 --adapters 4 --oversubscription 4 --fault rail-slow@1=50%", SAMPLES / "nonblocking.toml"
    runs = [cases.simulate(fabric, "--pattern", pattern, "--spec", spec) for pattern in patterns]
    verdict = cases.analyze(*runs, "--spec", spec)
    assert set(cases.planted) < set(verdict.faults), verdict
    assert verdict.kinds <= {"rail", "fabric", "group"}, verdict
    assert verdict.criterion("fabric.oversubscription") == "broken"
    assert not verdict.drained_hosts


def test_a_lossy_port_does_not_hide_a_slow_uplink(cases):
    faults = f"--fault cable-slow@leaf-r0-01:20 --fault port-loss@{port(60)}=0.01%"
    verdict = cases.judge(f"--hosts 64 --disclose routes {faults}")
    assert verdict.faults == cases.planted, verdict


@pytest.mark.parametrize("disclosed", ["nothing", "topology"])
def test_a_flapping_port_is_not_taken_for_the_corrupt_one(cases, disclosed):
    faults = "--fault miscabled --fault port-flapping --fault port-corrupt"
    verdict = cases.judge(f"--hosts 64 --adapters 2 {faults} --verify --disclose {disclosed}")
    # Without the topology nothing says where a port belongs.
    visible = [fault for fault in cases.planted if fault[0] != "miscabled" or disclosed == "topology"]
    assert verdict.faults == visible, verdict


@pytest.mark.parametrize("disclosed", ["nothing", "topology"])
def test_hosts_behind_a_dead_leaf_are_not_good(cases, disclosed):
    fabric = "--hosts 256 --hosts-per-leaf 32 --adapters 8 --fault switch-dead@leaf-r5-01"
    verdict = cases.judge(fabric, "--disclose", disclosed)
    assert verdict.result == "fail"
    assert verdict.good_hosts == hosts(256) - (hosts(64) - hosts(32)), verdict


@pytest.mark.parametrize("flags", ["--hosts 40 --time-limit 0.6s", "--hosts 200 --time-limit 5s"])
def test_a_sound_run_cut_short_is_incomplete(cases, flags):
    verdict = cases.judge(flags)
    assert (verdict.result, verdict.findings) == ("incomplete", []), verdict


def test_two_stalls_are_only_suspects(cases):
    verdict = cases.analyze(cases.imported("two-stalls.csv"))
    assert verdict.result == "pass", verdict
    assert verdict.suspect_pairs == {("h03", "h17"), ("h05", "h20")}


@pytest.mark.parametrize(("count", "per_leaf"), [(9, 8), (5, 4), (17, 16), (33, 16)])
def test_a_host_alone_on_its_leaf(cases, count, per_leaf):
    verdict = cases.judge(f"--hosts {count} --hosts-per-leaf {per_leaf}")
    assert (verdict.result, verdict.good_hosts) == ("pass", hosts(count)), verdict


def test_ports_of_two_generations_each_run_at_their_own_rate(cases):
    verdict = cases.judge("", "--topology", SAMPLES / "half-edr-half-hdr.topo")
    assert (verdict.findings, verdict.drained_hosts) == ([], set()), verdict


def test_hosts_on_spines(cases):
    verdict = cases.judge("", "--topology", SAMPLES / "hosts-on-spines.topo")
    assert verdict.result == "pass", verdict


def test_slower_storage_ports_are_at_most_one_statement(cases):
    verdict = cases.judge("", "--topology", SAMPLES / "slower-storage.topo")
    storage = {f"store{host}/mlx5_{adapter}:1" for host in range(6) for adapter in (0, 1)}
    assert {subject for fault in verdict.faults for subject in fault[2:]} in (set(), storage), verdict
    assert len({fault[:2] for fault in verdict.faults}) <= 1
    assert verdict.kinds <= {"port"}


@pytest.mark.parametrize(("ratio", "result", "criterion"), [(1, "fail", "broken"), (2, "pass", "met")])
def test_a_leafs_uplinks_serve_all_its_rails(cases, ratio, result, criterion):
    fabric = "--hosts 16 --adapters 2 --rails-per-leaf 2 --hosts-per-leaf 4 --oversubscription 2 --disclose routes"
    spec = cases.write(f"[fabric]\noversubscription = {ratio}\n")
    verdict = cases.judge(fabric, "--spec", spec)
    assert (verdict.result, verdict.criterion("fabric.oversubscription")) == (result, criterion), verdict


def dead_pairs_in(name):
    with open(SAMPLES / name) as file:
        return [("pair", "dead", src, dst) for src, dst, value in csv.reader(file) if value == "failed"]


def test_two_failed_pairs_drain_nobody(cases):
    verdict = cases.analyze(cases.imported("two-failures.csv"))
    assert verdict.faults == dead_pairs_in("two-failures.csv"), verdict
    assert not verdict.drained_hosts


def test_a_host_that_fails_with_half_its_partners_comes_before_the_other_pairs(cases):
    verdict = cases.analyze(cases.imported("half-failed.csv"))
    assert (verdict.findings[0]["subjects"], verdict.findings[0]["symptom"]) == (["h03"], "dead"), verdict
    others = [fault for fault in verdict.faults if fault[2:] != ("h03",)]
    assert others == [fault for fault in dead_pairs_in("half-failed.csv") if "h03" not in fault], verdict
    assert verdict.drained_hosts <= {"h03"}


def test_two_islands_blame_no_port(cases):
    verdict = cases.analyze(cases.imported("two-islands.csv"))
    assert {fault[:2] for fault in verdict.faults} == {("group", "slow")}, verdict
    one = {f"h{number:02}" for number in (1, 2, 3, 4, 6, 9, 12, 16)}
    other = {f"h{number:02}" for number in range(1, 17)} - one
    for finding in verdict.findings:
        assert all(hosts_of(group) in (one, other) for group in finding["candidates"] or [finding["subjects"]])
    assert not verdict.drained_hosts
