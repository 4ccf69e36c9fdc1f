"""What a format's module provides."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from firn.feeds.feed import Feed
from firn.feeds.formats.messages import JsonInterpreter
from firn.feeds.records.chunks import Pieces, RecordSource
from firn.feeds.records.findings import LoadVerdict, MessageTimes
from firn.feeds.records.spec import ReadSpec
from firn.feeds.values.style import ValueStyle


@dataclass(frozen=True)
class FormatReader:
    """The functions that read one format. They travel to Spark's executors."""

    read: Callable[[RecordSource, ReadSpec, ValueStyle], Pieces]
    """Every record of the source, in a chunk or rejected. Raises `Unreadable` if none may land."""
    read_again: Callable[[str, dict[str, Any], ReadSpec], Pieces]
    """A record that was rejected, from its text and context."""
    interpreter: JsonInterpreter | None = None
    """For JSON, whose messages can also come on a stream."""
    is_op_field: Callable[[str, ReadSpec], bool] | None = None
    """For Parquet, which Spark's own reader may take: whether a field holds the operation."""
    loads_of: Callable[[Feed, MessageTimes, MessageTimes], LoadVerdict] | None = None
    """Judges a table's full loads, from the `times` that the reader found in earlier batches and in this one."""
