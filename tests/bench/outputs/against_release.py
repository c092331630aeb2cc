#!/usr/bin/python3
"""Usage: against_release.py OLD_FABSCOPE FOLDER

Times an acceptance's outputs for a modelled 1,024 hosts by 8 rails: this build's one command, and the five that the
first release's job ran. Each build simulates its own stages into FOLDER, where they are kept for the next time.
"""

import subprocess
import sys
import time
from pathlib import Path

NEW = Path(__file__).resolve().parents[3] / "build" / "fabscope"
FABRIC = "--hosts 1024 --adapters 8 --hosts-per-leaf 32 --oversubscription 2 --fault port-slow-rx=0.4 --fault port-dead"
BISECTION = "--pattern bisection --bidirectional"
STAGES = {"all-pairs": "", "bisection": BISECTION, "load": f"{BISECTION} --soak 30s --test write_bw --duration 200ms"}
NEW_STAGES = STAGES | {"payloads": "--pattern sample --verify"}


def seconds_of(*commands: list[str | Path]) -> float:
    start = time.monotonic()
    for command in commands:
        done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False)
        if done.returncode not in (0, 1, 3):
            sys.exit(done.stderr.decode())
    return time.monotonic() - start


def simulate(program: Path, folder: Path, stages: dict[str, str]) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    for name, flags in stages.items():
        if not (folder / f"{name}.h5").exists():
            seconds_of([program, "simulate", "-o", folder / f"{name}.h5", *FABRIC.split(), *flags.split()])
    return [folder / f"{name}.h5" for name in stages]


def main(old: Path, folder: Path) -> None:
    files = simulate(old, folder / "old", STAGES)
    simulate(NEW, folder / "new", NEW_STAGES)
    formats = ("text", "json", "drain", "good-hosts")
    before = seconds_of(
        *([old, "analyze", *files, "--format", form] for form in formats),
        [old, "report", *files, "-o", folder / "old.html"],
    )
    now = seconds_of([NEW, "analyze", folder / "new", "--save", folder / "new"])
    print(f"five commands {before:.1f} s, one {now:.1f} s, ratio {now / before:.3f}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
