"""DMS's CSV on S3: full-load files, change files, and transaction files that mix all tables."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from firn.feeds import file_names
from firn.feeds.faults import half_written
from firn.feeds.formats import csv_records
from firn.feeds.formats.csv_records import CsvLayout
from firn.feeds.formats.decoding.delimited import CsvBlock, CsvDialect, blocks
from firn.feeds.formats.decoding.text import open_text
from firn.feeds.formats.dms import fields
from firn.feeds.formats.reader import FormatReader
from firn.feeds.records.chunks import Pieces, RecordChunk, RecordSource
from firn.feeds.records.findings import ReadFindings
from firn.feeds.records.spec import ReadSpec
from firn.feeds.values.style import ValueStyle

_TRANSACTION_FIELDS = (fields.OP_FIELD, "_firn_table", "_firn_schema")


def read(source: RecordSource, spec: ReadSpec, style: ValueStyle) -> Pieces:
    """Read a full-load, change or transaction file. One with no header is matched to a layout by its width."""
    options = spec.options
    dialect = CsvDialect(
        options.delimiter or ",", options.row_delimiter or "\n", options.rfc4180, False, options.null_value
    )
    with open_text(source) as file:
        found = blocks(file, dialect)
        if file_names.is_transactions(source.name):
            yield from _with_fields(_of_transactions(found, dialect, source, spec), spec)
            return
        first = next(found)
        layout = _layout(first, dialect, source, spec)
        for block in chain([first], found):
            yield from _with_fields(csv_records.pieces_of(block, layout, source.is_whole), spec)


def read_again(text: str, context: dict[str, Any], spec: ReadSpec) -> Pieces:
    """Read a rejected record again."""
    own = [name for name in context["names"] if name in (*_TRANSACTION_FIELDS, *_stamp_field(spec))]
    return _with_fields(csv_records.read_again(text, context, spec, len(own)), spec)


def _with_fields(pieces: Pieces, spec: ReadSpec) -> Pieces:
    for piece in fields.with_dms_fields(pieces, spec):
        if isinstance(piece, RecordChunk) and _TRANSACTION_FIELDS[1] in piece.values:
            table, schema = (piece.values.pop(name) for name in _TRANSACTION_FIELDS[1:])
            piece.found.tables = set(pc.unique(pc.binary_join_element_wise(schema, table, ".")).drop_null().to_pylist())
        yield piece


def _stamp_field(spec: ReadSpec) -> list[str]:
    """The field of DMS's timestamp, which comes before the table's columns. There is none if it is one of them."""
    name = spec.options.timestamp_column
    return [name] if name and not spec.column_for(name) else []


def _layout(block: CsvBlock, dialect: CsvDialect, source: RecordSource, spec: ReadSpec) -> CsvLayout:
    op = "L" if spec.feed.traits.is_load(source.name) else "I"
    records = [record for record in block.fields[:1000].to_pylist() if record != [None]]
    stamp = _stamp_field(spec)
    if records and _has_header(records[0], spec):
        if block.open_line == block.lines[0] and len(records[0]) < len(spec.feed.columns):
            raise half_written("it ends inside its header")
        names = [name or "" for name in records[0]]
        csv_records.check_header([name for name in names if not fields.is_op_field(name, spec)], spec)
        return CsvLayout(dialect, names, op, block.lines[0] + 1, is_named=True)
    if block.open_line and len(records) > 1:
        records.pop()
    shapes = Counter((len(record), _has_op(record, op, spec)) for record in records)
    for (width, has_op), count in shapes.most_common():
        for own in _own_fields(has_op, op, stamp, spec, count):
            if fitting := [names for names in spec.layouts if len(own) + len(names) == width]:
                return CsvLayout(dialect, [*own, *fitting[0]], op)
    # A lone record with an erased value may be the subject's broken one, which must not stop the feed for good.
    is_set_aside = (
        len(records) == 1 and not block.open_line and spec.erased and spec.erased.is_mentioned_in(block.texts[0])
    )
    if (len(shapes) == 1 and not is_set_aside) or not spec.layouts:
        width, has_op = next(iter(shapes), (0, False))
        if block.open_line and len(block.lines) == 1 and width <= len(spec.feed.columns):
            raise half_written("it ends inside its first line")
        raise csv_records.unknown_width(width - has_op - len(stamp), spec)
    return CsvLayout(dialect, [*([] if op == "L" else [fields.OP_FIELD]), *stamp, *spec.layouts[0]], op)


def _has_header(record: list[str | None], spec: ReadSpec) -> bool:
    if spec.options.header is not None:
        return spec.options.header
    if record[0] in ("I", "U", "D") and not spec.column_for(record[0]):
        return False
    if not spec.columns:
        return all(name and not name.lstrip("-")[:1].isdigit() for name in record)
    return csv_records.is_header(record, spec, [fields.OP_FIELD])


def _has_op(record: list[str | None], op: str, spec: ReadSpec) -> bool:
    if op == "L":
        return record[0] == "I"
    return record[0] in ("I", "U", "D") if spec.options.change_op is None else spec.options.change_op


def _own_fields(has_op: bool, op: str, stamp: list[str], spec: ReadSpec, count: int) -> list[list[str]]:
    """The fields that may come before the table's columns in this many like records, likeliest first."""
    with_op = [fields.OP_FIELD, *stamp]
    if op == "L":
        could_be_a_value = any(
            first.type.name == "string" and (count == 1 or spec.feed.key != (first.name,))
            for first in spec.feed.columns[:1]
        )
        return [stamp] if not has_op else [with_op, stamp] if could_be_a_value else [with_op]
    return [with_op] if has_op else [stamp] if spec.options.change_op is False else [stamp, with_op]


