"""What one Spark task does with its files, payloads or rejected records."""

from __future__ import annotations

import io
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from firn.feeds.faults import Unreadable
from firn.feeds.formats import json_records, message_keys
from firn.feeds.formats.decoding import avro, frames
from firn.feeds.formats.decoding.json_items import JsonItem
from firn.feeds.formats.decoding.text import NotUnicode
from firn.feeds.formats.messages import JsonInterpreter
from firn.feeds.formats.parquet_records import as_json
from firn.feeds.formats.reader import FormatReader
from firn.feeds.records.chunks import RecordChunk, RecordSource
from firn.feeds.records.findings import ReadFindings
from firn.feeds.records.spec import ReadSpec
from firn.feeds.rows import masks
from firn.feeds.rows.builder import RecordOrigin, RowBuilder
from firn.feeds.values.style import ValueStyle

Batches = Iterator[pa.RecordBatch]
BATCH_ROWS = 10_000
_ORIGIN = {"file": "origin", "place": "arrival", "changed_at": "at", "row": "row"}
"""The column of a payload that gives each field of its origin."""


@dataclass(frozen=True)
class FileToRead:
    """A file, as a task is given it."""

    origin: RecordOrigin
    open: Callable[[], IO[bytes]]
    landed_lines: int = 0
    """The lines that landed before the file grew."""


def read_files(reader: FormatReader, spec: ReadSpec, shares: list[list[FileToRead]], tasks: Batches) -> Batches:
    """Read files into rows. Each input row is the number of a share of the files."""
    rows = RowBuilder(spec)
    files = (file for batch in tasks for share in batch[0].to_pylist() for file in shares[share])
    yield from _merged(batch for file in files for batch in _of_file(reader, spec, file, rows))
    yield from rows.findings()


def read_payloads(
    reader: FormatReader,
    spec: ReadSpec,
    schemas: avro.Schemas,
    completed: Callable[[Batches], Batches],
    payloads: Batches,
) -> Batches:
    """Read a stream's payloads into rows. `schemas` and `completed` are those of their `StreamDelivery`."""
    rows = RowBuilder(spec)
    for batch in completed(payloads):
        yield from _of_json(reader, spec, schemas, batch, rows)
    yield from rows.findings()


def read_rejected(reader: FormatReader, spec: ReadSpec, schemas: avro.Schemas, rejected: Batches) -> Batches:
    """Read rejected records again. Each input row has a `reject` row's `_source_file`, `_row` and `_detail`."""
    rows = RowBuilder(spec)
    records = (record for batch in rejected for record in batch.to_pylist())
    yield from _merged(batch for record in records for batch in _of_rejected(reader, spec, schemas, record, rows))
    yield from rows.findings()


def find_frames(rejected: Batches) -> Batches:
    """Find the frames that rejected messages start with, so that the driver can fetch their schemas."""
    for batch in rejected:
        texts = (_text_of(json.loads(detail)) for detail in batch["_detail"].to_pylist())
        found = {frames.frame_of(text.encode(errors="surrogateescape")) for text in texts}
        yield pa.record_batch([pa.array(found, pa.binary())], names=["frame"])


