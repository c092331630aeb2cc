"""Makes the result files of the test_cases_*.py tests: modelled, imported, or edited afterwards."""

import json
import random
from pathlib import Path

import h5py
import numpy as np
from verdicts import STATUS, Verdict, as_faults

SAMPLES = Path(__file__).resolve().parent.parent / "samples" / "cases"
NDR_SPEC = SAMPLES.parents[2] / "jobs" / "ndr.toml"


def hosts(count):
    return {f"cn{number:04}" for number in range(1, count + 1)}


def port(host_number, adapter=0):
    return f"cn{host_number:04}/mlx5_{adapter}:1"


def some_ports(count, among):
    return [port(number) for number in sorted(random.Random(among).sample(range(1, among + 1), count))]


def fault_flags(kind, targets, severity=None):
    return [f"--fault={kind}@{target}" + (f"={severity}" if severity else "") for target in targets]


class Cases:
    def __init__(self, fabscope, folder):
        self.fabscope = fabscope
        self.folder = folder
        self.files = 0

    def new_path(self, suffix):
        self.files += 1
        return self.folder / f"{self.files}{suffix}"

    def write(self, text, suffix=".toml"):
        path = self.new_path(suffix)
        path.write_text(text)
        return path

    def simulate(self, flags, *more):
        """The result file. `status` and `planted` then describe this run."""
        path, truth = self.new_path(".h5"), self.new_path(".json")
        result = self.fabscope("simulate", "-o", path, "--save-truth", truth, *flags.split(), *more, timeout=600)
        assert result.returncode in STATUS.values(), result.stderr
        self.status = result.returncode
        self.planted = as_faults(json.loads(truth.read_text())["faults"])
        return path

    def imported(self, source):
        path = self.new_path(".h5")
        result = self.fabscope("import", SAMPLES / source, "-o", path)
        assert result.returncode == 0, result.stderr
        return path

    def analyze(self, *inputs):
        return Verdict(self.fabscope, *inputs)

    def judge(self, flags, *more):
        """The verdict on a modelled run. Its file alone must give the sweep's own."""
        verdict = self.analyze(self.simulate(flags, *more))
        assert STATUS[verdict.result] == self.status, verdict
        return verdict


def endpoint_ids(file, names):
    table = file["endpoints"]
    columns = zip(table["host"].asstr(), table["device"].asstr(), table["port"])
    known = [f"{host}/{device}:{number}" for host, device, number in columns]
    return [known.index(name) for name in names]


def replace_column(file, name, values):
    """Text columns have a fixed width, so a longer value needs a new dataset."""
    del file[name]
    file[name] = np.array(values, dtype="S") if isinstance(values[0], str) else values


def edit_endpoints(path, names, **values):
    with h5py.File(path, "r+") as file:
        ids = endpoint_ids(file, names)
        for column, value in values.items():
            dataset = file["endpoints"][column]
            cells = list(dataset.asstr()[:]) if isinstance(value, str) else dataset[:]
            for row in ids:
                cells[row] = value
            replace_column(file, dataset.name, cells)


def slow_down_for_a_while(path, name, share_of_rate, begin, end):
    """Scales a port's bandwidth between two shares of the sweep's rounds."""
    with h5py.File(path, "r+") as file:
        (victim,) = endpoint_ids(file, [name])
        table = file["measurements/write_bw"]
        swept = table["phase"][:] == h5py.check_enum_dtype(table["phase"].dtype)["sweep"]
        progress = table["round"][:] / table["round"][:][swept].max()
        touched = (table["src"][:] == victim) | (table["dst"][:] == victim)
        scale = np.where(swept & touched & (begin <= progress) & (progress < end), share_of_rate, 1)
        for column in ("bandwidth_gbps", "payload_bytes", "messages"):
            table[column][:] = table[column][:] * scale


def add_rising_counter(path, name, counter, rise):
    """Gives every port the counter, in place of its first of that name or of an idle one. It rises on one port."""
    with h5py.File(path, "r+") as file:
        (victim,) = endpoint_ids(file, [name])
        table = file["snapshots"]
        names = table["counters/name"].asstr()[:]
        chosen = names == (counter if counter in names else "port_xmit_discards")
        later = np.repeat((table["endpoint"][:] == victim) & (table["baseline"][:] == 0), table["counters/count"][:])
        values = table["counters/value"][:]
        values[chosen & later] += rise
        table["counters/value"][:] = values
        replace_column(file, "snapshots/counters/name", list(np.where(chosen, counter, names)))


def two_rails_on_each_leaf(leaves, hosts_per_leaf, spines):
    """The ibnetdiscover text of a two-level tree whose hosts have both adapters on one leaf."""
    nodes = {}

    def end(kind, guid, name, number):
        node = nodes.setdefault(f"{kind}-{guid:016x}", {"name": name, "guid": guid, "lid": len(nodes) + 1, "lines": []})
        return f"{kind}-{guid:016x}", node, number

    def cable(*ends):
        for (key, node, number), (far_key, far, far_number) in (ends, ends[::-1]):
            own = f"lid {node['lid']} lmc 0 " if key[0] == "H" else ""
            near_guid = f"({node['guid']:x})" if key[0] == "H" else ""
            far_guid = f"({far['guid']:x})" if far_key[0] == "H" else ""
            comment = f'{own}"{far["name"]}" lid {far["lid"]} 4xHDR'
            node["lines"].append(f'[{number}]{near_guid}\t"{far_key}"[{far_number}]{far_guid}\t# {comment}')

    for leaf in range(leaves):
        peers = [end("S", 0x2000 + spine, f"spine{spine}", leaf + 1) for spine in range(spines)]
        for host in range(leaf * hosts_per_leaf, (leaf + 1) * hosts_per_leaf):
            peers += [end("H", 0x3000 + 2 * host + rail, f"h{host:02} mlx5_{rail}", 1) for rail in (0, 1)]
        for number, peer in enumerate(peers, 1):
            cable(end("S", 0x1000 + leaf, f"leaf{leaf}", number), peer)
    text = ""
    for key, node in nodes.items():
        if key[0] == "S":
            text += f'Switch\t64 "{key}"\t# "{node["name"]}" enhanced port 0 lid {node["lid"]} lmc 0\n'
        else:
            text += f'Ca\t1 "{key}"\t# "{node["name"]}"\n'
        text += "\n".join(node["lines"]) + "\n\n"
    return text
