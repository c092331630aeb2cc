"""fabscope simulate and fabscope diff, through result files."""

import csv
import json

import pytest

SMALL = ("--hosts", 16, "--hosts-per-leaf", 4)


def findings(fabscope, *arguments):
    found = json.loads(fabscope("analyze", "--json", *arguments).stdout)["findings"]
    return [(finding["kind"], finding["symptom"], sorted(finding["subjects"])) for finding in found]


def planted(path):
    faults = json.loads(path.read_text())["faults"]
    return [(fault["kind"], fault["symptom"], sorted(fault["subjects"])) for fault in faults]


def test_a_healthy_tree_passes_with_every_pair_and_is_labelled(fabscope, tmp_path):
    result = fabscope("simulate", "-o", tmp_path / "run.h5", *SMALL, "--adapters", 2, "--oversubscription", "2:1")
    assert result.returncode == 0, result.stdout
    assert "modelled" in result.stdout
    rows = csv.DictReader(fabscope("export", tmp_path / "run.h5").stdout.splitlines())
    swept = [(row["src"], row["dst"], row["test"]) for row in rows if row["phase"] == "sweep"]
    assert len(swept) == len(set(swept)) == 2 * 2 * 16 * 15


def test_the_seed_decides_everything(fabscope, tmp_path):
    def rows(seed):
        fabscope("simulate", "-o", tmp_path / "run.h5", "--force", *SMALL, "--fault", "port-slow", "--seed", seed)
        return fabscope("export", tmp_path / "run.h5").stdout

    assert rows(3) == rows(3) != rows(4)


def test_saved_files_locate_a_cable_and_can_be_simulated_again(fabscope, tmp_path):
    topology, routes, truth = tmp_path / "topology", tmp_path / "routes", tmp_path / "truth"
    saving = ("--save-topology", topology, "--save-routes", routes, "--disclose", "routes")
    site = ("--topology", topology, "--routes", routes)
    for name, fabric in [("first.h5", SMALL + saving), ("second.h5", site)]:
        fault = ("--fault", "cable-dead@leaf-r0-01:6", "--save-truth", truth, "--force")
        assert fabscope("simulate", "-o", tmp_path / name, *fabric, *fault).returncode == 1
        assert findings(fabscope, tmp_path / name, *site) == planted(truth)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--fault port-gone", "is not one of"),
        ("--fault host-dead@cn0999", "no host 'cn0999'"),
        ("--hosts 40000 --adapters 8", "at most"),
        ("--hosts 4096 --hosts-per-leaf 8", "use more levels"),
        ("--routing adaptive --save-routes routes", "only --routing static"),
        ("--save-truth run.h5", "two outputs"),
        ("--save-truth precious", "--force"),
    ],
)
def test_bad_models_are_refused_before_anything_is_written(fabscope, tmp_path, flags, cause):
    (tmp_path / "precious").write_text("kept")
    result = fabscope("simulate", "-o", "run.h5", *flags.split(), cwd=tmp_path)
    assert result.returncode == 2
    assert cause in result.stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("precious", "kept")]


def test_diff_tells_repairs_from_regressions(fabscope, tmp_path):
    def simulate(name, seed, *faults):
        flags = [word for fault in faults for word in ("--fault", fault)]
        fabscope("simulate", "-o", tmp_path / name, "--hosts", 24, "--hosts-per-leaf", 8, "--seed", seed, *flags)
        return tmp_path / name

    first = simulate("first.h5", 1, "port-dead@cn0002/mlx5_0:1", "port-slow-rx@cn0011/mlx5_0:1")
    second = simulate("second.h5", 2, "port-slow-rx@cn0011/mlx5_0:1")

    repaired = fabscope("diff", first, second)
    assert repaired.returncode == 0, repaired.stdout
    assert "1 fixed, 0 new, 1 lasting" in repaired.stdout
    assert "modelled" in repaired.stdout

    broken = fabscope("diff", second, first, "--json")
    assert broken.returncode == 1
    report = json.loads(broken.stdout)
    assert [finding["subjects"] for finding in report["new"]] == [["cn0002/mlx5_0:1"]]
    assert [finding["subjects"] for finding in report["lasting"]] == [["cn0011/mlx5_0:1"]]
    assert fabscope("diff", first, tmp_path / "absent.h5").returncode == 2
