"""Kinds of machine, each with its right answer: through the doctor, and as a modelled cluster."""

import json

import h5py
import host_trees
import pytest
from host_trees import GEN3, GEN4, GEN5, SOUND_HOSTS, Tree, train, write
from verdicts import STATUS, port_faults

every_sound_host = pytest.mark.parametrize("build", SOUND_HOSTS)


@pytest.fixture
def tree(tmp_path):
    return Tree(tmp_path / "sys")


class Report:
    def __init__(self, result):
        self.json = json.loads(result.stdout)
        assert result.returncode == STATUS[self.json["verdict"]]
        self.ports = {port["device"]: port for port in self.json["ports"]}
        self.rails = [port["device"] for port in self.json["ports"] if port["rail"] is not None]
        self.findings = [(one["check"], one["subjects"][0].split("/")[-1]) for one in self.json["findings"]]

    def notes(self, check):
        return [note for note in self.json["notes"] if note.endswith(f"[{check}]")]


@pytest.fixture
def doctor(fabscope, tree, mpi_environment):
    def examine(*flags, root=tree.root):
        return Report(fabscope("doctor", "--json", "--sysfs-root", root, *flags, env=mpi_environment))

    return examine


@pytest.fixture
def cluster(cases, tree):
    """The verdict on 16 such hosts; `path` is its file."""

    def judge(*flags, hosts=16):
        path = cases.simulate(f"--hosts {hosts}", "--host-tree", tree.root, *flags)
        verdict = cases.analyze(path)
        verdict.path = path
        return verdict

    return judge


def column(path, name):
    """Of the first host's rails."""
    with h5py.File(path) as file:
        table = file["endpoints"]
        cells = table[name].asstr() if table[name].dtype.kind == "S" else table[name]
        rows = zip(table["host"].asstr()[:], table["rail"], cells[:])
        return [cell for host, rail, cell in rows if host == "cn0001" and rail >= 0]


def queue_pairs(path):
    with h5py.File(path) as file:
        return file["settings/plan"].attrs["queue_pairs"]


def every_host(device, hosts=16):
    return [f"cn{number:04}/{device}:1" for number in range(1, hosts + 1)]


@every_sound_host
def test_a_sound_host_passes_on_the_right_ports(build, tree, doctor, cluster):
    rails = build(tree)
    report = doctor()
    assert (report.findings, report.rails) == ([], rails)
    verdict = cluster()
    assert verdict.result == "pass", verdict
    assert column(verdict.path, "device") == rails


@every_sound_host
def test_a_port_a_quarter_below_what_it_can_do_is_named(build, tree, cluster):
    victim = f"cn0007/{build(tree)[-1]}:1"
    verdict = cluster(f"--fault=port-slow@{victim}=25%")
    assert verdict.faults == port_faults("slow", [victim]), verdict


@every_sound_host
def test_a_capture_is_judged_as_its_host_and_keeps_no_address(build, tree, doctor, tmp_path):
    build(tree)
    write(tree.root / "class/dmi/id", product_serial="SECRET")
    original = doctor("--capture", tmp_path / "saved")
    assert doctor(root=tmp_path / "saved").json == original.json
    saved = "".join(path.read_text() for path in (tmp_path / "saved").rglob("*") if path.is_file())
    assert not [secret for secret in ("SECRET", "b83f", "b8:3f", "0a4d", "8abc") if secret in saved]


def test_a_capture_keeps_no_address_that_is_part_of_a_name(tree, doctor, tmp_path):
    for number in range(2):
        tree.device(f"rocexb83fd20300c4000{number}", tree.card(GEN5)[0], 400, interface=f"enxb83fd2c4000{number}")
    doctor("--capture", tmp_path / "saved")
    for path in (tmp_path / "saved").rglob("*"):
        assert "b83f" not in path.name + (path.read_text() if path.is_file() else "")
    report = doctor(root=tmp_path / "saved")
    assert (report.findings, len(report.rails)) == ([], 2)


