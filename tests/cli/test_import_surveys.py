"""`import` of files about the switches, LLDP as a topology, and plans with cables between switches."""

import json
import re
import shutil

import h5py
import pytest

M_KEY = 0x5EC2E75EC2E75EC2


@pytest.fixture
def samples(repository):
    return repository / "tests/samples"


@pytest.fixture
def imported(fabscope, tmp_path):
    def run(*arguments, **options):
        result = fabscope("import", *arguments, "-o", tmp_path / "s.h5", "--force", **options)
        assert result.returncode == 0, result.stderr
        return result, stored_surveys(tmp_path / "s.h5")

    return run


def stored_survey(group):
    """Its attributes, its cables' rates by their ends, and its ports' rows. A port is (node's name, number)."""
    names = [name.decode() for name in group["topology/nodes/name"]]

    def ports_in(table):
        return [(names[node], int(port)) for node, port in zip(table["node"], table["port"])]

    cables, ports = group["topology/cables"], group["ports"]
    ends = map(frozenset, zip(ports_in(cables["first"]), ports_in(cables["second"])))
    rates = [f"{lanes}x{speed.decode()}" for lanes, speed in zip(cables["lanes"], cables["speed"])]
    columns = {name: column[:] for name, column in ports.items()}
    rows = {at: {name: column[row] for name, column in columns.items()} for row, at in enumerate(ports_in(ports))}
    return {**group.attrs, "cables": dict(zip(ends, rates)), "ports": rows, "routed": "routes" in group}


def stored_surveys(path):
    with h5py.File(path) as file:
        return [stored_survey(file[f"surveys/{index}"]) for index in range(len(file["surveys"]))]


def test_the_real_tools_files_become_two_surveys(imported, shared_data):
    files = [shared_data / "switches" / f"{tool}.txt" for tool in ("ibnetdiscover", "iblinkinfo", "ibqueryerrors")]
    result, (before, after) = imported(*files)
    assert result.stderr == ""
    narrow = frozenset({("leaf-r0-01", 5), ("spine-00", 2)})
    pulled = frozenset({("leaf-r0-02", 6), ("spine-01", 3)})
    odd = {ends: rate for ends, rate in before["cables"].items() if rate != "4xHDR"}
    assert odd == {narrow: "2xHDR", pulled: "4xEDR"}
    assert after["cables"] == {ends: rate for ends, rate in before["cables"].items() if ends != pulled}
    ports = after["ports"]
    assert {at for at, row in ports.items() if row["state"] != b"active"} == pulled
    assert {at: row["symbol_error"] for at, row in ports.items() if row["symbol_error"] > 0} == {("spine-00", 2): 1234}
    assert ports["leaf-r0-03", 1]["link_downed"] == 3
    assert ports["leaf-r0-03", 2]["port_rcv_errors"] == 65535
    assert {row["enabled_lanes"] for row in ports.values()} == {0}
    assert (before["lists_only_errors"], after["lists_only_errors"]) == (False, True)
    assert before["origin"] == after["origin"] == b"imported"


def test_a_folder_of_ibroute_files_joins_its_cabling(imported, shared_data):
    folder = shared_data / "routed/avakas"
    _, (survey,) = imported(folder, *(path for path in folder.iterdir() if path.is_dir()))
    assert survey["routed"]


def test_an_ibdiagnet_folder_is_one_survey_without_its_keys(imported, samples, tmp_path):
    folder = tmp_path / "ibdiagnet2"
    shutil.copytree(samples / "db_csv", folder)
    shutil.copy(samples / "net_dump_ext/ibdiagnet2.net_dump_ext", folder)
    shutil.copy(samples / "topology/plain.txt", folder / "ibdiagnet2.ibnetdiscover")
    (folder / "guid2mkey").write_text(f"0x0000000000200000 {M_KEY:#x}\n")
    (folder / "ibdiagnet2.tgz").write_bytes(b"\x1f\x8b\x08\0\0\0")
    (tmp_path / "names").write_text('0x0000000000200000 "top"\n')
    result, (survey,) = imported(folder, "--node-name-map", tmp_path / "names")
    assert "passed over 3 files" in result.stderr
    assert (survey["ports"]["top", 5]["effective_ber"], survey["ports"]["top", 5]["symbol_error"]) == (3e-12, 70000)
    stored = [result.stdout, result.stderr]
    with h5py.File(tmp_path / "s.h5") as file:

        def keep(_name, item):
            stored.append(str(dict(item.attrs)))
            if isinstance(item, h5py.Dataset):
                stored.append(str(item[()].tolist()))

        keep("/", file)
        file.visititems(keep)
    assert "70000" in str(stored)
    assert f"{M_KEY:x}" not in str(stored) and str(M_KEY) not in str(stored)


