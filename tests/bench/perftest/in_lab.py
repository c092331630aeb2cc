"""fabscope and perftest in turn on the lab's rxe devices."""

import statistics
import sys
import time
from collections.abc import Iterator

import local

sys.path.insert(0, str(local.ROOT / "tests"))
sys.path.insert(0, str(local.ROOT / "tests" / "lab"))
from lab import Lab

Row = tuple[str, str, str, str]
TURNS = 7
ONE_PAIR = ("--device", "rxe0", "--no-retest")


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.1f} ({min(values):.1f} to {max(values):.1f})"


def compared(name: str, ours: list[float], theirs: list[float]) -> Row:
    return name, spread(ours), spread(theirs), f"{statistics.median(ours) / statistics.median(theirs):.3f}"


def into_node2(rows: list[dict[str, str]], test: str, column: str) -> float:
    return next(float(row[column]) for row in rows if row["test"] == test and row["dst"].startswith("node2"))


def figure_rows() -> Iterator[Row]:
    with Lab(local.PROGRAM, nodes=2) as lab:
        turns = []
        for _ in range(TURNS):
            rows = lab.sweep(*ONE_PAIR, "-n", 1000).rows()
            ours = 1e3 * into_node2(rows, "write_bw", "bandwidth_gbps"), into_node2(rows, "send_lat", "latency_us")
            turns.append(
                (*ours, lab.perftest_mbits(2, 1, 0, 1000), lab.perftest("ib_send_lat", 2, 1, 0, "-n", 1000)[4])
            )
        our_mbits, our_us, their_mbits, their_us = map(list, zip(*turns, strict=True))
        yield compared("`write_bw` unshaped (rxe), Mb/s", our_mbits, their_mbits)
        yield compared("`send_lat` median (rxe), us", our_us, their_us)

        lab.shape(node=2, rail=0, mbits=40)
        our_mbits, their_mbits = [], []
        for _ in range(3):
            our_mbits.append(1e3 * into_node2(lab.sweep(*ONE_PAIR, "-n", 300).rows(), "write_bw", "bandwidth_gbps"))
            their_mbits.append(lab.perftest_mbits(2, 1, 0, 300))
        yield compared("`write_bw` shaped to 40 Mbit/s (rxe), Mb/s", our_mbits, their_mbits)


def perftest_round_seconds(lab: Lab, messages: int) -> float:
    """One round's measurements, with all its pairs at once: latency, then bandwidth each way."""
    start = time.monotonic()
    for program, reverse in (("ib_send_lat", False), ("ib_write_bw", False), ("ib_write_bw", True)):
        nodes = ((1, 2), (3, 4)) if reverse else ((2, 1), (4, 3))
        lab.run_perftests(program, [(*pair, rail) for pair in nodes for rail in lab.rails], "-n", messages)
    return time.monotonic() - start


def round_rows() -> Iterator[Row]:
    messages = 16
    with Lab(local.PROGRAM, nodes=4) as lab:
        ours, theirs = [], []
        for _ in range(3):
            ours.append(local.timings(lab.sweep("--no-retest", "--timings", "-n", messages).stderr)["round_ms"])
            theirs.append(1e3 * perftest_round_seconds(lab, messages))
        yield compared(f"One round, 4 nodes by 2 rails, {messages} messages (rxe), ms", ours, theirs)


def cut_cable_text() -> str:
    """Whole jobs, in turn on a healthy lab and with one cable cut."""

    def job_seconds(lab: Lab, cable: str) -> float:
        lab.wire(f"ip link set n2e1 {cable}")
        start = time.monotonic()
        lab.sweep()
        return time.monotonic() - start

    with Lab(local.PROGRAM) as lab:
        job_seconds(lab, "master br1")  # the first job also loads MPI from the shared folder
        turns = [(job_seconds(lab, "master br1"), job_seconds(lab, "nomaster")) for _ in range(TURNS)]
    healthy, added = [turn[0] for turn in turns], [turn[1] - turn[0] for turn in turns]
    return f"A whole job on 3 nodes by 2 rails (rxe) takes {spread(healthy)} s. A cut cable adds {spread(added)} s."
