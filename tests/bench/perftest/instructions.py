"""Counts the instructions of the timed loops outside the device, with callgrind on the stand-in."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import local

CALLGRIND = "valgrind -q --tool=callgrind --compress-strings=no --compress-pos=no --fair-sched=yes"
# An empty poll waits inside the device, so that spinning is not counted.
PATIENT = "* patience_us=2000"
FEW, MANY = 2_000, 12_000


@dataclass
class Call:
    caller: str
    callee: str
    into_device: bool
    count: int
    instructions: int


def read_calls(profile: Path) -> Iterator[Call]:
    names = {"ob": "", "fn": "", "cob": "", "cfn": ""}
    lines = iter(profile.read_text(errors="replace").splitlines())
    for line in lines:
        key, _, value = line.partition("=")
        if key in names:
            names[key] = value
        elif key == "calls":
            into_device = "libstandin" in names["cob"] and "libstandin" not in names["ob"]
            yield Call(names["fn"], names["cfn"], into_device, int(value.split()[0]), int(next(lines).split()[1]))
            names["cob"] = ""


def reached_from(function: str, calls: list[Call]) -> set[str]:
    reached = {function}
    while more := {call.callee for call in calls if call.caller in reached and not call.into_device} - reached:
        reached |= more
    return reached


def loop_instructions(profile: Path) -> int:
    """Everything under the timed loop, less what the device does for it."""
    calls = list(read_calls(profile))
    into_device = [call for call in calls if call.into_device]
    loop = next((call.callee for call in calls if "run_tasks" in call.callee), None)
    if loop is None:
        # Debian's perftest has no symbols. Its loop is the function that calls the device most.
        callers: Counter[str] = Counter()
        for call in into_device:
            callers[call.caller] += call.count
        loop = callers.most_common(1)[0][0]
        # It also calibrates its clock there, for a time and not for a count.
        left_out = [call for call in calls if call.caller == loop and (call.into_device or call.count < 10)]
    else:
        under_loop = reached_from(loop, calls)
        left_out = [call for call in into_device if call.caller in under_loop]
    inside = sum(call.instructions for call in calls if call.callee == loop)
    return inside - sum(call.instructions for call in left_out)


def per_message(run: Callable[[int, str], object]) -> float:
    """The difference between two counts of messages leaves out all that is done once."""
    totals = []
    for messages in (FEW, MANY):
        with tempfile.TemporaryDirectory() as folder:
            run(messages, f"{CALLGRIND} --callgrind-out-file={folder}/%p")
            profiles = list(Path(folder).iterdir())
            totals.append(sum(map(loop_instructions, profiles)) / len(profiles))
    return (totals[1] - totals[0]) / (MANY - FEW)


def of_fabscope(args: str) -> float:
    slow = "--timeout 60s --rank-timeout 120s"
    return per_message(lambda count, wrapper: local.sweep(2, f"{args} -n {count} {slow}", PATIENT, wrapper=wrapper))


def of_perftest(command: str) -> float:
    return per_message(lambda count, wrapper: local.perftest(f"{command} -d standin0 -F -n {count}", PATIENT, wrapper))


def rows() -> Iterator[tuple[str, str, str, str]]:
    cases = [
        (
            "`write_bw`, 8 B, one message a post, every 64th signalled",
            "--test write_bw -s 8 -I 0 --post-list 1 --cq-mod 64",
            "ib_write_bw -s 8 -I 0 -l 1 -Q 64 -N",
        ),
        (
            "`write_bw`, 8 B, 16 messages a post, every 16th signalled",
            "--test write_bw -s 8 -I 0 --post-list 16 --cq-mod 16",
            "ib_write_bw -s 8 -I 0 -l 16 -Q 16 -N",
        ),
        ("`send_lat`, 2 B inline", "--test send_lat -s 2 -I 64", "ib_send_lat -s 2 -I 64"),
    ]
    for name, ours, theirs in cases:
        mine, other = of_fabscope(ours), of_perftest(theirs)
        yield f"Instructions a message (stand-in): {name}", f"{mine:.1f}", f"{other:.1f}", f"{mine / other:.2f}"
