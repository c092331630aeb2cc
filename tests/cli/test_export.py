"""`fabscope export`, and the result file as plain h5py and the commands see it."""

import csv
import io
import math
import resource
import shutil

import h5py
import pytest

DESIGN_COLUMNS = ["src", "dst", "test", "bytes", "round", "phase", "status", "latency_us", "bandwidth_gbps"]


@pytest.fixture
def samples(repository):
    return repository / "tests" / "data" / "format-1"


@pytest.fixture
def copy(samples, tmp_path):
    return shutil.copy(samples / "finished.h5", tmp_path / "run.h5")


def exported(fabscope, path):
    result = fabscope("export", path)
    assert result.returncode == 0, result.stderr
    return list(csv.DictReader(io.StringIO(result.stdout)))


def expected_rows(samples):
    with open(samples / "finished.csv", newline="") as file:
        return list(csv.DictReader(file))


def cells(rows, names):
    # The wording of a cause may change between releases.
    return [[row[name] for name in names if name != "cause"] for row in rows]


def test_a_file_of_format_version_1_opens_whole(fabscope, samples):
    expected = expected_rows(samples)
    rows = exported(fabscope, samples / "finished.h5")
    assert list(rows[0])[:9] == DESIGN_COLUMNS
    assert cells(rows, expected[0]) == cells(expected, expected[0])
    verdict = fabscope("analyze", samples / "finished.h5")
    assert verdict.returncode == 1
    assert "cn0002/mlx5_1:1" in verdict.stdout


def test_a_journal_of_format_version_1_is_replayed(fabscope, samples):
    rows = exported(fabscope, samples / "unfinished.h5")
    last_round = max(int(row["round"]) for row in rows)
    expected = [row for row in expected_rows(samples) if int(row["round"]) <= last_round]
    assert len(rows) >= 40
    assert cells(rows, DESIGN_COLUMNS) == cells(expected, DESIGN_COLUMNS)
    assert {row["run_state"] for row in rows} == {"unfinished"}
    assert "unfinished" in fabscope("export", samples / "unfinished.h5").stderr


def test_a_failure_has_a_cause_and_no_figure(fabscope, samples):
    failures = [row for row in exported(fabscope, samples / "finished.h5") if row["status"] != "ok"]
    assert failures
    for row in failures:
        assert (row["latency_us"], row["bandwidth_gbps"], row["payload_bytes"], row["samples"]) == ("", "", "", "")
        assert " " in row["cause"]
        assert row["labels"] == "modelled"


def test_plain_h5py_reads_a_new_file(fabscope, tmp_path):
    path = tmp_path / "run.h5"
    assert fabscope("simulate", "--hosts", 4, "--fault", "port-dead", "-o", path).returncode == 1
    assert [file.name for file in tmp_path.iterdir()] == ["run.h5"]
    rows = [row for row in exported(fabscope, path) if row["test"] == "write_bw"]
    with h5py.File(path) as run:
        assert (run.attrs["format"], run.attrs["format_version"]) == (b"fabscope", 1)
        assert b"--hosts 4" in run.attrs["command_line"]
        table = run["measurements/write_bw"]
        assert table["bandwidth_gbps"].attrs["units"] == b"Gb/s"
        statuses = h5py.check_enum_dtype(table["status"].dtype)
        assert [statuses[row["status"]] for row in rows] == list(table["status"])
        assert [row["src"].split("/")[0] for row in rows] == list(run["endpoints/host"].asstr()[:][table["src"]])
        figures = [float(row["bandwidth_gbps"] or math.nan) for row in rows]
        assert figures == pytest.approx(list(table["bandwidth_gbps"]), nan_ok=True)


def test_awkward_names_stay_text_and_come_back_through_import(fabscope, copy, tmp_path):
    hosts = ["=1+1", "@a,b", '"quoted" é', "'apostrophe", "-2;+3"]
    with h5py.File(copy, "r+") as run:
        old = list(run["endpoints/host"].asstr())
        new = dict(zip(sorted(set(old)), hosts))
        del run["endpoints/host"]
        run["endpoints/host"] = [new.get(host, host) for host in old]
    text = fabscope("export", copy).stdout
    rows = list(csv.DictReader(io.StringIO(text)))
    assert not [cell for row in rows for cell in row.values() if cell.startswith(("=", "+", "-", "@"))]
    (tmp_path / "run.csv").write_text(text)
    result = fabscope("import", tmp_path / "run.csv", "-o", tmp_path / "again.h5")
    assert result.returncode == 0, result.stderr
    with h5py.File(tmp_path / "again.h5") as run:
        assert set(hosts) <= set(run["endpoints/host"].asstr())
    again = exported(fabscope, tmp_path / "again.h5")
    assert sorted(cells(again, DESIGN_COLUMNS)) == sorted(cells(rows, DESIGN_COLUMNS))


def test_fields_of_later_and_earlier_releases_do_no_harm(fabscope, samples, copy):
    with h5py.File(copy, "r+") as run:
        run.attrs["later"] = 1
        run["endpoints/later"] = run["endpoints/rail"][:]
        run["measurements/send_lat/later"] = run["measurements/send_lat/src"][:]
        del run["endpoints/firmware"], run["endpoints/gids"], run["settings/address"]
    assert exported(fabscope, copy) == exported(fabscope, samples / "finished.h5")


def first_value(name, value):
    def edit(run):
        run[name][0] = value

    return edit


def replaced(name, **dataset):
    def edit(run):
        del run[name]
        if dataset:
            run.create_dataset(name, **dataset)

    return edit


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda run: run.attrs.create("format_version", 3), "use a newer fabscope"),
        (lambda run: run.attrs.pop("format"), "another program's"),
        (first_value("measurements/send_lat/dst", 999), "endpoint 999"),
        (first_value("measurements/send_lat/status", 200), "code 200"),
        (first_value("measurements/send_lat/latency_us", -1), "negative"),
        (first_value("endpoints/state", "odd"), "'odd'"),
        (first_value("endpoints/rail", -7), "rail -7"),
        (first_value("endpoints/pkeys/count", 4_000_000), "pkeys"),
        (first_value("events/endpoint", 999), "endpoint 999"),
        (first_value("index/rows", 1), "/index"),
        (replaced("measurements/write_bw/seconds"), "'seconds'"),
        (replaced("measurements/write_bw/seconds", data=[1.0]), "too few"),
        (replaced("measurements/write_bw/round", data=["a"] * 9999), "wrong type"),
        (replaced("endpoints/host", shape=(10**9,), dtype="S4", chunks=(1000,)), "262144"),
    ],
)
def test_a_spoiled_file_gets_one_line_that_names_the_cause(fabscope, copy, edit, words):
    with h5py.File(copy, "r+") as run:
        edit(run)
    result = fabscope("export", copy)
    assert result.returncode == 2
    assert words in result.stderr
    assert result.stderr.count("\n") == 1


def test_a_run_that_outgrows_its_disk_still_opens(fabscope, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000))

    path = tmp_path / "run.h5"
    # Python ignores SIGXFSZ, and so does the child here: its writes fail as on a full disk.
    result = fabscope("simulate", "--hosts", 64, "-o", path, preexec_fn=limit_file_size, restore_signals=False)
    assert result.returncode in (2, 3)
    assert "File too large" in result.stdout + result.stderr
    assert len(exported(fabscope, path)) > 100
    assert fabscope("analyze", path).returncode == 3
