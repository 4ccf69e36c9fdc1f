"""What one JSON message can mean: a change, news of the table, or a record of another table."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from firn.core.types import SqlType
from firn.feeds.records.chunks import RecordChunk
from firn.feeds.records.findings import ReadFindings, SourceSnapshot
from firn.feeds.records.shapes import TableShape
from firn.feeds.records.spec import ReadSpec


@dataclass
class ChangeMessage:
    """A message that changes a row or truncates the table. Its values are not typed yet."""

    op: str
    row: dict[str, Any]
    before: dict[str, Any] | None = None
    position: str | None = None
    tie: str = ""
    changed_at: Any = None
    unchanged: tuple[str, ...] = ()
    types: dict[str, SqlType] = field(default_factory=dict)
    shape: TableShape | None = None
    key: tuple[str, ...] = ()
    """The primary key, where the source tells."""
    needs_key: str = ""
    """Why it is rejected if it comes without its message's key."""
    table: str = ""
    event: str = ""
    """The same for a change that is sent twice. Rows that one statement copies in may share it."""
    marks: dict[str, Any] = field(default_factory=dict)
    """What else the source tells of its place among the changes. The log keeps it in `_detail`."""
    snapshot: SourceSnapshot | None = None
    time: tuple[str, int] | None = None
    """Its kind and when it was sent, for `ReadFindings.times`."""


@dataclass(frozen=True)
class TableDescription:
    """A message that holds no row, but tells of the table."""

    types: dict[str, SqlType]
    key: tuple[str, ...]
    found: ReadFindings


@dataclass(frozen=True)
class OtherTable:
    """A message of a table that the feed does not take."""

    table: str


Interpret = Callable[[Any, ReadSpec], ChangeMessage | TableDescription | OtherTable | None]
"""A JSON value's meaning: None to skip it, or a ValueError with the reason to reject it."""


@dataclass(frozen=True)
class JsonInterpreter:
    """How one JSON format finds the meaning of its messages."""

    one: Interpret
    usual: Callable[[pa.Array, ReadSpec], RecordChunk | None] | None = None
    """The same for many texts at once. It numbers those that it takes by their places, and leaves the others."""


def object_at(parent: dict[str, Any], name: str) -> dict[str, Any]:
    """The object under a key, or an empty one if that is null or absent. Raises ValueError for any other value."""
    found = parent.get(name)
    if found is not None and not isinstance(found, dict):
        raise ValueError(f"{name} is not an object")
    return found or {}
