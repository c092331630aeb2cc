"""The InfiniBand branches, on the stand-in device with 8 ports a host."""

import json

import h5py
import pytest

EIGHT_TESTS = "send_lat,write_lat,read_lat,atomic_lat,send_bw,write_bw,read_bw,atomic_bw"
# The stand-in is as fast as the CPUs that its threads share, so these tests are about statuses, not speed.
QUICK = ("--iters", 40, "--no-retest")
CONNECTX_3 = "vendor_id=0x2c9 part_id=4099 cleans_queues"


@pytest.fixture
def sweep(mpirun, standin, output):
    def run(*args, quirks="", hosts=3, ranks_per_host=1, ports=8, **options):
        fabric = standin(quirks, ports=ports, ranks_per_host=ranks_per_host)
        return mpirun(hosts * ranks_per_host, "sweep", "-o", output, *args, env=fabric, **options)

    return run


def statuses(rows):
    return {row["status"] for row in rows}


def findings_besides_speed(verdict):
    return [finding for finding in verdict["findings"] if finding["symptom"] not in ("slow", "latency")]


@pytest.mark.parametrize(
    "quirks",
    [
        "",
        "* pkey=0x8012 pkey_index=3; node02 pkey_index=5",
        "node02 grh",
        "node01 initiator_depth=16 responder_depth=128; node03 responder_depth=1",
        "node01 inline_bytes=0; node02 inline_bytes=48",
        "* iwarp_sink unordered",
        "node02 reversed mtu=1024",
        pytest.param("* vendor_id=0x2c9 part_id=4129 cleans_queues ece=7", marks=pytest.mark.sanitized),
    ],
)
def test_strict_devices(sweep, rows, quirks):
    # Under the sanitizers this sweep takes about as long as the usual guard against a hang allows.
    result = sweep("--test", EIGHT_TESTS, "--size", "2,8K", "--verify", *QUICK, quirks=quirks, timeout=360)
    assert len(rows()) == 6 * 8 * (6 * 2 + 2), result
    assert statuses(rows()) == {"ok"}
    assert "software devices" in result.stdout


@pytest.mark.parametrize("ranks_per_host", [3, 8, 9])
def test_any_rank_layout(sweep, rows, output, ranks_per_host):
    result = sweep(*QUICK, hosts=2, ranks_per_host=ranks_per_host)
    assert len(rows()) == 2 * 8 * 2, result
    assert statuses(rows()) == {"ok"}
    with h5py.File(output) as file:
        assert len(set(file["endpoints/rank"])) == 2 * min(ranks_per_host, 8)


def test_cross_rails(sweep, rows):
    sweep("--rails", "cross", "--test", "write_bw", *QUICK, ports=3)
    assert len({(row["src"], row["dst"]) for row in rows() if row["status"] == "ok"}) == 6 * 3 * 3


def test_separate_fabrics_are_crossed_only_within_each(sweep, rows, analysis):
    quirks = "* mbps=100; */standin2 isolated"
    result = sweep("--rails", "cross", "--test", "write_bw", "--timeout", "1s", *QUICK, quirks=quirks, ports=3)
    assert statuses(rows()) == {"ok"}, result
    assert {(row["src_rail"], row["dst_rail"]) for row in rows()} == set(zip("00112", "01012"))
    assert not findings_besides_speed(analysis())
    assert any("2 separate fabrics" in note for note in analysis()["notes"])


def test_what_the_devices_allow_is_recorded(sweep, output):
    sweep(*QUICK, quirks="node01 inline_bytes=48 width=16", hosts=2, ports=1)
    with h5py.File(output) as file:
        assert list(file["endpoints/inline_bytes"]) == [48, 220]
        assert list(file["endpoints/send_depth"]) == [128, 128]
        assert list(file["endpoints/rate_gbps"]) == [200, 400]


def test_flags_that_cannot_apply_in_full_say_so(sweep):
    result = sweep("-I", 4096, "-t", 4, "--post-list", 64, *QUICK, hosts=2, ports=1)
    assert "--inline-size 4096 is cut to 256" in result.stderr
    assert "--post-list 64 is cut to 2" in result.stderr
    assert "--tx-depth 4" not in result.stderr
    assert "--atomic needs" in sweep("--atomic", "compare_swap", "--force", hosts=2, ports=1).stderr


