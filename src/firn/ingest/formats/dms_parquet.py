"""DMS's Parquet on S3: full-load files and change files."""

from typing import Any

from firn.ingest.formats import _dms
from firn.ingest.reading import parquet_table
from firn.ingest.reading.model import Pieces, Source, Spec
from firn.ingest.reading.style import Style
from firn.ingest.transports.names import is_load


def read(source: Source, spec: Spec, style: Style) -> Pieces:
    return _dms.with_dms_fields(parquet_table.chunks(source, spec, "L" if is_load(source.name) else "I"), spec)


def read_again(text: str, context: dict[str, Any], spec: Spec) -> Pieces:
    return _dms.with_dms_fields(iter([parquet_table.read_again(text, context["op"])]), spec)
