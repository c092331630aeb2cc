"""A result file keeps what its sweep was given, and its verdict."""

import json
import shutil

import h5py
import pytest
from fabscope import open_run

SHAPE = ["--hosts", "16", "--hosts-per-leaf", "4"]


@pytest.fixture
def simulate(fabscope, tmp_path):
    return lambda *options, name="run.h5": fabscope("simulate", *SHAPE, "-o", name, *options, cwd=tmp_path)


@pytest.fixture
def verdict(fabscope, tmp_path):
    return lambda *words: json.loads(fabscope("analyze", "--json", *words, cwd=tmp_path).stdout)


def write_spec(path, min_gbps):
    path.write_text(f"[fabric]\noversubscription = 1\n[bandwidth]\nmin_gbps = {min_gbps}\n")
    return path


def test_the_spec_outlives_its_file_and_a_flag_replaces_it(fabscope, simulate, verdict, tmp_path):
    strict = write_spec(tmp_path / "strict.toml", 450)
    assert simulate("--spec", strict).returncode == 1
    with_flag = verdict("run.h5", "--spec", strict)
    strict.unlink()
    assert verdict("run.h5") == with_flag
    assert fabscope("report", "run.h5", "-o", "page.html", cwd=tmp_path).returncode == 1
    assert simulate("--resume").returncode == 1
    assert simulate("--retest", "run.h5", name="again.h5").returncode == 1
    assert verdict("again.h5")["verdict"] == "fail"

    lenient = write_spec(tmp_path / "lenient.toml", 100)
    assert verdict("run.h5", "--spec", lenient)["verdict"] == "pass"
    assert simulate("--spec", lenient, name="lenient.h5").returncode == 0
    assert verdict("lenient.h5", "run.h5")["verdict"] == "pass"
    assert verdict("run.h5", "lenient.h5")["verdict"] == "fail"


def test_topology_and_routes_are_kept_and_replaced_each_by_itself(simulate, verdict, tmp_path):
    saved = ["--save-topology", "fabric.txt", "--save-routes", "routes.txt"]
    assert simulate("--disclose", "routes", "--fault", "cable-slow", *saved).returncode == 1
    own = verdict("run.h5")["findings"]
    assert [finding["kind"] for finding in own] == ["link"]
    topology, routes = ["--topology", "fabric.txt"], ["--routes", "routes.txt"]
    for flags in (topology, routes, topology + routes):
        assert verdict("run.h5", *flags)["findings"] == own
    with h5py.File(tmp_path / "run.h5") as file:
        assert file.attrs["flows_kept_apart"]


def test_flows_are_kept_apart_only_if_every_job_had_routes(simulate, tmp_path):
    simulate("--time-limit", "0.2s")
    simulate("--resume", "--disclose", "routes")
    simulate("--pattern", "bisection", "--disclose", "routes", name="load.h5")
    for name in ("run.h5", "load.h5"):
        with h5py.File(tmp_path / name) as file:
            assert "inputs/routes" in file
            assert not file.attrs["flows_kept_apart"]


def test_an_excluded_host_is_kept_until_a_job_has_it(fabscope, simulate, verdict, tmp_path):
    (tmp_path / "excluded.tsv").write_text("gone\tunreachable\ncn0003\tunreachable\n")
    simulate("--excluded", "excluded.tsv")
    assert {host for finding in verdict("run.h5")["findings"] for host in finding["subjects"]} == {"gone", "cn0003"}
    simulate("--retest", "run.h5", name="again.h5")
    assert [finding["subjects"] for finding in verdict("again.h5")["findings"]] == [["gone"]]


