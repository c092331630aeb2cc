"""Runs that must not pass: common, brief and old faults, and clauses that nothing proves."""

import pytest
from cases import NDR_SPEC, SAMPLES, edit_endpoints, fault_flags, hosts, port, some_ports
from verdicts import hosts_of, port_faults

NONBLOCKING = SAMPLES / "nonblocking.toml"


def assert_just_these_ports(verdict, symptom, ports, host_count):
    assert verdict.faults == port_faults(symptom, ports), verdict
    assert verdict.result == "fail"
    assert {host for finding in verdict.findings for host in finding["hosts"]} == hosts_of(ports)
    assert verdict.drained_hosts == hosts_of(ports)
    assert verdict.good_hosts == hosts(host_count) - hosts_of(ports)


@pytest.mark.parametrize(
    ("fault", "severity", "count", "among"),
    [("port-slow", "75%", 10, 16), ("port-slow", "50%", 4, 8), ("port-narrow-pcie", "75%", 56, 64)],
)
def test_many_slow_ports(cases, fault, severity, count, among):
    ports = some_ports(count, among)
    assert_just_these_ports(cases.judge(f"--hosts {among}", *fault_flags(fault, ports, severity)), "slow", ports, among)


@pytest.mark.parametrize(("count", "among"), [(5, 16), (84, 256)])
@pytest.mark.parametrize("with_spec", [False, True])
def test_many_ports_with_high_latency(cases, count, among, with_spec):
    ports = some_ports(count, among)
    spec = ["--spec", cases.write("[latency]\nmax_ratio_to_peers = 1.3\n")] if with_spec else []
    verdict = cases.judge(f"--hosts {among}", *spec, *fault_flags("port-latency", ports, 10))
    assert_just_these_ports(verdict, "latency", ports, among)
    if with_spec:
        assert verdict.criterion("latency.max_ratio_to_peers") == "broken"


HALF_RATE_PORTS = some_ports(4, 16)
NARROWER = {"lanes": 2}
SLOWER = {"speed_name": "HDR"}


def run_with_half_rate_links(cases, link, usual_board, their_board):
    path = cases.simulate("--hosts 16", *fault_flags("port-slow", HALF_RATE_PORTS, "50%"))
    edit_endpoints(path, [port(number) for number in range(1, 17)], board_id=usual_board)
    edit_endpoints(path, HALF_RATE_PORTS, rate_gbps=200, board_id=their_board, **link)
    return path


@pytest.mark.parametrize(
    ("link", "board"),
    [(NARROWER, "MT_0838"), (SLOWER, "MT_0838"), (NARROWER, "")],
    ids=["one model, narrower", "one model, slower", "unknown models, narrower"],
)
def test_like_adapters_must_link_alike(cases, link, board):
    verdict = cases.analyze(run_with_half_rate_links(cases, link, board, board))
    assert_just_these_ports(verdict, "slow", HALF_RATE_PORTS, 16)


@pytest.mark.parametrize(
    ("link", "boards"),
    [(NARROWER, ("MT_0838", "MT_0223")), (SLOWER, ("MT_0838", "MT_0223")), (SLOWER, ("", ""))],
    ids=["another model, narrower", "another model, slower", "unknown models, slower"],
)
def test_other_adapters_are_judged_by_their_own_rate(cases, link, boards):
    verdict = cases.analyze(run_with_half_rate_links(cases, link, *boards))
    assert (verdict.result, verdict.good_hosts) == ("pass", hosts(16)), verdict


def test_ports_that_trained_at_half_their_width(cases):
    verdict = cases.judge("--hosts 16", *fault_flags("port-narrow-link", HALF_RATE_PORTS))
    assert_just_these_ports(verdict, "slow", HALF_RATE_PORTS, 16)


def test_the_spec_may_declare_a_lower_link_rate(cases):
    spec = cases.write(f"[[group]]\nhosts = '{','.join(sorted(hosts_of(HALF_RATE_PORTS)))}'\nlink_gbps = 200\n")
    verdict = cases.judge("--hosts 16", "--spec", spec, *fault_flags("port-narrow-link", HALF_RATE_PORTS))
    assert (verdict.result, verdict.good_hosts) == ("pass", hosts(16)), verdict


