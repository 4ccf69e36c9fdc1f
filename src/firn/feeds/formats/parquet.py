"""Plain Parquet: upserts if the feed has a key, else events."""

from typing import Any

from firn.feeds.formats import Format
from firn.feeds.formats._plain import with_op_column
from firn.feeds.reading import parquet_table
from firn.feeds.reading.model import Pieces, Source, Spec
from firn.feeds.reading.style import Style


def read(source: Source, spec: Spec, style: Style) -> Pieces:
    return with_op_column(parquet_table.chunks(source, spec, "I"), spec)


def read_again(text: str, context: dict[str, Any], spec: Spec) -> Pieces:
    return with_op_column(iter([parquet_table.read_again(text, "I")]), spec)


FORMAT = Format(read, read_again, ("op_column",), is_op_field=lambda _name, _spec: False)
