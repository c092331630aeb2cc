"""`fabscope diff` on simulated runs: what is fixed, what is unverified, and what is not compared."""

import json

import pytest

SHAPE = ["--hosts", 32, "--hosts-per-leaf", 8, "--adapters", 2]
PORT = "cn0007/mlx5_1:1"


@pytest.fixture
def compare(fabscope, tmp_path):
    def run(before, after):
        paths = [tmp_path / "old.h5", tmp_path / "new.h5"]
        for path, flags in zip(paths, (before, after)):
            assert fabscope("simulate", *flags, "--force", "-o", path).returncode in (0, 1, 3)
        done = fabscope("diff", *paths, "--json")
        return done.returncode, json.loads(done.stdout)

    return run


@pytest.mark.parametrize("later", ["--size 2,64", "--time-limit 0.1s", "--pattern sample", "--pattern ring"])
@pytest.mark.parametrize("fault", ["host-slow", "cable-dead"])
def test_a_wider_fault_that_is_still_there_is_never_fixed(compare, fault, later):
    faulty = [*SHAPE, "--fault", fault]
    _, changes = compare(faulty, faulty + later.split())
    assert changes["fixed"] == []
    assert changes["lasting"] + changes["unverified"]


def test_a_repair_is_fixed_only_at_a_size_that_showed_the_fault(compare):
    faulty = [*SHAPE, "--fault", f"port-slow@{PORT}"]
    status, changes = compare(faulty, SHAPE)
    assert (status, changes["partial"], [found["subjects"] for found in changes["fixed"]]) == (0, False, [[PORT]])
    _, changes = compare(faulty, [*SHAPE, "--size", "2,64"])
    assert [(found["subjects"], found["missing"]) for found in changes["unverified"]] == [([PORT], "readings")]


def test_a_part_of_the_cluster_says_what_was_not_compared(compare):
    status, changes = compare(SHAPE, ["--hosts", 16, *SHAPE[2:]])
    assert (status, changes["partial"], len(changes["endpoints"]["not_compared"])) == (0, True, 32)
