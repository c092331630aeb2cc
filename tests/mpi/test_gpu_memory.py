"""GPU memory on the stand-in, with stub libraries whose memory crashes any CPU that touches it."""

import json
from collections import Counter

import h5py
import pytest
from verdicts import Verdict

RC_TESTS = "send_lat,write_lat,read_lat,send_bw,write_bw,read_bw,atomic_lat,atomic_bw"
STEADY = "* mbps=200"


@pytest.fixture
def on_gpus(mpirun, standin, gpu_stub, output):
    def sweep(*args, ranks=2, quirks="", ports=1, vendor="cuda", env=None, command="sweep", **options):
        variables = standin(quirks, ports=ports) | (gpu_stub(vendor) if vendor else {}) | (env or {})
        return mpirun(ranks, command, *(("-o", output) if command == "sweep" else ()), *args, env=variables, **options)

    return sweep


def endpoints(output, column):
    with h5py.File(output) as file:
        return list(file[f"endpoints/{column}"].asstr()[:])


def only_on_rank(rank, setting):
    return ["bash", "-c", f'[[ $OMPI_COMM_WORLD_RANK$PMI_RANK != {rank} ]] || export {setting}; exec "$@"', "-"]


@pytest.mark.parametrize("vendor", ["cuda", "rocm"])
@pytest.mark.parametrize(("quirks", "registration"), [("* no_peermem", "dma_buf"), ("* no_dmabuf", "peer_memory")])
def test_every_test_that_can_runs_from_both_memories(on_gpus, rows, output, vendor, quirks, registration):
    flags = "--memory", "host,gpu", "--test", RC_TESTS, "--size", "2,64K", "--verify", "--iters", 32, "--no-retest"
    done = on_gpus(*flags, vendor=vendor, quirks=quirks)
    assert done.returncode != 2, done.stderr
    measured = rows()
    statuses = {(row["memory"], row["test"], row["status"]) for row in measured}
    assert statuses == {
        (memory, test, "unsupported" if (memory, test) == (vendor, "write_lat") else "ok")
        for memory in ("host", vendor)
        for test in RC_TESTS.split(",")
    }
    assert all("CPU" in row["cause"] for row in measured if row["status"] == "unsupported")
    cells = Counter((row["src"], row["dst"], row["test"], row["bytes"], row["round"]) for row in measured)
    assert set(cells.values()) == {2}
    assert endpoints(output, "gpu_registration") == [registration] * 2


@pytest.mark.parametrize(("connection", "tests"), [("uc", "send_lat,send_bw,write_bw"), ("ud", "send_lat,send_bw")])
def test_unreliable_connections(on_gpus, rows, connection, tests):
    on_gpus("--memory", "cuda", "-c", connection, "--test", tests, "--verify", "--iters", 32, "--no-retest")
    assert {(row["memory"], row["test"], row["status"]) for row in rows()} == {
        ("cuda", test, "unsupported" if test == "send_lat" else "ok") for test in tests.split(",")
    }


def test_verify_reads_back_what_reached_the_gpu(on_gpus, rows):
    on_gpus("--memory", "gpu", "--test", "write_bw", "--verify", "--no-retest", quirks="node02 gpu_corrupt")
    assert {(row["dst"][:6], row["status"]) for row in rows()} == {("node01", "ok"), ("node02", "corrupt")}


@pytest.mark.parametrize("memory", ["host,gpu", "gpu"])
def test_a_slow_and_a_refused_path_are_named_and_no_port(on_gpus, fabscope, output, memory):
    quirks = f"{STEADY}; node02/standin0 gpu_mbps=40; node04/standin1 gpu_refuses"
    done = on_gpus("--memory", memory, "--test", "write_bw", "--qp", 1, ranks=5, ports=2, quirks=quirks)
    verdict = Verdict(fabscope, output)
    assert done.returncode == 1
    assert verdict.faults == [("gpu", "dead", "node04/standin1:1"), ("gpu", "slow", "node02/standin0:1")], verdict
    dead, slow = sorted(verdict.findings, key=lambda finding: finding["symptom"])
    assert "0000:f1:00.0" in dead["evidence"] and "ACS" in dead["evidence"]
    assert "0000:f0:00.0" in slow["evidence"]
    assert verdict.good_hosts == {"node01", "node03", "node05"}


def test_a_port_that_is_slow_from_both_is_one_finding(on_gpus, fabscope, output):
    quirks = f"{STEADY}; node03 mbps=40"
    on_gpus("--memory", "host,gpu", "--test", "write_bw", "--qp", 1, ranks=4, quirks=quirks)
    verdict = Verdict(fabscope, output)
    assert verdict.faults == [("port", "slow", "node03/standin0:1")], verdict


