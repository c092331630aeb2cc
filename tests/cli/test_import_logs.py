"""Other tools' logs, and tables as people lay them out."""

import csv
import io
import itertools
import statistics
import textwrap

import pytest
from verdicts import Verdict

HOSTS = ["cn01", "cn02", "cn03", "cn04", "cn05"]
OSU = "# OSU MPI Bandwidth Test v7.5\n# Size      Bandwidth (MB/s)\n# Datatype: MPI_CHAR.\n1  0.00\n65536  {}\n"
PERFTEST = """------------------------------------------------------------
                    RDMA_Read BW Test
 Dual-port       : OFF\t\tDevice         : {device}
 Mtu             : 4096[B]
 local address: LID 0x0b QPN 0x0901 PSN 0x5e30c8
 remote address: LID 0x0c QPN 0x0901 PSN 0xf40c3c
------------------------------------------------------------
 #bytes     #iterations    BW peak[MB/sec]    BW average[MB/sec]   MsgRate[Mpps]
 65536      5000             12000.00            {rate}\t\t   0.189
------------------------------------------------------------
"""
NCCL = """# nThread 1 nGpus 1 minBytes 8 maxBytes 1048576 step: 2(factor) warmup iters: 5 iters: 20
# Using devices
#  Rank  0 Group  0 Pid 11 on {} device  0 [0x1b] GPU
#  Rank  1 Group  0 Pid 12 on {} device  0 [0x1b] GPU
#       size         count      type   redop    root     time   algbw   busbw #wrong     time   algbw   busbw #wrong
           8             2     float     sum      -1    20.11    0.00    0.00      0    20.15    0.00    0.00      0
     1048576        262144     float     sum      -1    52.43   40.00   {}      0    52.40   40.01   20.01      0
"""
NCCL_END = "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 10\n"


@pytest.fixture
def imported(fabscope, tmp_path):
    """The exported rows, and the verdict."""

    def run(source, *flags):
        if isinstance(source, str):
            (tmp_path / "job.log").write_text(source)
            source = tmp_path / "job.log"
        done = fabscope("import", source, "-o", tmp_path / "run.h5", "--force", *flags)
        if done.returncode == 2:
            return done.stderr, None
        rows = list(csv.DictReader(io.StringIO(fabscope("export", tmp_path / "run.h5").stdout)))
        return rows, Verdict(fabscope, tmp_path / "run.h5")

    return run


@pytest.fixture
def cases(repository):
    return repository / "tests/samples/cases"


def ends(rows):
    return {row[end] for row in rows for end in ("src", "dst")}


def pairs_of(hosts=HOSTS):
    return list(itertools.combinations(hosts, 2))


