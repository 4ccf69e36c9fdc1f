"""What the Parquet formats share: a file's rows as chunks, and a rejected row as JSON."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from firn.feeds.faults import Unreadable, half_written
from firn.feeds.formats.csv_records import check_header
from firn.feeds.formats.decoding.text import open_bytes
from firn.feeds.records.chunks import RecordChunk, RecordSource
from firn.feeds.records.spec import ReadSpec
from firn.feeds.values import arrow_types, json_text

CHUNK_ROWS = 65_536


def chunks(source: RecordSource, spec: ReadSpec, op: str) -> Iterator[RecordChunk]:
    """Read a Parquet file's rows, each with the operation `op`. The first chunk only tells the columns' types."""
    with open_bytes(source) as raw:
        if not b"PAR1".startswith(raw.read(4)):
            raise Unreadable("it is not Parquet. Remove it, or leave it out with the option pattern.")
        try:
            file = pq.ParquetFile(raw, coerce_int96_timestamp_unit="us")
        except (pa.ArrowException, OSError, UnicodeError):
            raise half_written("it has no valid Parquet footer") from None
        check_header(file.schema_arrow.names, spec)
        types = {field.name: arrow_types.from_arrow(field.type) for field in file.schema_arrow}
        yield RecordChunk.without_records(types=types)
        first = 1
        try:
            for batch in file.iter_batches(CHUNK_ROWS, use_threads=False):
                batch.validate(full=True)
                values = {name: _plain(column) for name, column in zip(batch.schema.names, batch.columns, strict=True)}
                rows = range(first, first + batch.num_rows)
                text = partial(as_json, values)
                yield RecordChunk(dict(values), pa.repeat(op, len(rows)), rows, rows, text, {"op": op}, types=types)
                first += batch.num_rows
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise Unreadable(f"it is damaged after row {first - 1} ({str(error)[:200]}). Replace the file.") from None


def read_again(text: str, op: str) -> RecordChunk:
    """Read a rejected row again, from the JSON that `as_json` made of it."""
    values = {name: [value] for name, value in json_text.loads(text).items()}
    return RecordChunk(values, pa.array([op]), [1], [1], lambda _: text, {"op": op})


def _plain(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    return column.cast(pa.string()) if arrow_types.is_text(column.type) else column


def as_json(values: dict[str, pa.Array], place: int) -> str:
    """One row as a JSON object, which is its text if it is rejected."""
    return json_text.dumps({name: arrow_types.to_list(column.slice(place, 1))[0] for name, column in values.items()})