def test_loss_on_every_link_is_the_fabrics(cases):
    verdict = cases.judge("--hosts 16 --fault fabric-loss=5%")
    assert verdict.faults == [("fabric", "errors")], verdict
    assert not verdict.drained_hosts


@pytest.mark.parametrize("test", ["read_bw", "atomic_bw"])
@pytest.mark.parametrize("host_count", [3, 16])
def test_a_pair_that_fails_one_test_only(cases, host_count, test):
    fault = f"pair-dead@{port(1)},{port(2)},test={test}"
    verdict = cases.judge(f"--hosts {host_count} --adapters 2 --test write_bw,{test} --fault {fault}")
    assert verdict.faults == [("pair", "dead", port(1), port(2))], verdict
    assert test in verdict.findings[0]["evidence"]
    assert not verdict.drained_hosts


@pytest.mark.parametrize("collapse", ["98%,from=20s,for=3.2s", "80%,from=10s,for=12s"])
@pytest.mark.parametrize("pattern", ["all-pairs", "bisection"])
def test_a_port_that_collapses_for_part_of_a_soak(cases, pattern, collapse):
    verdict = cases.judge(f"--hosts 16 --soak 40s --pattern {pattern} --fault port-slow@{port(7)}={collapse}")
    assert verdict.faults in (port_faults("slow", [port(7)]), port_faults("flapping", [port(7)])), verdict
    assert verdict.good_hosts == hosts(16) - {"cn0007"}


@pytest.mark.parametrize(
    "soak",
    [
        "--hosts 64 --older-hosts 13 --routing ecmp --pattern bisection -b --duration 0.2s",
        "--hosts 128 --duration 0.05s --disclose topology",
    ],
    ids=["among slower partners", "in its leaf's only turn"],
)
def test_a_collapse_that_is_little_worse_than_collisions(cases, soak):
    fabric = "--hosts-per-leaf 16 --oversubscription 4 --spines 2 --test write_bw --soak 20s"
    verdict = cases.judge(f"{fabric} {soak} --fault port-slow@{port(18)}=0.85,from=5s,for=4s")
    assert verdict.faults == port_faults("slow", [port(18)]), verdict


def test_one_lucky_reading_sets_no_standard_for_three_hosts(cases):
    fabric = "--hosts 3 --adapters 4 --hosts-per-leaf 8 --oversubscription 2 --link-gbps 400 --disclose topology"
    physics = "--seed 41000396 --switch-ns 230 --cable-metres 25 --offset-ns 20 --noise-ns 30 --bandwidth-noise 0.006"
    assert cases.judge(f"{fabric} {physics}").result == "pass"


def test_a_host_on_a_spine_is_not_called_starved(cases):
    fabric = "--hosts 23 --adapters 4 --hosts-per-leaf 8 --oversubscription 2 --rails-per-leaf 4 --spine-hosts 3"
    soak = "--routing ecmp --seed 30000105 --pattern bisection -b --test write_bw --soak 20s --duration 0.2s"
    assert not cases.judge(f"{fabric} {soak}").findings


@pytest.mark.parametrize("host_count", [3, 16])
def test_a_switch_that_is_dark_for_part_of_a_soak(cases, host_count):
    verdict = cases.judge(f"--hosts {host_count} --soak 12s --fault rail-dead@0,from=3s,for=4s")
    assert {fault[:2] for fault in verdict.faults} in ({("fabric", "flapping")}, {("rail", "flapping")}), verdict
    assert not verdict.drained_hosts


@pytest.mark.parametrize("host_count", [3, 16])
def test_a_port_that_is_dark_for_a_moment_of_a_soak(cases, host_count):
    verdict = cases.judge(
        f"--hosts {host_count} --pattern ring --soak 12s --fault port-dead@{port(2)},from=3s,for=1.5s"
    )
    assert verdict.faults == port_faults("flapping", [port(2)]), verdict