@pytest.mark.parametrize(
    ("line", "hosts"),
    [
        ("Testing {} and {}", HOSTS),
        ("[2026-01-05 10:00:01] job7: {} <-> {} (run 3)", HOSTS),
        ("+ mpirun -n 2 --host {},{} /opt/osu7/bin/osu_bw", HOSTS),
        ("Running: srun -N 2 -w {},{} osu_bw", HOSTS),
        ("+ timeout 60 mpirun -H {},{} --mca pml ucx osu_bw", HOSTS),
        ("mpirun -H {},{} -x UCX_NET_DEVICES=mlx5_0:1,mlx5_1:1 osu_bw", HOSTS),
        ("{0} to {1}\n[{0}:41] unable to open mca_btl_usnic (ignored)\nOn {0} so far: 0 failed", HOSTS),
        ("{} {}", HOSTS),
        ("{} {}", ["ash", "beech", "cedar", "elm", "fir"]),
        ("==> results/osu_bw_{}_{}.log <==", HOSTS),
        ("{}-{}", HOSTS),
        ("client={} server={}", ["10.0.0.1", "10.0.0.2", "10.0.0.3", "10.0.0.4", "10.0.0.5"]),
        ("{} (10.0.0.1) -> {}-ib0 (10.0.0.2)", HOSTS),
        ("server={1} client={0}", HOSTS),
        ("Server: {1}\nClient: {0}", HOSTS),
        ("Client: {}\nServer: {}", ["ash", "beech", "cedar", "elm", "fir"]),
        ("License server: lic01\nServer Node: {1}\nClient Node: {0}\nServer IP: 10.0.0.1\nServer: ready", HOSTS),
        ("Server: {1} (10.0.0.1)\nServer: ready\nServer device: mlx5_0\nClient: {0} port 18515", HOSTS),
        ("[2026-01-05 10:00:01] INFO Starting server on {1}...\n[10:00:02] Running client on {0}", HOSTS),
        ("Server address: {1}\nClient address: {0}", ["10.0.0.1", "10.0.0.2", "10.0.0.3", "10.0.0.4", "10.0.0.5"]),
        ("Source: perftest-24.04\nTarget: NDR400\n{} to {}", HOSTS),
        ("Source: perftest-24.04\nTarget: NDR400\nServer: {1} numa0\nClient: {0} (rack2)", HOSTS),
        ("src: {0}\ndst: {1}\n  Local host:   {0}\n  Local host:   {1}", HOSTS),
        ("Client: {0}.site.org\nServer: {1}.site.org\n{0} to {1}", HOSTS),
        ("client={} server={}", ["ash", "beech", "cedar", "elm", "fir"]),
        ("Source: {} -> {}", ["ash", "beech", "cedar", "elm", "fir"]),
        ("SRC_HOST={}\nDST_HOST={}", HOSTS),
        ("Node1: {}\nNode2: {}", ["node01", "node02", "node03", "node04", "node05"]),
        ("{} {}", ["node1", "node2", "node3", "node4", "node5"]),
        ("from {} to {}", ["ash", "beech", "cedar", "elm", "fir"]),
        ("\x1b[1m{} -> {}\x1b[0m", ["login1", "gpu-a2.site.org", "gpu-a3.site.org", "st4", "st5"]),
    ],
)
def test_any_line_that_names_two_hosts_introduces_a_run(imported, line, hosts):
    noise = "Loading gcc12 cuda12\n[cn77:4242] UCX WARN transport rc1 is not on cn78\n"
    runs = [
        line.format(*pair) + "\n" + noise + OSU.format(4000 if hosts[3] in pair else 24000) for pair in pairs_of(hosts)
    ]
    rows, verdict = imported("Began on x86_64 with MPI v4.1\n" + "".join(runs))
    assert {(row["src"], row["dst"]) for row in rows} == set(pairs_of(hosts)), rows
    assert {float(row["bandwidth_gbps"]) for row in rows} == {32, 192}
    assert [finding["subjects"] for finding in verdict.findings] == [[hosts[3]]], verdict


def test_a_pair_that_printed_nothing_failed_and_a_log_cut_short_is_no_pass(imported):
    runs = [
        f"{a} to {b}\n" + ("mpirun was killed\n" if (a, b) == ("cn02", "cn04") else OSU.format(24000))
        for a, b in pairs_of()
    ]
    assert imported("".join(runs))[1].faults == [("pair", "dead", "cn02", "cn04")]
    whole = "".join(f"{a} to {b}\n" + OSU.format(24000) for a, b in pairs_of())
    assert imported(whole)[1].result == "pass"
    assert imported(whole + "cn05 to cn06\n")[1].result == "incomplete"
    assert imported(OSU.format(10) + whole)[1].result == "incomplete"
    assert "names its two hosts" in imported(OSU.format(24000) * 3)[0]


