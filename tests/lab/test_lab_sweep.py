"""Healthy fabrics on the kernel's real RoCE and iWARP stacks."""

import itertools
import shutil
import sys
from collections import defaultdict
from pathlib import Path

import h5py
import pytest

SIX_TESTS = ["send_lat", "write_lat", "read_lat", "send_bw", "write_bw", "read_bw"]
FEW = ("--iters", 16)


def all_pairs(driver="rxe", device_of=lambda node, rail: rail):
    return {
        (f"node{src}/{driver}{device_of(src, rail)}:1", f"node{dst}/{driver}{device_of(dst, rail)}:1")
        for src, dst in itertools.permutations([1, 2, 3], 2)
        for rail in (0, 1)
    }


def sweep_six_tests(lab, *args, pairs=None, **launch):
    run = lab.sweep("--test", ",".join(SIX_TESTS), *args, **launch)
    rows = run.rows()
    cells = sorted((row["src"], row["dst"], row["test"], row["status"]) for row in rows)
    assert cells == sorted((*pair, test, "ok") for pair in pairs or all_pairs() for test in SIX_TESTS), run
    assert all(float(row["latency_us"] or row["bandwidth_gbps"]) > 0 for row in rows)
    assert run.status == 0, run
    assert "software devices" in run.stdout
    return run


def gids_of(run):
    with h5py.File(run.path) as file:
        return sorted(file["endpoints/gid"].asstr()[:])


def test_cm_on_rxe(lab):
    run = sweep_six_tests(lab, "--transport", "cm", *FEW)
    assert " over cm:" in run.stderr


def test_siw_chooses_cm_by_itself(lab):
    lab.reset("siw")
    sweep_six_tests(lab, "--verify", *FEW, pairs=all_pairs("siw"))


def test_a_rank_for_each_port_and_devices_made_in_the_opposite_order(lab):
    lab.on(
        2,
        "rdma link del rxe0; rdma link del rxe1; "
        "rdma link add rxe0 type rxe netdev eth2; rdma link add rxe1 type rxe netdev eth1",
    )
    pairs = all_pairs(device_of=lambda node, rail: 1 - rail if node == 2 else rail)
    run = sweep_six_tests(lab, *FEW, pairs=pairs, ranks_per_node=2)
    with h5py.File(run.path) as file:
        assert sorted(file["endpoints/rank"][:]) == list(range(6))


def test_a_vlan_whose_gid_index_differs_by_node(lab):
    # Only the VLAN is shared. Node N first gets N addresses that reach nobody, which moves its index.
    lab.everywhere(
        "for R in 1 2; do ip -4 addr flush dev eth$R; "
        "for K in $(seq $N); do ip addr add 172.2$R.$N$K.1/24 dev eth$R; done; "
        "ip link add link eth$R name eth$R.3 up type vlan id 3; ip addr add 10.3.$R.$N/24 dev eth$R.3; done"
    )
    find = "grep -l ffff:0a03 /sys/class/infiniband/rxe0/ports/1/gids/? 2>/dev/null; true"
    assert len({lab.on(node, find) for node in lab.nodes}) == 3
    run = sweep_six_tests(lab, "--verify")
    assert gids_of(run) == [f"10.3.{rail}.{node}" for rail in (1, 2) for node in (1, 2, 3)]


def test_other_addresses_are_used_where_the_first_reach_nobody(lab):
    lab.everywhere("for R in 1 2; do ip addr add 10.78.$R.$N/24 dev eth$R; done")
    lab.wire(
        "nft add table bridge first; nft 'add chain bridge first forward { type filter hook forward priority 0; }'; "
        "nft add rule bridge first forward ip daddr 10.77.0.0/16 udp dport 4791 drop"
    )
    run = lab.sweep("--test", "write_bw", *FEW)
    assert (run.status, run.measured_pairs()) == (0, all_pairs()), run
    assert gids_of(run) == [f"10.78.{rail}.{node}" for rail in (1, 2) for node in (1, 2, 3)]
    assert any("10.78.1.1" in note and "in place of 10.77.1.1" in note for note in run.analysis()["notes"]), run


def test_routed_with_a_subnet_for_each_port(lab):
    lab.wire(
        "echo 1 >/proc/sys/net/ipv4/ip_forward; for N in 1 2 3; do for R in 1 2; do "
        "ip link set n${N}e$R nomaster; ip addr add 10.8$R.$N.0/31 dev n${N}e$R; done; done"
    )
    lab.everywhere(
        "for R in 1 2; do ip -4 addr flush dev eth$R; ip addr add 10.8$R.$N.1/31 dev eth$R; "
        "ip route add 10.8$R.0.0/16 via 10.8$R.$N.0; done"
    )
    run = sweep_six_tests(lab, *FEW)
    assert gids_of(run) == [f"10.8{rail}.{node}.1" for rail in (1, 2) for node in (1, 2, 3)]


