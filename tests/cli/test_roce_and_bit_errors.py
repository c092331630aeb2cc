"""The traffic class and the bit error rate, from the command line to the verdict."""

import json

import pytest
from verdicts import Verdict


@pytest.fixture
def roce_host(tmp_path):
    """The sysfs of a host with one RoCE port."""
    device = "class/infiniband/mlx5_0"
    files = {
        f"{device}/ports/1/state": "4: ACTIVE",
        f"{device}/ports/1/phys_state": "5: LinkUp",
        f"{device}/ports/1/link_layer": "Ethernet",
        f"{device}/ports/1/rate": "400 Gb/sec (4X NDR)",
        f"{device}/tc/1/traffic_class": "",
        "kernel/config/rdma_cm/mlx5_0/ports/1/default_roce_tos": "0",
    }
    for name, text in files.items():
        path = tmp_path / "sys" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    return tmp_path / "sys"


def test_the_doctor_takes_the_hosts_class_unless_a_flag_gives_one(fabscope, roce_host):
    def note(*flags):
        notes = json.loads(fabscope("doctor", "--json", "--sysfs-root", roce_host, *flags).stdout)["notes"]
        (only,) = (one for one in notes if one.endswith("-class]"))
        return only

    assert note().endswith("[lossy-class]")
    (roce_host / "kernel/config/rdma_cm/mlx5_0/ports/1/default_roce_tos").write_text("106\n")
    assert "class 106" in note()
    assert "class 160" in note("--tclass", 160)


@pytest.mark.parametrize(("rate", "result"), [("1e-9", "met"), ("1e-15", "unproven")])
def test_a_short_run_cannot_show_a_low_bit_error_rate(fabscope, tmp_path, rate, result):
    fabscope("simulate", "--hosts", 8, "-o", tmp_path / "run.h5")
    (tmp_path / "spec.toml").write_text(f"[ports]\nmax_bit_error_rate = {rate}\n")
    verdict = Verdict(fabscope, tmp_path / "run.h5", "--spec", tmp_path / "spec.toml")
    assert verdict.criterion("ports.max_bit_error_rate") == result, verdict