def find_erased(reader: FormatReader, spec: ReadSpec, texts: list[str], rejected: Batches) -> Batches:
    """The rejected records that an erasure concerns, each as its digest and its new `_detail`.

    That is null for a subject's own record. One that only holds a subject's value, or one of the `texts`, may be
    another's. It stays rejected, without its text.
    """
    with_them, without = RowBuilder(replace(spec, erased=None)), RowBuilder(spec)

    def verdicts(record: dict[str, Any]) -> Iterator[tuple[str, str | None]]:
        before, after = (
            [
                row
                for batch in _of_rejected(reader, spec, {}, record, rows)
                for row in batch.select(["_op", "_detail"]).to_pylist()
            ]
            for rows in (with_them, without)
        )
        detail, ops = json.loads(record["_detail"]), [row["_op"] for row in before]
        is_unread = ops in ([], ["fault"]) and spec.erased is not None and spec.erased.is_mentioned_in(detail["text"])
        if ops != [row["_op"] for row in after]:
            yield record["digest"], None
        elif before != after or is_unread or any(each in detail["text"] for each in texts):
            again = json.loads(detail["again"]) | {"text": None, "context": {masks.WITHHELD: masks.MENTIONS_SUBJECT}}
            yield (
                record["digest"],
                json.dumps({"text": "", "reason": masks.MENTIONS_SUBJECT, "again": json.dumps(again)}),
            )

    for batch in rejected:
        found = [each for record in batch.to_pylist() for each in verdicts(record)]
        yield pa.record_batch(
            [pa.array([each[at] for each in found], pa.string()) for at in (0, 1)], ["digest", "detail"]
        )


def read_source_rows(spec: ReadSpec, batches: Batches) -> Batches:
    """Type a database's rows as the feed's changes would be. Each value comes as text or as bytes."""
    rows, style = RowBuilder(spec), ValueStyle(spec.options)
    for batch in batches:
        values, numbers = dict(zip(batch.schema.names, batch.columns, strict=True)), range(batch.num_rows)
        chunk = RecordChunk(values, pa.repeat("U", batch.num_rows), numbers, numbers, partial(as_json, dict(values)))
        yield from rows.of(iter([chunk]), style, lambda _: RecordOrigin("", ""))


def _of_file(reader: FormatReader, spec: ReadSpec, file: FileToRead, rows: RowBuilder) -> Batches:
    style = ValueStyle.of(spec.feed)
    try:
        source = RecordSource(file.origin.file, file.open, spec.options.encoding)
        pieces = reader.read(source, _in_folder(spec, file), style)
        for batch in rows.of(pieces, style, lambda _: file.origin):
            yield batch.filter(pc.greater(batch["_row"], file.landed_lines)) if file.landed_lines else batch
    except Unreadable as error:
        if isinstance(error, NotUnicode):
            rows.found.add(ReadFindings(undecoded={file.origin.file: error.sample.hex()}))
        yield rows.fault(file.origin.file, str(error), error.stops_feed)
    except OSError as error:
        yield rows.fault(file.origin.file, f"Spark cannot read it: {error}.", stops_feed=False)


def _of_json(
    reader: FormatReader, spec: ReadSpec, schemas: avro.Schemas, batch: pa.RecordBatch, rows: RowBuilder
) -> Batches:
    """Read one batch of payloads.

    A record's number is its payload's place in the batch. The further values of a payload are numbered past its end.
    """
    size, interpreter = batch.num_rows, reader.interpreter
    assert interpreter, "a stream carries only JSON"
    if schemas:
        unframed = [each and avro.unframed(each, schemas) for each in batch["payload"].to_pylist()]
        batch = batch.set_column(batch.schema.get_field_index("payload"), "payload", pa.array(unframed, pa.binary()))
    given = {field: batch[name] if name in batch.schema.names else pa.nulls(size) for field, name in _ORIGIN.items()}
    stamps = pa.record_batch({**given, "number": pa.repeat(1, size)})
    origins: dict[int, RecordOrigin] = {}

    def origin_of(number: int) -> RecordOrigin:
        return origins.get(number) or RecordOrigin(**stamps.slice(number, 1).to_pylist()[0])

    def parts() -> Iterator[JsonItem | RecordChunk]:
        if chunk := _usual_among(batch, interpreter, spec):
            yield replace(chunk, origins=stamps.take(chunk.numbers))
        places = sorted(set(range(size)).difference(chunk.numbers if chunk else ()))
        taken = pa.array(places, pa.int64())
        origins.update(zip(places, (RecordOrigin(**each) for each in stamps.take(taken).to_pylist()), strict=True))
        for place, record in zip(places, batch.take(taken).to_pylist(), strict=True):
            key = avro.unframed(record["key"], schemas) if record.get("key") and spec.feed.key else None
            is_tombstone = record["payload"] is None and key is not None
            payload = message_keys.tombstone(key, spec) if key and is_tombstone else record["payload"] or b""
            for item in _items_in(payload, spec):
                number = place
                if item.number > 1:
                    number = size + len(origins)
                    origins[number] = replace(origins[place], number=item.number)
                item.number, item.key, item.is_tombstone = number, key, is_tombstone
                yield item

    try:
        yield from rows.of(json_records.gather(parts(), interpreter, spec), ValueStyle.of(spec.feed), origin_of)
    except Unreadable as error:
        yield rows.fault(origin_of(0).file, str(error), stops_feed=True)


