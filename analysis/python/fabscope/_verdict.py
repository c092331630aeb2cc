"""The verdict that a finished run's file keeps."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import h5py
import numpy as np
import pandas as pd

from ._columns import decoded, plain


@dataclass(frozen=True, eq=False)
class Assessment:
    """What `fabscope analyze --json` gave when the run ended. A missing figure is NaN."""

    verdict: Literal["pass", "fail", "incomplete"]
    findings: pd.DataFrame
    criteria: pd.DataFrame
    suspects: pd.DataFrame
    rails: pd.DataFrame
    notes: list[str]


def read_assessment(file: h5py.File) -> Assessment | None:
    group = file.get("verdict")
    if group is None or not group.attrs["judged"]:
        return None
    return Assessment(
        verdict=plain(group.attrs["verdict"]),
        findings=_frame(group["findings"]),
        criteria=_frame(group["criteria"]),
        suspects=_frame(group["suspects"]),
        rails=_frame(group["rails"]),
        notes=_values(group["notes/values"]),
    )


def _frame(table: h5py.Group) -> pd.DataFrame:
    return pd.DataFrame({name: _values(column) for name, column in table.items() if name != "count"})


def _values(column: h5py.Dataset | h5py.Group) -> list[Any]:
    """A column's values; of a column of lists, a list for each row."""
    if isinstance(column, h5py.Dataset):
        return list(decoded(column[:]).tolist())
    items = _values(column["values"])
    counts = column["count"][:]
    return [items[end - count : end] for count, end in zip(counts.tolist(), np.cumsum(counts).tolist())]