@pytest.mark.parametrize(
    "line",
    [
        "ERROR: cn01 -> cn09 timed out",
        "SKIP cn09: unreachable",
        "srun: error: cn04: task 1: Killed",
        "Couldn't connect to 10.0.0.4:18515",
        "ssh: connect to host cn09 port 22: Connection refused",
        " Port number 1 state is Down",
    ],
)
def test_a_log_that_tells_of_a_lost_run_is_no_pass(imported, line):
    osu = "".join(f"{a} to {b}\n" + OSU.format(24000) for a, b in pairs_of())
    nccl = "".join(NCCL.format(a, b, "20.00") + NCCL_END for a, b in pairs_of())
    for log in osu, nccl:
        assert (imported(log)[1].result, imported(f"{log}{line}\n")[1].result) == ("pass", "incomplete")


def labelled(a, b):
    return f"Server: {b}\nClient: {a}\n"


SOUND = OSU.format(24000)
LABELLED = "".join(labelled(a, b) + SOUND for a, b in pairs_of())


@pytest.mark.parametrize("last", ["Server: cn01\n", "Server: cn01\nClient: cn06\n"])
def test_a_run_that_lacks_an_end_or_its_table_is_no_pass(imported, last):
    rows, verdict = imported(LABELLED + last)
    assert (ends(rows), {row["bandwidth_gbps"] for row in rows}, verdict.result) == (set(HOSTS), {"192"}, "incomplete")


@pytest.mark.parametrize(
    ("before", "culprit", "after"),
    [
        (LABELLED, "Server: cn01\n", OSU.format(100)),
        (LABELLED, "Client: cn06 (rack2)\n", OSU.format(100) + LABELLED),
        (LABELLED, "Server: head\n", "Client: cn01\n" + OSU.format(100)),
        (LABELLED + "Server head\n", "Client store\n", OSU.format(100)),
        (LABELLED + "Server: cn01 (warning)\n", "Client: cn06 (warning)\n", OSU.format(100)),
        (LABELLED, "src: cn01\n", "dst: cn06\n" + OSU.format(100)),
        ("Client: login01\nServer: cn02\n", "Client: cn01\n", SOUND + LABELLED),
        ("Server: lic01\nClient: cn01\n", "Server: cn02\n", SOUND + "Client: cn01\n"),
        ("", "Server: lic01\n", LABELLED),
        ("cn01 to cn02\n", "Server: cn03\n", "Client: cn04\n" + SOUND),
    ],
    ids=itertools.count(),
)
def test_host_lines_that_do_not_pair_off_are_refused(imported, before, culprit, after):
    cause, verdict = imported(before + culprit + after)
    assert verdict is None and f"job.log, line {len(before.splitlines()) + 1}:" in cause, cause


def test_a_banner_of_two_hosts_does_not_take_the_labelled_runs(imported):
    rows, verdict = imported("Nodes: cn01 cn05\n" + LABELLED)
    assert ({(row["src"], row["dst"]) for row in rows}, verdict.result) == (set(pairs_of()), "pass")


def test_each_file_of_a_folder_may_describe_its_source_and_target(imported, tmp_path):
    (tmp_path / "logs").mkdir()
    for a, b in pairs_of():
        table = OSU.format(4000 if "cn04" in (a, b) else 24000)
        (tmp_path / "logs" / f"{a}{b}").write_text(f"Source: osu-7.5\nTarget: HDR200\n{a} to {b}\n{table}")
    assert imported(tmp_path / "logs")[1].faults == [("port", "slow", "cn04")]


@pytest.mark.parametrize(
    "lines",
    ["Server: ready\nClient: done\n", "License server: lic01\nClient: cn01\n", "Source: osu-7.5\nTarget: HDR200\n"],
)
def test_labels_make_no_hosts_of_prose(imported, lines):
    assert imported((lines + OSU.format(24000)) * 3)[1] is None


