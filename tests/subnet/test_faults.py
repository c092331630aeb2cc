"""Each fault of a live subnet is named, and nothing beside it."""

import pytest
from subnet import fat_tree
from verdicts import Verdict

CABLE = "leaf2 port 5 - spine2 port 2"


@pytest.fixture
def named(fabscope):
    """named(files...) gives each finding's kind, symptom and place, with a cable's ends in the order of their names."""

    def place_of(finding):
        return " - ".join(sorted(finding["place"].split(" - "))) if finding.get("place") else finding["subjects"][0]

    def findings(*inputs):
        return sorted((one["kind"], one["symptom"], place_of(one)) for one in Verdict(fabscope, *inputs).findings)

    return findings


def set_counter(subnet, switch, port, counter, value):
    subnet.say(f'PerformanceSet "{switch}"[{port}] {counter}={value}')


def test_a_sound_subnet_passes(subnet, fabscope):
    before = subnet.survey()
    assert subnet.last_survey.returncode == 0, subnet.last_survey.stdout
    verdict = Verdict(fabscope, before, subnet.survey())
    assert {"switches.errors", "switches.routes", "cabling.links_up"} <= verdict.criteria("met")
    assert (verdict.result, verdict.good_hosts) == ("pass", set()), verdict


def test_errors_count_in_one_survey_and_between_two(subnet, named):
    before = subnet.survey()
    set_counter(subnet, "spine2", 2, "PortCounters.SymbolErrorCounter", 1234)
    after = subnet.survey()
    assert subnet.last_survey.returncode == 1
    assert named(after) == named(before, after) == named(after, before) == [("link", "errors", CABLE)]
    assert named(after, subnet.survey()) == []


def test_a_counter_at_its_maximum_proves_nothing(subnet, fabscope):
    set_counter(subnet, "spine2", 2, "PortCounters.SymbolErrorCounter", 65535)
    verdict = Verdict(fabscope, subnet.survey(), subnet.survey())
    assert (verdict.result, verdict.criterion("switches.errors")) == ("incomplete", "unproven"), verdict


def test_a_leaf_that_is_lost_between_two_surveys(subnet, named):
    before = subnet.survey()
    subnet.say('Unlink "leaf3"')
    subnet.route()
    assert named(before, subnet.survey()) == [("switch", "dead", "leaf3")]


def test_a_cable_that_carried_far_less_than_its_siblings(start_subnet, named):
    subnet = start_subnet(fat_tree(spines=4))
    before = subnet.survey()
    for leaf in range(1, 5):
        for port in range(4, 8):
            words = 10**9 if (leaf, port) == (2, 5) else 10**10
            set_counter(subnet, f"leaf{leaf}", port, "PortCountersExtended.PortXmitData", words)
    assert named(before, subnet.survey()) == [("link", "slow", CABLE)]


@pytest.mark.parametrize("rate", ["2xHDR", "4xEDR"])
def test_a_narrow_or_slow_cable(start_subnet, named, rate):
    subnet = start_subnet(fat_tree(rates={("leaf2", 5): rate, ("leaf3", 1): rate}))
    assert named(subnet.survey()) == [("link", "slow", CABLE), ("port", "slow", "cn7/mlx5_0:1")]


def test_a_pulled_cable_and_one_put_back(subnet, named):
    before = subnet.survey()
    subnet.say('Unlink "leaf2"[5]')
    pulled = subnet.survey()
    assert named(pulled) == named(before, pulled) == named(pulled, "--topology", before) == [("link", "dead", CABLE)]
    subnet.say('ReLink "leaf2"[5]')
    assert named(subnet.survey()) == [("link", "config", CABLE)]
    subnet.route()
    assert named(subnet.survey()) == []


def test_a_hosts_cable_is_pulled(subnet, named):
    before = subnet.survey()
    subnet.say('Unlink "leaf3"[1]')
    assert named(before, subnet.survey()) == [("port", "dead", "cn7/mlx5_0:1")]


@pytest.mark.parametrize(
    ("links", "expected"),
    [
        (
            ['"leaf2"[5] "spine1"[3]', '"leaf3"[4] "spine2"[2]'],
            [("link", "config", CABLE), ("link", "config", "leaf3 port 4 - spine1 port 3")],
        ),
        (
            ['"leaf2"[1] "cn7 mlx5_0"[1]', '"leaf3"[1] "cn4 mlx5_0"[1]'],
            [("miscabled", "config", "cn4/mlx5_0:1"), ("miscabled", "config", "cn7/mlx5_0:1")],
        ),
    ],
)
def test_swapped_cables(subnet, named, links, expected):
    before = subnet.survey()
    for link in links:
        subnet.say(f"Unlink {link.split()[0]}")
    for link in links:
        subnet.say(f"Link {link}")
    subnet.route()
    after = subnet.survey()
    assert named(before, after) == named(after, "--topology", before) == expected


def test_cables_that_were_moved_to_where_the_plan_has_them(subnet, named, tmp_path):
    before = subnet.survey()
    for leaf in ("leaf2", "leaf3"):
        subnet.say(f'Unlink "{leaf}"[1]')
    subnet.say('Link "leaf2"[1] "cn7 mlx5_0"[1]')
    subnet.say('Link "leaf3"[1] "cn4 mlx5_0"[1]')
    subnet.route()
    plan = tmp_path / "plan.csv"
    plan.write_text("cn7,mlx5_0,leaf2,1\ncn4,mlx5_0,leaf3,1\n")
    assert len(named(before, "--cabling", plan)) == 2
    assert named(before, subnet.survey(), "--cabling", plan) == []


def test_a_switch_that_answers_nothing(subnet, named, fabscope):
    before = subnet.survey()
    subnet.say('Error "spine2" 100')
    after = subnet.survey()
    assert named(before, after) == [("switch", "dead", "spine2")]
    (alone,) = Verdict(fabscope, after).findings
    assert (alone["kind"], alone["symptom"]) == ("switch", "dead")
    assert [end.split(":")[1] for end in alone["subjects"]] == ["5"] * 4


def test_no_subnet_manager(start_subnet, fabscope):
    assert Verdict(fabscope, start_subnet(fat_tree(), routed=False).survey()).faults == [("fabric", "config")]


@pytest.mark.parametrize(("exit_port", "clue"), [(255, "nowhere"), (1, "circle")])
def test_a_hole_or_a_loop_in_the_routes(subnet, named, fabscope, exit_port, clue):
    (subnet.folder / "net.topo").write_text(subnet.output("ibnetdiscover"))
    tables = subnet.output("dump_fts").split("Unicast lids")
    for index, table in enumerate(tables):
        if "(spine1)" not in table.partition("\n")[0]:
            continue
        lines = [
            f"{line[:7]}{exit_port:03}{line[10:]}" if "'cn7 " in line or "'cn8 " in line else line
            for line in table.split("\n")
        ]
        tables[index] = "\n".join(lines)
    (subnet.folder / "routes.txt").write_text("Unicast lids".join(tables))
    path = subnet.folder / "imported.h5"
    fabscope("import", subnet.folder / "net.topo", subnet.folder / "routes.txt", "-o", path)
    assert named(path) == [("switch", "config", "spine1")]
    assert clue in Verdict(fabscope, path).findings[0]["evidence"]
