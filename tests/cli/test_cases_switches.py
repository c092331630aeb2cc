"""What the cabling and the switches' counters show, with and without traffic."""

import json
import re
from collections import Counter

import pytest
from cases import SAMPLES, port

ADAPTIVE = "--hosts 32 --hosts-per-leaf 8 --routing adaptive"
UPLINK = "leaf-r0-01:11"


def edited(text, switch, number, edit):
    """ibnetdiscover's text with `edit` applied to both lines of the cable on a switch's port."""
    records = text.split("\n\n")
    own = next(record for record in records if re.search(rf'^Switch.*# "{switch}"', record, re.MULTILINE))
    own_id = re.search(r'^Switch\s+\d+\s+"([^"]+)"', own, re.MULTILINE)[1]
    line = re.search(rf"^\[{number}\].*\n?", own, re.MULTILINE)[0]
    back = re.search(rf'^\[\d+\][^"\n]*"{own_id}"\[{number}\].*\n?', text, re.MULTILINE)[0]
    return text.replace(line, edit(line)).replace(back, edit(back))


@pytest.fixture
def topology(cases):
    """ibnetdiscover's text of four leaves of eight hosts under eight spines."""
    path = cases.new_path(".topo")
    cases.simulate("--hosts 32 --hosts-per-leaf 8 --pattern ring --no-retest", "--save-topology", path)
    return path.read_text()


def without_traffic(cases, *sources, flags=()):
    path = cases.new_path(".h5")
    result = cases.fabscope("import", *sources, "-o", path)
    assert result.returncode == 0, result.stderr
    return cases.analyze(path, *flags)


def places(verdict):
    return sorted((one["kind"], one["symptom"], one.get("place") or one["subjects"][0]) for one in verdict.findings)


def test_a_hosts_cables_on_each_others_rails(cases):
    by_run = cases.judge("", "--topology", SAMPLES / "swapped-rails.topo")
    assert [fault[:2] for fault in by_run.faults] == [("miscabled", "config")] * 2, by_run
    assert len(by_run.drained_hosts) == 1
    assert without_traffic(cases, SAMPLES / "swapped-rails.topo").faults == by_run.faults


def test_ports_without_a_lid(cases):
    expected = [("port", "config", f"h{host:02}/mlx5_0:1") for host in range(1, 32, 4)]
    for verdict in (
        cases.judge("", "--topology", SAMPLES / "no-lid.topo"),
        without_traffic(cases, SAMPLES / "no-lid.topo"),
    ):
        assert (verdict.faults, verdict.criterion("switches.lids")) == (expected, "broken"), verdict


@pytest.mark.parametrize("rate", ["1xSDR", "2xNDR", "4xHDR"])
def test_an_uplink_that_trained_low(cases, topology, rate):
    file = cases.write(edited(topology, "leaf-r0-01", 11, lambda line: line.replace("4xNDR", rate)), ".topo")
    for verdict in (cases.judge("", "--topology", file), without_traffic(cases, file)):
        assert places(verdict) == [("link", "slow", "leaf-r0-01 port 11 - spine-r0-02 port 2")], verdict


@pytest.mark.parametrize("rate", ["1xNDR", "2xNDR", "4xSDR"])
def test_a_spine_whose_cables_all_trained_far_too_low(cases, topology, rate):
    for number in range(1, 5):
        topology = edited(topology, "spine-r0-02", number, lambda line: line.replace("4xNDR", rate))
    verdict = without_traffic(cases, cases.write(topology, ".topo"))
    assert [place[:2] for place in places(verdict)] == [("link", "slow")] * 4, verdict


def test_cables_are_held_to_the_rate_that_they_once_had(cases, topology):
    later = topology
    for number in range(1, 5):
        later = edited(later, "spine-r0-02", number, lambda line: line.replace("4xNDR", "4xHDR"))
    before, after = cases.write(topology, ".topo"), cases.write(later, ".topo")
    assert without_traffic(cases, after).result == "pass"
    assert [place[:2] for place in places(without_traffic(cases, before, after))] == [("link", "slow")] * 4