def test_a_capture_replaces_nothing(fabscope, tree, mpi_environment):
    host_trees.dual_port_card(tree)
    assert fabscope("doctor", "--capture", tree.root, "--sysfs-root", tree.root, env=mpi_environment).returncode == 2


@pytest.mark.parametrize("level", [0, 2, 4])
@pytest.mark.parametrize("trained", [(32, 8), GEN4])
def test_a_link_that_trained_low_is_named_anywhere_on_the_path(level, trained, tree, doctor, cluster):
    host_trees.gen6_under_gen5(tree)
    function = [tree.pci("ib1"), *tree.pci("ib1").parents][level]
    train(function, trained)
    report = doctor()
    assert report.findings == [("pcie-link", "ib1:1")]
    assert level == 0 or function.name in report.json["findings"][0]["evidence"]
    verdict = cluster(hosts=4)
    assert {name for one in verdict.findings for name in one["subjects"]} == set(every_host("ib1", 4)), verdict
    assert verdict.criterion("ports.link_and_slot") == "broken"


def test_a_shared_link_that_trained_low_is_named_for_both_ports(tree, doctor):
    host_trees.shared_switches(tree)
    train(tree.pci("ib2").parents[1], GEN3)
    assert doctor().findings == [("pcie-link", "ib2:1"), ("pcie-link", "ib3:1")]


@pytest.mark.parametrize("build", [host_trees.gen6_under_gen5, host_trees.gen6_in_gen5_slot])
def test_a_narrow_path_by_design_lowers_what_is_expected(build, tree, doctor, cluster):
    build(tree)
    report = doctor()
    assert report.ports["ib0"]["expected_gbps"] == pytest.approx(440, abs=2)
    assert report.notes("pcie-limit")
    assert "smi0" not in report.ports and "smi0" not in str(report.json["notes"])
    assert "beyond what PCIe" in cluster(hosts=4).json["notes"][-1]


@pytest.mark.parametrize(
    ("build", "turns"),
    [
        (host_trees.shared_switches, [0, 1, 0, 1]),
        (host_trees.dual_port_card, [0, 1]),
        (host_trees.split_card, [0, 1]),
        (host_trees.virtual_machine, [0, 0, 0, 0]),
    ],
)
def test_ports_that_share_a_link_take_turns(build, turns, tree, cluster):
    build(tree)
    assert column(cluster(hosts=4).path, "turn") == turns


def test_without_turns_a_shared_link_starves_its_ports(tree, cluster):
    host_trees.shared_switches(tree)
    assert cluster("--turns", "never").result == "fail"


@pytest.mark.parametrize("flags", ["--rails cross", "--pattern bisection -b", "--hosts-per-leaf 4 --pattern ring"])
def test_turns_hold_in_every_pattern(flags, tree, cluster):
    host_trees.shared_switches(tree)
    verdict = cluster(*flags.split())
    assert verdict.result == "pass", verdict


def test_a_split_card_is_one_cable(tree, doctor):
    host_trees.split_card(tree)
    report = doctor()
    assert report.ports["ib0"]["cable"] == report.ports["ib1"]["cable"]
    assert report.notes("shared-link")


def starve(hosts):
    return [f"--fault=host-starved@cn{number:04}=50%" for number in hosts]


def test_hosts_that_all_starve_are_a_note_only_where_the_tree_is_hidden(tree, cluster):
    host_trees.virtual_machine(tree)
    verdict = cluster(*starve(range(1, 17)))
    assert verdict.result == "pass", verdict
    assert column(verdict.path, "turn") == [0, 1, 0, 1]
    assert cluster(*starve([5])).faults == [("host", "slow", "cn0005")]

    for number in range(4):
        write(tree.pci(f"ib{number}").parent, vendor="0x8086", max_link_speed="16.0 GT/s PCIe", max_link_width=16)
    assert cluster(*starve(range(1, 17))).result == "fail"


