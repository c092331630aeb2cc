"""Tables of named columns, which the HDF5 file and the journal both hold."""

from __future__ import annotations

from typing import Any

import h5py
import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
Columns = dict[str, Array]


class FormatError(ValueError):
    """The file is damaged, is not fabscope's, or has a newer format."""


def plain(value: Any) -> Any:
    """Turns a NumPy scalar into Python's own, and bytes into text."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value.item() if isinstance(value, np.generic) else value


def decoded(values: Array) -> Array:
    """Turns a column of bytes into one of text, and leaves numbers as they are."""
    if values.dtype.kind not in "SO":
        return values
    distinct, positions = np.unique(values, return_inverse=True)
    texts: Array = np.array([plain(value) for value in distinct], dtype=object)[positions]
    return texts


def read_columns(group: h5py.Group, rows: slice = slice(None)) -> Columns:
    """The datasets directly in `group`."""
    return {name: item[rows] for name, item in group.items() if isinstance(item, h5py.Dataset)}


def concatenated(parts: list[Columns]) -> Columns:
    """Joins tables end to end, keeping the columns that all of them have."""
    names = [name for name in parts[0] if all(name in part for part in parts)]
    return {name: decoded(np.concatenate([part[name] for part in parts])) for name in names}
