"""Reads fabscope result files. The analysis itself is `fabscope analyze`."""

from ._columns import FormatError
from ._run import FORMAT_VERSION, Run, open_run
from ._verdict import Assessment

__all__ = ["FORMAT_VERSION", "Assessment", "FormatError", "Run", "open_run"]
