"""analysis/python, held against what `fabscope export` reads from the same files."""

import io
import re
import shutil
import sys

import h5py
import numpy as np
import pandas as pd
import pytest
from fabscope import FormatError, open_run


@pytest.fixture
def samples(repository):
    return repository / "tests" / "data" / "format-1"


def assert_same_as_export(fabscope, path):
    expected = pd.read_csv(io.StringIO(fabscope("export", path).stdout))
    with open_run(path) as run:
        rows = run.measurements()
    assert len(rows) == len(expected)
    if expected.empty:
        return 0
    order = ["test", "src", "dst", "round"]
    rows = rows.astype(dict.fromkeys(("test", "src", "dst"), str)).sort_values(order, kind="stable")
    expected = expected.sort_values(order, kind="stable")
    for name in ("src", "dst", "test", "bytes", "round", "phase", "status", "load"):
        assert list(rows[name]) == list(expected[name]), name
    for name in ("latency_us", "bandwidth_gbps", "p99_us", "samples", "payload_bytes"):
        np.testing.assert_allclose(rows[name], expected[name], rtol=1e-6, err_msg=name)
    return len(rows)


@pytest.mark.parametrize("name", ["finished.h5", "unfinished.h5"])
def test_measurements_are_those_of_export(fabscope, samples, name):
    assert assert_same_as_export(fabscope, samples / name) > 0


def test_a_flipped_bit_in_a_journal_is_told(fabscope, samples, tmp_path):
    path = shutil.copy(samples / "unfinished.h5", tmp_path)
    journal = bytearray((samples / "unfinished.h5.journal").read_bytes())
    journal[len(journal) // 2] ^= 1
    (tmp_path / "unfinished.h5.journal").write_bytes(journal)
    for command in ("analyze", "export"):
        result = fabscope(command, path)
        assert "journal is damaged at byte" in result.stdout + result.stderr, result
    with pytest.warns(UserWarning, match="damaged at byte"):
        open_run(path).close()


@pytest.mark.filterwarnings("ignore:the journal is damaged")
def test_a_torn_or_foreign_journal_is_read_as_fabscope_reads_it(fabscope, samples, tmp_path):
    path = shutil.copy(samples / "unfinished.h5", tmp_path)
    whole = (samples / "unfinished.h5.journal").read_bytes()
    at = len(whole) * 3 // 4
    counts = []
    for contents in (whole, whole[:at], whole[:at] + b"\xa5" + whole[at + 1 :], whole[:16] + b"x" + whole[17:]):
        (tmp_path / "unfinished.h5.journal").write_bytes(contents)
        counts.append(assert_same_as_export(fabscope, path))
    assert counts[0] > counts[1] == counts[2] > counts[3] == 0


def test_the_description_events_and_counters_of_format_version_1(samples):
    with open_run(samples / "finished.h5") as run, open_run(samples / "unfinished.h5") as cut:
        assert (run.state, cut.state) == ("complete", "unfinished")
        assert run.labels == ["modelled"]
        assert run.tests == cut.tests == run.settings["plan"]["tests"] == ["send_lat", "write_bw"]
        assert run.endpoints.groupby("rail").size().to_dict() == {0: 6, 1: 6}
        assert run.endpoints["guid"].is_unique
        assert "cn0002/mlx5_1:1" in set(run.events()["endpoint"]) & set(cut.events()["endpoint"])
        counters = run.counters()
        assert set(counters["baseline"]) == {True, False}
        before = counters[counters["baseline"]].reset_index(drop=True)
        pd.testing.assert_frame_equal(cut.counters(), before)


def test_a_matrix_has_sources_down_and_nan_for_failures(samples):
    with open_run(samples / "finished.h5") as run:
        slow_receiver = run.matrix("write_bw", 0)
        dead = run.matrix("send_lat", 1, value="max_us")
        assert run.matrix("write_bw").shape == (12, 12)
        with pytest.raises(ValueError, match="its tests are send_lat, write_bw"):
            run.matrix("read_bw")
        with pytest.raises(ValueError, match="65536 bytes"):
            run.matrix("write_bw", 0, size=8)
        with pytest.raises(ValueError, match="rail 5"):
            run.matrix("write_bw", 5)
    assert slow_receiver["cn0004/mlx5_0:1"].max() < 0.6 * slow_receiver.loc["cn0004/mlx5_0:1"].median()
    assert dead.loc["cn0002/mlx5_1:1"].isna().all()
    assert dead.notna().to_numpy().sum() == 5 * 4


def test_bad_files_are_refused(samples, tmp_path):
    path = tmp_path / "run.h5"
    with pytest.raises(FileNotFoundError):
        open_run(path)
    path.write_bytes((samples / "finished.h5").read_bytes()[:9000])
    with pytest.raises(FormatError, match="damaged"):
        open_run(path)
    shutil.copy(samples / "finished.h5", path)
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 3
    with pytest.raises(FormatError, match="format version 3"):
        open_run(path)


def test_the_installed_package_runs_the_example_and_the_manuals_code(run, repository, samples, tmp_path):
    package = repository / "analysis" / "python"
    source = shutil.copytree(package, tmp_path / "source", ignore=shutil.ignore_patterns(".*"))
    site = tmp_path / "site"
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    installed = run([sys.executable, "-m", "pip", "install", *offline, "--target", site, source])
    assert installed.returncode == 0, installed.stderr
    assert (site / "fabscope" / "py.typed").is_file()

    runs = [samples / "unfinished.h5", samples / "finished.h5"]
    plot = [sys.executable, package / "examples" / "plot_runs.py", *runs, "-o", "trend.svg"]
    plotted = run(plot, env={"PYTHONPATH": site}, cwd=tmp_path)
    assert plotted.returncode == 0, plotted.stderr
    picture = (tmp_path / "trend.svg").read_text()
    assert all(words in picture for words in ("write_bw, modelled", "rail 1", "cn0004/mlx5_0:1"))

    shutil.copy(samples / "finished.h5", tmp_path / "run.h5")
    manuals = (package / "README.md").read_text() + (repository / "docs" / "format.md").read_text()
    code = "\n".join(re.findall(r"```python\n(.*?)```", manuals, re.DOTALL))
    shown = run([sys.executable, "-c", code], env={"PYTHONPATH": site}, cwd=tmp_path)
    assert shown.returncode == 0, shown.stderr
    assert "cn0004/mlx5_0:1" in shown.stdout
