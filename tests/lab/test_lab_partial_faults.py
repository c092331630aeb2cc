"""Faults on real RDMA that spare no port, or hit one test only, or last only a moment."""

import time

FEW = ("--iters", 16)
# The opcode is the first byte after the UDP header.
READ_RESPONSE_MIDDLE = "@th,64,8 0x0e"
ATOMIC_ACKNOWLEDGE = "@th,64,8 0x12"
# In a ring every port has two partners at a time, so even a brief outage has one owner.
# Emulated nodes take over a second to drain a queue of large messages, which would hide it.
SOAK = ("--pattern", "ring", "--test", "write_bw", "--size", "4K", "--duration", "200ms", "--soak", "12s")


def between(rail, one, other):
    ends = f"{{ 10.77.{rail + 1}.{one}, 10.77.{rail + 1}.{other} }}"
    return f"ip saddr {ends} ip daddr {ends}"


def soak_with_outage(lab, ports, seconds):
    process, path = lab.sweep_until_measuring(*SOAK)
    time.sleep(2)
    lab.black_out(ports, seconds)
    return lab.end(process, path)


def test_five_percent_loss_on_every_link(lab):
    lab.drop("numgen random mod 100 < 5")
    # Flows take up to 15 s each at this loss, and the retest may go on for five minutes.
    run = lab.sweep("--test", "write_bw", timeout=480)
    verdict = run.verdict()
    assert (run.status, verdict.faults) == (1, [("fabric", "errors")]), run
    assert not verdict.drained_hosts


def test_pairs_that_fail_one_test_only(lab):
    lab.drop(f"{between(0, 1, 2)} {READ_RESPONSE_MIDDLE}", f"{between(1, 2, 3)} {ATOMIC_ACKNOWLEDGE}")
    run = lab.sweep("--test", "write_bw,read_bw,atomic_bw", "--timeout", "1s", *FEW)
    verdict = run.verdict()
    failing = {("node1/rxe0:1", "node2/rxe0:1"): "read_bw", ("node2/rxe1:1", "node3/rxe1:1"): "atomic_bw"}
    assert (run.status, verdict.faults) == (1, [("pair", "dead", *pair) for pair in failing]), run
    for finding in verdict.findings:
        assert failing[tuple(sorted(finding["subjects"]))] in finding["evidence"]
    assert not verdict.drained_hosts


def test_a_switch_that_is_dark_for_four_seconds_of_a_soak(lab):
    run = soak_with_outage(lab, [(node, rail) for node in lab.nodes for rail in lab.rails], seconds=4)
    verdict = run.verdict()
    assert run.status == 1, run
    assert {fault[:2] for fault in verdict.faults} <= {("fabric", "flapping"), ("rail", "flapping")}, run
    assert not verdict.drained_hosts


def test_a_port_that_is_dark_for_a_moment_of_a_soak(lab):
    for _ in range(3):
        run = soak_with_outage(lab, [(2, 0)], seconds=1.5)
        # As a round ends, the outage can meet its last pair alone, which says nothing of the end that it is at.
        if len({frozenset((row["src"], row["dst"])) for row in run.rows() if float(row["seconds"] or 0) > 1}) != 1:
            break
    assert (run.status, run.verdict().faults) == (1, [("port", "flapping", "node2/rxe0:1")]), run
