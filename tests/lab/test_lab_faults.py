"""Broken fabrics on real RDMA: each run ends, names the cause, and measures all that the fault leaves."""

import time

import h5py

VICTIM = "node2/rxe0:1"
# Rounds long enough for a fault to arrive in the middle of the sweep.
SLOW_ROUNDS = ("--test", "write_bw", "--duration", "1s")
# Emulated nodes are slow, and a fault shows as well in few messages.
FEW = ("--iters", 16)


def touches(row, name):
    return any(row[end].startswith(name) for end in ("src", "dst"))


def only_finding(run):
    findings = run.analysis()["findings"]
    assert len(findings) == 1, run
    assert run.status == 1, run
    return findings[0]


def assert_only_the_victim_suffers(run, symptoms):
    finding = only_finding(run)
    assert (finding["kind"], finding["subjects"]) == ("port", [VICTIM]), run
    assert finding["symptom"] in symptoms, run
    assert all(row["status"] == "ok" for row in run.rows() if not touches(row, VICTIM))
    assert sum(VICTIM not in pair for pair in run.measured_pairs()) == 8
    return finding


def test_a_cable_cut_in_the_run(lab):
    process, path = lab.sweep_until_measuring(*SLOW_ROUNDS)
    lab.wire("ip link set n2e1 nomaster")
    assert_only_the_victim_suffers(lab.end(process, path), {"dead"})


def test_a_port_that_goes_down_and_comes_back(lab):
    process, path = lab.sweep_until_measuring(*SLOW_ROUNDS)
    lab.on(2, "ip link set eth1 down; sleep 2.5; ip link set eth1 up")
    run = lab.end(process, path)
    assert_only_the_victim_suffers(run, {"flapping"})
    # An emulated node may take longer to come back than the sweep lasts. The retest then makes up for it.
    assert len(run.measured_pairs() | run.measured_pairs("retest")) == 12
    with h5py.File(path) as file:
        kinds = set(file["events/kind"].asstr()[:])
    assert {"port_down", "port_up"} <= kinds


def test_a_switch_port_with_a_small_mtu(lab):
    lab.wire("ip link set n2e1 mtu 1500")
    run = lab.sweep(*FEW)
    assert_only_the_victim_suffers(run, {"config"})
    assert "mtu_mismatch" in {row["status"] for row in run.rows()}


def test_two_percent_loss(lab):
    lab.on(2, "tc qdisc add dev eth1 root netem loss 2%")
    try:
        run = lab.sweep("--test", "write_bw")
    finally:
        lab.on(2, "tc qdisc del dev eth1 root")
    finding = assert_only_the_victim_suffers(run, {"errors", "slow"})
    assert finding["direction"] in ("tx", "both"), finding
    assert len(run.measured_pairs()) == 12


def test_an_ordinary_user_who_may_lock_64_kib(lab):
    run = lab.sweep(
        *FEW, ordinary_user=True, wrapper="((UID == 1000)) || exit; [[ $HOSTNAME != node2 ]] || ulimit -l 64"
    )
    finding = only_finding(run)
    assert (finding["kind"], finding["subjects"], finding["symptom"]) == ("host", ["node2"], "config"), run
    assert "LimitMEMLOCK" in finding["advice"]
    assert len(run.measured_pairs()) == 4
    alone = lab.on(2, "ulimit -l 64; setpriv --reuid 1000 --regid 1000 --clear-groups /run/fabscope doctor; true")
    assert "LimitMEMLOCK" in alone


def test_a_rail_without_addresses_under_cm(lab):
    lab.everywhere("ip -4 addr flush dev eth2")
    run = lab.sweep("--transport", "cm", *FEW)
    finding = only_finding(run)
    assert sorted(finding["subjects"]) == [f"node{node}/rxe1:1" for node in lab.nodes], run
    assert finding["symptom"] == "config", run
    assert len(run.measured_pairs()) == 6


def test_two_rails_on_one_subnet_under_cm(lab):
    lab.wire("for N in 1 2 3; do ip link set n${N}e2 master br1; done")
    lab.everywhere("ip -4 addr flush dev eth2; ip addr add 10.77.1.10$N/24 dev eth2")
    run = lab.sweep("--transport", "cm", "--timeout", "1s", *FEW)
    assert run.status == 1, run
    findings = run.analysis()["findings"]
    assert all(one["symptom"] == "config" and "arp_ignore" in one["advice"] for one in findings), run
    ports = {f"node{node}/rxe{rail}:1" for node in lab.nodes for rail in lab.rails}
    assert {subject for one in findings for subject in one["subjects"]} == ports, run
    assert len({(row["src"], row["dst"]) for row in run.rows()}) == 12


def test_two_machines_with_one_name_are_refused(lab):
    run = lab.sweep(wrapper="[[ $HOSTNAME != node3 ]] || export FABSCOPE_HOST=node2")
    assert (run.status, run.stderr.count("both called 'node2'")) == (2, 1), run


def resume_and_check(lab, path):
    run = lab.sweep("--resume", "--no-retest", path=path)
    assert len(run.measured_pairs()) == len(run.rows()) == 12, run
    # Without the retest, emulated nodes can be unevenly fast.
    assert {finding["symptom"] for finding in run.analysis()["findings"]} <= {"slow"}, run


def test_a_stopped_rank(lab):
    process, path = lab.sweep_until_measuring(*SLOW_ROUNDS, "--rank-timeout", "5s", wrapper="echo $$ >/run/rank.pid")
    time.sleep(0.5)
    lab.on(2, "kill -STOP $(</run/rank.pid)")
    run = lab.end(process, path, timeout=60)
    assert run.status == 3, run
    assert "rank 1 on node2" in run.stdout + run.stderr
    assert 0 < len(run.measured_pairs()) < 12
    assert run.analysis()["verdict"] == "incomplete"
    resume_and_check(lab, path)


def test_a_node_that_loses_power(lab):
    process, path = lab.sweep_until_measuring(*SLOW_ROUNDS, "--rank-timeout", "5s")
    lab.script("power_off", 3)
    try:
        run = lab.end(process, path, timeout=90)
    finally:
        lab.power_on(3)
        lab.on(1, "rm -f /root/ssh-node3")
    assert run.status != 0, run
    assert "rank 2 on node3" in run.stdout + run.stderr
    assert 0 < len(run.measured_pairs()) < 12
    assert run.analysis()["verdict"] == "incomplete"
    resume_and_check(lab, path)