@pytest.mark.parametrize("repaired", [False, True])
@pytest.mark.parametrize(
    ("fault", "symptom", "victim"),
    [("port-dead", "dead", port(8, 0)), ("port-slow", "slow", port(8, 0)), ("port-slow", "slow", port(8, 1))],
    ids=["dead", "slow", "slow on the retested rail"],
)
def test_a_retest_screens_every_port_afresh(cases, fault, symptom, victim, repaired):
    fabric, old_fault = "--hosts 16 --adapters 2", fault_flags("port-slow", [port(7, 1)])
    first = cases.simulate(fabric, *old_fault)
    verdict = cases.judge(fabric, "--retest", first, *fault_flags(fault, [victim]), *([] if repaired else old_fault))
    assert verdict.faults == cases.planted, verdict
    assert ("port", symptom, victim) in verdict.faults
    assert "cn0008" not in verdict.good_hosts


def test_a_retest_passes_a_repaired_port(cases):
    first = cases.simulate("--hosts 16 --adapters 2", *fault_flags("port-slow", [port(7, 1)]))
    verdict = cases.judge("--hosts 16 --adapters 2", "--retest", first)
    assert (verdict.result, verdict.good_hosts) == ("pass", hosts(16)), verdict


def test_coverage_cannot_be_borrowed(cases, fabscope):
    sampled = cases.simulate("--hosts 64 --pattern sample", "--spec", NDR_SPEC)
    assert cases.status == 3
    assert fabscope("analyze", sampled, cases.imported("other-cluster.csv"), "--spec", NDR_SPEC).returncode == 2

    one_pair = f"src,dst,latency_us,bandwidth_gbps\n{port(1)},{port(2)},1.0,390\n{port(2)},{port(1)},1.0,390\n"
    for more in ([], [cases.imported(cases.write(one_pair, ".csv"))]):
        verdict = cases.analyze(sampled, *more, "--spec", NDR_SPEC)
        assert (verdict.result, verdict.criterion("cluster.min_coverage")) == ("incomplete", "unproven"), verdict


@pytest.mark.parametrize("flags", ["--pattern serial", "--pattern bisection", "--disclose routes"])
def test_an_oversubscribed_tree_never_passes_as_nonblocking(cases, flags):
    verdict = cases.judge(f"--hosts 64 --oversubscription 4 {flags}", "--spec", NONBLOCKING)
    outcome = (verdict.result, verdict.criterion("fabric.oversubscription"))
    assert outcome in (("fail", "broken"), ("incomplete", "unproven")), verdict
    assert not verdict.drained_hosts


def test_flows_kept_apart_prove_no_ratio_under_a_later_spec(cases):
    verdict = cases.analyze(cases.simulate("--hosts 64 --oversubscription 4 --disclose routes"), "--spec", NONBLOCKING)
    assert verdict.criterion("fabric.oversubscription") in ("broken", "unproven"), verdict
    assert verdict.result != "pass"


ADAPTIVE_TREE = "--hosts 256 --hosts-per-leaf 32 --routing adaptive"
HALF_THE_SPINES = ["--fault=switch-dead"] * 16


def test_half_the_spines_off_fails_where_the_topology_has_them(cases):
    verdict = cases.judge(ADAPTIVE_TREE, "--disclose=topology", "--spec", NDR_SPEC, *HALF_THE_SPINES)
    assert verdict.result == "fail", verdict
    assert not verdict.drained_hosts


def test_half_the_spines_off_is_unproven_without_a_topology_or_a_ratio(cases):
    path = cases.simulate(ADAPTIVE_TREE, "--spec", cases.write("[bandwidth]\nmin_gbps = 350\n"), *HALF_THE_SPINES)
    verdict = cases.analyze(path)
    assert (verdict.result, verdict.criterion("fabric.oversubscription")) == ("incomplete", "unproven"), verdict
    assert cases.analyze(path, "--spec", NDR_SPEC).result != "pass"


@pytest.mark.parametrize("routing", ["static", "adaptive", "ecmp"])
def test_most_leaves_without_half_their_uplinks_are_no_standard(cases, routing):
    faults = [f"--fault=missing-uplinks@leaf-r0-0{leaf}=50%" for leaf in range(5)]
    path = cases.simulate("--hosts 64 --hosts-per-leaf 8 --routing", routing, *faults)
    verdict = cases.analyze(path)
    assert (verdict.result, verdict.criteria("unproven")) == ("incomplete", {"fabric.uplinks"}), verdict
    assert cases.analyze(path, "--spec", NONBLOCKING).result == "fail"
    assert cases.analyze(path, "--spec", cases.write("[fabric]\noversubscription = 2\n")).result == "pass"


