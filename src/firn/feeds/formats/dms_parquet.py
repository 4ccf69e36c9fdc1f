"""DMS's Parquet on S3: full-load files and change files."""

from typing import Any

from firn.feeds.formats import Format, _dms
from firn.feeds.reading import parquet_table
from firn.feeds.reading.model import Pieces, Source, Spec
from firn.feeds.reading.style import Style


def read(source: Source, spec: Spec, style: Style) -> Pieces:
    for chunk in parquet_table.chunks(source, spec, "L" if _dms.NAMING.is_load(source.name) else "I"):
        # DMS gives a decimal its column's precision and scale. Other types say less about the source's.
        chunk.announced = {name: type for name, type in chunk.types.items() if type.name == "decimal"}
        yield from _dms.with_dms_fields(iter([chunk]), spec)


def read_again(text: str, context: dict[str, Any], spec: Spec) -> Pieces:
    return _dms.with_dms_fields(iter([parquet_table.read_again(text, context["op"])]), spec)


FORMAT = Format(
    read,
    read_again,
    _dms.OPTIONS,
    naming=_dms.NAMING,
    is_op_field=_dms.is_op_field,
    before_images=_dms.BEFORE_IMAGES,
)
