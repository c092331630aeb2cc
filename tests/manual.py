"""The commands that the manual shows. As a program: manual.py PAGE WORDS prints one."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def commands_of(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)
    lines = (line for block in blocks for line in block.replace("\\\n", "").splitlines())
    return [command for line in lines if (command := line.partition(" #")[0].strip())]


def shown(page, words, site=None):
    """The page's one command that is, or else has, these words. `site` replaces node counts, host names and paths.

    Give the page and the words as literals: that is how `taken_by_tests` finds them.
    """
    commands = {command for command in commands_of(page) if words in command}
    commands = commands & {words} or commands
    assert len(commands) == 1, f"{page} has {len(commands)} commands with {words!r}"
    command = commands.pop()
    for theirs, ours in (site or {}).items():
        assert theirs in command, f"{command!r} of {page} lacks {theirs!r}"
        command = command.replace(theirs, str(ours))
    return command


def taken_by_tests():
    """The commands that some test, in Python or the shell, takes from a page."""
    sources = [path.read_text() for pattern in ("*/test_*.py", "*/*.sh") for path in (ROOT / "tests").glob(pattern)]
    calls = re.findall(r'^[^#\n]*?\bshown[( ]\s*"([^"]+\.md)",?\s+"([^"]+)"', "\n".join(sources), re.MULTILINE)
    return {shown(page, words) for page, words in calls}


if __name__ == "__main__":
    print(shown(*sys.argv[1:]))
