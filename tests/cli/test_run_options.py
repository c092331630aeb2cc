"""The flags that sweep and simulate share, tried through simulate."""

import csv
import io
import re

import pytest


@pytest.fixture
def simulate(fabscope, tmp_path):
    return lambda *args: fabscope("simulate", "--hosts", "8", *args, cwd=tmp_path)


@pytest.fixture
def pairs_in(fabscope, tmp_path):
    def read(name):
        rows = csv.DictReader(io.StringIO(fabscope("export", name, cwd=tmp_path).stdout))
        return [(row["src"], row["dst"]) for row in rows if row["test"] == "write_bw" and row["phase"] == "sweep"]

    return read


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--test send_lat,bogus", "'bogus' is not one of"),
        ("--size 8M:2", "smaller first"),
        ("-q 0", "--qp"),
        ("--timeout soon", "--timeout"),
        ("--resume", "--resume needs -o"),
        ("--resume --force -o r.h5", "give one of them"),
        ("--resume --retest old.h5 -o r.h5", "do not go together"),
        ("--retest old.h5", "old.h5"),
        ("--rounds 3", "--rounds needs --pattern"),
        ("--pattern pairs", "needs --pairs"),
        ("--pairs absent.txt", "absent.txt"),
        ("--pattern ring --background incast", "idle ports"),
        ("--test write_bw --background incast", "latency test"),
        ("--test send_lat -b", "bandwidth test"),
        ("--pattern incast -b", "does not go with"),
        ("-o nowhere/r.h5", "nowhere"),
    ],
)
def test_bad_flags_get_one_message_and_write_nothing(simulate, tmp_path, flags, words):
    result = simulate(*flags.split())
    assert result.returncode == 2
    assert words in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert not list(tmp_path.iterdir())


def test_the_default_name_carries_the_date_and_only_force_overwrites(simulate, tmp_path):
    assert simulate().returncode == 0
    [path] = tmp_path.iterdir()
    assert re.fullmatch(r"fabscope-\d{8}-\d{6}\.h5", path.name)
    assert simulate("-o", path.name).returncode == 2
    assert simulate("-o", path.name, "--force").returncode == 0


def test_a_dry_run_writes_nothing(simulate, tmp_path):
    result = simulate("--dry-run")
    assert result.returncode == 0
    assert "Rounds: 7," in result.stdout
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "flags",
    [
        "--pattern sample --rounds 2",
        "--pattern serial",
        "--pattern ring",
        "--pattern bisection -b",
        "--pattern incast",
        "--pattern bisection --soak 3s",
        "--background incast",
        "-s 1K:64K -q 4",
    ],
)
def test_a_healthy_fabric_passes_every_pattern(simulate, flags):
    result = simulate(*flags.split())
    assert result.returncode == 0, result.stdout + result.stderr


def test_resume_keeps_the_files_settings_and_completes_it(simulate, pairs_in):
    assert simulate("-o", "r.h5", "-s", "1M", "--time-limit", "100ms").returncode == 3
    assert 0 < len(pairs_in("r.h5")) < 56

    refused = simulate("-o", "r.h5", "--resume", "-s", "2M")
    assert refused.returncode == 2
    assert "--size (then 1M, now 2M)" in refused.stderr

    assert simulate("-o", "r.h5", "--resume").returncode == 0
    pairs = pairs_in("r.h5")
    assert len(pairs) == len(set(pairs)) == 56


def test_exported_rows_serve_as_a_pairs_file(fabscope, simulate, pairs_in, tmp_path):
    simulate("-o", "all.h5")
    lines = fabscope("export", "all.h5", cwd=tmp_path).stdout.splitlines()[:6]
    (tmp_path / "pairs.csv").write_text("\n".join(lines))
    assert simulate("-o", "some.h5", "--pairs", "pairs.csv").returncode == 0
    assert set(pairs_in("some.h5")) == {(row["src"], row["dst"]) for row in csv.DictReader(lines)}


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("spec.toml", "-o spec.toml --spec spec.toml"),
        ("spec.toml", "-o r.h5 --spec spec.toml --save-truth ./spec.toml"),
        ("z.h5.journal", "-o z.h5"),
    ],
)
def test_force_loses_no_input_or_foreign_file(simulate, tmp_path, name, flags):
    (tmp_path / name).write_text("# mine\n")
    result = simulate("--force", *flags.split())
    assert (result.returncode, name in result.stderr) == (2, True), result
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "# mine\n")]


def test_a_long_soak_of_a_large_cluster_is_forecast_within_5_gb(fabscope):
    result = fabscope("simulate", "--hosts", 1024, "--adapters", 8, "--soak", "2h", "--dry-run")
    sizes = re.findall(r"([\d.]+) ([MG])i?B", result.stdout.partition("Expected file size")[2])
    assert len(sizes) == 2, result
    assert sum(float(number) * 2 ** {"M": 20, "G": 30}[unit] for number, unit in sizes) < 4e9
