"""GPU memory on the model, and the doctor on trees with GPUs."""

import csv
import io
import json
import struct
import sys

import h5py
import pytest
from host_trees import GEN4, GEN5, Tree, gen6_under_gen5, train, write
from verdicts import Verdict, as_faults

BOTH = "--hosts", 12, "--adapters", 2, "--hosts-per-leaf", 4, "--memory", "host,gpu"


@pytest.fixture
def simulate(fabscope, tmp_path):
    def run(*flags, name="run.h5"):
        done = fabscope("simulate", "-o", tmp_path / name, "--force", *flags)
        assert done.returncode != 2, done.stderr
        return tmp_path / name

    return run


def medians(verdict, test="write_bw"):
    return {rail["memory"]: rail["median"] for rail in verdict.json["rails"] if rail["test"] == test}


@pytest.mark.parametrize("memory", ["host,gpu", "gpu"])
@pytest.mark.parametrize(
    ("fault", "symptom", "cause"),
    [
        ("gpu-slow", "slow", ""),
        ("gpu-dead", "dead", "ACS"),
        ("gpu-narrow", "slow", "x8"),
        ("gpu-far", "slow", "socket"),
    ],
)
def test_a_path_is_named_with_its_gpu_and_cause(fabscope, simulate, memory, fault, symptom, cause):
    verdict = Verdict(fabscope, simulate(*BOTH[:-1], memory, "--fault", f"{fault}@cn0005/mlx5_1:1"))
    assert verdict.faults == [("gpu", symptom, "cn0005/mlx5_1:1")], verdict
    assert "0000:11:00.0" in verdict.findings[0]["evidence"] and cause in verdict.findings[0]["evidence"]
    assert verdict.drained_hosts == {"cn0005"}
    assert all(name.startswith("gpu.") for name in verdict.criteria("broken"))


@pytest.mark.parametrize("memory", ["host,gpu", "gpu"])
@pytest.mark.parametrize(
    ("fault", "symptom"), [("port-slow", "slow"), ("port-dead", "dead"), ("port-latency=3", "latency")]
)
def test_what_host_memory_shows_too_is_one_finding_of_the_port(fabscope, simulate, memory, fault, symptom):
    kind, _, severity = fault.partition("=")
    planted = f"{kind}@cn0005/mlx5_1:1" + (f"={severity}" if severity else "")
    verdict = Verdict(fabscope, simulate(*BOTH[:-1], memory, "--fault", planted))
    assert verdict.faults == [("port", symptom, "cn0005/mlx5_1:1")], verdict


@pytest.mark.parametrize("memory", ["host,gpu", "gpu"])
@pytest.mark.parametrize("fault", ["gpu-dead", "gpu-slow"])
@pytest.mark.parametrize(("target", "ports"), [("cn0003", 2), ("all", 24)])
def test_the_paths_of_a_host_or_of_all_are_one_finding(fabscope, simulate, memory, fault, target, ports):
    verdict = Verdict(fabscope, simulate(*BOTH[:-1], memory, "--fault", f"{fault}@{target}"))
    assert [(finding["kind"], len(finding["subjects"])) for finding in verdict.findings] == [("gpu", ports)], verdict


@pytest.mark.parametrize(("fault", "symptom"), [("gpu-far@all", "slow"), ("gpu-latency@all=20", "latency")])
def test_what_ails_every_gpu_alike_does_not_pass(fabscope, simulate, fault, symptom):
    verdict = Verdict(fabscope, simulate(*BOTH, "--fault", fault))
    assert {fault[:2] for fault in verdict.faults} == {("gpu", symptom)}, verdict


def test_without_link_rates_host_memory_is_the_gpus_standard(fabscope, simulate, tmp_path):
    exported = fabscope("export", simulate(*BOTH, "--fault", "gpu-slow@all=0.7")).stdout
    fabscope("import", "-", "-o", tmp_path / "again.h5", input=exported)
    assert Verdict(fabscope, tmp_path / "again.h5").kinds == {"gpu"}


@pytest.mark.parametrize("more", [("--fault", "fabric-slow=0.2"), ("--fault", "rail-slow@1=0.2"), ()])
def test_a_path_is_named_beside_a_slow_fabric_or_when_it_turns_slow_midway(fabscope, simulate, more):
    fault = "gpu-slow@cn0005/mlx5_1:1" + ("=0.6" if more else ",from=0.3s")
    verdict = Verdict(fabscope, simulate(*BOTH, "--fault", fault, *more))
    assert ("gpu", "slow", "cn0005/mlx5_1:1") in verdict.faults and "port" not in verdict.kinds, verdict


def test_gpus_that_no_run_measured_are_not_covered(fabscope, simulate, gpu_host):
    flags = "--host-tree", gpu_host[0].root
    some = simulate(*flags, "--hosts", 4, "--memory", "host,gpu", "--test", "send_lat", name="some.h5")
    not_covered = Verdict(fabscope, simulate(*flags, "--hosts", 12), some).json["notes"][-1]
    assert "16 GPUs" in not_covered and "bandwidth from GPU memory" in not_covered


