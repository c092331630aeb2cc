"""Paths that go bad in a soak, standards that a majority must not set, and proofs from too little load."""

import itertools
import random

import pytest
from cases import NDR_SPEC, SAMPLES

SOAK = "--hosts 32 --hosts-per-leaf 8 --soak 20s"


def kinds(verdict):
    return [(finding["kind"], finding["symptom"]) for finding in verdict.findings]


@pytest.mark.parametrize(
    ("fault", "found"),
    [
        ("switch-slow@spine-r0-01=80%,from=5s", ("switch", "slow")),
        ("switch-slow@spine-r0-01=80%,from=5s,for=10s", ("switch", "slow")),
        ("switch-dead@spine-r0-01,from=5s,for=5s", ("switch", "flapping")),
        ("cable-slow=80%,from=5s", ("link", "slow")),
        ("cable-slow=95%,from=5s,for=10s", ("link", "slow")),
        ("cable-dead,from=5s,for=5s", ("link", "flapping")),
        ("pair-slow=80%,from=5s", ("pair", "slow")),
    ],
)
def test_a_path_that_goes_bad_in_a_soak_drains_no_host(cases, fault, found):
    verdict = cases.judge(f"{SOAK} --disclose routes --fault {fault}")
    assert kinds(verdict) == [found], verdict
    assert not verdict.drained_hosts


def test_a_retest_does_not_stand_for_a_soak(cases):
    soak = cases.simulate("--hosts 16 --soak 10s --fault port-slow=90%,from=3s,for=2s")
    assert cases.analyze(soak).result == "fail"
    verdict = cases.judge("--hosts 16 --retest", soak)
    assert (verdict.result, verdict.criterion("run.soaked")) == ("incomplete", "unproven"), verdict


@pytest.mark.parametrize(
    ("flags", "kind"), [("", "group"), ("--hosts-per-leaf 8 --disclose topology --pattern sample --rounds 4", "switch")]
)
def test_a_slow_leaf_is_one_finding(cases, flags, kind):
    verdict = cases.judge(f"--hosts 32 --fault switch-slow@leaf-r0-01=30% {flags}")
    assert kinds(verdict) == [(kind, "slow")], verdict
    assert not verdict.drained_hosts


def judge_matrix(cases, column, host_count, value, *flags):
    rng = random.Random(1)
    rows = [
        f"h{src:02},h{dst:02},{value(src, dst) * rng.gauss(1, 0.005):.4f}\n"
        for src, dst in itertools.permutations(range(host_count), 2)
    ]
    return cases.analyze(cases.imported(cases.write(f"src,dst,{column}\n" + "".join(rows), ".csv")), *flags)


@pytest.mark.parametrize(("sound", "among"), [(4, 16), (3, 16), (3, 8)])
def test_a_few_sound_ports_set_the_standard_of_an_import(cases, sound, among):
    verdict = judge_matrix(cases, "bandwidth_gbps", among, lambda src, dst: 390 if max(src, dst) < sound else 100)
    assert verdict.drained_hosts == {f"h{host:02}" for host in range(sound, among)}, verdict


@pytest.mark.parametrize("share", [0.3, 0.6, 0.8])
def test_high_latency_on_most_pairs_does_not_pass(cases, share):
    def latency_us(src, dst):
        return 15 if random.Random(100 * min(src, dst) + max(src, dst)).random() < share else 1.5

    assert judge_matrix(cases, "latency_us", 16, latency_us).result != "pass"


def test_a_leaf_that_is_ten_times_as_far_is_no_level(cases):
    def latency_us(src, dst):
        return 1.2 if src // 8 == dst // 8 else 21.7 if min(src, dst) < 8 else 1.7

    assert kinds(judge_matrix(cases, "latency_us", 32, latency_us)) == [("group", "latency")]


@pytest.mark.parametrize(("host_count", "leaf_size"), [(16, 14), (24, 8)])
def test_leaves_that_are_all_far_apart_need_a_limit(cases, host_count, leaf_size):
    def latency_us(src, dst):
        return 1 if src // leaf_size == dst // leaf_size else 51

    verdict = judge_matrix(cases, "latency_us", host_count, latency_us)
    assert (verdict.result, verdict.criterion("latency.max_us")) == ("incomplete", "unproven"), verdict
    for max_us, result in ((60, "pass"), (5, "fail")):
        spec = cases.write(f"[latency]\nmax_us = {max_us}\n")
        assert judge_matrix(cases, "latency_us", host_count, latency_us, "--spec", spec).result == result


def test_an_incast_does_not_hide_thin_uplinks(cases):
    verdict = cases.judge("--hosts 32 --oversubscription 16 --pattern incast --spec", SAMPLES / "nonblocking.toml")
    assert verdict.criterion("fabric.oversubscription") == "broken", verdict


def test_one_ring_does_not_prove_the_rate_under_load(cases):
    spec = cases.write("[bandwidth]\nmin_loaded_gbps = 300\n")
    verdict = cases.judge("--hosts 32 --oversubscription 4 --pattern ring --spec", spec)
    assert verdict.criterion("bandwidth.min_loaded_gbps") == "unproven", verdict


def test_a_sound_fabric_meets_the_shipped_spec(cases):
    assert cases.judge("--hosts 16 --spec", NDR_SPEC).result == "pass"
