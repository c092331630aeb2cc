"""Faults that a whole cluster shares, on the stand-in device."""

import json

import pytest
from verdicts import STATUS, Verdict

# Held to one rate, since the scheduler would otherwise decide which ports look slow.
STEADY = "* mbps=100"
HOSTS = {"node01", "node02", "node03"}


@pytest.fixture
def judge(mpirun, standin, fabscope, output):
    def sweep(quirks, *args, test="write_bw", path=output, ports=2, ports_per_device=1):
        fabric = standin(f"{STEADY}; {quirks}", ports=ports) | {"STANDIN_PORTS_PER_DEVICE": ports_per_device}
        result = mpirun(len(HOSTS), "sweep", "-o", path, "--test", test, *args, env=fabric)
        verdict = Verdict(fabscope, path)
        assert STATUS[verdict.result] == result.returncode, result
        return verdict

    return sweep


def test_loss_on_every_link_is_the_fabrics(judge):
    verdict = judge("* lose_every=4", "-c", "ud", test="send_bw")
    assert verdict.faults == [("fabric", "errors")], verdict
    assert not verdict.drained_hosts


def test_an_adapter_that_is_dark_on_every_host_is_no_spare(judge):
    verdict = judge("*/standin1 down")
    assert (verdict.result, verdict.findings) == ("incomplete", []), verdict
    assert verdict.criteria("unproven")


@pytest.mark.parametrize(("ports", "result"), [(1, "pass"), (2, "fail")])
def test_the_spec_waives_or_demands_a_dark_adapter(judge, tmp_path, ports, result):
    (tmp_path / "spec.toml").write_text(f"[cluster]\nports_per_host = {ports}\n")
    verdict = judge("*/standin1 down", "--spec", tmp_path / "spec.toml")
    assert verdict.result == result, verdict


def test_choosing_the_devices_waives_a_dark_adapter(judge):
    verdict = judge("*/standin1 down", "--device", "standin0")
    assert (verdict.result, verdict.good_hosts) == ("pass", HOSTS), verdict


def test_a_cards_unused_second_port_passes(judge):
    verdict = judge("*/standin0:2 down", ports_per_device=2)
    assert (verdict.result, verdict.good_hosts) == ("pass", HOSTS), verdict


@pytest.mark.parametrize("state", ["down", "absent"])
def test_a_rail_lost_since_the_baseline_is_a_regression(judge, fabscope, tmp_path, output, state):
    judge("", path=tmp_path / "baseline.h5")
    judge(f"*/standin1 {state}")
    result = fabscope("diff", tmp_path / "baseline.h5", output, "--json")
    assert (result.returncode, json.loads(result.stdout)["regression"]) == (1, True), result.stdout
