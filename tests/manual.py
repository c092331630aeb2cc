"""The commands that the manual shows."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def commands_of(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)
    return [line.partition(" #")[0].strip() for block in blocks for line in block.replace("\\\n", "").splitlines()]


def shown(page, words):
    """The first command of the page with these words in it."""
    return next(command for command in commands_of(page) if words in command)
