"""Reads fabscope result files. The analysis itself is `fabscope analyze`."""

from ._columns import FormatError
from ._run import FORMAT_VERSION, Run, open_run

__all__ = ["FORMAT_VERSION", "FormatError", "Run", "open_run"]
