import csv
import io

import pytest

PAIRS = "Results\nsrc;dst;lat(us);bandwidth_MBps\n=a;b;1,5;12500\nb;=a;2,5;timeout\n"


def rows_of(export):
    assert export.returncode == 0, export.stderr
    return list(csv.DictReader(io.StringIO(export.stdout)))


def test_import_counts_skipped_lines_and_keeps_names_text(fabscope, tmp_path):
    result = fabscope("import", "-", "-o", tmp_path / "run.h5", input=PAIRS)
    assert result.returncode == 0, result.stderr
    assert "skipped 1 line" in result.stderr
    assert "4 measurements of 2 endpoints" in result.stdout
    rows = rows_of(fabscope("export", tmp_path / "run.h5"))
    assert [(row["src"], row["status"], row["latency_us"], row["bandwidth_gbps"]) for row in rows] == [
        ("'=a", "ok", "1.5", ""),
        ("b", "ok", "2.5", ""),
        ("'=a", "ok", "", "100"),
        ("b", "timeout", "", ""),
    ]


def test_an_export_comes_back_exactly(fabscope, tmp_path):
    first, second = tmp_path / "first.h5", tmp_path / "second.h5"
    simulated = fabscope("simulate", "-o", first, "--hosts", "8", "--fault", "port-dead", "--fault", "port-slow-rx")
    assert simulated.returncode != 2, simulated.stderr
    export = fabscope("export", first)
    assert fabscope("import", "-", "-o", second, input=export.stdout).stderr == ""
    before, after = rows_of(export), rows_of(fabscope("export", second))
    assert len({row["status"] for row in before}) > 1
    assert {row.pop("labels") for row in before} == {"modelled"}
    assert {row.pop("labels") for row in after} == {"imported+modelled"}
    assert after == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "give --unit"),
        (["--unit", "furlongs"], "is no unit"),
        (["--unit", "ns", "--metric", "bandwidth"], "--metric is bandwidth"),
        (["--columns", "src,dst,latncy"], "unknown column 'latncy'"),
    ],
)
def test_a_refusal_leaves_no_file(fabscope, repository, tmp_path, options, cause):
    result = fabscope("import", repository / "tests/samples/import/triangle.csv", "-o", tmp_path / "run.h5", *options)
    assert result.returncode == 2
    assert cause in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_import_never_replaces_its_input(fabscope, tmp_path):
    path = tmp_path / "pairs.csv"
    path.write_text(PAIRS)
    assert fabscope("import", path, "-o", path, "--force").returncode == 2
    assert path.read_text() == PAIRS
