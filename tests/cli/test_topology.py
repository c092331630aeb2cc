"""fabscope topology, on modelled fabrics and on real matrices."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

SAMPLES = Path(__file__).parents[1] / "samples" / "cases"
RANK_LIST = ("--columns", "src,dst,latency_us,bandwidth_MBps")
CORE_MATRIX = ("--metric", "latency", "--unit", "ns")


def topology(fabscope, run_file, *flags):
    result = fabscope("topology", run_file, *flags)
    assert result.returncode == 0, result.stderr
    return result.stdout


def levels(fabscope, run_file, *flags):
    return json.loads(topology(fabscope, run_file, "--format", "json", *flags))["levels"]


def imported(fabscope, tmp_path, source, *flags):
    result = fabscope("import", source, "-o", tmp_path / "run.h5", *flags)
    assert result.returncode == 0, result.stderr
    return tmp_path / "run.h5"


@pytest.fixture(scope="module")
def three_levels(fabscope, tmp_path_factory):
    folder = tmp_path_factory.mktemp("topology")
    shape = "--hosts 32 --adapters 2 --hosts-per-leaf 8 --levels 3 --leaves-per-pod 2 --test send_lat --no-retest"
    fault = "port-down@cn0003/mlx5_0:1"
    fabscope("simulate", "-o", folder / "run.h5", *shape.split(), "--fault", fault, "--save-truth", folder / "truth")
    return folder / "run.h5", json.loads((folder / "truth").read_text())


def test_json_has_the_leaves_and_pods_of_every_rail(fabscope, three_levels):
    run_file, truth = three_levels
    truth["leaves"][0].remove("cn0003/mlx5_0:1")
    leaves, pods = levels(fabscope, run_file)
    assert leaves == truth["leaves"]
    assert pods == [leaves[at] + leaves[at + 1] for at in range(0, 8, 2)]
    assert levels(fabscope, run_file, "--rail", 1) == [leaves[4:], pods[2:]]


def test_text_gives_evidence_and_what_is_unplaced(fabscope, three_levels):
    text = topology(fabscope, three_levels[0], "--rail", 0)
    assert "(modelled)" in text
    assert re.search(r"Level 1: 4 groups\. Leaving one costs 0\.\d+ us", text)
    assert "Too few readings to place: cn0003/mlx5_0:1" in text


def test_slurm_takes_the_whole_rail_and_loses_no_node(fabscope, three_levels):
    whole = topology(fabscope, three_levels[0], "--format", "slurm").splitlines()
    assert whole[1] == "SwitchName=leaf1 Nodes=cn[0001-0008]"
    assert whole[-1] == "SwitchName=root Switches=level2-[1-2]"
    broken = topology(fabscope, three_levels[0], "--format", "slurm", "--rail", 0).splitlines()
    assert broken[-2:] == ["SwitchName=unplaced Nodes=cn0003", "SwitchName=root Switches=level2-[1-2],unplaced"]


def test_a_missing_rail_or_latency_is_an_error(fabscope, three_levels, tmp_path):
    result = fabscope("topology", three_levels[0], "--rail", 2)
    assert (result.returncode, result.stdout) == (2, "")
    assert "no rail 2" in result.stderr
    fabscope("simulate", "-o", tmp_path / "run.h5", "--hosts", 4, "--test", "write_bw")
    result = fabscope("topology", tmp_path / "run.h5")
    assert result.returncode == 2
    assert "no latency" in result.stderr


def test_names_stay_text(fabscope, run, tmp_path):
    name = 'a" -- b &lt; \\N'
    quoted = name.replace('"', '""')
    (tmp_path / "pairs.csv").write_text(f'src,dst,latency_us\n"{quoted}",plain,1.5\n')
    run_file = imported(fabscope, tmp_path, tmp_path / "pairs.csv")
    assert levels(fabscope, run_file) == []
    refused = fabscope("topology", run_file, "--format", "slurm")
    assert (refused.returncode, refused.stdout) == (2, "")
    picture = ElementTree.fromstring(
        run(["dot", "-Tsvg"], input=topology(fabscope, run_file, "--format", "dot")).stdout
    )
    assert name in [text.text for text in picture.iter("{http://www.w3.org/2000/svg}text")]


def numbers(groups):
    return sorted(sorted(int(name.lstrip("h")) for name in group) for group in groups)


def test_near_racks_are_a_level_beside_a_far_one(fabscope, tmp_path):
    run_file = imported(fabscope, tmp_path, SAMPLES / "near-racks-far-rack.csv")
    (rail,) = json.loads(topology(fabscope, run_file, "--format", "json"))["rails"]
    racks, rooms = map(numbers, rail["levels"])
    assert racks == [[0, 1, 2], [3, 4, 5], [6, 7, 8], list(range(9, 16))]
    assert rooms == [list(range(9)), list(range(9, 16))]
    figures = [
        figure
        for level in rail["evidence"]
        for figure in (level["inside"]["latency_us"], level["step_us"], level["outside"]["latency_us"])
    ]
    assert figures == pytest.approx([20, 2, 22, 22, 15, 37], abs=0.2)


@pytest.mark.parametrize(
    ("name", "leaves"),
    [
        ("one-close-pair.csv", [[1], [2], [3, 8], [4], [5], [6], [7]]),
        ("two-leaves-two-loners.csv", [[1, 2, 3, 4], [5, 6], [7], [8]]),
    ],
)
def test_small_groups_and_lone_hosts(fabscope, tmp_path, name, leaves):
    (rail,) = json.loads(topology(fabscope, imported(fabscope, tmp_path, SAMPLES / name), "--format", "json"))["rails"]
    assert list(map(numbers, rail["levels"])) == [leaves]
    assert rail["evidence"][0]["step_us"] == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize(
    "shape",
    [
        ("--hosts", 9, "--hosts-per-leaf", 8),
        ("--hosts", 17, "--hosts-per-leaf", 8),
        ("--hosts", 12, "--hosts-per-leaf", 2),
        ("--hosts", 32, "--hosts-per-leaf", 8, *["--fault", "port-latency=10"] * 24),
    ],
)
def test_modelled_leaves_of_any_size(fabscope, tmp_path, shape):
    run_file, truth = tmp_path / "run.h5", tmp_path / "truth"
    fabscope("simulate", "-o", run_file, *shape, "--test", "send_lat", "--no-retest", "--save-truth", truth)
    (leaves,) = levels(fabscope, run_file)
    assert sorted(map(sorted, leaves)) == sorted(map(sorted, json.loads(truth.read_text())["leaves"]))


def test_hosts_on_spines_join_no_leaf(fabscope, tmp_path):
    run_file, truth = tmp_path / "run.h5", tmp_path / "truth"
    cabling = ("--topology", SAMPLES / "hosts-on-spines.topo")
    fabscope("simulate", "-o", run_file, *cabling, "--test", "send_lat", "--no-retest", "--save-truth", truth)
    switches = json.loads(truth.read_text())["leaves"]
    on_leaves = [sorted(ports) for ports in switches if not ports[0].startswith("admin")]
    on_spines = [[port] for ports in switches for port in ports if port.startswith("admin")]
    (groups,) = levels(fabscope, run_file)
    assert sorted(map(sorted, groups)) == sorted(on_leaves + on_spines)


@pytest.mark.parametrize("name", ["alaska-ib.out", "alaska-roce.out"])
def test_two_real_leaves(fabscope, shared_data, tmp_path, name):
    (groups,) = levels(fabscope, imported(fabscope, tmp_path, shared_data / "matrices" / name, *RANK_LIST))
    small = {3, 4, 6, 8, 10, 11, 15}
    assert sorted(({int(rank) for rank in group} for group in groups), key=len) == [small, set(range(16)) - small]


def test_a_real_flat_fabric(fabscope, shared_data, tmp_path):
    assert levels(fabscope, imported(fabscope, tmp_path, shared_data / "matrices/csd3-ib.out", *RANK_LIST)) == []


@pytest.mark.parametrize(("name", "threads"), [("epyc-7773x.csv", 128), ("ryzen-5950x.csv", 32)])
def test_real_cores_inside_dies(fabscope, shared_data, tmp_path, name, threads):
    found = levels(fabscope, imported(fabscope, tmp_path, shared_data / "matrices" / name, *CORE_MATRIX))
    assert [[len(group) for group in level] for level in found] == [[2] * (threads // 2), [16] * (threads // 16)]
    assert all(int(second) - int(first) == threads // 2 for first, second in found[0])


@pytest.mark.parametrize(
    "shape",
    ["--seed 11000114 --hosts 64 --routing static", "--seed 11000127 --hosts 512 --routing ecmp"],
    ids=["three ports that are near by chance", "a first search that finds nothing"],
)
def test_leaves_are_found_where_a_hop_is_three_times_the_noise(fabscope, tmp_path, shape):
    faint = "--hosts-per-leaf 32 --switch-ns 50 --cable-metres 0 --offset-ns 50 --noise-ns 30 --test send_lat"
    run_file, truth = tmp_path / "run.h5", tmp_path / "truth"
    fabscope("simulate", "-o", run_file, *shape.split(), *faint.split(), "--no-retest", "--save-truth", truth)
    assert levels(fabscope, run_file) == [json.loads(truth.read_text())["leaves"]]
