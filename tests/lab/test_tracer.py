"""The tracer alone, as an ordinary user, between hosts that are network namespaces."""

import os
import shutil
import subprocess

import pytest
from spines import LEAVES, Spines, leaf_address, spine_address

MANY_LABELS = range(1, 49)


@pytest.fixture
def spines():
    if os.geteuid() != 0 or subprocess.run(["unshare", "--net", "true"], check=False).returncode:
        pytest.skip("it needs root, for network namespaces")
    with Spines() as fabric:
        for leaf in LEAVES:
            fabric.add_namespace(f"host{leaf}")
            fabric.run(
                f"leaf{leaf}", f"ip link add host type veth peer name eth1 netns {fabric.namespace(f'host{leaf}')}"
            )
            fabric.run(f"host{leaf}", fabric.attach(leaf, "host", 1))
        yield fabric


@pytest.fixture
def trace(spines, fabscope_path):
    program = fabscope_path.parent / "tests/lab/trace_flows"
    # The user may not be allowed into the build folder.
    user = f"{shutil.which('setpriv')} --reuid 65534 --regid 65534 --clear-groups /proc/self/fd/3 3<'{program}'"

    def hops_by_label(labels, source="10.81.1.1", destination="10.82.1.1"):
        lines = spines.run("host1", f"{user} {source} {destination} {' '.join(map(str, labels))}").splitlines()
        return {label: line.split() for label, line in zip(labels, lines, strict=True)}

    return hops_by_label


def way_over(spine):
    return ["10.81.1.0", spine_address(1, spine), leaf_address(2, spine)]


def spine_of(spines, label):
    """As the leaf itself routes the flow. Labels of 14 bits are the source port's low bits."""
    flow = f"10.82.1.1 from 10.81.1.1 iif host ipproto udp sport {0xC000 | label} dport 4791"
    words = spines.run("leaf1", f"ip route get {flow}").split()
    return int(words[words.index("dev") + 1].removeprefix("spine"))


def test_each_label_is_traced_over_its_own_spine_and_no_probe_reaches_the_adapter(spines, trace):
    rule = "udp dport 4791 counter"
    spines.run("host2", f"echo 'table ip t {{ chain c {{ type filter hook input priority 0; {rule}; }}; }}' | nft -f -")
    assert trace(MANY_LABELS) == {label: way_over(spine_of(spines, label)) for label in MANY_LABELS}
    assert "counter packets 0 " in spines.run("host2", "nft list ruleset")


def test_routers_that_limit_their_replies_leave_no_holes(spines, trace):
    # Linux's defaults: six replies, then one a second.
    spines.set("leaf2", {"ipv4/icmp_ratemask": 6168, "ipv4/icmp_ratelimit": 1000})
    assert trace(range(1, 9)) == {label: way_over(spine_of(spines, label)) for label in range(1, 9)}


def test_a_trace_stops_at_a_black_hole(spines, trace):
    spines.black_hole(2, 3)
    for label, hops in trace(MANY_LABELS).items():
        way = way_over(spine_of(spines, label))
        # The far leaf's reply may fall into the hole too.
        assert hops in ([[*way[:2], "*"]] if way == way_over(3) else [way, [*way[:2], "*"]])


def test_routers_that_never_answer(spines, trace):
    rule = "icmp type time-exceeded drop"
    spines.run("host1", f"echo 'table ip t {{ chain c {{ type filter hook input priority 0; {rule}; }}; }}' | nft -f -")
    assert trace([1, 2]) == {1: [], 2: []}


def test_ipv6(spines, trace):
    # One way through each router, with a /127 on each cable.
    chain = [("host1", None, "eth1"), ("leaf1", "host", "spine1"), ("spine1", "leaf1", "leaf2")]
    chain += [("leaf2", "spine1", "host"), ("host2", "eth1", None)]
    for place, (name, back, forth) in enumerate(chain):
        spines.set(name, {"ipv6/conf/all/forwarding": 1})
        for port, cable, own, other, far in ((back, place, 3, 2, 1), (forth, place + 1, 2, 3, 4)):
            if port:
                spines.run(name, f"ip addr add fd00:{cable}::{own}/127 dev {port} nodad")
                spines.run(name, f"ip route add fd00:{far}::/32 via fd00:{cable}::{other}")
    # A router cannot look for its neighbours while its link-local address is being checked for duplicates.
    for name, _, _ in chain:
        spines.run(name, "while ip -6 addr show tentative | grep -q inet6; do sleep 0.1; done")
    assert trace([0x12345], "fd00:1::2", "fd00:4::3") == {0x12345: ["fd00:1::3", "fd00:2::3", "fd00:3::3"]}