def test_the_cable_of_an_adapter_that_replaced_another(cases, topology):
    guid = re.search(r'^\[1\]\s+"H-0*([0-9a-f]+)"', topology, re.MULTILINE)[1]
    later = edited(topology, "leaf-r0-00", 1, lambda line: line.replace("4xNDR", "1xNDR")).replace(
        guid, "abc" + guid[3:]
    )
    verdict = without_traffic(cases, cases.write(topology, ".topo"), cases.write(later, ".topo"))
    assert verdict.faults == [("port", "slow", port(1))], verdict


def test_a_retest_must_read_the_switches_again(cases):
    flags = f"{ADAPTIVE} --fault cable-errors"
    first = cases.simulate(flags, "--survey")
    refused = cases.fabscope("simulate", *flags.split(), "--retest", first, "-o", cases.new_path(".h5"))
    assert (refused.returncode, "--survey" in refused.stderr) == (2, True), refused
    assert cases.judge(flags, "--survey", "--retest", first).result == "fail"
    assert cases.judge(ADAPTIVE, "--survey", "--retest", first).result == "pass"


def test_one_missing_uplink_of_eight(cases, topology):
    file = cases.write(edited(topology, "leaf-r0-01", 11, lambda line: ""), ".topo")
    verdict = without_traffic(cases, file)
    assert verdict.faults == [("group", "slow", *(port(host) for host in range(9, 17)))], verdict
    assert (verdict.findings[0]["measured"], verdict.findings[0]["expected"]) == (7, 8)
    with_both = without_traffic(cases, cases.write(topology, ".topo"), file)
    assert places(with_both) == [("link", "dead", "leaf-r0-01 port 11 - spine-r0-02 port 2")], with_both


@pytest.mark.parametrize(
    ("cut", "expected"),
    [
        ({2: range(3, 9)}, {"spine-r0-02": 2}),
        ({2: range(3, 9), 0: [1]}, {"spine-r0-00": 7, "spine-r0-02": 2}),
        ({2: range(3, 9), 0: [2]}, {"spine-r0-00": 7, "spine-r0-02": 2}),
        ({2: range(3, 6), 3: range(6, 9)}, {"spine-r0-02": 5, "spine-r0-03": 5}),
    ],
)
def test_spines_that_many_leaves_do_not_reach(cases, cut, expected):
    path = cases.new_path(".topo")
    cases.simulate("--hosts 64 --hosts-per-leaf 8 --pattern ring --no-retest", "--save-topology", path)
    text = path.read_text()
    for spine, numbers in cut.items():
        for number in numbers:
            text = edited(text, f"spine-r0-0{spine}", number, lambda line: "")
    verdict = without_traffic(cases, cases.write(text, ".topo"))
    assert {one["place"]: (one["measured"], one["expected"]) for one in verdict.findings} == {
        spine: (cables, 8) for spine, cables in expected.items()
    }, verdict


def test_a_leaf_without_uplinks_does_not_meet_the_specs_ratio(cases, topology):
    for number in range(9, 17):
        topology = edited(topology, "leaf-r0-01", number, lambda line: "")
    spec = cases.write("[fabric]\noversubscription = 1\n")
    verdict = without_traffic(cases, cases.write(topology, ".topo"), flags=("--spec", spec))
    assert verdict.result != "pass" and verdict.criterion("fabric.oversubscription") != "met", verdict


@pytest.mark.parametrize(("ratio", "criterion"), [(1, "broken"), (2, "met")])
def test_the_uplinks_are_counted_against_the_specs_ratio(cases, ratio, criterion):
    path = cases.new_path(".topo")
    cases.simulate("--hosts 32 --hosts-per-leaf 8 --oversubscription 2 --pattern ring", "--save-topology", path)
    verdict = without_traffic(cases, path, flags=("--spec", cases.write(f"[fabric]\noversubscription = {ratio}\n")))
    assert verdict.criterion("fabric.oversubscription") == criterion, verdict
    assert len(verdict.findings) == (criterion == "broken")