@pytest.mark.parametrize(
    "args",
    [
        ["-t", 1],
        ["-t", 5, "--post-list", 2, "-q", 3, "-b"],
        ["--post-list", 1, "--cq-mod", 100, "-I", 0, "--no-relaxed-ordering"],
        ["--post-list", 7, "--cq-mod", 50, "--atomic", "compare_swap"],
    ],
)
@pytest.mark.sanitized
def test_queue_settings_move_exactly_the_messages_asked_for(sweep, output, args):
    result = sweep("--test", EIGHT_TESTS, "-s", 64, "-n", 1234, "--no-retest", *args, hosts=2, ports=1)
    with h5py.File(output) as file:
        for test in EIGHT_TESTS.split(","):
            column = "samples" if test.endswith("lat") else "messages"
            assert list(file[f"measurements/{test}/{column}"]) == [1234, 1234], result


def test_relaxed_ordering_is_asked_for_unless_turned_off(sweep, rows):
    fabric = {"quirks": "* no_relaxed_ordering", "hosts": 2, "ports": 1}
    assert "could not register memory" in sweep(*QUICK, **fabric).stderr
    sweep("--no-relaxed-ordering", *QUICK, **fabric)
    assert [row["status"] for row in rows()] == ["ok"] * 4


@pytest.mark.parametrize(("connection", "test"), [("ud", "send_bw"), ("uc", "write_bw")])
@pytest.mark.sanitized
def test_the_receiver_counts_losses(sweep, rows, connection, test):
    args = ("-c", connection, "--test", test, "-s", "1K", "-n", 400, "--no-retest")
    sweep(*args, quirks="node02 lose_every=10", hosts=2, ports=1)
    lost = {row["dst"].split("/")[0]: int(row["lost_messages"]) for row in rows()}
    assert lost["node01"] == 0
    assert lost["node02"] == 40


@pytest.mark.sanitized
def test_unreliable_latency_survives_a_lost_message(sweep, rows):
    args = ("-c", "uc", "--test", "send_lat,write_lat", "--timeout", "400ms", *QUICK)
    sweep(*args, quirks="node02 lose_every=30", hosts=2, ports=1)
    assert [row["status"] for row in rows()] == ["ok"] * 4
    assert {row["test"] for row in rows() if row["lost_messages"]} == {"send_lat", "write_lat"}


def test_what_a_device_lacks_is_unsupported(sweep, rows):
    result = sweep("--test", "atomic_lat,send_lat", *QUICK, quirks="node02 no_atomics", ports=1)
    lacking = [row for row in rows() if row["status"] != "ok"]
    assert len(lacking) == 4
    assert all(row["status"] == "unsupported" and "atomic" in row["cause"] for row in lacking)
    assert "atomic operations) at node02/standin0:1." in result.stdout


@pytest.mark.sanitized
def test_a_changed_control_message_is_corruption(sweep, analysis):
    result = sweep("-c", "ud", "--timeout", "300ms", *QUICK, quirks="node02 corrupt", ports=1)
    assert "connection ud" in result.stdout
    assert [(finding["subjects"], finding["symptom"]) for finding in findings_besides_speed(analysis())] == [
        (["node02/standin0:1"], "corrupt")
    ]


@pytest.mark.parametrize(
    ("fault", "status", "symptoms"),
    [
        ("cut", {"retry_exceeded", "timeout"}, {"dead"}),
        ("down", {"port_down"}, {"dead"}),
        ("no_sm", {"port_down"}, {"dead"}),
        ("absent", {"port_down"}, {"dead"}),
        pytest.param("down_after=20", {"port_down"}, {"dead", "flapping"}, marks=pytest.mark.sanitized),
        ("path_mtu=1024", {"mtu_mismatch"}, {"config"}),
        ("corrupt", {"corrupt"}, {"corrupt"}),
    ],
)
def test_a_faulty_port_costs_only_its_own_pairs(sweep, rows, analysis, fault, status, symptoms):
    # Checking 40 ports' payloads takes minutes under the sanitizers, and only corruption needs it.
    verify = ["--verify"] if fault == "corrupt" else []
    result = sweep(*verify, "--timeout", "500ms", *QUICK, quirks=f"node02/standin5 {fault}", hosts=5)
    assert result.returncode == 1, result
    victim = "node02/standin5:1"
    assert statuses(row for row in rows() if victim not in (row["src"], row["dst"])) == {"ok"}
    assert statuses(rows()) & status
    (finding,) = findings_besides_speed(analysis())
    assert finding["subjects"] == [victim]
    assert finding["symptom"] in symptoms


