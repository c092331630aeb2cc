"""The cabling of fabrics of three levels."""

from collections import defaultdict

import pytest

SURVEYED = "--hosts-per-leaf 4 --levels 3 --routing adaptive --survey"


def cores_off(numbers):
    return [f"--fault=switch-dead@core-r0-{number:02}" for number in numbers]


def counts(verdict):
    return {one["place"]: (one["measured"], one["expected"]) for one in verdict.findings}


@pytest.mark.parametrize("pods", [2, 8])
@pytest.mark.parametrize("off", [1, 4])
def test_cores_that_are_off_leave_a_spine_of_each_pod_short(cases, pods, off):
    verdict = cases.judge(f"--hosts {16 * pods} {SURVEYED}", *cores_off(range(off)))
    assert counts(verdict) == {f"spine-r0-{4 * pod:02}": (4 - off, 4) for pod in range(pods)}, verdict


@pytest.mark.parametrize("pods", [2, 4])
def test_a_spine_that_is_off_leaves_its_own_pod_short(cases, pods):
    verdict = cases.judge(f"--hosts {16 * pods} {SURVEYED} --fault switch-dead@spine-r0-03")
    assert counts(verdict) == {f"under leaf-r0-{leaf:02}": (3, 4) for leaf in range(4)}, verdict


@pytest.mark.parametrize(("ratio", "criterion"), [(1, "broken"), (2, "met")])
def test_a_pods_uplinks_are_counted_against_the_specs_ratio(cases, ratio, criterion):
    spec = cases.write(f"[fabric]\noversubscription = {ratio}\n")
    verdict = cases.judge(f"--hosts 64 {SURVEYED} --spec {spec}", *cores_off(range(0, 16, 2)))
    assert verdict.criterion("fabric.oversubscription") == criterion, verdict
    assert len(verdict.findings) == (criterion == "broken"), verdict


def ibnetdiscover_text(cables):
    """Of cables between nodes by name. Those that begin with cn are hosts."""
    ports = defaultdict(list)
    for one, other in cables:
        ports[one].append((other, len(ports[other]) + 1))
        ports[other].append((one, len(ports[one])))
    guids = {name: number for number, name in enumerate(ports, 1)}

    def node(name):
        return f'"{"H" if name.startswith("cn") else "S"}-{guids[name]:016x}"'

    records = []
    for name, peers in ports.items():
        if name.startswith("cn"):
            ((leaf, far),) = peers
            lines = [
                f'Ca 1 {node(name)} # "{name} mlx5_0"',
                f'[1]({guids[name]:x}) {node(leaf)}[{far}] # lid {guids[name]} lmc 0 "{leaf}" lid {guids[leaf]} 4xNDR',
            ]
        else:
            lines = [f'Switch 64 {node(name)} # "{name}" base port 0 lid {guids[name]} lmc 0']
            lines += [
                f'[{number}] {node(peer)}[{far}] # "{peer}" lid {guids[peer]} 4xNDR'
                for number, (peer, far) in enumerate(peers, 1)
            ]
        records.append("\n".join(lines))
    return "\n\n".join(records) + "\n"


PODS, FOUR = range(3), range(4)
HOSTS = [(f"cn{pod}{leaf}{host}", f"leaf{pod}{leaf}") for pod in PODS for leaf in FOUR for host in FOUR]
LEAVES = [(f"leaf{pod}{leaf}", f"spine{pod}{plane}") for pod in PODS for leaf in FOUR for plane in FOUR]
CORES = [(f"spine{pod}{plane}", f"core{plane}{core}") for pod in PODS for plane in FOUR for core in FOUR]
TREE = HOSTS + LEAVES + CORES
SERVICE_LEAF = [("cn900", "service"), *(("service", f"spine{pod}0") for pod in PODS)]
DESIGNS = {
    "a host on a core": [*TREE, ("cn900", "core00")],
    "hosts on a spine in place of a core": [
        *(cable for cable in TREE if cable[1] != "core00"),
        *((f"cn90{pod}", f"spine{pod}0") for pod in PODS),
    ],
    "a leaf without hosts": TREE + [("spare", f"spine0{plane}") for plane in FOUR],
    "a leaf without hosts on half of the spines": TREE + [("spare", f"spine0{plane}") for plane in range(2)],
    "a service leaf under all pods": TREE + SERVICE_LEAF,
    "a pod of half the leaves and half the spines": [
        cable for cable in TREE if not {"leaf02", "leaf03", "spine02", "spine03"} & set(cable)
    ],
    "a pod with more hosts in place of a spine": [
        *(cable for cable in TREE if "spine03" not in cable),
        *((f"cn90{leaf}", f"leaf0{leaf}") for leaf in FOUR),
    ],
}


def judge_cables(cases, cables, *flags):
    path = cases.new_path(".h5")
    result = cases.fabscope("import", cases.write(ibnetdiscover_text(cables), ".topo"), "-o", path)
    assert result.returncode == 0, result.stderr
    return cases.analyze(path, *flags)


@pytest.mark.parametrize("name", DESIGNS)
def test_a_design_is_no_fault(cases, name):
    verdict = judge_cables(cases, DESIGNS[name])
    assert verdict.result == "pass", verdict


def test_a_spine_without_any_uplink(cases):
    verdict = judge_cables(cases, [cable for cable in TREE if cable[0] != "spine00"])
    assert counts(verdict) == {"spine00": (0, 4)}, verdict


def test_cores_that_lost_one_of_two_pods_are_no_leaves(cases):
    two_pods = [cable for cable in HOSTS + LEAVES if not cable[1].startswith(("leaf2", "spine2"))]
    cores = [(f"spine{pod}{plane}", f"core{core}") for pod in (0, 1) for plane in FOUR for core in range(4 - 3 * pod)]
    verdict = judge_cables(cases, two_pods + cores)
    assert counts(verdict) == {f"spine1{plane}": (1, 4) for plane in FOUR}, verdict


@pytest.mark.parametrize(
    ("cables", "criterion"),
    [
        ([*TREE, ("cn900", "spine00")], "met"),
        (HOSTS + LEAVES + CORES[::4] + SERVICE_LEAF, "broken"),
        ([cable for cable in TREE if not cable[0].startswith("spine0")], "unproven"),
    ],
    ids=["a host on a spine", "thin cores and a service leaf", "a pod that is cut off"],
)
def test_what_counts_towards_a_pods_ratio(cases, cables, criterion):
    verdict = judge_cables(cases, cables, "--spec", cases.write("[fabric]\noversubscription = 1\n"))
    assert verdict.criterion("fabric.oversubscription") == criterion, verdict