def test_two_thin_leaves_of_three_do_not_pass(cases):
    faults = [f"--fault=missing-uplinks@leaf-r0-0{leaf}=50%" for leaf in range(2)]
    verdict = cases.judge("--seed 1 --hosts 24 --hosts-per-leaf 8", *faults)
    assert verdict.criterion("fabric.uplinks") in ("broken", "unproven"), verdict


def test_a_mild_collapse_of_most_hosts_in_a_crowded_soak_fails(cases):
    faults = [f"--fault=host-slow@cn{host:04}=50%,from=5s,for=6s" for host in range(1, 18)]
    verdict = cases.judge("--seed 1 --hosts 32 --hosts-per-leaf 8 --oversubscription 2 --rough --soak 20s", *faults)
    assert verdict.criterion("pairs.steady") == "broken", verdict


@pytest.mark.parametrize("seed", range(1, 4))
@pytest.mark.parametrize("loss", ["25%", "75%"])
def test_a_slow_cable_among_more_hashed_collisions_than_can_be_retested(cases, loss, seed):
    verdict = cases.judge(f"--seed {seed} --hosts 256 --routing ecmp --rough --fault cable-slow@leaf-r0-03:20={loss}")
    assert verdict.faults == [("link", "slow", "10.2.6.40", "10.2.6.41")], verdict


def test_a_crowded_pair_that_outlasts_an_outage_stood_still(cases):
    verdict = cases.judge(
        "--seed 171001015 --hosts 96 --adapters 2 --hosts-per-leaf 16 --oversubscription 4 --link-gbps 100 "
        "--switch-ns 210 --cable-metres 17 --offset-ns 20 --noise-ns 10 --bandwidth-noise 0.009 --pattern bisection -b "
        "--test write_bw --soak 20s --duration 0.2s --fault port-dead@cn0029/mlx5_0:1,from=8s,for=2s"
    )
    assert verdict.criterion("pairs.steady") == "broken", verdict


def test_a_host_without_bandwidth_is_unproven(cases):
    verdict = cases.analyze(cases.imported("no-bandwidth.csv"), "--spec", NDR_SPEC)
    assert (verdict.result, verdict.criterion("bandwidth.min_gbps")) == ("incomplete", "unproven"), verdict
    assert "cn6" not in verdict.good_hosts


@pytest.mark.parametrize(
    ("routing", "result", "criterion"), [("static", "fail", "broken"), ("adaptive", "pass", "met")]
)
def test_promised_adaptive_routing(cases, routing, result, criterion):
    verdict = cases.judge(f"--hosts 128 --routing {routing} --pattern bisection", "--spec", SAMPLES / "adaptive.toml")
    assert (verdict.result, verdict.criterion("fabric.routing")) == (result, criterion), verdict
    assert not verdict.drained_hosts


def test_many_unconfirmed_slow_pairs_leave_a_run_unsettled(cases):
    verdict = cases.analyze(cases.imported("slow-pairs.csv"))
    assert (verdict.result, verdict.findings) == ("incomplete", []), verdict
    slow = [(1, 4), (2, 3), (2, 6), (4, 7), (9, 12), (11, 14), (13, 16)]
    assert verdict.suspect_pairs == {(f"h{src:02}", f"h{dst:02}") for src, dst in slow}


def test_a_flapping_port_between_two_hosts_has_candidates(cases):
    verdict = cases.judge("--hosts 2 --adapters 2 --fault port-flapping")
    assert (verdict.result, len(verdict.findings)) == ("fail", 1), verdict
    ((_, _, victim),), (finding,) = cases.planted, verdict.findings
    assert finding["symptom"] == "flapping"
    # The port's own counters may settle which end it is.
    assert [victim] in finding.get("candidates", [finding["subjects"]]), verdict
    assert not verdict.good_hosts & hosts_of([victim])