def test_the_doctor_probes_under_mpi(mpirun, standin):
    healthy = mpirun(4, "doctor", "--json", env=standin())
    assert (healthy.returncode, json.loads(healthy.stdout)["findings"]) == (0, [])
    broken = mpirun(4, "doctor", "--json", env=standin("node03/standin1 path_mtu=1024"))
    assert broken.returncode == 1
    assert [finding["subjects"] for finding in json.loads(broken.stdout)["findings"]] == [["node03/standin1:1"]]


def test_resuming_keeps_to_the_devices_first_chosen(sweep, rows):
    sweep("--device", "standin1", *QUICK, ports=2)
    sweep("--resume", "--no-retest", ports=2)
    assert {row["src"].split("/")[1] for row in rows()} == {"standin1:1"}


def test_datagrams_default_to_sizes_that_fit_a_packet(sweep, rows):
    sweep("-c", "ud", *QUICK, hosts=2, ports=1)
    assert {(row["test"], row["status"]) for row in rows()} == {("send_lat", "ok"), ("send_bw", "ok")}


@pytest.mark.sanitized
def test_numbered_pings_are_not_taken_for_corruption(sweep, rows):
    sweep("-c", "uc", "--test", "send_lat,write_lat", "-s", "64,128", "--verify", *QUICK, hosts=2, ports=1)
    assert statuses(rows()) == {"ok"}


def test_heavy_loss_does_not_starve_the_sender(sweep, rows):
    sweep(
        "-c", "ud", "--test", "send_bw", "-s", 64, "-n", 4000, "--no-retest", quirks="* lose_every=4", hosts=2, ports=1
    )
    assert all(row["status"] == "ok" and int(row["lost_messages"]) == 1000 for row in rows())


def test_rails_that_do_not_reach_each_other(sweep, analysis):
    sweep("--rails", "cross", "--timeout", "300ms", *QUICK, quirks="* isolated", ports=2)
    (finding,) = [finding for finding in analysis()["findings"] if finding["symptom"] == "dead"]
    assert finding["kind"] == "fabric"


@pytest.mark.parametrize("connection", ["rc", "ud"])
@pytest.mark.parametrize("load", ["incast", "bisection"])
@pytest.mark.sanitized
def test_latency_beside_background_load(sweep, rows, connection, load):
    result = sweep("--background", load, "-c", connection, "--test", "send_lat", "-s", 2, *QUICK, hosts=6, ports=1)
    assert statuses(rows()) == {"ok"}, result
    assert sum(row["load"] == "background" for row in rows()) == len(rows()) / 2 > 0


@pytest.mark.parametrize(("pattern", "flows"), [("ring", 8), ("bisection", 4), ("incast", 3)])
@pytest.mark.sanitized
def test_competing_flows(sweep, rows, pattern, flows):
    result = sweep("--pattern", pattern, "--rounds", 1, "--test", "write_bw", *QUICK, hosts=4, ports=1)
    assert [(row["status"], row["messages"]) for row in rows()] == [("ok", "40")] * flows, result


@pytest.mark.parametrize(
    ("quirks", "args", "expected"),
    [
        ("node02 path_mtu=1024", ["--mtu", 1024], "ok"),
        ("* pkey=0x8012 pkey_index=3", ["--pkey", "0x12"], "ok"),
        ("* pkey=0x8012 pkey_index=3", ["--pkey", "0x7fff"], "no_address"),
        (f"node02 {CONNECTX_3} path_mtu=2048", [], "ok"),
        (f"node02 {CONNECTX_3} path_mtu=2048", ["--mtu", 4096, "--timeout", "300ms"], "mtu_mismatch"),
    ],
)
def test_address_flags_reach_the_queue_pair(sweep, rows, quirks, args, expected):
    result = sweep(*args, *QUICK, quirks=quirks, hosts=2, ports=1)
    assert statuses(rows()) == {expected}, result


def test_unreliable_connections_are_refused_under_cm(sweep, output):
    result = sweep("--transport", "cm", "-c", "ud", hosts=2, ports=1)
    assert (result.returncode, result.stderr.count("has only RC"), output.exists()) == (2, 1, False), result