@pytest.mark.parametrize("lines", ["{} to {}\n".format, labelled])
@pytest.mark.parametrize("wait", ["", "* Waiting for client to connect... *\n"])
@pytest.mark.parametrize("silent", [("cn02", "cn04"), ("cn04", "cn02")])
def test_a_silent_run_failed_though_the_way_back_did_not(imported, lines, wait, silent):
    table = "".join(SEND_BW[part] for part in "THR")
    runs = [way for a, b in pairs_of() for way in ((a, b), (b, a))]
    rows, verdict = imported("".join(lines(*way) + wait + ("Terminated\n" if way == silent else table) for way in runs))
    assert [(row["src"], row["dst"]) for row in rows if row["status"] != "ok"] == [silent]
    assert verdict.result == "fail", verdict


@pytest.mark.parametrize("order", ["sWcTTHHRR", "scWTTHHRR", "sWTHRcTHR", "cTHRsWT", "SWTHRCTHR", "SWCTHR"])
def test_a_server_and_its_client_may_each_introduce_their_run(imported, order):
    def run(a, b):
        own = {"s": f"{b} with {a}\n", "c": f"{a} with {b}\n", "S": f"Server: {b}\n", "C": f"Client: {a}\n"}
        return "".join((SEND_BW | own)[part] for part in order)

    rows, verdict = imported("".join(run(a, b) for a, b in pairs_of()))
    assert ({row["status"] for row in rows}, ends(rows), verdict.result) == ({"ok"}, set(HOSTS), "pass"), verdict


@pytest.mark.parametrize(("title", "flow"), [("Write", ("cn02", "cn01")), ("Read", ("cn01", "cn02"))])
@pytest.mark.parametrize("lines", ["Server: cn01 {0}\nClient: cn02 {0}\n", "server=cn01 client=cn02 -d {0}\n"])
def test_a_client_writes_to_its_server_and_reads_from_it(imported, lines, title, flow):
    table = PERFTEST.format(device="roceP2p1s0f1", rate=11800).replace("Read", title)
    (row,) = imported(lines.format("roceP2p1s0f1") + table)[0]
    assert (row["src"], row["dst"]) == tuple(f"{host}/roceP2p1s0f1:1" for host in flow)


@pytest.mark.parametrize("prefix", ["cn02: ", "2026-01-05 10:00:01 "])
@pytest.mark.parametrize("table", [OSU.format(24000), PERFTEST.format(device="mlx5_0", rate=11800)])
def test_tables_behind_a_prefix_are_refused_and_not_taken_for_dead_pairs(imported, table, prefix):
    runs = [f"{a} to {b}\n" + textwrap.indent(table, prefix if a == "cn02" else "") for a, b in pairs_of()]
    cause, verdict = imported("".join(runs))
    assert verdict is None and prefix.split()[0] in cause, cause


def test_lines_below_their_tables_are_refused(imported):
    assert (
        "below their tables" in imported("".join(OSU.format(24000) + f"Finished {a} {b}\n" for a, b in pairs_of()))[0]
    )


def test_perftest_keeps_its_test_its_unit_and_its_rails(imported):
    runs = [
        f"=== {a} -> {b} ===\n"
        + PERFTEST.format(device=device, rate=2000 if "cn02" in (a, b) and device == "mlx5_1" else 11800)
        for a, b in pairs_of()
        for device in ("mlx5_0", "mlx5_1")
    ]
    rows, verdict = imported("".join(runs))
    assert {row["test"] for row in rows} == {"read_bw"}
    assert float(rows[0]["bandwidth_gbps"]) == pytest.approx(11800 * 2**20 * 8e-9)
    assert verdict.faults == [("port", "slow", "cn02/mlx5_1:1")], verdict


def parts_of(title, header, row):
    head = PERFTEST.format(device="mlx5_0", rate=0).split(" #bytes")[0].replace("RDMA_Read BW", title)
    return {"W": "* Waiting for client to connect... *\n", "T": head, "H": header + "\n", "R": row + "\n"}


SEND_BW = parts_of(
    "Send BW", " #bytes #iterations BW peak[Gb/sec] BW average[Gb/sec] MsgRate[Mpps]", "65536 9 99 96.5 1"
)
READ_LAT = parts_of(
    "RDMA_Read Latency",
    " #bytes #iterations t_min[usec] t_max[usec] t_typical[usec] t_avg[usec]",
    "2 9 1.0 9.0 2.5 2.7",
)


