"""DMS's Parquet on S3: full-load files and change files."""

from typing import Any

from firn.feeds.formats import parquet_records
from firn.feeds.formats.dms import fields
from firn.feeds.formats.reader import FormatReader
from firn.feeds.records.chunks import Pieces, RecordSource
from firn.feeds.records.spec import ReadSpec
from firn.feeds.values.style import ValueStyle


def read(source: RecordSource, spec: ReadSpec, style: ValueStyle) -> Pieces:
    """Read a full-load file or a change file."""
    for chunk in parquet_records.chunks(source, spec, "L" if spec.feed.traits.is_load(source.name) else "I"):
        # DMS gives a decimal its column's precision and scale. Other types say less about the source's.
        chunk.announced = {name: type for name, type in chunk.types.items() if type.name == "decimal"}
        yield from fields.with_dms_fields(iter([chunk]), spec)


def read_again(text: str, context: dict[str, Any], spec: ReadSpec) -> Pieces:
    """Read a rejected row again."""
    return fields.with_dms_fields(iter([parquet_records.read_again(text, context["op"])]), spec)


READER = FormatReader(read, read_again, is_op_field=fields.is_op_field)