def test_gen6_under_gen5_fills_its_links_only_from_the_gpu(fabscope, simulate, tmp_path):
    gen6_under_gen5(Tree(tmp_path / "tree"))
    flags = "--host-tree", tmp_path / "tree", "--hosts", 6
    verdict = Verdict(fabscope, simulate(*flags))
    assert verdict.result == "pass" and "GPU memory" in verdict.json["notes"][-1], verdict
    verdict = Verdict(fabscope, simulate(*flags, "--memory", "host,gpu"))
    assert verdict.result == "pass" and "PCIe" not in verdict.json["notes"][-1], verdict
    assert medians(verdict) == {"host": pytest.approx(440, rel=0.03), "cuda": pytest.approx(794, rel=0.03)}
    for target in "all", "cn0002/ib1:1":
        verdict = Verdict(fabscope, simulate(*flags, "--memory", "host,gpu", "--fault", f"gpu-slow@{target}=0.44"))
        assert verdict.result == "fail" and verdict.kinds == {"gpu"}, verdict
        assert verdict.findings[0]["measured"] == pytest.approx(440, rel=0.03)


def test_gpus_that_are_all_far_by_design_pass_and_one_slower_does_not(fabscope, simulate, tmp_path):
    tree = Tree(tmp_path / "tree")
    tree.device("ib0", tree.card(GEN4)[0], 200)
    tree.gpu(GEN4)
    flags = "--host-tree", tree.root, "--hosts", 6, "--memory", "host,gpu"
    assert Verdict(fabscope, simulate(*flags)).result == "pass"
    verdict = Verdict(fabscope, simulate(*flags, "--fault", "gpu-slow@cn0002=0.25"))
    assert verdict.faults == [("gpu", "slow", "cn0002/ib0:1")], verdict


def test_two_ports_on_one_gpu_take_turns(fabscope, simulate, tmp_path):
    tree = Tree(tmp_path / "tree")
    switch = tree.switch((64, 16))
    for name in "ib0", "ib1":
        tree.device(name, tree.card(GEN5, under=switch)[0], 400)
    tree.gpu(GEN5, under=switch)
    verdict = Verdict(fabscope, simulate("--host-tree", tree.root, "--hosts", 6, "--memory", "host,gpu"))
    assert verdict.result == "pass" and medians(verdict)["cuda"] > 380, verdict


def test_the_spec_demands_gpu_memory_and_limits_it(fabscope, simulate, tmp_path):
    spec = tmp_path / "spec.toml"
    spec.write_text("[bandwidth]\nmin_gbps = 380\n[gpu]\nmin_gbps = 350\nmax_us = 2.5\n")
    host_only = simulate(*BOTH[:-2], name="host.h5")
    verdict = Verdict(fabscope, host_only, "--spec", spec)
    assert verdict.criteria("unproven") == {
        "gpu.connected",
        "gpu.min_gbps",
        "gpu.max_us",
        "gpu.min_fraction_of_peers",
    }, verdict
    gpu_only = simulate(*BOTH[:-1], "gpu", name="gpu.h5")
    assert Verdict(fabscope, gpu_only, "--spec", spec).criteria("unproven") == {"bandwidth.min_gbps"}
    assert Verdict(fabscope, gpu_only, host_only, "--spec", spec).result == "pass"
    spec.write_text("[gpu]\nmax_us = 1.2\n")
    assert Verdict(fabscope, gpu_only, host_only, "--spec", spec).criteria("broken") == {"gpu.max_us"}


def test_memory_survives_export_and_import(fabscope, simulate, tmp_path):
    run = simulate(*BOTH[:-1], "host,rocm", "--fault", "gpu-slow@cn0005/mlx5_1:1")
    exported = fabscope("export", run).stdout
    assert {row["memory"] for row in csv.DictReader(io.StringIO(exported))} == {"host", "rocm"}
    assert fabscope("import", "-", "-o", tmp_path / "again.h5", input=exported).returncode == 0
    verdict = Verdict(fabscope, tmp_path / "again.h5")
    assert verdict.faults == [("gpu", "slow", "cn0005/mlx5_1:1")], verdict


def test_only_gpu_memory_needs_the_second_format(simulate):
    for memory, version in ("host", 1), ("host,gpu", 2):
        with h5py.File(simulate(*BOTH[:-1], memory)) as file:
            assert file.attrs["format_version"] == version


def test_a_gpu_fault_is_fixed_only_by_gpu_readings(fabscope, simulate):
    old = simulate(*BOTH, "--fault", "gpu-slow@cn0005/mlx5_1:1", name="old.h5")
    fault = [("gpu", "slow", "cn0005/mlx5_1:1")]
    unseen = json.loads(fabscope("diff", old, simulate(*BOTH[:-2]), "--json").stdout)
    assert (as_faults(unseen["unverified"]), unseen["fixed"], unseen["shifts"]) == (fault, [], [])
    repaired = json.loads(fabscope("diff", old, simulate(*BOTH), "--json").stdout)
    assert as_faults(repaired["fixed"]) == fault
    assert {shift["memory"] for shift in repaired["shifts"]} == {"cuda"}


