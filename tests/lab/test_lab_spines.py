"""rxe hosts on two leaves under four spines. An ordinary user's sweep names the bad cable."""

import h5py
import pytest
from lab import Lab
from spines import SPINES, Spines, leaf_address, spine_address

SWEEP = ("--test", "write_bw", "--size", "32K", "--iters", 16, "--seed", 1)
# Both far below what emulated nodes can do on a busy machine, so that the shapers set the rates.
PORT = "tbf rate 16mbit burst 32kb limit 16mb"
SOUND_CABLE = "pfifo"
SLOW_CABLE = "tbf rate 4mbit burst 16kb limit 16mb"
LEAF_OF = {1: 1, 2: 1, 3: 2, 4: 2}


@pytest.fixture(scope="module")
def routed(fabscope_path):
    """The lab, its routers, and the spine that the sweep's own labels use most. The routers' hash differs by boot."""
    if reason := Lab.why_not():
        pytest.skip(f"the RDMA lab cannot run here: {reason}")
    with Lab(fabscope_path, nodes=len(LEAF_OF), rails=1) as lab, Spines() as spines:
        for node, leaf in LEAF_OF.items():
            lab.wire(f"ip link set n{node}e1 netns {spines.namespace(f'leaf{leaf}')}")
            lab.on(node, spines.attach(leaf, f"n{node}e1", node))
            spines.run(f"leaf{leaf}", f"tc qdisc add dev n{node}e1 root {PORT}")
        sound = lab.sweep(*SWEEP, ordinary_user=True)
        assert sound.status == 0, sound
        with h5py.File(sound.path) as file:
            assert not any(file["events/hops"]), "a sound fabric is not traced"
        yield lab, spines, max(SPINES, key=lambda spine: sum(spines.sent_bytes(spine)))


def test_a_shaped_cable(routed):
    lab, spines, spine = routed
    spines.on_cable(1, spine, SLOW_CABLE)
    try:
        # Two flows queue for 2 s at this cable. Retries, after a quarter of the timeout, must not bury it.
        run = lab.sweep(*SWEEP, "--timeout", "18s", ordinary_user=True)
    finally:
        spines.on_cable(1, spine, SOUND_CABLE)
    verdict = run.verdict()
    assert (run.status, verdict.faults) == (1, [("link", "slow", leaf_address(1, spine), spine_address(1, spine))]), run
    assert not verdict.drained_hosts


def test_a_black_holed_cable(routed):
    lab, spines, spine = routed
    spines.black_hole(2, spine)
    # In the retest up to four flows share a shaped port, and each then takes over a second.
    run = lab.sweep(*SWEEP, "--timeout", "5s", ordinary_user=True)
    verdict = run.verdict()
    # No packet shows the cable's own addresses, so its routers are named by others of theirs.
    gateways = [f"10.82.{node}.0" for node, leaf in LEAF_OF.items() if leaf == 2]
    assert verdict.faults in [[("link", "dead", gateway, spine_address(1, spine))] for gateway in gateways], run
    assert run.status == 1
    assert not verdict.drained_hosts