def mesh(neighbours_of, count, rate_of=lambda one, other: "4xHDR", idle=()):
    """ibnetdiscover's text of switches with two hosts each, or none if idle."""
    ports = {switch: sorted(neighbours_of(switch)) for switch in range(count)}
    records = []
    for switch, others in ports.items():
        lines = [f'Switch 36 "S-{switch + 1:016x}" # "sw{switch}" base port 0 lid {switch + 1} lmc 0']
        for number in () if switch in idle else (1, 2):
            guid = 0x1000 + 2 * switch + number
            lines.append(f'[{number}] "H-{guid:016x}"[1]({guid:x}) # "n{guid} mlx5_0" lid {guid} 4xHDR')
            records.append(
                f'Ca 1 "H-{guid:016x}" # "n{guid} mlx5_0"\n'
                f'[1]({guid:x}) "S-{switch + 1:016x}"[{number}] # lid {guid} lmc 0 "sw{switch}" lid {switch + 1} 4xHDR'
            )
        for number, other in enumerate(others, 3):
            far = f'"S-{other + 1:016x}"[{3 + ports[other].index(switch)}]'
            lines.append(f'[{number}] {far} # "sw{other}" lid {other + 1} {rate_of(switch, other)}')
        records.append("\n".join(lines))
    return "\n\n".join(records) + "\n"


def torus(switch):
    row, column = divmod(switch, 4)
    return {(row + step) % 4 * 4 + column for step in (1, 3)} | {row * 4 + (column + step) % 4 for step in (1, 3)}