def test_a_bond_is_held_to_one_member_and_each_member_is_checked(tree, doctor, cluster):
    host_trees.bonds_and_storage(tree)
    port = doctor().ports["roce1"]
    assert (port["rate_gbps"], port["expected_gbps"]) == (400, pytest.approx(196, abs=1))
    assert any("8 of 8 pairs of bonds" in note for note in cluster(hosts=4).json["notes"])
    assert "slow members of bonds" in cluster("--qp", "4", hosts=8).json["notes"][-1]
    tree.interface("eth1b", 200, up=False)
    tree.interface("eth2a", 100)
    assert doctor().findings == [("bond-member", "roce1:1"), ("bond-member", "roce2:1")]


@pytest.mark.parametrize(
    ("build", "gbps", "slower"),
    [(host_trees.bonds_and_storage, 370, "roce1"), (host_trees.split_card, 190, "ib1")],
)
def test_a_specs_bandwidth_is_that_of_a_whole_bond_or_cable(build, gbps, slower, tree, cluster, cases, tmp_path):
    def judge(least, *flags):
        spec = tmp_path / "spec.toml"
        spec.write_text(f"[bandwidth]\nmin_gbps = {least}\nmin_loaded_gbps = {least / 2}\n")
        return cases.analyze(cluster("-b", *flags, hosts=8).path, "--spec", spec)

    build(tree)
    assert judge(gbps).result == "pass"
    assert judge(gbps, f"--fault=port-slow@cn0003/{slower}:1=8%").criterion("bandwidth.min_gbps") == "broken"
    assert judge(gbps * 1.2).criterion("bandwidth.min_gbps") == "broken"


def test_a_bond_whose_slot_cannot_carry_the_specs_bandwidth_fails(tree, cluster, cases, tmp_path):
    tree.bond(0, 200)
    write(tree.pci("roce0").parent, max_link_speed="16.0 GT/s PCIe")
    train(tree.pci("roce0"), GEN4)
    (tmp_path / "spec.toml").write_text("[bandwidth]\nmin_gbps = 350\n")
    sound = cluster(hosts=4)
    assert sound.result == "pass"
    assert cases.analyze(sound.path, "--spec", tmp_path / "spec.toml").criterion("bandwidth.min_gbps") == "broken"


@pytest.mark.parametrize(("dark", "bonds", "rails"), [(4, 1, "ib"), (8, 2, "ib"), (2, 4, "roce")])
def test_infiniband_that_is_off_is_not_passed_over_for_fast_storage(dark, bonds, rails, tree, doctor, cluster):
    for number in range(dark):
        write(tree.device(f"ib{number}", tree.card(GEN5)[0], 10, "DARK", up=False), phys_state="2: Polling")
    for number in range(bonds):
        tree.bond(number, 200)
    assert doctor().rails == host_trees.names(rails, dark if rails == "ib" else bonds)
    assert cluster(hosts=4).result == ("fail" if rails == "ib" else "pass")


def test_leaving_out_more_than_is_measured_is_no_pass_unless_ports_are_named(tree, cluster):
    tree.device("ib0", tree.card(GEN5)[0], 200)
    tree.device("roce0", tree.card(GEN5)[0], 300, "OTHER", "eth0")
    verdict = cluster(hosts=4)
    assert (verdict.result, verdict.criteria("unproven")) == ("incomplete", {"cluster.measured_bandwidth"})
    assert cluster("--device", "ib0", hosts=4).result == "pass"


@pytest.mark.parametrize("pattern", ["all-pairs", "sample", "bisection"])
def test_separate_fabrics_are_named_and_crossed_only_within_each(pattern, tree, cluster):
    host_trees.storage_fabric(tree)
    verdict = cluster("--rails", "cross", "--pattern", pattern, hosts=8)
    assert verdict.result == "pass", verdict
    assert column(verdict.path, "fabric") == [0, 0, 0, 1, 1]
    assert any("2 separate fabrics" in note for note in verdict.json["notes"])


