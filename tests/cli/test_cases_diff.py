"""Comparing runs: a fault is fixed only if the later run would have shown it, and a lost rail is a regression."""

import itertools
import json

import pytest
from cases import fault_flags, port
from verdicts import as_faults


@pytest.mark.parametrize(
    "later",
    ["--size 2,64", "--test send_lat", "--time-limit 0.1s", "--pattern sample --rounds 2", "--pattern ring"],
)
@pytest.mark.parametrize("retest", ["", "--no-retest"])
def test_a_fault_that_is_still_there_is_never_fixed(cases, fabscope, later, retest):
    fabric = "--hosts 32 --fault port-slow"
    first = cases.simulate(fabric)
    changes = json.loads(fabscope("diff", first, cases.simulate(f"{fabric} {later} {retest}"), "--json").stdout)
    assert changes["fixed"] == []
    assert as_faults(changes["unverified"] + changes["lasting"]) == cases.planted


@pytest.mark.parametrize(
    "later",
    [["--adapters=1"], ["--adapters=2", *fault_flags("port-down", [port(number, 1) for number in range(1, 17)])]],
    ids=["absent", "down"],
)
def test_a_lost_rail_is_a_regression(cases, fabscope, later):
    result = fabscope("diff", cases.simulate("--hosts 16 --adapters 2"), cases.simulate("--hosts 16", *later), "--json")
    assert (result.returncode, json.loads(result.stdout)["regression"]) == (1, True), result.stdout


@pytest.mark.parametrize(("before", "after", "worse"), [(6, 31, True), (6, 12, True), (6, 7, False), (12, 6, False)])
def test_a_slow_port_that_spreads_to_more_partners_is_worse(cases, fabscope, before, after, worse):
    def imported(partners):
        pairs = itertools.permutations(range(32), 2)
        rows = [f"h{a:02},h{b:02},{95 if min(a, b) == 0 and max(a, b) <= partners else 195}\n" for a, b in pairs]
        path = cases.new_path(".h5")
        fabscope("import", cases.write("src,dst,bandwidth_gbps\n" + "".join(rows), ".csv"), "-o", path)
        return path

    result = fabscope("diff", imported(before), imported(after), "--json")
    assert [one["worse"] for one in json.loads(result.stdout)["lasting"]] == [worse], result.stdout
    assert result.returncode == worse
