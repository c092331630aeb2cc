"""--pattern cover, and --pattern auto, on modelled fabrics."""

import csv
import json
import re

import pytest
from verdicts import Verdict, as_faults

TREE = ("--hosts", 32, "--adapters", 2, "--hosts-per-leaf", 8)
ROUTED = (*TREE, "--disclose", "routes")
COVER = (*ROUTED, "--pattern", "cover")


def swept(fabscope, path):
    rows = csv.DictReader(fabscope("export", path).stdout.splitlines())
    return sorted((row["src"], row["dst"], row["test"]) for row in rows if row.get("phase") == "sweep")


def planned_rounds(fabscope, *flags):
    return int(re.search(r"Rounds: (\d+)", fabscope("simulate", "--dry-run", *flags).stdout)[1])


@pytest.mark.parametrize(
    "flags", ["", "--rails cross", "--soak 3s", "-b", "--background bisection", "--older-hosts 11"]
)
def test_a_sound_fabric_passes(fabscope, tmp_path, flags):
    result = fabscope("simulate", "-o", tmp_path / "run.h5", *COVER, *flags.split())
    assert result.returncode == 0, result.stdout


def test_a_thousand_hosts_take_few_rounds(fabscope):
    shape = ("--hosts", 1024, "--adapters", 8, "--hosts-per-leaf", 32)
    assert planned_rounds(fabscope, *shape, "--disclose", "routes", "--pattern", "cover") <= 50


@pytest.mark.parametrize("flags", ["", "--disclose topology", "--disclose topology --routing adaptive"])
def test_without_static_routes_it_is_refused_and_auto_samples(fabscope, tmp_path, flags):
    run = ("simulate", "-o", tmp_path / "run.h5", *TREE, *flags.split())
    refused = fabscope(*run, "--pattern", "cover")
    assert refused.returncode == 2
    assert "--routes" in refused.stderr
    assert not list(tmp_path.iterdir())
    assert fabscope(*run, "--dry-run", "--pattern", "auto").stdout.startswith("Dry run: sample")


def test_auto_samples_where_the_spec_says_that_routing_is_adaptive(fabscope, repository):
    spec = repository / "tests/samples/cases/adaptive.toml"
    plan = fabscope("simulate", "--dry-run", *ROUTED, "--spec", spec, "--pattern", "auto")
    assert plan.stdout.startswith("Dry run: sample")


def test_auto_covers_and_resumes_to_the_same_pairs(fabscope, tmp_path):
    fabscope("simulate", "-o", tmp_path / "whole.h5", *COVER)
    resumed = ("simulate", "-o", tmp_path / "parts.h5", "--resume", *ROUTED, "--pattern", "auto")
    assert fabscope(*resumed, "--time-limit", "60ms").returncode == 3
    assert fabscope(*resumed).returncode == 0
    assert swept(fabscope, tmp_path / "parts.h5") == swept(fabscope, tmp_path / "whole.h5") != []


def test_a_repair_passes_its_retest_though_the_plan_has_changed(fabscope, tmp_path):
    faults = ("--fault", "cable-dead", "--fault", "port-down@cn0001/mlx5_0:1", "--fault", "port-down@cn0001/mlx5_1:1")
    fabscope("simulate", "-o", tmp_path / "old.h5", *COVER, *faults)
    assert Verdict(fabscope, tmp_path / "old.h5").kinds == {"link", "host"}
    result = fabscope("simulate", "-o", tmp_path / "new.h5", *ROUTED, "--retest", tmp_path / "old.h5")
    assert result.returncode == 0, result.stdout


def test_a_retest_finds_a_cable_that_has_gone_bad_since(fabscope, tmp_path):
    assert fabscope("simulate", "-o", tmp_path / "old.h5", *COVER).returncode == 0
    fault = ("--fault", "cable-slow", "--save-truth", tmp_path / "truth")
    fabscope("simulate", "-o", tmp_path / "new.h5", *ROUTED, "--retest", tmp_path / "old.h5", *fault)
    planted = json.loads((tmp_path / "truth").read_text())["faults"]
    assert Verdict(fabscope, tmp_path / "new.h5").faults == as_faults(planted)


def test_cables_that_dead_ports_hid_are_proven_by_the_retest(fabscope, tmp_path):
    dead = [word for host in (1, 2, 3, 4, 5) for word in ("--fault", f"port-dead@cn000{host}/mlx5_0:1")]
    for name, flags in [("hasty.h5", ["--no-retest"]), ("whole.h5", [])]:
        fabscope("simulate", "-o", tmp_path / name, *COVER, *dead, *flags)
    hasty, whole = Verdict(fabscope, tmp_path / "hasty.h5"), Verdict(fabscope, tmp_path / "whole.h5")
    assert hasty.criterion("readings.suspects") == "unproven"
    assert whole.criterion("readings.suspects") == "met"
    assert whole.kinds == {"port"}


def test_real_routes(fabscope, shared_data, tmp_path):
    for topology, routes in [
        ("avakas/ibnetdiscover-p.txt", "avakas/ibroute"),
        ("fat-tree-128x2/ibnetdiscover.txt", "fat-tree-128x2/fts.txt"),
    ]:
        site = ("--topology", shared_data / "routed" / topology, "--routes", shared_data / "routed" / routes)
        assert planned_rounds(fabscope, *site, "--pattern", "cover") <= 50
        run = ("simulate", "-o", tmp_path / "run.h5", "--force", *site, "--pattern", "cover")
        fabscope(*run, "--fault", "cable-slow", "--fault", "cable-dead", "--save-truth", tmp_path / "truth")
        planted = json.loads((tmp_path / "truth").read_text())["faults"]
        assert Verdict(fabscope, tmp_path / "run.h5").faults == as_faults(planted)


def test_a_port_that_flaps_more_seldom_than_the_sweep_lasts_is_watched_until_it_does(fabscope, tmp_path):
    port = "cn0100/mlx5_0:1"
    shape = "--hosts", 512, "--adapters", 1, "--disclose", "routes", "--pattern", "cover", "--seed", 3
    run = "simulate", "-o", tmp_path / "run.h5", "--force", *shape, "--fault", f"port-flapping@{port}"
    fabscope(*run, "--no-retest")
    assert Verdict(fabscope, tmp_path / "run.h5").faults == []
    fabscope(*run)
    assert Verdict(fabscope, tmp_path / "run.h5").faults == [("port", "flapping", port)]