@pytest.mark.parametrize(
    ("parts", "order", "expected"),
    [
        *[(SEND_BW, order, ("send_bw", "96.5")) for order in ("WTTHHRR", "WTTHRHR", "WTHRTHR", "THRWTHR", "WTHTHR")],
        *[(READ_LAT, order, ("read_lat", "2.5")) for order in ("WTTHR", "THRWT")],
    ],
)
def test_a_server_and_its_client_may_print_to_one_file(imported, parts, order, expected):
    def log(order_of):
        return "".join(f"{a} to {b}\n" + "".join(parts[part] for part in order_of(a, b)) for a, b in pairs_of())

    rows, verdict = imported(log(lambda a, b: order))
    assert {(row["test"], row["bandwidth_gbps"] or row["latency_us"]) for row in rows} == {expected}
    assert verdict.result == "pass", verdict
    died = log(lambda a, b: order.replace("R", "") if (a, b) == ("cn02", "cn04") else order)
    assert imported(died)[1].faults == [("pair", "dead", "cn02", "cn04")]


def test_a_multicast_is_no_pairs_figure(imported):
    table = PERFTEST.format(device="mlx5_0", rate=11800).replace("RDMA_Read BW", "Send BW Multicast")
    assert imported("cn01 to cn02\n" + table)[1] is None


def is_slow(pair, rail):
    return "cn02" in pair and rail == 1


def test_rails_are_told_apart_across_files(imported, tmp_path):
    (folder := tmp_path / "logs").mkdir()
    for pair, rail in itertools.product(pairs_of(), range(3)):
        table = PERFTEST.format(device=f"mlx5_{rail}", rate=2000 if is_slow(pair, rail) else 11800)
        (folder / f"{'-'.join(pair)}-{rail}.log").write_text("{} to {}\n".format(*pair) + table)
    assert imported(folder)[1].faults == [("port", "slow", "cn02/mlx5_1:1")]


def test_hosts_that_only_name_their_adapter_differently_share_a_rail(imported):
    runs = [f"{a} to {b}\n" + PERFTEST.format(device=f"mlx5_{int(a[-1]) % 2}", rate=11800) for a, b in pairs_of()]
    rows, verdict = imported("".join(runs))
    assert (ends(rows), verdict.result) == (set(HOSTS), "pass")


@pytest.mark.parametrize(
    ("lines", "slow"),
    [
        ("{0} to {1}\nUCX_NET_DEVICES=mlx5_{2}:1\n", "cn02/mlx5_1:1"),
        ("{0} to {1} rail {2}\n", "cn02/rail1:1"),
        ("{0}/mlx4_0:{3} to {1}/mlx4_0:{3}\n", "cn02/mlx4_0:2"),
        ("{0} to {1} (-d mlx4_0 -i {3})\n", "cn02/mlx4_0:2"),
        ("{0} to {1}\n", "cn02"),
    ],
)
def test_a_sound_rail_does_not_clear_a_slow_one(imported, lines, slow):
    runs = [
        lines.format(*pair, rail, rail + 1) + OSU.format(12000 if is_slow(pair, rail) else 24000)
        for pair, rail in itertools.product(pairs_of([f"cn{host:02}" for host in range(1, 9)]), range(2))
    ]
    assert imported("".join(runs))[1].faults == [("port", "slow", slow)]


@pytest.mark.parametrize(("title", "slow"), [("hca", "cn02/d1:1"), ("rail", "cn02/d1:1"), ("round_robin", "cn02")])
def test_a_list_with_one_column_for_the_device(imported, title, slow):
    rows = [
        f"{a},{b},d{rail},{95 if is_slow((a, b), rail) else 195}\n"
        for (a, b), rail in itertools.product(itertools.permutations(HOSTS, 2), range(4))
    ]
    assert imported(f"src,dst,{title},bandwidth_gbps\n" + "".join(rows))[1].faults == [("port", "slow", slow)]


