import csv
import io
import json

import pytest


@pytest.fixture
def output(tmp_path):
    return tmp_path / "run.h5"


@pytest.fixture
def rows(fabscope, output):
    """rows(phase="sweep") gives the exported rows of the test's result file."""

    def read(phase="sweep", path=output):
        exported = fabscope("export", path)
        assert exported.returncode == 0, exported.stderr
        return [row for row in csv.DictReader(io.StringIO(exported.stdout)) if phase in (None, row["phase"])]

    return read


@pytest.fixture
def analysis(fabscope, output):
    return lambda: json.loads(fabscope("analyze", output, "--json").stdout)