@pytest.mark.parametrize("start", ["# This", "NodeGuid,PortGuid", "0x0000000000200000,0x0000000000200000,2,"])
def test_no_message_quotes_a_key(fabscope, samples, tmp_path, start):
    whole = (samples / "db_csv/ibdiagnet2.db_csv").read_text()
    damaged = tmp_path / "damaged"
    damaged.write_text(whole[whole.index(start) :].replace(",5,0x5ec2", ",0x5ec2"))
    simulate = ("simulate", "--hosts", "4")
    for command in (("import",), (*simulate, "--topology"), (*simulate, "--cabling")):
        result = fabscope(*command, damaged, "-o", tmp_path / "s.h5")
        assert result.returncode == 2
        assert "damaged" in result.stderr
        assert "5ec2" not in result.stdout + result.stderr


def test_standard_input_and_a_list_without_errors(imported, samples):
    errors = (samples / "ibqueryerrors/errors.txt").read_text()
    _, (survey,) = imported(samples / "iblinkinfo/lines.txt", "-", input=errors)
    assert survey["ports"]["spine-1", 2]["symbol_error"] == 1234
    _, (survey,) = imported("-", input=errors[errors.index("##") :])
    assert survey["lists_only_errors"] and not survey["ports"]


def test_a_folder_does_not_say_which_moment_came_first(fabscope, imported, samples, tmp_path):
    folder = tmp_path / "dumps"
    shutil.copytree(samples / "iblinkinfo", folder)
    assert len(imported(folder)[1]) == 3
    shutil.copy(samples / "topology/plain.txt", folder)
    result = fabscope("import", folder, "-o", tmp_path / "mixed.h5")
    assert result.returncode == 2
    assert "order" in result.stderr
    assert not (tmp_path / "mixed.h5").exists()


def test_a_plan_with_cables_between_switches_drains_no_switch(fabscope, samples, tmp_path):
    run, plan = tmp_path / "run.h5", tmp_path / "plan.csv"
    fabscope("simulate", "-o", run, "--topology", samples / "topology/plain.txt")

    def findings(rows):
        plan.write_text("cn01,mlx5_0,leaf-1,1\n" + rows)
        verdict = json.loads(fabscope("analyze", run, "--cabling", plan, "--format", "json").stdout)
        return [finding for finding in verdict["findings"] if finding["check"].startswith("cable")]

    assert findings("leaf-1,5,spine-1,1\nspine-1,1,leaf-1,5\n") == []
    (wrong,) = findings("leaf-1,5,spine-2,1\nspine-2,1,leaf-1,5\n")
    assert (wrong["kind"], wrong["symptom"]) == ("link", "config")
    assert wrong["subjects"] == ["0x0000000000200000:5", "0x0000000000200003:1"]
    drain = fabscope("analyze", run, "--cabling", plan, "--format", "drain").stdout
    assert "NodeName=leaf" not in drain and "NodeName=spine" not in drain


def test_real_lldp_files_give_each_interfaces_switch_port(imported, shared_data, tmp_path):
    _, (survey,) = imported(*sorted((shared_data / "switches").glob("lldp-*.json")))
    assert len(survey["cables"]) == 5
    with h5py.File(tmp_path / "s.h5") as file:
        topology = file["surveys/0/topology"]
        assert topology.attrs["format"] == b"lldp"
        labels = {label.decode() for label in topology["nodes/ports/label"]}
    assert labels == {"", "25GE1/0/39", "Twenty-FiveGigE1/0/16", "FourHundredGigE1/0/98", "ethernet12a", "swp1"}


def modelled_with_lldp(fabscope, tmp_path, *options):
    """A run that knows no topology, and a folder of what lldpctl would say on its hosts."""
    run, topology, folder = tmp_path / "run.h5", tmp_path / "topology", tmp_path / "lldp"
    shape = ("--hosts", "64", "--hosts-per-leaf", "8", "--routing", "ecmp", "--disclose", "nothing")
    assert fabscope("simulate", "-o", run, "--save-topology", topology, *shape, *options).returncode != 2
    folder.mkdir()
    adapter = r'^Ca\s.*# "(\S+) (\S+)"\n\[1\]\S*\s+"(S-\w+)"\[(\d+)\].*"(.*)"'
    for host, device, chassis, port, leaf in re.findall(adapter, topology.read_text(), re.MULTILINE):
        neighbour = {
            "via": "LLDP",
            "chassis": {leaf: {"id": {"type": "local", "value": chassis}}},
            "port": {"id": {"type": "ifname", "value": f"swp{port}"}},
        }
        (folder / f"{host}.json").write_text(json.dumps({"lldp": {"interface": {device: neighbour}}}))
    return json.loads(fabscope("analyze", run, "--topology", folder, "--format", "json").stdout)


def test_lldp_gives_the_leaves_that_show_a_stray_host(fabscope, tmp_path):
    verdict = modelled_with_lldp(fabscope, tmp_path, "--fault", "miscabled@cn0051/mlx5_0:1")
    assert [(finding["kind"], finding["hosts"]) for finding in verdict["findings"]] == [("miscabled", ["cn0051"])]


def test_a_far_pod_that_lldp_cannot_show_is_no_fault(fabscope, tmp_path):
    far_pod = ("--levels", "3", "--leaves-per-pod", "6", "--switch-ns", "800", "--cable-metres", "50")
    assert modelled_with_lldp(fabscope, tmp_path, *far_pod)["verdict"] == "pass"