def test_poor_repeats_that_gather_on_no_port_are_cleared(imported):
    hosts = [f"cn{host:02}" for host in range(12)]
    pairs = enumerate(itertools.permutations(hosts, 2))
    rows = [f"{a},{b},{95 if repeat == index % 7 else 195}\n" for index, (a, b) in pairs for repeat in range(3)]
    assert imported("src,dst,bandwidth_gbps\n" + "".join(rows))[1].result == "pass"


def test_a_device_holds_until_another_is_named(imported):
    log = "".join(
        f"== UCX_NET_DEVICES=mlx5_{rail}:1\n"
        + "".join(f"{a} to {b}\n" + OSU.format(12000 if is_slow((a, b), rail) else 24000) for a, b in pairs_of())
        for rail in range(2)
    )
    assert imported(log)[1].faults == [("port", "slow", "cn02/mlx5_1:1")]


@pytest.mark.parametrize("count", [2, 6, 8])
def test_uneven_repeats_take_no_majority_to_be_sound(imported, count):
    hosts = [f"cn{host:02}" for host in range(16)]
    rows = [f"{a},{b},195\n{a},{b},{50 if a in hosts[:count] else 195}\n" for a, b in pairs_of(hosts)]
    verdict = imported("src,dst,bandwidth_gbps\n" + "".join(rows))[1]
    assert verdict.faults == [("port", "slow", host) for host in hosts[:count]], verdict


def test_a_steady_port_near_its_limit_is_not_uneven(imported):
    hosts = [f"cn{host:02}" for host in range(16)]
    rows = [f"{a},{b},{gbps * (0.93 if 'cn03' in (a, b) else 1)}\n" for a, b in pairs_of(hosts) for gbps in (195, 185)]
    assert imported("src,dst,bandwidth_gbps\n" + "".join(rows))[1].result == "pass"


@pytest.mark.parametrize(
    ("cells", "result", "symptoms"),
    [
        ("195,FAIL", "incomplete", []),
        ("95,FAIL", "fail", ["slow"]),
        (",FAIL", "fail", ["dead"]),
        ("195,yes", "pass", []),
    ],
)
def test_what_the_site_failed_cannot_pass_and_keeps_its_figure(imported, cells, result, symptoms):
    rows = [f"{a},{b},{cells if 'cn03' in (a, b) else '195,PASS'}\n" for a, b in itertools.permutations(HOSTS, 2)]
    verdict = imported("src,dst,bandwidth_gbps,result\n" + "".join(rows))[1]
    assert (verdict.result, verdict.faults) == (result, [("port", symptom, "cn03") for symptom in symptoms])


def test_a_host_with_fewer_rails_is_unproven_unless_the_spec_says_so(fabscope, imported, tmp_path):
    tables = [PERFTEST.format(device=f"mlx5_{rail}", rate=11800) for rail in range(2)]
    log = "".join(f"{a} to {b}\n" + "".join(tables[: 1 if b == "cn05" else 2]) for a, b in pairs_of())
    assert imported(log)[1].criteria("unproven") == {"cluster.ports_per_host"}
    (spec := tmp_path / "spec.toml").write_text('[[group]]\nhosts = "cn05"\nports_per_host = 1\n')
    assert Verdict(fabscope, tmp_path / "run.h5", "--spec", spec).result == "pass"


def test_a_pair_with_fewer_rails_or_sizes_than_the_others_is_no_pass(imported):
    def log(text_of):
        return imported(
            "".join(f"{a} to {b}\n" + text_of("cn03" in (a, b) and "cn05" in (a, b)) for a, b in pairs_of())
        )

    tables = [PERFTEST.format(device=f"mlx5_{rail}", rate=11800) for rail in range(2)]
    assert log(lambda cut: "".join(tables[: 1 if cut else 2]))[1].result == "incomplete"
    assert log(lambda cut: OSU.format(24000) + ("" if cut else "131072  24000\n"))[1].result == "incomplete"