def dragonfly(switch):
    return {other for other in range(16) if other != switch and (other // 4 == switch // 4 or other % 4 == switch % 4)}


DESIGNS = {
    "torus": mesh(torus, 16),
    "torus with an idle switch": mesh(torus, 16, idle={5}),
    "dragonfly": mesh(dragonfly, 16, lambda one, other: "4xHDR" if one // 4 == other // 4 else "4xEDR"),
    **{
        name: (SAMPLES / f"{name}.topo").read_text()
        for name in ("hosts-on-spines", "half-edr-half-hdr", "slower-storage")
    },
}


@pytest.mark.parametrize("name", DESIGNS)
def test_a_design_is_no_fault(cases, name):
    verdict = without_traffic(cases, cases.write(DESIGNS[name], ".topo"))
    assert (verdict.result, verdict.good_hosts) == ("pass", set()), verdict


def wired(hosts, cables, chips=None, split=()):
    """ibnetdiscover's text. `hosts` has (switch, rate) for each, and `cables` (switch, switch, rate)."""
    names = sorted({host[0] for host in hosts} | {end for cable in cables for end in cable[:2]})
    ids = {name: f'"S-{number + 1:016x}"' for number, name in enumerate(names)}
    lines = {name: [] for name in names}
    records = []
    for guid, (switch, rate) in enumerate(hosts, 0x100):
        number = len(lines[switch]) + 1
        lines[switch].append(f'[{number}] "H-{guid:016x}"[1]({guid:x}) # "n{guid} mlx5_0" lid {guid} {rate}')
        records.append(
            f'devid={(chips or {}).get("hosts", 0):#x}\nCa 1 "H-{guid:016x}" # "n{guid} mlx5_0"\n'
            f'[1]({guid:x}) {ids[switch]}[{number}] # lid {guid} lmc 0 "{switch}" lid 0 {rate}'
        )
    for one, other, rate in cables:
        near, far = len(lines[one]) + 1, len(lines[other]) + 1
        lines[one].append(f'[{near}] {ids[other]}[{far}] # "{other}" lid 0 {rate}')
        lines[other].append(f'[{far}] {ids[one]}[{near}] # "{one}" lid 0 {rate}')
    for name in names:
        ports = 81 if name in split else 41
        head = f'devid={(chips or {}).get(name, 0):#x}\nSwitch {ports} {ids[name]} # "{name}" base port 0 lid 0 lmc 0'
        records.append("\n".join([head, *lines[name]]))
    return "\n\n".join(records) + "\n"


LEAVES = ["a", "b", "c", "d"]
HOSTS = [(leaf, "4xHDR") for leaf in LEAVES for _ in range(8)]
UPLINKS = [(leaf, spine, "4xHDR") for leaf in LEAVES for spine in "st" for _ in range(4)]


@pytest.mark.parametrize("chips", [None, {"old": 0xCB20}])
def test_an_older_leaf_has_its_own_uplinks(cases, chips):
    hosts, uplinks = HOSTS + [("old", "4xEDR")] * 6, [("old", spine, "4xEDR") for spine in "sstt"]
    assert without_traffic(cases, cases.write(wired(hosts, UPLINKS + uplinks, chips), ".topo")).result == "pass"
    assert without_traffic(cases, cases.write(wired(hosts, UPLINKS + uplinks[1:], chips), ".topo")).result == "fail"


def test_a_small_switch_between_leaves_is_no_spine(cases):
    hosts = HOSTS + [("edge", "4xHDR")] * 6 + [("far", "4xHDR")] * 12
    cables = UPLINKS + [(leaf, "edge", "4xHDR") for leaf in ("a", "b", "c", "far")]
    assert without_traffic(cases, cases.write(wired(hosts, cables), ".topo")).result == "pass"


@pytest.mark.parametrize("count", [1, 2, 8])
def test_hosts_far_below_any_generation_are_slow(cases, count):
    verdict = without_traffic(cases, cases.write(wired([("a", "4xSDR")] * count + HOSTS[count:], UPLINKS), ".topo"))
    assert [fault[:2] for fault in verdict.faults] == [("port", "slow")] * count, verdict


@pytest.mark.parametrize(("narrow", "result"), [(2, "fail"), (8, "incomplete"), (31, "incomplete"), (32, "pass")])
def test_where_most_adapters_have_two_lanes_the_spec_must_say(cases, narrow, result):
    hosts = [(leaf, "2xHDR" if index < narrow else rate) for index, (leaf, rate) in enumerate(HOSTS)]
    file = cases.write(wired(hosts, UPLINKS, {"hosts": 0x101B}), ".topo")
    assert without_traffic(cases, file).result == result
    for gbps, by_spec in (100, "pass"), (200, "fail"):
        spec = cases.write(f"[ports]\nlink_gbps = {gbps}\n", ".toml")
        assert without_traffic(cases, file, flags=("--spec", spec)).result == by_spec


def test_a_split_leaf_of_two_lane_adapters_is_a_design(cases):
    hosts = [(leaf, "2xHDR" if leaf == "a" else rate) for leaf, rate in HOSTS]
    assert without_traffic(cases, cases.write(wired(hosts, UPLINKS, split="a"), ".topo")).result == "pass"


@pytest.mark.parametrize(
    ("rates", "split", "slow"),
    [
        (["2xHDR"] * 2, "a", []),
        (["2xHDR"] * 2, "", [256, 257]),
        (["2xHDR", "2xHDR", "2xHDR", "1xHDR"], "a", [259]),
        (["2xHDR", "2xHDR", "2xHDR"], "a", [258]),
        (["2xHDR"] * 5 + ["2xEDR"] + ["2xHDR"] * 2, "a", [261]),
        (["2xHDR"] * 4 + ["2xEDR"] + ["2xHDR"] * 27, "abcd", [260]),
        (["2xHDR"] * 4 + ["2xEDR"] + ["2xHDR"] * 27, "", [260]),
        (["4xHDR"] * 5 + ["2xHDR"], "a", [261]),
        (["4xHDR"] * 4 + ["2xHDR"], "a", [260]),
    ],
)
def test_two_hosts_on_one_split_cable_are_a_design(cases, rates, split, slow):
    hosts = [("a", rate) for rate in rates] + HOSTS[len(rates) :]
    verdict = without_traffic(cases, cases.write(wired(hosts, UPLINKS, {"hosts": 0x101B}, split), ".topo"))
    assert verdict.faults == [("port", "slow", f"n{guid}/mlx5_0:1") for guid in slow], verdict
    assert verdict.result == ("fail" if slow else "pass"), verdict


def test_a_slower_lane_is_no_split_where_the_chip_is_unknown(cases):
    hosts = [(leaf, "2xEDR" if index == 12 else "2xHDR") for index, (leaf, _) in enumerate(HOSTS)]
    verdict = without_traffic(cases, cases.write(wired(hosts, UPLINKS, split="abcd"), ".topo"))
    assert verdict.faults == [("port", "slow", "n268/mlx5_0:1")], verdict


def test_two_lanes_beside_four_are_unproven_on_a_leaf_of_split_cables(cases):
    hosts = [("a", "2xHDR")] * 6 + [("a", "4xHDR"), ("a", "2xHDR")] + HOSTS[8:]
    file = cases.write(wired(hosts, UPLINKS, {"hosts": 0x101B}, "a"), ".topo")
    assert without_traffic(cases, file).result == "incomplete"


def test_no_design_excuses_a_leaf_that_lost_most_of_its_uplinks(cases):
    hosts = HOSTS + [(leaf, "4xEDR") for leaf in "xy" for _ in range(12)]
    cables = UPLINKS + [("x", spine, "4xEDR") for spine in "sssttt"] + [("y", spine, "4xEDR") for spine in "st"]
    older = wired(hosts, cables, {"x": 0xCB20, "y": 0xCB20})
    cables = [(leaf, "core", "4xHDR") for leaf in "aaaabbbbc"]
    busy_core = wired([(name, "4xHDR") for name in [*"abc" * 16, *["core"] * 12]], cables)
    for text in older, busy_core:
        assert [fault[:2] for fault in without_traffic(cases, cases.write(text, ".topo")).faults] == [("group", "slow")]


def test_two_hosts_with_one_lid(cases):
    verdict = without_traffic(cases, cases.write(wired(HOSTS, UPLINKS).replace("lid 270 ", "lid 256 "), ".topo"))
    assert verdict.faults == [("port", "config", f"n{guid}/mlx5_0:1") for guid in (256, 270)], verdict


def test_a_listing_with_a_failed_query_is_not_whole(cases, topology):
    failed = "src/query_smp.c:195; umad (DR path slid 0; dlid 0; 0,1,21 Attr 0x11:0) bad status 110; timed out\n"
    verdict = without_traffic(cases, cases.write(failed + topology, ".topo"))
    assert (verdict.result, verdict.criterion("switches.surveyed")) == ("incomplete", "unproven"), verdict


@pytest.mark.parametrize("kind", ["cable-slow", "cable-dead", "cable-narrow", "cable-errors"])
@pytest.mark.parametrize("routing", ["adaptive", "static"])
def test_a_survey_names_the_cable(cases, kind, routing):
    verdict = cases.judge(f"--hosts 32 --hosts-per-leaf 8 --routing {routing} --survey --fault {kind}@{UPLINK}")
    assert (verdict.faults, verdict.drained_hosts) == (cases.planted, set()), verdict


def test_a_sound_fabric_with_old_errors_passes(cases):
    verdict = cases.judge(f"{ADAPTIVE} --rough --survey")
    assert verdict.result == "pass", verdict
    assert {"switches.errors", "switches.cable_shares"} <= verdict.criteria("met")


def test_a_fault_on_a_cable_that_the_run_does_not_use_is_no_finding(cases, topology):
    narrow = cases.write(edited(topology, "leaf-r0-03", 11, lambda line: line.replace("4xNDR", "1xNDR")), ".topo")
    run = cases.simulate("--hosts 16 --hosts-per-leaf 8")
    assert cases.analyze(run, "--topology", narrow).findings == []


def test_a_survey_of_another_fabric_is_refused(cases):
    other = cases.new_path(".h5")
    assert cases.fabscope("import", SAMPLES / "hosts-on-spines.topo", "-o", other).returncode == 0
    run = cases.simulate("--hosts 4")
    for inputs in ((run, other), (run, "--topology", other), (other, cases.simulate("--hosts 4 --survey"))):
        result = cases.fabscope("analyze", *inputs)
        assert (result.returncode, "another fabric" in result.stderr) == (2, True), result


def test_a_cable_is_not_fixed_by_leaving_the_survey_out(cases):
    before = cases.simulate(f"{ADAPTIVE} --survey --fault cable-errors")
    unseen = json.loads(
        cases.fabscope("diff", before, cases.simulate(f"{ADAPTIVE} --fault cable-errors"), "--json").stdout
    )
    mended = json.loads(cases.fabscope("diff", before, cases.simulate(f"{ADAPTIVE} --survey"), "--json").stdout)
    assert (len(unseen["fixed"]), len(mended["fixed"])) == (0, 1)


def test_a_ports_finding_says_where_its_cable_goes(cases):
    plan = cases.write("host,device,switch,switch port,location\ncn0003,mlx5_0,leaf-r0-00,3,rack 12\n", ".csv")
    fault = f"--hosts 8 --fault port-slow@{port(3)}"
    for flags in ("", "--disclose topology", "--survey"):
        (finding,) = cases.judge(f"{fault} {flags}", "--cabling", plan).findings
        assert "leaf-r0-00 port 3" in finding["advice"] and "cn0003 is at rack 12" in finding["advice"], flags


def test_the_report_marks_the_faulty_cable_at_both_switches(cases):
    page = cases.new_path(".html")
    cases.fabscope("report", cases.simulate(f"{ADAPTIVE} --survey --fault cable-dead@{UPLINK}"), "-o", page)
    marked = re.findall(r'switch faulty"><details><summary>([^<]+)', page.read_text())
    assert marked == ["spine-r0-02", "leaf-r0-01"]


def test_real_leaves_that_lack_uplinks_and_a_host_with_swapped_cables(cases, shared_data):
    verdict = without_traffic(cases, shared_data / "topologies" / "topograph-example.out")
    counts = sorted((one["measured"], one["expected"]) for one in verdict.findings if one["kind"] == "group")
    assert counts == [(count, 18) for count in (14, 15, 15, 16, 16, 16, 16, 16, 16, 16, 17, 17)], verdict
    assert [fault for fault in verdict.faults if fault[0] != "group"] == [
        ("miscabled", "config", f"b08-p1-dgx-08-c01/HCA-{adapter}:1") for adapter in (5, 6)
    ]


def test_the_real_tools_files_give_their_truths(cases, shared_data):
    files = [shared_data / "switches" / f"{name}.txt" for name in ("ibnetdiscover", "iblinkinfo", "ibqueryerrors")]
    narrow, slow = "leaf-r0-01 port 5 - spine-00 port 2", "leaf-r0-02 port 6 - spine-01 port 3"
    assert places(without_traffic(cases, files[0])) == [("link", "slow", narrow), ("link", "slow", slow)]
    later = [
        ("link", "dead", slow),
        ("link", "errors", narrow),
        ("port", "errors", "node14/standin0:1"),
        ("port", "flapping", "node13/standin0:1"),
    ]
    assert places(without_traffic(cases, *files)) == later
    assert places(without_traffic(cases, *files[1:])) == later


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("topologies/loginoff.topo", [("group", "slow", "under ib1")]),
        ("topologies/psmn-X5.topofile", []),
        ("topologies/ufm-lab-small.txt", []),
        ("routed/avakas", [("port", "slow", "node008/HCA-1:1")]),
        ("routed/fat-tree-128x2", []),
    ],
)
def test_real_fabrics_give_only_what_their_files_bear_out(cases, shared_data, name, expected):
    assert places(without_traffic(cases, shared_data / name)) == expected


def test_a_real_fabric_of_three_levels(cases, shared_data):
    findings = without_traffic(cases, shared_data / "topologies" / "selene-compute.txt").findings
    counts = Counter((one["kind"], one["measured"], one["expected"]) for one in findings)
    assert counts == {("group", 19, 20): 13, ("switch", 13, 14): 14, ("switch", 12, 14): 1}
