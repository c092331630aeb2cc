"""The journal of an unfinished run, as docs/format.md specifies it."""

from __future__ import annotations

import os
import struct
import warnings
import zlib
from collections.abc import Iterator
from enum import IntEnum
from typing import BinaryIO, NamedTuple

import numpy as np

from ._columns import Columns, FormatError

MAGIC = b"fabscope journal"
RECORD_HEADER = struct.Struct("<IIIhBB")
COLUMN_HEADER = struct.Struct("<IIHcx")
CHECKSUM_BYTES = 4
MAX_PAYLOAD_BYTES = 1 << 28
MAX_RECORD_ROWS = 32768


class RecordType(IntEnum):
    ROWS = 1
    EVENTS = 2
    COUNTERS = 3
    END = 4
    COMMIT = 5


_COMMIT_FIELDS = RECORD_HEADER.pack(0, 0, 0, 0, 0, RecordType.COMMIT)[CHECKSUM_BYTES:]
COMMIT_RECORD = struct.pack("<I", zlib.crc32(_COMMIT_FIELDS)) + _COMMIT_FIELDS


class Record(NamedTuple):
    type: int
    test: int
    rail: int
    rows: int
    offset: int
    payload_bytes: int


def committed_records(file: BinaryIO, journal_id: str) -> list[Record]:
    """The records up to the last commit before any damage; none if the journal is another file's."""
    expected = MAGIC + journal_id.encode()
    if file.read(len(expected)) != expected:
        return []
    committed: list[Record] = []
    pending: list[Record] = []
    for record in _whole_records(file):
        if record.type == RecordType.COMMIT:
            committed += pending
            pending = []
        elif 0 < record.rows <= MAX_RECORD_ROWS:
            pending.append(record)
        else:
            raise FormatError(f"a journal record claims {record.rows} rows")
    return committed


def _whole_records(file: BinaryIO) -> Iterator[Record]:
    while len(header := file.read(RECORD_HEADER.size)) == RECORD_HEADER.size:
        checksum, payload_bytes, rows, rail, test, record_type = RECORD_HEADER.unpack(header)
        offset = file.tell()
        payload = file.read(min(payload_bytes, MAX_PAYLOAD_BYTES))
        if len(payload) != payload_bytes or zlib.crc32(payload, zlib.crc32(header[CHECKSUM_BYTES:])) != checksum:
            # A changed length makes a record look cut short, but then whole ones follow.
            if len(payload) == payload_bytes or COMMIT_RECORD in payload:
                place = offset - RECORD_HEADER.size
                warnings.warn(f"the journal is damaged at byte {place}; only what came before is read", stacklevel=2)
            return
        yield Record(record_type, test, rail, rows, offset, payload_bytes)


def record_columns(file: BinaryIO, record: Record) -> Columns:
    """A record's columns, each at its full length."""
    payload = os.pread(file.fileno(), record.payload_bytes, record.offset)
    columns: Columns = {}
    position = 0
    while position < len(payload):
        count, width, name_bytes, kind = COLUMN_HEADER.unpack_from(payload, position)
        position += COLUMN_HEADER.size + name_bytes
        name = payload[position - name_bytes : position].decode()
        values = np.frombuffer(payload, f"<{kind.decode()}{width}", count, position)
        position += count * width
        # A list's items are as many as its "count" column adds up to.
        counts = columns.get(name.rpartition("/")[0] + "/count")
        length = record.rows if counts is None else int(counts.sum())
        columns[name] = np.broadcast_to(values, length)
    return columns
