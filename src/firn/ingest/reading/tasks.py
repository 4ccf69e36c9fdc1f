"""What one Spark task does with its files, payloads or rejected records."""

from __future__ import annotations

import io
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from firn.ingest.reading import json_records, json_text
from firn.ingest.reading.json_text import Item
from firn.ingest.reading.model import Source, Spec, Unreadable
from firn.ingest.reading.records import Origin, Rows
from firn.ingest.reading.style import Style

Batches = Iterator[pa.RecordBatch]
BATCH_ROWS = 10_000


@dataclass(frozen=True)
class File:
    origin: Origin
    open: Callable[[], IO[bytes]]
    encoding: str = "utf-8"
    landed_lines: int = 0
    """The lines that landed before the file grew."""


def read_files(spec: Spec, shares: list[list[File]], tasks: Batches) -> Batches:
    """Each input row is the number of a share of the files."""
    rows = Rows(spec)
    files = (file for batch in tasks for share in batch[0].to_pylist() for file in shares[share])
    yield from _merged(batch for file in files for batch in _of_file(spec, file, rows))
    yield from rows.findings()


def read_payloads(spec: Spec, payloads: Batches) -> Batches:
    rows = Rows(spec)
    for batch in payloads:
        parts = [
            (record["payload"] or b"", Origin(record["origin"], record["arrival"], None, record["row"], 0))
            for record in batch.to_pylist()
        ]
        yield from _of_json(spec, parts, rows)
    yield from rows.findings()


def read_rejected(spec: Spec, rejected: Batches) -> Batches:
    """Each input row has a `reject` row's `_source_file`, `_row` and `_detail`."""
    rows = Rows(spec)
    records = (record for batch in rejected for record in batch.to_pylist())
    yield from _merged(batch for record in records for batch in _of_rejected(spec, record, rows))
    yield from rows.findings()


def _of_file(spec: Spec, file: File, rows: Rows) -> Batches:
    style = Style.of(spec.feed)
    try:
        pieces = spec.feed.traits.read(
            Source(file.origin.file, file.open, file.encoding), _in_folder(spec, file), style
        )
        for batch in rows.of(pieces, style, lambda _: file.origin):
            yield batch.filter(pc.greater(batch["_row"], file.landed_lines)) if file.landed_lines else batch
    except Unreadable as error:
        yield rows.fault(file.origin.file, str(error), error.stops_feed)
    except OSError as error:
        yield rows.fault(file.origin.file, f"Spark cannot read it: {error}.", stops_feed=False)


def _of_json(spec: Spec, parts: list[tuple[bytes, Origin]], rows: Rows) -> Batches:
    origins: list[Origin] = []

    def items() -> Iterator[Item]:
        for payload, origin in parts:
            for item in _items_in(payload, spec):
                origins.append(replace(origin, number=(origin.number or 0) + item.number))
                yield replace(item, number=len(origins) - 1)

    try:
        yield from rows.of(json_records.gather(items(), spec), Style.of(spec.feed), origins.__getitem__)
    except Unreadable as error:
        yield rows.fault(parts[0][1].file, str(error), stops_feed=True)


def _items_in(payload: bytes, spec: Spec) -> list[Item]:
    try:
        if payload.startswith(b"{") and not spec.options.encoding:
            return list(json_text.items(io.StringIO(payload.decode(errors="surrogateescape")), is_whole=True))
        return list(
            json_records.items_of(Source("", lambda: io.BytesIO(payload), spec.options.encoding or "utf-8", True))
        )
    except Unreadable as error:
        return [Item(1, 1, payload.decode(errors="surrogateescape"), None, str(error))]


def _of_rejected(spec: Spec, record: dict[str, Any], rows: Rows) -> Batches:
    detail = json.loads(record["_detail"])
    again = json.loads(detail["again"])
    place, changed_at, number = again["origin"]
    origin = Origin(record["_source_file"], place, changed_at, record["_row"], number)
    style = Style.of(spec.feed)
    style.day_first, style.comma, style.is_point_usual = again["spelling"]
    text = again["text"] or detail["text"]
    if again["text"] and spec.options.encoding:
        text = text.encode(errors="surrogateescape").decode(spec.options.encoding, errors="surrogateescape")
    try:
        yield from rows.of(spec.feed.traits.read_again(text, again["context"], spec), style, lambda _: origin)
    except Unreadable as error:
        yield rows.fault(origin.file, str(error), stops_feed=True)


def _in_folder(spec: Spec, file: File) -> Spec:
    """A file without a header may lack the columns that its folders hold."""
    held = frozenset(c.name for name in spec.folder_fields(file.origin.file) if (c := spec.column_for(name)))
    if not held:
        return spec
    shorter = (tuple(name for name in layout if name not in held) for layout in spec.layouts)
    return replace(spec, folder_columns=held, layouts=tuple(dict.fromkeys((*spec.layouts, *shorter))))


def _merged(batches: Iterable[pa.RecordBatch]) -> Batches:
    """Small batches joined, since Spark pays for each."""
    waiting: list[pa.RecordBatch] = []
    size = 0
    for batch in batches:
        waiting.append(batch)
        size += batch.num_rows + batch.nbytes // 1000
        if size >= BATCH_ROWS:
            yield waiting[0] if len(waiting) == 1 else pa.concat_batches(waiting)
            waiting, size = [], 0
    if waiting:
        yield pa.concat_batches(waiting)