def _usual_among(batch: pa.RecordBatch, interpreter: JsonInterpreter, spec: ReadSpec) -> RecordChunk | None:
    interpret, payloads = interpreter.usual, batch["payload"]
    if interpret is None or spec.options.encoding or not batch.num_rows:
        return None
    if "key" in batch.schema.names and payloads.null_count:
        # What a tombstone means depends on its key's messages before it, so these are read in turn.
        payloads = pc.if_else(pc.is_in(batch["key"], batch["key"].filter(payloads.is_null())), None, payloads)
    try:
        texts = payloads.cast(pa.string())
    except pa.ArrowInvalid:
        return None
    return interpret(texts, spec)


def _is_framed(payload: bytes, spec: ReadSpec) -> bool:
    """Whether a payload still starts with a registry's frame. Text in UTF-16 can also start with a zero."""
    return bool(frames.frame_of(payload)) and not spec.options.encoding


def _items_in(payload: bytes, spec: ReadSpec) -> list[JsonItem]:
    if _is_framed(payload, spec):
        return [JsonItem(1, 1, payload.decode(errors="surrogateescape"), None, frames.UNDECODED)]
    try:
        if payload.startswith(b"{") and not spec.options.encoding:
            return json_records.items_in(payload.decode(errors="surrogateescape"))
        return list(
            json_records.items_of(RecordSource("", lambda: io.BytesIO(payload), spec.options.encoding or "utf-8", True))
        )
    except Unreadable as error:
        return [JsonItem(1, 1, payload.decode(errors="surrogateescape"), None, str(error))]


def _text_of(detail: dict[str, Any]) -> str:
    """A rejected record as it came."""
    return str(json.loads(detail["again"])["text"] or detail["text"])


def _of_rejected(
    reader: FormatReader, spec: ReadSpec, schemas: avro.Schemas, record: dict[str, Any], rows: RowBuilder
) -> Batches:
    detail = json.loads(record["_detail"])
    again = json.loads(detail["again"])
    place, changed_at, number = again["origin"]
    origin = RecordOrigin(record["_source_file"], place, changed_at, record["_row"], number)
    style = ValueStyle.of(spec.feed)
    style.day_first, style.comma, style.is_point_usual = again["spelling"]
    text = _text_of(detail)
    if (
        spec.feed.is_stream
        and reader.interpreter
        and _is_framed(payload := text.encode(errors="surrogateescape"), spec)
    ):
        items = _items_in(avro.unframed(payload, schemas), spec)
        yield from rows.of(json_records.gather(items, reader.interpreter, spec), style, lambda _: origin)
        return
    if again["text"] and spec.options.encoding:
        text = text.encode(errors="surrogateescape").decode(spec.options.encoding, errors="surrogateescape")
    try:
        context = again["context"]
        is_hidden = masks.FIELDS in context or masks.WITHHELD in context
        pieces = masks.read_again(text, context) if is_hidden else reader.read_again(text, context, spec)
        yield from rows.of(pieces, style, lambda _: origin)
    except Unreadable as error:
        yield rows.fault(origin.file, str(error), stops_feed=True)


def _in_folder(spec: ReadSpec, file: FileToRead) -> ReadSpec:
    """The spec for one file, which may lack the columns that its folders' names hold, even with no header."""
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
