"""What a survey reads from a subnet under the real OpenSM, before anything is judged."""

import math
import re

import pytest
from subnet import fat_tree
from views import printed_view, surveyed_ports, surveyed_view

GET = "01"


def ports_where(path, holds):
    return {name for name, port in surveyed_ports(path).items() if holds(port)}


@pytest.mark.parametrize("host", ["cn5 mlx5_0", "spine1"])
def test_it_equals_ibnetdiscover_and_dump_fts(start_subnet, host):
    rates = {("leaf1", 19): "2xHDR", ("leaf2", 19): "4xFDR10", ("leaf3", 1): "4xEDR", ("leaf4", 20): "1xQDR"}
    subnet = start_subnet(fat_tree(hosts_per_leaf=18, rates=rates))
    seen = surveyed_view(subnet.survey(host=host))
    assert seen == printed_view(subnet.output("ibnetdiscover"), subnet.output("dump_fts"))
    assert set(seen.cables.values()) == {"4xHDR", *rates.values()}
    assert [len(table) for table in seen.tables.values()] == [78] * 6


def test_it_equals_them_with_two_lids_to_a_port_and_two_ports_to_an_adapter(start_subnet, repository):
    subnet = start_subnet(repository / "tests/samples/topology/plain.txt", routed=False)
    subnet.route("--lmc", "1", "--reassign_lids")
    assert surveyed_view(subnet.survey()) == printed_view(subnet.output("ibnetdiscover"), subnet.output("dump_fts"))


def test_it_reads_a_subnet_that_has_no_manager(start_subnet):
    path = start_subnet(fat_tree(), routed=False).survey()
    assert len(surveyed_view(path).cables) == 20
    assert len(ports_where(path, lambda port: port["state"] == "init" and math.isnan(port["symbol_error"]))) == 40


def test_it_reads_counters_and_resets_none(subnet):
    subnet.say('PerformanceSet "leaf2"[4] PortCounters.SymbolErrorCounter=1234')
    subnet.say('PerformanceSet "cn7 mlx5_0"[1] PortCounters.LinkDownedCounter=255')
    subnet.say(f'PerformanceSet "spine2"[5] PortCountersExtended.PortXmitData={1 << 40}')
    for _ in range(2):
        ports = surveyed_ports(subnet.survey())
        assert {name: port["symbol_error"] for name, port in ports.items() if port["symbol_error"]} == {
            ("leaf2", 4): 1234
        }
        assert ports["cn7 mlx5_0", 1]["link_downed"] == 255
        assert ports["spine2", 5]["port_xmit_data"] == 1 << 40


def test_it_reads_a_pulled_cable_and_one_put_back(subnet):
    ends = {("leaf3", 5), ("spine2", 3)}
    free = ports_where(subnet.survey(), lambda port: port["state"] != "active")
    subnet.say('Unlink "leaf3"[5]')
    assert ports_where(subnet.survey(), lambda port: port["state"] == "down") == free | ends
    subnet.say('ReLink "leaf3"[5]')
    assert ports_where(subnet.survey(), lambda port: port["state"] == "init") == ends


def test_it_marks_the_ports_that_lead_to_a_mute_switch(subnet):
    subnet.say('Error "spine1" 100')
    assert ports_where(subnet.survey(), lambda port: port["unanswered"]) == {(f"leaf{n}", 4) for n in range(1, 5)}


def test_it_sends_nothing_but_get(subnet):
    def methods_of(action):
        """Of every packet that reaches the simulator, from its own dump of them."""
        before = len(subnet.log.read_text())
        action()
        subnet.say("")
        return re.findall(r"--- packet ---\n01(\w\w) 01(\w\w)", subnet.log.read_text()[before:])

    subnet.say("Verbose 3")
    assert methods_of(lambda: subnet.output(subnet.fabscope_path, "survey", "--check")) == []
    assert set(methods_of(subnet.survey)) == {("81", GET), ("04", GET)}
    # The dump does show a Set.
    assert ("04", "02") in methods_of(lambda: subnet.output("perfquery", "-R"))


def test_an_m_key_is_sent_and_neither_stored_nor_printed(subnet):
    key = "5ec4e7c0ffee1234"
    (subnet.folder / "key").write_text(f"0x{key}\n")
    subnet.say("Verbose 3")
    stored = subnet.survey("--m-keys", "key").read_bytes()
    subnet.say("")
    assert "5ec4 e7c0 ffee 1234" in subnet.log.read_text()
    for form in (key.encode(), bytes.fromhex(key), bytes.fromhex(key)[::-1]):
        assert form not in stored + (subnet.last_survey.stdout + subnet.last_survey.stderr).encode()


def test_it_refuses_before_it_sends(subnet):
    taken = subnet.survey()
    subnet.say("Verbose 3")
    for args, cause in [
        (["-o", taken], "--force"),
        (["-o", "new.h5", "-d", "mlx5_0"], "only ibsim0:1"),
        (["-o", "new.h5", "--m-keys", "absent"], "absent"),
        (["-o", "new.h5", "--deadline", "0"], "--deadline"),
        ([], "-o"),
    ]:
        done = subnet.run(subnet.fabscope_path, "survey", *args)
        assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
    subnet.say("")
    assert "--- packet ---" not in subnet.log.read_text()
