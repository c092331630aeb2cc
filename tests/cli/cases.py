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


def edit_endpoints(path, names, **values):
    with h5py.File(path, "r+") as file:
        table = file["endpoints"]
        columns = zip(table["host"].asstr(), table["device"].asstr(), table["port"])
        chosen = [f"{host}/{device}:{number}" in names for host, device, number in columns]
        for column, value in values.items():
            cells = table[column][:]
            if isinstance(value, str):
                # Text has a fixed width, so a longer value needs a new dataset.
                del table[column]
                table[column] = np.where(chosen, value.encode(), cells)
            else:
                table[column][:] = np.where(chosen, value, cells)
