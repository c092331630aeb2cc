"""Verdicts on imported CSV files from a model that shares no code with fabscope's own."""

import collections
import json
import random

import pytest

HOSTS, PER_LEAF = 48, 8
LEAF_2 = set(range(16, 24))


def name(host, rail=0):
    return f"n{host:03}/mlx5_{rail}:1"


def rounds():
    for turn in range(HOSTS - 1):
        yield [(turn, HOSTS - 1)] + [((turn + k) % (HOSTS - 1), (turn - k) % (HOSTS - 1)) for k in range(1, HOSTS // 2)]


def write_fabric(
    path,
    *,
    seed=1,
    rails=1,
    noise=0.02,
    uplinks=None,
    cap=lambda src, dst, rail: 1,
    load_cap=lambda src, dst, rail: 1,
    delay=lambda src, dst, rail: 0,
    with_rounds=True,
    with_latency=True,
    retests=False,
):
    """A two-level tree. `cap` is a pair's share of 200 Gb/s; 0 is dead. With `uplinks(leaf)`, flows collide."""
    rng = random.Random(seed)
    offsets = [rng.uniform(-0.04, 0.04) for _ in range(HOSTS)]
    order = rng.sample(range(HOSTS), HOSTS)
    lines = []

    def add(src, dst, rail, test, number, phase, value):
        columns = f"{value:.4f}," if test == "send_lat" else f",{value:.3f}"
        ending = f"ok,{columns}" if cap(src, dst, rail) else "timeout,,"
        lines.append(f"{name(src, rail)},{name(dst, rail)},{test},{number if with_rounds else ''},{phase},{ending}")

    def ways(src, dst):
        up, down = src // PER_LEAF, dst // PER_LEAF
        return [("up", up, dst % uplinks(up)), ("down", down, dst % uplinks(down))] if uplinks and up != down else []

    for rail in range(rails):
        for number, matching in enumerate(rounds()):
            flows = [(order[a], order[b]) for pair in matching for a, b in (pair, pair[::-1])]
            load = collections.Counter(way for flow in flows for way in ways(*flow))
            for src, dst in flows:
                alone = cap(src, dst, rail)
                loaded = min(alone, load_cap(src, dst, rail), *(1 / load[way] for way in ways(src, dst)))
                add(src, dst, rail, "write_bw", number, "sweep", 200 * loaded * rng.lognormvariate(0, noise))
                if retests and loaded < 0.85 and rng.random() < 0.3:
                    add(src, dst, rail, "write_bw", 99, "retest", 200 * alone * rng.lognormvariate(0, noise))
                if with_latency:
                    hops = 0.25 * (src // PER_LEAF != dst // PER_LEAF)
                    spike = rng.expovariate(2) * (rng.random() < 0.003)
                    value = 1.1 + hops + offsets[src] + offsets[dst] + rng.gauss(0, 0.02) + spike
                    add(src, dst, rail, "send_lat", number, "sweep", value + delay(src, dst, rail))
    header = "src,dst,test,round,phase,status,latency_us,bandwidth_gbps"
    rows = [line.split(",") for line in [header, *lines]]
    path.write_text("".join(",".join(row if with_rounds else row[:3] + row[4:]) + "\n" for row in rows))


@pytest.fixture
def findings_of(fabscope, tmp_path):
    def analyze(unsettled=False, **fabric):
        write_fabric(tmp_path / "in.csv", **fabric)
        (tmp_path / "run.h5").unlink(missing_ok=True)
        assert fabscope("import", tmp_path / "in.csv", "-o", tmp_path / "run.h5").returncode == 0
        done = fabscope("analyze", tmp_path / "run.h5", "--json")
        found = json.loads(done.stdout)["findings"]
        assert done.returncode == (1 if found else 3 if unsettled else 0)
        return sorted((f["kind"], f["symptom"], f["direction"], sorted(f["subjects"])) for f in found)

    return analyze


def crosses_leaf_2(src, dst):
    return (src in LEAF_2) != (dst in LEAF_2)


def three_bad_ports(src, dst, rail):
    return 0 if 30 in (src, dst) else min(0.78 if dst == 5 else 1, 0.6 if src == 41 else 1)


CONDITIONS = {
    "idle": {},
    "noisy": {"noise": 0.05},
    "bare": {"with_rounds": False, "with_latency": False},
    "crowded": {"uplinks": lambda leaf: 4},
    "crowded-retested": {"uplinks": lambda leaf: 4, "retests": True},
    "crowded-bare": {"uplinks": lambda leaf: 4, "with_rounds": False, "with_latency": False},
}
GROUP_2 = [name(host) for host in sorted(LEAF_2)]


@pytest.mark.parametrize("condition", CONDITIONS)
def test_healthy_fabric_passes_unless_its_collisions_were_never_retested(findings_of, condition):
    assert findings_of(unsettled=condition in ("crowded", "crowded-bare"), **CONDITIONS[condition]) == []


def test_without_leaves_a_slow_port_among_collisions_is_unproven(findings_of, fabscope, tmp_path):
    found = findings_of(cap=three_bad_ports, **CONDITIONS["crowded-bare"])
    assert found == [("port", "dead", None, [name(30)])]
    good = fabscope("analyze", tmp_path / "run.h5", "--format", "good-hosts").stdout
    assert good.strip() == "n[000-004,006-029,031-040,042-047]"


@pytest.mark.parametrize("condition", sorted(CONDITIONS.keys() - {"crowded-bare"}))
def test_ports_are_named_with_their_direction(findings_of, condition):
    assert findings_of(cap=three_bad_ports, **CONDITIONS[condition]) == [
        ("port", "dead", None, [name(30)]),
        ("port", "slow", "rx", [name(5)]),
        ("port", "slow", "tx", [name(41)]),
    ]


@pytest.mark.parametrize("condition", ["idle", "noisy", "bare", "crowded-retested"])
def test_slow_uplinks_are_one_group(findings_of, condition):
    found = findings_of(cap=lambda src, dst, rail: 0.7 if crosses_leaf_2(src, dst) else 1, **CONDITIONS[condition])
    assert found == [("group", "slow", "both", GROUP_2)]


@pytest.mark.parametrize("retests", [False, True])
def test_missing_uplinks_show_under_load(findings_of, retests):
    found = findings_of(uplinks=lambda leaf: 2 if leaf == 2 else 4, retests=retests)
    assert found == [("group", "slow", "both", GROUP_2)]


def test_leaf_that_is_cut_off(findings_of):
    assert findings_of(cap=lambda src, dst, rail: not crosses_leaf_2(src, dst)) == [("group", "dead", None, GROUP_2)]


@pytest.mark.parametrize(("share", "symptom", "direction"), [(0, "dead", None), (0.5, "slow", "both")])
def test_one_uplink_without_routes_is_its_group(findings_of, share, symptom, direction):
    found = findings_of(cap=lambda src, dst, rail: share if crosses_leaf_2(src, dst) and dst % 4 == 1 else 1)
    assert found == [("group", symptom, direction, GROUP_2)]


def test_latency_of_a_port_counts_and_a_long_fibre_does_not(findings_of):
    found = findings_of(delay=lambda src, dst, rail: 0.6 * (7 in (src, dst)) + 0.16 * (9 in (src, dst)))
    assert found == [("port", "latency", None, [name(7)])]


def test_lone_pair(findings_of):
    found = findings_of(cap=lambda src, dst, rail: 0.5 if {src, dst} == {3, 20} else 1)
    assert found == [("pair", "slow", "both", [name(3), name(20)])]


def test_host_and_rail(findings_of):
    found = findings_of(
        rails=3, cap=lambda src, dst, rail: (0.75 if rail == 2 else 1) * (0.6 if 4 in (src, dst) else 1)
    )
    assert found == [("host", "slow", "both", ["n004"]), ("rail", "slow", "both", [name(h, 2) for h in range(HOSTS)])]


def test_host_that_is_slow_only_under_load(findings_of):
    found = findings_of(rails=2, retests=True, load_cap=lambda src, dst, rail: 0.7 if 4 in (src, dst) else 1)
    assert found == [("host", "slow", "both", ["n004"])]


@pytest.mark.parametrize(
    ("matrix", "flags"),
    [
        ("alaska-ib.out", []),
        ("alaska-roce.out", []),
        ("csd3-ib.out", []),
        ("epyc-7773x.csv", ["--metric", "latency", "--unit", "ns"]),
        ("ryzen-5950x.csv", ["--metric", "latency", "--unit", "ns"]),
    ],
)
def test_real_healthy_matrices_pass(fabscope, shared_data, tmp_path, matrix, flags):
    assert fabscope("import", shared_data / "matrices" / matrix, "-o", tmp_path / "run.h5", *flags).returncode == 0
    verdict = json.loads(fabscope("analyze", tmp_path / "run.h5", "--json").stdout)
    assert (verdict["verdict"], verdict["findings"]) == ("pass", [])