def test_python_reads_the_verdict_that_analyze_gives(simulate, verdict, tmp_path):
    simulate("--fault", "port-slow", "--fault", "port-dead", "--spec", write_spec(tmp_path / "spec.toml", 100))
    expected = verdict("run.h5")
    with open_run(tmp_path / "run.h5") as run:
        stored = run.assessment
        assert run.verdict == stored.verdict == "fail"
        assert "min_gbps = 100" in run.spec
    assert len(expected["findings"]) >= 2
    for column in ("kind", "symptom", "subjects", "evidence"):
        assert list(stored.findings[column]) == [finding[column] for finding in expected["findings"]]
    assert list(stored.criteria["name"]) == [criterion["name"] for criterion in expected.get("criteria", [])]
    assert len(stored.suspects) == len(expected.get("suspects", []))
    assert stored.notes == expected["notes"]


def test_a_run_that_is_taken_up_again_loses_its_verdict_at_once(run, fabscope_path, simulate, tmp_path):
    simulate("--soak", "1000s", "--time-limit", "1s")
    # The soak's journal outgrows the limit, which ends the job before it has a verdict.
    limit = f"ulimit -f {(tmp_path / 'run.h5').stat().st_size // 1024 * 2}"
    with open_run(tmp_path / "run.h5") as stopped:
        assert stopped.verdict is not None
    run(
        ["bash", "-c", f'{limit}; "$0" "$@"', fabscope_path, "simulate", *SHAPE, "-o", "run.h5", "--resume"],
        cwd=tmp_path,
    )
    with open_run(tmp_path / "run.h5") as cut:
        assert (cut.state, cut.verdict, cut.assessment) == ("unfinished", None, None)
    with h5py.File(tmp_path / "run.h5") as file:
        assert file["verdict"].attrs["verdict"] == b"incomplete"


def test_an_import_holds_its_verdict(fabscope, simulate, verdict, tmp_path):
    simulate("--fault", "port-dead")
    (tmp_path / "run.csv").write_text(fabscope("export", tmp_path / "run.h5").stdout)
    fabscope("import", "run.csv", "-o", "imported.h5", cwd=tmp_path)
    with open_run(tmp_path / "imported.h5") as run:
        assert run.verdict == verdict("imported.h5")["verdict"] == "fail"


def test_an_earlier_file_is_migrated(fabscope, repository, tmp_path):
    path = shutil.copy(repository / "tests/data/format-1/routed.h5", tmp_path)
    with open_run(path) as run:
        assert (run.verdict, run.spec) == (None, None)
    fabscope("simulate", "--hosts", "4", "--hosts-per-leaf", "2", "--disclose", "routes", "--resume", "-o", path)
    with h5py.File(path) as file:
        assert file.attrs["flows_kept_apart"]
        assert [bool(time) for time in file["later_jobs/started_utc"]] == [False, True]


@pytest.mark.parametrize("fault", ["port-dead", "port-slow"])
def test_retest_finds_a_port_that_has_gone_bad_since(simulate, verdict, fault):
    simulate("--adapters", "2", "--fault", "port-slow@cn0007/mlx5_1:1")
    simulate("--adapters", "2", "--fault", f"{fault}@cn0008/mlx5_0:1", "--retest", "run.h5", name="again.h5")
    result = verdict("again.h5")
    assert result["verdict"] == "fail"
    assert all("cn0008/mlx5_0:1" in finding["subjects"] for finding in result["findings"])


def test_pairs_takes_a_list_of_suspects_with_their_tests(simulate, tmp_path):
    pair = "cn0001/mlx5_0:1,cn0009/mlx5_0:1"
    (tmp_path / "suspects.csv").write_text(f"src,dst,test\n{pair},read_bw\n{pair},write_bw\n")
    simulate("--pairs", "suspects.csv", "--no-retest")
    simulate("--pairs", "suspects.csv", "--no-retest", "--test", "send_bw", name="chosen.h5")
    with open_run(tmp_path / "run.h5") as run, open_run(tmp_path / "chosen.h5") as chosen:
        assert sorted(run.measurements()["test"]) == ["read_bw", "send_lat", "write_bw"]
        assert chosen.tests == ["send_bw"]