def test_perftest_from_gpu_memory_is_kept_apart(imported):
    def runs(pair):
        gpu = "allocated GPU buffer address at 00007f1 pointer=0x7f1\n"
        rates = ("", 11800), (gpu, 2000 if "cn02" in pair else 11800)
        return "".join(
            "{} to {}\n".format(*pair) + text + PERFTEST.format(device="mlx5_0", rate=rate) for text, rate in rates
        )

    assert imported("".join(map(runs, pairs_of())))[1].faults == [("gpu", "slow", "cn02")]


def test_a_folder_of_nccl_logs_is_one_run_of_bus_bandwidth(imported, tmp_path):
    folder = tmp_path / "logs"
    folder.mkdir()
    (folder / "run.sh").write_text("#!/bin/sh\n")
    for a, b in pairs_of():
        (folder / f"{a}-{b}.log").write_text(NCCL.format(a, b, "20.00") + NCCL_END)
    rows, verdict = imported(folder)
    assert {(row["bandwidth_gbps"], row["memory"], row["labels"]) for row in rows} == {
        ("160", "gpu", "imported+bus bandwidth")
    }
    assert verdict.result == "pass", verdict
    for broken in "", NCCL.format("cn01", "cn02", "20.00"):
        (folder / "cn01-cn02.log").write_text(broken)
        assert imported(folder)[1].result == "incomplete"
    (folder / "cn01-cn02.log").write_text(
        NCCL.format("cn01", "cn02", "20.00") + "cn02: Test NCCL failure common.cu:1\n"
    )
    assert imported(folder)[1].faults == [("pair", "dead", "cn01", "cn02")]


LARGE = {2**30: 30, 2**31: 31, 2**32: 40, 2**34: 41}


@pytest.mark.parametrize("form", ["nccl", "osu", "list"])
def test_of_the_sizes_beyond_32_bits_the_largest_is_kept_and_judged(fabscope, imported, tmp_path, form):
    def run(a, b):
        rates = {size: rate / 2 if "cn02" in (a, b) and size == 2**34 else rate for size, rate in LARGE.items()}
        if form == "list":
            return "".join(f"{a},{b},{size},{8 * rate}\n" for size, rate in rates.items())
        if form == "osu":
            return (
                f"{a} to {b}\n" + OSU.format(20000) + "".join(f"{size} {1000 * rate}\n" for size, rate in rates.items())
            )
        rows = [f"{size} 4 float sum -1 110523 9.00 {rate:.2f} 0 98221.0 1.00 1.00 0\n" for size, rate in rates.items()]
        return NCCL.format(a, b, "20.00") + "".join(rows) + NCCL_END

    def large(rows):
        own = [row for row in rows if (row["src"], row["dst"]) == ("cn01", "cn03")]
        return [(int(row["bytes"]), float(row["bandwidth_gbps"])) for row in own if int(row["bytes"]) >= 2**30]

    header = "src,dst,bytes,bandwidth_gbps\n" if form == "list" else ""
    rows, verdict = imported(header + "".join(run(a, b) for a, b in pairs_of()))
    assert large(rows) == [(2**30, 240), (2**31, 248), (2**32 - 1, 328)]
    assert [fault[1:] for fault in verdict.faults] == [("slow", "cn02")], verdict
    assert large(imported(fabscope("export", tmp_path / "run.h5").stdout)[0]) == large(rows)


@pytest.mark.parametrize(
    ("cells", "gbps"),
    [("1234.56 600.00 1050.0", 8400), ("826.10 1300.5 650.25", 5202), ("1.2e+07 1.43 0.72", 5.76)],
)
def test_nccl_drops_decimals_to_fit_its_columns(imported, cells, gbps):
    log = NCCL.format("cn01", "cn02", "20.00") + f"1073741824 4 float sum -1 {cells} 0 826.10 1.00 1.00 0\n" + NCCL_END
    assert float(imported(log)[0][-1]["bandwidth_gbps"]) == pytest.approx(gbps)


