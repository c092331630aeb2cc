"""A subnet as a survey has it and as infiniband-diags print it, in forms that compare."""

import re
from dataclasses import dataclass
from itertools import accumulate

import h5py

NO_ROUTE = 255


@dataclass
class View:
    nodes: dict  # GUID: (is a switch, description, device id)
    addresses: dict  # (GUID, port): (port GUID, LID)
    cables: dict  # {(GUID, port), (GUID, port)}: "4xHDR"
    tables: dict  # GUID: {LID: port}


def values(column):
    return [value.decode() if isinstance(value, bytes) else value for value in column[()].tolist()]


def lists(group, name):
    flat, counts = values(group[name]), values(group["count"])
    return [flat[end - count : end] for count, end in zip(counts, accumulate(counts))]


def surveyed_view(path):
    with h5py.File(path) as file:
        survey = file["surveys/0"]
        nodes, cables = survey["topology/nodes"], survey["topology/cables"]
        guids = values(nodes["guid"])
        switches = [kind == "switch" for kind in values(nodes["kind"])]
        addresses = {
            (guid, number): address
            for guid, port_guids, lids in zip(guids, lists(nodes["ports"], "guid"), lists(nodes["ports"], "lid"))
            for number, address in enumerate(zip(port_guids, lids))
            if address[0]
        }
        first, second = (
            [(guids[node], port) for node, port in zip(values(end["node"]), values(end["port"]))]
            for end in (cables["first"], cables["second"])
        )
        rates = [f"{lanes}x{speed}" for lanes, speed in zip(values(cables["lanes"]), values(cables["speed"]))]
        tables = (
            zip(values(survey["routes/node"]), lists(survey["routes/ports"], "values")) if "routes" in survey else []
        )
        return View(
            dict(zip(guids, zip(switches, values(nodes["name"]), values(nodes["device_id"])))),
            addresses,
            dict(zip(map(frozenset, zip(first, second)), rates)),
            {guids[node]: {lid: port for lid, port in enumerate(table) if port != NO_ROUTE} for node, table in tables},
        )


def printed_view(ibnetdiscover, dump_fts):
    view = View({}, {}, {}, {})
    for record in ibnetdiscover.split("\n\n"):
        if not (head := re.search(r'^(Switch|Ca)\t\d+ "[SH]-(\w+)"\s+# "(.*)"(?:.* lid (\d+))?', record, re.MULTILINE)):
            continue
        guid = int(head[2], 16)
        view.nodes[guid] = (head[1] == "Switch", head[3].strip(), int(re.search(r"devid=(\w+)", record)[1], 16))
        if port_0 := re.search(r"switchguid=\w+\((\w+)\)", record):
            view.addresses[guid, 0] = (int(port_0[1], 16), int(head[4]))
        line = r'^\[(\d+)\](?:\((\w+)\))?\s+"[SH]-(\w+)"\[(\d+)\].*?# (?:lid (\d+))?.* (\d+x\w+)$'
        for port, port_guid, peer, peer_port, lid, rate in re.findall(line, record, re.MULTILINE):
            view.cables[frozenset({(guid, int(port)), (int(peer, 16), int(peer_port))})] = rate
            if port_guid:
                view.addresses[guid, int(port)] = (int(port_guid, 16), int(lid))
    for table in dump_fts.split("Unicast lids")[1:]:
        routes = re.findall(r"^0x(\w+) (\d+) ", table, re.MULTILINE)
        view.tables[int(re.search(r"guid (\w+)", table)[1], 16)] = {int(lid, 16): int(port) for lid, port in routes}
    return view


def surveyed_ports(path):
    """{("leaf1", 4): {"state": "active", "symbol_error": 0, ...}}"""
    with h5py.File(path) as file:
        names = values(file["surveys/0/topology/nodes/name"])
        columns = {name: values(column) for name, column in file["surveys/0/ports"].items()}
    rows = [dict(zip(columns, row)) for row in zip(*columns.values())]
    return {(names[row["node"]], row["port"]): row for row in rows}