def test_a_slow_storage_fabric_is_not_laid_to_the_other(tree, cluster):
    host_trees.storage_fabric(tree)
    verdict = cluster("--rails", "cross", "--fault=rail-slow@3=25%", "--fault=rail-slow@4=25%", hosts=8)
    assert verdict.faults == [("rail", "slow", *every_host(device, 8)) for device in ("ib3", "ib4")], verdict


def test_a_dead_rail_is_no_fabric_of_its_own(tree, cluster):
    host_trees.storage_fabric(tree)
    verdict = cluster("--fault=rail-dead@1", hosts=8)
    assert verdict.faults == [("rail", "dead", *every_host("ib1", 8))]
    assert column(verdict.path, "fabric") == [0, 0, 0, 1, 1]


def test_omni_path_is_held_only_to_its_peers(tree, cluster):
    tree.device("hfi1_0", tree.card(GEN3)[0], 100)
    assert cluster("--qp-gbps", "50").result == "pass"
    victim = "cn0003/hfi1_0:1"
    assert cluster(f"--fault=port-slow@{victim}=25%").faults == port_faults("slow", [victim])


def test_a_virtual_function_without_a_guid_needs_no_cable(tree, doctor):
    port = tree.device("ib0", tree.function(tree.root / "devices/pci0001:00", "0001:00:00.0", (0, 0)), 200)
    write(port, state="1: DOWN", lid="0xffff")
    write(port / "gids", _0="fe80" + ":0000" * 7)
    write(port.parents[1], node_guid="0000:0000:0000:0000")
    assert doctor().findings == [("no-guid", "ib0:1")]


def test_errors_since_boot_and_fdr10_are_notes(tree, doctor):
    write(tree.device("ib0", tree.card(GEN3)[0], 40) / "counters", link_downed=1, port_xmit_wait=2**32 - 1)
    write(tree.device("ib1", tree.card(GEN3)[0], 40) / "counters", link_downed=57, symbol_error=65535)
    report = doctor()
    (note,) = report.notes("old-errors")
    assert all(word in note for word in ("ib1", "57", "symbol_error")) and "ib0" not in note
    assert report.notes("link-below-chip") and not report.findings


def test_calibration_finds_the_queue_pairs_that_fill_a_link(cases):
    for limit, wanted in (400, 1), (304, 2), (110, 4):
        path = cases.simulate(f"--hosts 8 --qp-gbps {limit}")
        assert (cases.status, queue_pairs(path)) == (0, wanted)
    path = cases.simulate("--hosts 8 --qp-gbps 304 --qp 1")
    assert (cases.status, queue_pairs(path)) == (STATUS["incomplete"], 1)


def test_calibration_does_not_excuse_a_slow_fabric(cases):
    path = cases.simulate("--hosts 8 --qp-gbps 400 --fault fabric-slow=20%")
    assert (cases.status, queue_pairs(path)) == (STATUS["fail"], 1)


def test_a_dry_run_and_a_resumed_run_respect_the_calibration(fabscope, tree, tmp_path):
    host_trees.shared_switches(tree)
    command = ["simulate", "--host-tree", tree.root, "--hosts", 16, "-o", tmp_path / "run.h5"]
    assert "2 turns" in fabscope(*command, "--dry-run").stdout
    stopped = fabscope(*command, "--qp-gbps", 120, "--time-limit", "200ms")
    assert stopped.returncode == STATUS["incomplete"] and "chose 2 queue pairs" in stopped.stderr
    assert "chose 2 queue pairs" in fabscope(*command, "--resume", "--dry-run").stdout
    for flags in ("--qp", 1), ("--turns", "never"):
        assert fabscope(*command, "--resume", *flags).returncode == 2
    assert fabscope(*command, "--resume").returncode == 0
    assert (queue_pairs(tmp_path / "run.h5"), column(tmp_path / "run.h5", "turn")) == (2, [0, 1, 0, 1])
