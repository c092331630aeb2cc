#!/usr/bin/python3
"""Times a survey beside ibnetdiscover, dump_fts and ibqueryerrors, on ibsim under OpenSM.

Ends with status 1 unless it equals the first two and takes at most half the time of all three.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

TESTS = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(TESTS / "subnet")]
from subnet import Subnet  # noqa: E402
from views import printed_view, surveyed_view  # noqa: E402

TOOLS = ("ibnetdiscover", "dump_fts", "ibqueryerrors")
MOST_TIME_SHARE = 0.5


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("net_file", type=Path, help="any output of ibnetdiscover")
    parser.add_argument("--program", type=Path, default=TESTS.parent / "build" / "fabscope")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    if reason := Subnet.why_not():
        sys.exit(reason)
    seconds = {name: [] for name in (*TOOLS, "survey")}
    results = {}
    with (
        tempfile.TemporaryDirectory() as folder,
        Subnet(options.net_file.resolve(), folder, options.program.resolve()) as subnet,
    ):
        subnet.route()
        for _ in range(options.repeats):
            for name, times in seconds.items():
                start = time.monotonic()
                # Into a file, so that this script's reading is not part of a tool's time.
                results[name] = subnet.survey() if name == "survey" else subnet.run("sh", "-c", f"exec {name} >{name}")
                times.append(time.monotonic() - start)
        seen = surveyed_view(results["survey"])
        equal = seen == printed_view(*(Path(folder, name).read_text() for name in TOOLS[:2]))
    for name, times in seconds.items():
        print(f"{name:14} {statistics.median(times):6.2f} s ({min(times):.2f} to {max(times):.2f})")
    share = statistics.median(seconds["survey"]) / sum(statistics.median(seconds[name]) for name in TOOLS)
    routes = sum(map(len, seen.tables.values()))
    print(f"{len(seen.nodes)} nodes, {len(seen.cables)} cables, {routes} routes: {'equal' if equal else 'NOT equal'}")
    print(f"the survey takes {share:.2f} of the three tools' time")
    return int(not equal or share > MOST_TIME_SHARE)


if __name__ == "__main__":
    sys.exit(main())