def test_a_shaped_port_reads_its_rate_as_in_perftest(lab):
    lab.shape(node=2, rail=0, mbits=40)
    # A stall of the host lowers a reading, and nothing raises it above the shaper's rate: each tool's best of three.
    their_mbits = max(lab.perftest_mbits(2, 1, 0, 150) for _ in range(3))
    for transport in ("verbs", "cm"):
        mbits = defaultdict(float)
        for _ in range(3):
            for row in lab.sweep("--no-retest", "--test", "write_bw", "--transport", transport).rows():
                pair = row["src"], row["dst"]
                mbits[pair] = max(mbits[pair], 1e3 * float(row["bandwidth_gbps"]))
        shaped = {pair: rate for pair, rate in mbits.items() if rate <= 41}
        assert set(shaped) == {(f"node{src}/rxe0:1", "node2/rxe0:1") for src in (1, 3)}, (transport, mbits)
        assert len(mbits) == 12
        for rate in shaped.values():
            assert rate >= 37, transport
            assert rate == pytest.approx(their_mbits, rel=0.03), transport


def test_huge_pages_work_once_they_are_reserved(lab):
    args = ("--hugepages", "--no-retest", "--test", "write_bw", "--verify", *FEW)
    refused = lab.sweep(*args)
    assert refused.status == 2 and "vm.nr_hugepages" in refused.stderr, refused
    try:
        lab.everywhere("echo 16 >/proc/sys/vm/nr_hugepages")
        run = lab.sweep(*args)
    finally:
        lab.everywhere("echo 0 >/proc/sys/vm/nr_hugepages")
    assert run.measured_pairs() == all_pairs(), run


@pytest.mark.parametrize(("flags", "of_hosts"), [(["--tclass", 96], 160), ([], 96)], ids=["flag", "environment"])
def test_the_stored_flow_labels_and_the_traffic_class_are_on_the_wire(lab, flags, of_hosts):
    sniffer = lab.start("wire", sys.executable, Path(__file__).with_name("sniff_roce.py"), "n2e1")
    assert sniffer.stdout.readline() == "listening\n"
    args = ["--no-retest", "--device", "rxe0", "--test", "write_bw", "-s", 64, "-q", 2, *flags, *FEW]
    run = lab.sweep(*args, wrapper=f"export NCCL_IB_TC={of_hosts}")
    lab.on(2, "echo >/dev/udp/10.77.1.1/9")
    seen = {tuple(map(int, line.split())) for line in lab.checked(sniffer).splitlines()}
    labels = {int(row["flow_label"]) + qp for row in run.rows() if "node2" in row["src"] for qp in (0, 1)}
    assert len(labels) == 4
    labels.add(1)  # of the probe that tries the rail's addresses
    # The kernel's rdma_flow_label_to_udp_sport().
    assert seen == {(0xC000 | (label & 0x3FFF) ^ (label >> 14), 96) for label in labels}, run
    assert "traffic class 96" in run.stderr


@pytest.mark.parametrize(
    ("args", "unsupported"),
    [
        (["--test", "atomic_lat,atomic_bw,send_bw,read_bw", "-b", "-q", 2], set()),
        (["-c", "uc", "--test", "send_lat,write_lat,write_bw,read_bw", "-s", "2K", "--verify"], {"read_bw"}),
        (["-c", "ud", "--test", "send_lat,send_bw,write_bw", "-s", "2K", "--verify"], {"write_bw"}),
    ],
    ids=["atomics", "uc", "ud"],
)
def test_other_measurements(lab, args, unsupported):
    run = lab.sweep("--no-retest", *FEW, *args)
    statuses = {(row["test"], row["status"]) for row in run.rows()}
    tests = args[args.index("--test") + 1].split(",")
    assert statuses == {(test, "unsupported" if test in unsupported else "ok") for test in tests}, run
    assert len(run.rows()) == 12 * len(tests)


@pytest.mark.parametrize(("vendor", "transport"), [("cuda", "verbs"), ("rocm", "cm")])
def test_stub_gpu_memory_on_rxe(lab, fabscope_path, vendor, transport):
    stubs = shutil.copytree(fabscope_path.parent / "stubs", lab.folder / "stubs", dirs_exist_ok=True)
    tests = ["send_lat", "read_lat", "send_bw", "write_bw", "read_bw", "atomic_lat", "atomic_bw"]
    flags = "--memory", "gpu", "--transport", transport, "--test", ",".join(tests), "--verify", "-d", "rxe0", *FEW
    wrapper = f"export LD_LIBRARY_PATH={stubs / vendor} LD_PRELOAD={stubs}/rxe/libdma_buf_on_rxe.so"
    run = lab.sweep(*flags, wrapper=wrapper)
    cells = sorted((row["test"], row["memory"], row["status"]) for row in run.rows())
    assert cells == sorted(6 * [(test, vendor, "ok") for test in tests]), run
    assert run.status == 0, run