def test_a_stopped_run_resumes_both_memories(fabscope, simulate):
    run = simulate(*BOTH, "--time-limit", "0.3s")
    assert fabscope("simulate", "-o", run, "--resume", *BOTH[:-2]).returncode == 0
    rows = [row for row in csv.DictReader(io.StringIO(fabscope("export", run).stdout)) if row["phase"] == "sweep"]
    cells = [(row["src"], row["dst"], row["test"], row["memory"]) for row in rows]
    assert len(cells) == len(set(cells)) == 12 * 11 * 2 * 2 * 2


def test_the_python_frames_and_the_report_keep_the_memories_apart(fabscope, simulate, repository, tmp_path):
    sys.path.insert(0, str(repository / "analysis/python"))
    from fabscope import open_run

    path = simulate(*BOTH, "--fault", "gpu-slow@cn0005/mlx5_1:1")
    with open_run(path) as run:
        assert set(run.measurements()["memory"]) == {"host", "cuda"}
        assert run.matrix("write_bw", 1).loc["cn0005/mlx5_1:1"].median() > 380
        assert run.matrix("write_bw", 1, memory="gpu").loc["cn0005/mlx5_1:1"].median() < 200
        assert run.endpoints["gpu_distance"].iloc[0] == "same_switch"
    with open_run(repository / "tests/data/format-1/finished.h5") as run:
        assert set(run.measurements()["memory"]) == {"host"}
    fabscope("report", path, "-o", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    data = json.loads(page.split('id="data">')[1].split("</script>")[0])
    assert [series["title"].endswith("GPU memory") for series in data["runs"][0]["series"]] == [
        False,
        False,
        True,
        True,
    ]


@pytest.fixture
def gpu_host(tmp_path):
    """Two switches, each with an adapter and a GPU."""
    tree = Tree(tmp_path / "tree")
    gpus = []
    for number in range(2):
        switch = tree.switch(GEN5)
        tree.device(f"ib{number}", tree.card(GEN5, under=switch)[0], 400)
        gpus.append(tree.gpu(GEN5, under=switch))
    return tree, gpus


def set_acs(bridge, control):
    """ACS is the second of its extended capabilities."""
    config = bytearray(4096)
    struct.pack_into("<I", config, 0x100, 0x148 << 20 | 0x0001)
    struct.pack_into("<IHH", config, 0x148, 0x1000D, 0x5F, control)
    (bridge / "config").write_bytes(config)


def doctor(fabscope, root, *flags):
    answer = json.loads(fabscope("doctor", "--json", "--sysfs-root", root, *flags).stdout)
    noted = {note.rpartition("[")[2][:-1] for note in answer["notes"] if "[gpu-" in note}
    return (
        answer,
        noted,
        {(finding["check"], finding["subjects"][0].partition("/")[2]) for finding in answer["findings"]},
    )


def test_the_doctor_finds_each_ports_gpu_and_says_what_it_may_not_read(fabscope, gpu_host):
    tree, gpus = gpu_host
    train(gpus[0], (2.5, 16))  # idle
    answer, noted, found = doctor(fabscope, tree.root, "--memory", "gpu")
    assert [port["gpu"]["pci_address"] for port in answer["ports"]] == [gpu.name for gpu in gpus]
    assert {(port["gpu"]["distance"], port["gpu"]["acs"]) for port in answer["ports"]} == {("same_switch", "unknown")}
    assert (noted, found) == ({"gpu-acs", "gpu-memory"}, set())


def test_the_doctor_sees_acs_the_iommu_and_a_narrow_link_and_a_capture_keeps_them(fabscope, gpu_host, tmp_path):
    tree, gpus = gpu_host
    write(tree.root / "module/nvidia_peermem")
    for number in range(2):
        set_acs(gpus[number].parent, 0)
        set_acs(tree.pci(f"ib{number}").parent, 0x1D if number == 0 else 0x01)
    write(tree.pci("ib0") / "iommu_group", type="DMA-FQ")
    train(gpus[1], (32, 8))
    _, noted, found = doctor(fabscope, tree.root, "--capture", tmp_path / "copy")
    assert (noted, found) == ({"gpu-acs", "gpu-iommu", "gpu-link"}, set())
    for root in tree.root, tmp_path / "copy":
        _, noted, found = doctor(fabscope, root, "--memory", "gpu")
        assert (noted, found) == ({"gpu-iommu"}, {("gpu-acs", "ib0:1"), ("gpu-link", "ib1:1")})


def test_the_doctor_sees_a_rail_without_a_near_gpu_and_a_gpu_without_a_driver(fabscope, gpu_host):
    tree, gpus = gpu_host
    write(gpus[1], class_="0x0b4000")
    write(gpus[0], uevent=f"DRIVER=nouveau\nPCI_SLOT_NAME={gpus[0].name}")
    _, noted, found = doctor(fabscope, tree.root, "--memory", "gpu")
    assert "gpu-distance" in noted and found == {("gpu-driver", "ib0:1"), ("gpu-driver", "ib1:1")}