def test_rank_0_alone_carries_the_status(mpirun, standin):
    tell = ["sh", "-c", '"$@" >/dev/null; echo "$OMPI_COMM_WORLD_RANK:$?"', "-"]
    result = mpirun(3, "doctor", wrapper=tell, env=standin("node01/standin1 down"))
    assert sorted(result.stdout.split()) == ["0:1", "1:0", "2:0"]


@pytest.mark.parametrize(
    ("quirks", "args", "works"),
    [
        ("* ece=7 needs_ece; node02 ece=13", [], True),
        ("* ece=7 needs_ece", ["--no-ece", "--timeout", "300ms"], False),
        ("node01 ece=7", [], True),
        ("* ece=7; node02 vendor_id=9", [], True),
    ],
)
def test_ece_is_negotiated_where_both_ends_have_it(sweep, rows, quirks, args, works):
    result = sweep(*args, *QUICK, quirks=quirks, hosts=2, ports=1)
    assert {row["status"] == "ok" for row in rows()} == {works}, result


@pytest.mark.parametrize("args", [[], ["-c", "ud"], ["-q", 3, "-t", 1, "--test", "write_bw"]])
@pytest.mark.sanitized
def test_verify_finds_one_spoiled_message_in_a_thousand(sweep, rows, analysis, args):
    result = sweep("--verify", *args, *QUICK, quirks="node02 corrupt_every=1000", ports=1)
    assert result.returncode == 1, result
    spoiled = {(row["src"][:6], row["dst"][:6]) for row in rows() if row["status"] != "ok"}
    assert spoiled == {("node01", "node02"), ("node03", "node02")}
    assert {row["messages"] for row in rows() if row["status"] == "ok" and "bw" in row["test"]} == {"40"}
    assert [(finding["subjects"], finding["symptom"]) for finding in findings_besides_speed(analysis())] == [
        (["node02/standin0:1"], "corrupt")
    ]


@pytest.mark.sanitized
def test_a_path_that_stalls_fails_only_its_own_pairs_and_test(sweep, rows):
    quirks = "node0[1-4] stall_side=1; node0[5-9] stall_side=2"
    result = sweep("--timeout", "400ms", *QUICK, quirks=quirks, hosts=9, ports=1)
    assert result.returncode == 1, result
    last = {(row["src"], row["dst"], row["test"]): row["status"] for row in rows()}
    assert len(last) == 9 * 8 * 2
    for (src, dst, test), status in last.items():
        assert (status != "ok") == (test == "write_bw" and (src < "node05") != (dst < "node05")), (src, dst, test)


def test_too_little_memory_is_told_before_measuring(mpirun, standin, output):
    limited = ["sh", "-c", 'ulimit -v 3000000; exec "$@"', "-"]
    result = mpirun(2, "sweep", "-o", output, "-q", 256, "-t", 16384, wrapper=limited, env=standin(ports=1))
    assert (result.returncode, output.exists()) == (2, False), result
    assert "node[01-02]: this sweep needs about 4" in result.stderr


# The stand-in has no sysfs, so each rank gets one of its own, in which node02's link has gone down before.
WITH_OLD_LINK_DOWNS = """counters=/sys/class/infiniband/standin0/ports/1/counters
mount -t tmpfs none /sys/class; mkdir -p $counters
echo $((OMPI_COMM_WORLD_RANK == 1 ? $0 : 0)) >$counters/link_downed; exec "$@" """


@pytest.mark.parametrize(
    ("downs", "quirks", "named"),
    [(12, "node02 down_after=40", ["node02"]), (1, "node02 down_after=40", []), (12, "", [])],
)
def test_a_link_that_went_down_before_is_watched(run, mpirun, standin, output, analysis, downs, quirks, named):
    if run(["unshare", "--mount", "true"]).returncode != 0:
        pytest.skip("this user cannot make a mount namespace")
    wrapper = "unshare", "--mount", "bash", "-ec", WITH_OLD_LINK_DOWNS, downs
    short = "--pattern", "ring", "--test", "send_lat", "--duration", "1s", "--iters", 40
    mpirun(4, "sweep", "-o", output, *short, wrapper=wrapper, env=standin(quirks, ports=1))
    assert [host for finding in findings_besides_speed(analysis()) for host in finding["hosts"]] == named
