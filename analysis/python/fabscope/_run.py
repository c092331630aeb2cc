"""One result file, with its journal."""

from __future__ import annotations

import os
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np
import pandas as pd

from ._columns import Array, Columns, FormatError, concatenated, decoded, plain, read_columns
from ._journal import RecordType, committed_records, record_columns
from ._verdict import Assessment, read_assessment

FORMAT_VERSION = 2
NO_ENDPOINT = 0xFFFFFFFF
LEADING_COLUMNS = ["src", "dst", "test", "bytes", "round", "phase", "status", "latency_us", "bandwidth_gbps"]


def open_run(path: str | os.PathLike[str]) -> Run:
    """Opens a result file and replays the journal beside it. Raises FormatError, or OSError for a bad path."""
    return Run(path)


class Run:
    """A run's description and measurements. Tables are read when asked for; close it, or use `with`."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        with ExitStack() as stack:
            # The journal first: if the writer compacts in between, the newer file holds all that it did.
            self._journal: BinaryIO | None = None
            with suppress(FileNotFoundError):
                self._journal = stack.enter_context(open(f"{self.path.resolve()}.journal", "rb"))
            # Through a Python file, so that HDF5 takes no lock: Lustre and NFS may have none to give.
            stream = stack.enter_context(self.path.open("rb"))
            with self._reading():
                self._file = stack.enter_context(h5py.File(stream, "r"))
                self._check_format()
                self._codes = {name: decoded(codes) for name, codes in read_columns(self._file["codes"]).items()}
                # The rows of older files are all from host memory.
                self._codes.setdefault("memory", np.array(["host"], dtype=object))
                self._index = concatenated([read_columns(self._file["index"])])
                self._records = committed_records(self._journal, self.info["journal_id"]) if self._journal else []
            self._resources = stack.pop_all()

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Run:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def info(self) -> dict[str, Any]:
        """origin, labels, started_utc, command_line, job_id and the file's other attributes."""
        return {name: plain(value) for name, value in self._file.attrs.items()}

    @property
    def labels(self) -> list[str]:
        """Such as "modelled" or "software devices". Show them with any figure from the run."""
        return [label for label in self.info["labels"].split(", ") if label]

    @property
    def state(self) -> str:
        """One of "complete", "stopped" and "unfinished"."""
        with self._reading():
            ends = self._replayed(RecordType.END)
            return str(plain(ends[-1]["state"][-1] if ends else self._file["end"].attrs["state"]))

    @cached_property
    def assessment(self) -> Assessment | None:
        """The verdict with its findings, criteria and suspects. None unless the file keeps one."""
        with self._reading():
            return read_assessment(self._file)

    @property
    def verdict(self) -> str | None:
        """One of "pass", "fail" and "incomplete". None unless the file keeps one: ask `fabscope analyze`."""
        return self.assessment.verdict if self.assessment else None

    @property
    def spec(self) -> str | None:
        """The text of the spec that the run was given."""
        with self._reading():
            text = self._file.get("inputs/spec/text/values")
            return None if text is None else str(plain(text[:].tobytes()))

    @property
    def settings(self) -> dict[str, dict[str, Any]]:
        """The effective settings, under "plan", "address" and "measure"."""
        with self._reading():
            return {
                section: {name: plain(value) for name, value in group.attrs.items()}
                | {name: decoded(items["values"][:]).tolist() for name, items in group.items()}
                for section, group in self._file["settings"].items()
            }

    @cached_property
    def endpoints(self) -> pd.DataFrame:
        """The inventory, indexed by name, in the order of the endpoint ids. Excluded ports have rail -1."""
        with self._reading():
            frame = pd.DataFrame(concatenated([read_columns(self._file["endpoints"])]))
            parts = zip(frame["host"], frame["device"], frame["port"])
        names = [f"{host}/{device}:{port}" if device else host for host, device, port in parts]
        return frame.set_index(pd.Index(names, name="name"))

    @property
    def tests(self) -> list[str]:
        """The tests that have rows."""
        stored = set(self._index["test"])
        journalled = {record.test for record in self._records if record.type == RecordType.ROWS}
        return [test for code, test in enumerate(self._codes["test"]) if test in stored or code in journalled]

    def measurements(self, test: str | None = None, rail: int | None = None) -> pd.DataFrame:
        """One row for each measurement, of one test and one source rail if given. A missing figure is NaN."""
        tests = self.tests if test is None else [self._known_test(test)]
        with self._reading():
            frames = [self._frame(name, parts) for name in tests if (parts := self._row_parts(name, rail))]
        if not frames:
            return pd.DataFrame(columns=[*LEADING_COLUMNS, "memory"])
        frame = pd.concat(frames, ignore_index=True)
        return frame.reindex(columns=LEADING_COLUMNS + [name for name in frame if name not in LEADING_COLUMNS])

    def matrix(
        self,
        test: str,
        rail: int | None = None,
        *,
        size: int | None = None,
        phase: str = "sweep",
        value: str | None = None,
        memory: str | None = None,
    ) -> pd.DataFrame:
        """Sources down, destinations across, by name.

        A cell is the pair's last reading in `phase`, leaving out those beside --background traffic; it is NaN if
        that failed or there is none. `value` is a column of measurements(): by default the median latency in
        microseconds, or the bandwidth in Gb/s. `size` is needed where the test ran at several sizes. `memory` is
        "host" or "gpu": by default the host's, if that was measured.
        """
        if phase not in self._codes["phase"]:
            raise ValueError(f"phase is one of {', '.join(self._codes['phase'])}, not {phase!r}")
        rows = self.measurements(test, rail)
        if not rows.empty:
            chosen = memory or self.settings["plan"].get("memories", ["host"])[0]
            rows = rows[rows["memory"] != "host" if chosen == "gpu" else rows["memory"] == chosen]
        if rows.empty:
            raise ValueError(f"{self.path} has no {test} on rail {rail}" + (f" from {memory} memory" if memory else ""))
        sizes = sorted(rows["bytes"].unique().tolist())
        if size not in sizes and (size is not None or len(sizes) > 1):
            raise ValueError(f"{test} ran at {', '.join(map(str, sizes))} bytes: choose one with size=")
        wanted = (rows["phase"] == phase) & (rows["load"] != "background") & (rows["status"] != "skipped")
        rows = rows[wanted & (rows["bytes"] == (sizes[0] if size is None else size))]
        rows = rows.drop_duplicates(["src", "dst"], keep="last")

        rails = self.endpoints["rail"]
        sources = rails.index[rails >= 0 if rail is None else rails == rail].union(rows["src"].unique(), sort=False)
        sources = pd.Index(sources.unique().tolist(), name="src")
        reached = rails.index.isin(sources) | rails.index.isin(rows["dst"].unique())
        destinations = rails.index[reached].unique().rename("dst")
        figures = rows[value or ("latency_us" if test.endswith("_lat") else "bandwidth_gbps")]
        cells = np.full((len(sources), len(destinations)), np.nan)
        cells[sources.get_indexer(rows["src"]), destinations.get_indexer(rows["dst"])] = figures.where(
            rows["status"] == "ok"
        )
        return pd.DataFrame(cells, index=sources, columns=destinations)

    def events(self) -> pd.DataFrame:
        """Port and scheduler events. `endpoint` is missing for those of the whole run; only traces have a `partner`."""
        with self._reading():
            columns = concatenated([read_columns(self._file["events"]), *self._replayed(RecordType.EVENTS)])
            for column in {"endpoint", "partner"} & columns.keys():
                ids = columns[column]
                columns[column] = np.full(len(ids), None, dtype=object)
                columns[column][ids != NO_ENDPOINT] = np.asarray(self._names(ids[ids != NO_ENDPOINT]))
        return pd.DataFrame(columns)

    def counters(self) -> pd.DataFrame:
        """One row for each reading of a counter. `value` is missing where it was unreadable."""
        with self._reading():
            group = self._file["snapshots"]
            stored = read_columns(group) | {f"counters/{name}": item[:] for name, item in group["counters"].items()}
            columns = concatenated([stored, *self._replayed(RecordType.COUNTERS)])
            counts = columns.pop("counters/count")
            table = {
                name.rpartition("/")[2]: values if "/" in name else np.repeat(values, counts)
                for name, values in columns.items()
            }
            values = pd.arrays.IntegerArray(table["value"], table["state"] == "unreadable")
            return pd.DataFrame({**table, "endpoint": self._names(table["endpoint"]), "value": values})

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, KeyError, IndexError, TypeError, ValueError, RuntimeError, struct.error) as error:
            cause = error if isinstance(error, FormatError) else f"damaged, or not a fabscope result file ({error})"
            raise FormatError(f"{self.path}: {cause}") from error

    def _check_format(self) -> None:
        if self.info.get("format") != "fabscope":
            raise FormatError("another program's HDF5 file")
        if (version := self.info["format_version"]) > FORMAT_VERSION:
            raise FormatError(f"format version {version}, and this package reads up to {FORMAT_VERSION}")

    def _known_test(self, test: str) -> str:
        if test not in self.tests:
            raise ValueError(f"{self.path} has no {test}; its tests are {', '.join(self.tests) or 'none'}")
        return test

    def _replayed(self, record_type: RecordType, test: int = 0, rail: int | None = None) -> list[Columns]:
        return [
            record_columns(self._journal, record)
            for record in self._records
            if self._journal and record.type == record_type and record.test == test and rail in (None, record.rail)
        ]

    def _row_parts(self, test: str, rail: int | None) -> list[Columns]:
        stretches = zip(*(self._index[name].tolist() for name in ("test", "rail", "first_row", "rows")))
        stored = [
            read_columns(self._file["measurements"][test], slice(first, first + count))
            for its_test, its_rail, first, count in stretches
            if its_test == test and rail in (None, its_rail)
        ]
        return stored + self._replayed(RecordType.ROWS, list(self._codes["test"]).index(test), rail)

    def _names(self, ids: Array) -> pd.Categorical:
        # A replaced adapter may share its name with the one before it.
        codes, names = pd.factorize(self.endpoints.index)
        return pd.Categorical.from_codes(codes[ids], names)

    def _frame(self, test: str, parts: list[Columns]) -> pd.DataFrame:
        columns: dict[str, Any] = concatenated(parts)
        columns["rail"] = self.endpoints["rail"].to_numpy()[columns["src"]]
        columns["test"] = np.full(len(columns["src"]), list(self._codes["test"]).index(test), dtype=np.uint8)
        columns.setdefault("memory", np.zeros(len(columns["src"]), dtype=np.uint8))
        for name, code_names in self._codes.items():
            columns[name] = pd.Categorical.from_codes(columns[name], code_names)
        for name in ("src", "dst"):
            columns[name] = self._names(columns[name])
        # Counts are stored as 0 beside a figure that is NaN.
        for figure, counts in (("latency_us", ["samples"]), ("seconds", ["payload_bytes", "messages"])):
            for name in counts if figure in columns else []:
                columns[name] = np.where(np.isnan(columns[figure]), np.nan, columns[name])
        return pd.DataFrame(columns)