def _of_transactions(found: Iterator[CsvBlock], dialect: CsvDialect, source: RecordSource, spec: ReadSpec) -> Pieces:
    """Read the feed's records from a transaction file, in which a table may change its width.

    Each record is the operation, the table, the schema and the values.
    """
    own = [*_TRANSACTION_FIELDS, *_stamp_field(spec)]
    layouts = {len(own) + len(names): CsvLayout(dialect, [*own, *names]) for names in reversed(spec.layouts)}
    mine = spec if spec.tables else replace(spec, tables=(spec.feed.name,))
    for block in found:
        heads = pc.list_slice(block.fields, 1, 3).to_pylist()
        is_mine = {head: len(head) < 2 or mine.takes_table(*reversed(head)) for head in set(map(tuple, heads))}
        others = {f"{head[1]}.{head[0]}" for head in is_mine if not is_mine[head]}
        yield RecordChunk.without_records(found=ReadFindings(skipped=others))
        by_width: dict[int, list[int]] = {}
        for place, width in enumerate(pc.list_value_length(block.fields).to_pylist()):
            if is_mine[tuple(heads[place])] and block.texts[place].strip():
                by_width.setdefault(width, []).append(place)
        for width, places in by_width.items():
            is_new = width not in layouts and width > len(own) and block.lines[places[0]] != block.open_line
            if not layouts or (is_new and (len(by_width) == 1 or len(places) > 1)):
                raise csv_records.unknown_width(width - len(own), spec)
        usual = CsvLayout(dialect, [*own, *next(iter(spec.layouts), ())])
        broken = [each for each in block.broken if mine.takes_table(*each[1].split(dialect.delimiter)[2:0:-1])]
        yield from csv_records.pieces_of(
            CsvBlock([], [], block.fields[:0], broken, block.open_line), usual, source.is_whole
        )
        for width, places in by_width.items():
            lines, texts = [block.lines[at] for at in places], [block.texts[at] for at in places]
            part = CsvBlock(lines, texts, block.fields.take(pa.array(places)), [], block.open_line)
            yield from csv_records.pieces_of(part, layouts.get(width, usual), source.is_whole)


READER = FormatReader(read, read_again)
