#!/usr/bin/python3
"""Sweeps a sound lab again and again with default settings. Ends with status 1 unless every sweep passes."""

import argparse
import shutil
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(TESTS), str(TESTS / "lab")]
from lab import Lab  # noqa: E402


def count_passes(lab: Lab, driver: str, sweeps: int, keep: Path | None) -> int:
    lab.reset(driver)
    passes = 0
    for number in range(1, sweeps + 1):
        run = lab.sweep()
        passes += run.status == 0
        print(f"{driver} {number}: {run if run.status else 'pass'}", flush=True)
        if keep and run.path.exists():
            keep.mkdir(parents=True, exist_ok=True)
            shutil.copy(run.path, keep / f"{driver}-{number}.h5")
    return passes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=TESTS.parent / "build" / "fabscope")
    parser.add_argument("--sweeps", type=int, default=10, help="for each driver (default: 10)")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="copy the result files there")
    options = parser.parse_args()
    if reason := Lab.why_not():
        sys.exit(reason)
    with Lab(options.program.resolve()) as lab:
        passes = {driver: count_passes(lab, driver, options.sweeps, options.keep) for driver in ("rxe", "siw")}
    for driver, count in passes.items():
        print(f"{driver}: {count} of {options.sweeps} passed")
    return int(any(count < options.sweeps for count in passes.values()))


if __name__ == "__main__":
    sys.exit(main())