def test_mpigraph(imported, cases):
    rows, _ = imported(cases / "mpigraph.txt")
    assert (len(ends(rows)), len(rows), {row["status"] for row in rows}) == (4, 12, {"ok"})
    assert float(rows[0]["bandwidth_gbps"]) == pytest.approx(804.972 * 2**20 * 8e-9)
    text = (cases / "mpigraph.txt").read_text()
    for rank in range(4):
        text = text.replace(f"node1:{rank}", f"node{rank // 2}:{rank}")
    rows, _ = imported(text)
    assert (len(rows), ends(rows)) == (8, {f"node{host}/rank{rank}:1" for host in (0, 1) for rank in (0, 1)})
    assert "cut short" in imported(text[: text.index("node1:3 to")])[0]


def test_prose_never_becomes_hosts(imported, cases):
    rows, verdict = imported(cases / "job-log.txt", "--unit", "us")
    assert ends(rows) == {"p1", "q1", "r1", "s1"}
    assert verdict.faults == [("port", "latency", "s1")], verdict
    headless = (cases / "job-log.txt").read_text().replace("# bytes  usec\n", "")
    assert imported(headless, "--unit", "us")[1] is None


@pytest.mark.parametrize(
    ("name", "flags", "endpoints", "count"),
    [
        ("rank-and-name.txt", ("--unit", "us"), {"box-0", "box-1", "box-2", "box-3"}, 12),
        ("double-tabs.txt", ("--unit", "us"), {"0", "1", "2", "3"}, 12),
        ("blanks-and-tabs.txt", ("--columns", "src,dst,bandwidth_MBps,-"), {"head", "h01", "h02", "h03", "h04"}, 4),
        ("pair-then-blanks.txt", ("--unit", "us"), {"h01", "h02", "h03", "h04"}, 3),
    ],
)
def test_tables_as_people_align_them(imported, cases, name, flags, endpoints, count):
    rows, verdict = imported(cases / name, *flags)
    assert verdict and (ends(rows), len(rows)) == (endpoints, count), rows


def test_scattered_zeros_are_asked_about_and_a_row_of_them_is_a_dead_port(imported, cases):
    zeros = cases / "unsampled-zeros.csv", "--unit", "MB/s"
    assert "--zeros" in imported(*zeros)[0]
    assert imported(*zeros, "--zeros", "unmeasured")[1].result == "pass"
    assert imported(*zeros, "--zeros", "failed")[1].result == "fail"
    matrix = "\n".join(",".join("0" if 2 in (a, b) or a == b else "9000.5" for b in range(6)) for a in range(6))
    assert imported(matrix, "--unit", "MB/s")[1].faults == [("port", "dead", "2")]


def test_real_logs(imported, shared_data):
    rows, verdict = imported(shared_data / "logs/osu-pairs.log")
    assert (len(ends(rows)), len({(row["src"], row["dst"]) for row in rows})) == (8, 28)
    largest = [float(row["bandwidth_gbps"]) for row in rows if (row["test"], row["bytes"]) == ("write_bw", "4194304")]
    assert statistics.median(largest) == pytest.approx(80, rel=0.1)
    assert verdict.result == "pass", verdict
    rows, verdict = imported(shared_data / "logs/nccl-pair.log")
    assert all(float(row["bandwidth_gbps"]) == pytest.approx(13.5 * 8, rel=0.02) for row in rows)
    assert verdict.result == "pass", verdict
    rows, verdict = imported(shared_data / "logs/nccl-pair-failed.log")
    assert (ends(rows), verdict.result) == ({"cnode2-007", "cnode2-016"}, "fail")
    assert "1 host" in imported(shared_data / "logs/nccl-one-node.log")[0]