def test_a_refused_path_costs_only_its_first_rounds(on_gpus, rows):
    flags = "--memory", "host,gpu", "--timeout", "0.3s", "--iters", 16, "--qp", 1, "--no-retest"
    on_gpus(*flags, ranks=8, quirks="node03 gpu_refuses")
    its_own = [row for row in rows() if row["src"].startswith("node03") and row["test"] == "send_lat"]
    assert Counter(row["status"] for row in its_own if row["memory"] == "host") == {"ok": 7}
    from_gpu = Counter(row["status"] for row in its_own if row["memory"] == "cuda")
    assert set(from_gpu) == {"completion_error", "skipped"} and from_gpu["completion_error"] <= 4


@pytest.mark.parametrize(
    ("setup", "cause"),
    [
        ({"vendor": "rocm"}, "libcuda.so.1"),
        ({"env": {"CUDA_VISIBLE_DEVICES": ""}}, "CUDA_VISIBLE_DEVICES"),
        ({"quirks": "* no_dmabuf no_peermem"}, "cannot register"),
    ],
)
def test_what_keeps_every_host_from_its_gpu_is_said_once_before_measuring(on_gpus, output, setup, cause):
    done = on_gpus("--memory", "host,cuda", ranks=3, ports=2, **setup)
    assert done.returncode == 2
    assert done.stderr.count(cause) == 1, done.stderr
    assert not output.exists()


def test_one_host_that_cannot_register_is_a_finding_and_the_rest_go_on(on_gpus, fabscope, output):
    done = on_gpus(
        "--memory", "host,gpu", "--test", "write_bw", ranks=4, quirks=f"{STEADY}; node02 no_dmabuf no_peermem"
    )
    assert done.stderr.count("cannot register") == 1, done.stderr
    verdict = Verdict(fabscope, output)
    assert verdict.faults == [("gpu", "config", "node02/standin0:1")], verdict


def test_a_host_without_a_gpu_is_unproven_unless_the_spec_excuses_it(on_gpus, fabscope, output, tmp_path):
    flags = "--memory", "host,gpu", "--test", "write_bw"
    on_gpus(*flags, ranks=4, quirks=STEADY, wrapper=only_on_rank(3, "STUB_GPUS=0"))
    verdict = Verdict(fabscope, output)
    assert (verdict.result, verdict.criterion("gpu.connected")) == ("incomplete", "unproven"), verdict
    spec = tmp_path / "spec.toml"
    spec.write_text('[gpu]\nrequired = true\n[[group]]\nhosts = "node04"\ngpu_required = false\n')
    verdict = Verdict(fabscope, output, "--spec", spec)
    assert verdict.result == "pass", verdict


def test_ports_take_the_gpus_that_the_launcher_allows_unless_mapped(on_gpus, output):
    quick = "--memory", "gpu", "--iters", 16, "--no-retest", "--force"
    allowed = {"STUB_GPUS": "4", "CUDA_VISIBLE_DEVICES": "3,1"}
    on_gpus(*quick, ports=3, env=allowed)
    assert endpoints(output, "gpu_pci_address")[:3] == ["0000:f3:00.0", "0000:f1:00.0", "0000:f3:00.0"]
    on_gpus(*quick, "--gpu-map", "standin0=1, standin1:1=F1:00.0", ports=3, env=allowed)
    assert endpoints(output, "gpu_pci_address")[:3] == ["0000:f1:00.0", "0000:f1:00.0", "0000:f3:00.0"]
    for bad_map, cause in ("standin0=2", "GPU 2"), ("mlx5_0=0", "mlx5_0"), ("standin0", "mlx5_0=1"):
        done = on_gpus(*quick, "--gpu-map", bad_map, env=allowed)
        assert done.returncode == 2 and cause in done.stderr, done.stderr


def test_an_integrated_gpu_works_in_host_memory(on_gpus, rows, output):
    on_gpus("--memory", "gpu", "--verify", "--iters", 16, "--no-retest", env={"STUB_GPU_INTEGRATED": "1"})
    assert {row["status"] for row in rows()} == {"ok"}
    assert endpoints(output, "gpu_registration") == ["host"] * 2


@pytest.mark.parametrize(("vendor", "mentioned"), [("cuda", True), (None, False)])
def test_gpus_are_not_covered_only_where_there_are_some(on_gpus, vendor, mentioned):
    done = on_gpus("--iters", 16, "--no-retest", vendor=vendor)
    assert "Not covered" in done.stdout and ("GPU" in done.stdout) == mentioned


def test_the_doctor_tries_to_register(on_gpus):
    def doctor(*flags, quirks):
        return json.loads(on_gpus("--json", *flags, command="doctor", quirks=quirks).stdout)

    assert [port["gpu"]["registration"] for port in doctor(quirks="node02 no_dmabuf")["ports"]] == [
        "dma_buf",
        "peer_memory",
    ]
    refusing = "node02 no_dmabuf no_peermem"
    unasked = doctor(quirks=refusing)
    assert unasked["verdict"] == "pass" and any(note.endswith("[gpu-memory]") for note in unasked["notes"])
    (finding,) = doctor("--memory", "gpu", quirks=refusing)["findings"]
    assert (finding["kind"], finding["check"], finding["hosts"]) == ("gpu", "gpu-memory", ["node02"])
