"""Plain Parquet: upserts if the feed has a key, else events."""

from typing import Any

from firn.feeds.formats import parquet_records
from firn.feeds.formats.plain.ops import with_op_column
from firn.feeds.formats.reader import FormatReader
from firn.feeds.records.chunks import Pieces, RecordSource
from firn.feeds.records.spec import ReadSpec
from firn.feeds.values.style import ValueStyle


def read(source: RecordSource, spec: ReadSpec, style: ValueStyle) -> Pieces:
    """Read a file's rows."""
    return with_op_column(parquet_records.chunks(source, spec, "I"), spec)


def read_again(text: str, context: dict[str, Any], spec: ReadSpec) -> Pieces:
    """Read a rejected row again."""
    return with_op_column(iter([parquet_records.read_again(text, "I")]), spec)


READER = FormatReader(read, read_again)
