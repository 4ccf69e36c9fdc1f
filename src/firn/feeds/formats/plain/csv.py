"""Plain CSV as people save it: upserts if the feed has a key, else events. Each file's dialect is found anew."""

from __future__ import annotations

import io
import re
from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

from firn.feeds.faults import StopFeed, half_written
from firn.feeds.formats import csv_records
from firn.feeds.formats.csv_records import CsvLayout
from firn.feeds.formats.decoding.delimited import DELIMITERS, CsvDialect, blocks, line_end_of
from firn.feeds.formats.decoding.text import open_text
from firn.feeds.formats.plain.ops import with_op_column
from firn.feeds.formats.reader import FormatReader
from firn.feeds.records.chunks import Pieces, RecordSource, RejectedRecord
from firn.feeds.records.spec import ReadSpec
from firn.feeds.values.style import ValueStyle

SAMPLE_CHARS = 1 << 18
SAMPLE_RECORDS = 100


@dataclass(frozen=True)
class _Record:
    line: int
    text: str
    fields: list[str | None]

    @property
    def filled(self) -> int:
        return sum(1 for field in self.fields if field)


def read(source: RecordSource, spec: ReadSpec, style: ValueStyle) -> Pieces:
    """Find a file's dialect and header from its start, and then read its records."""
    with open_text(source) as file:
        sample = file.read(SAMPLE_CHARS).removeprefix("\ufeff")
    readings = {dialect: _records(sample, dialect) for dialect in _dialects(sample, spec)}
    if not any(readings.values()) and not re.search('["\ud800-\udfff]', sample) and len(sample) < SAMPLE_CHARS:
        return
    layout = _by_header(readings, spec) or _by_position(readings, sample, spec)
    style.is_point_usual = layout.dialect.delimiter != ";"
    for above in readings[layout.dialect]:
        if above.line < layout.first_line - 1 and above.filled >= len(layout.names) > 2:
            yield RejectedRecord(above.line, above.line, above.text, "stands above the header", asdict(layout))
    with open_text(source) as file:
        for block in blocks(file, layout.dialect):
            yield from with_op_column(csv_records.pieces_of(block, layout, source.is_whole), spec)


def read_again(text: str, context: dict[str, Any], spec: ReadSpec) -> Pieces:
    """Read a rejected record again."""
    return with_op_column(csv_records.read_again(text, context, spec), spec)


def _dialects(sample: str, spec: ReadSpec) -> list[CsvDialect]:
    options = spec.options
    hint = re.match(r'"?sep=([^"\r\n])"?[\r\n]', sample)
    delimiters = [options.delimiter] if options.delimiter else [hint[1]] if hint else list(DELIMITERS)
    line_end = options.row_delimiter or line_end_of(sample)
    return [CsvDialect(each, line_end, options.rfc4180, options.trim, options.null_value) for each in delimiters]


def _records(sample: str, dialect: CsvDialect) -> list[_Record]:
    start = dialect.line_end.join(sample.split(dialect.line_end)[: 10 * SAMPLE_RECORDS])
    block = next(blocks(io.StringIO(start, newline=""), dialect))
    records = map(_Record, block.lines, block.texts, block.fields[:SAMPLE_RECORDS].to_pylist())
    return [record for record in records if record.filled and not re.match(r'"?sep=.{0,2}$|```', record.text)]


def _by_header(readings: dict[CsvDialect, list[_Record]], spec: ReadSpec) -> CsvLayout | None:
    """The layout that a header gives, in the dialect in which it names most columns. None if there is no header."""
    if spec.options.header is False:
        return None
    own = [spec.options.op_column] if spec.options.op_column else []
    headers = [
        (sum(1 for name in record.fields if name and spec.column_for(name)), -record.line, dialect, record)
        for dialect, records in readings.items()
        for record in records
        if csv_records.is_header(record.fields, spec, own)
    ]
    best = max(headers, key=lambda header: header[:2], default=None)
    # One matching word is too little to throw away the lines above it as a title.
    if best and (best[0] > 1 or len(spec.columns) == 1 or best[3] is readings[best[2]][0]):
        dialect, header = best[2:]
    elif (spec.options.header or not spec.feed.columns) and any(readings.values()):
        dialect = max(readings, key=lambda each: _regularity(readings[each]))
        widest = max(record.filled for record in readings[dialect] if len(record.fields) == _width(readings[dialect]))
        header = next(record for record in readings[dialect] if record.filled * 2 > widest or record.filled == widest)
        if spec.options.header is None and any(re.fullmatch(r"-?[\d.]+", name or "") for name in header.fields[:1]):
            return None
    else:
        return None
    names = [(name or "").strip() for name in header.fields]
    while not names[-1] and all(not any(record.fields[len(names) - 1 :]) for record in readings[dialect]):
        if not dialect.trims or len(names) == 1:
            break
        names.pop()
    csv_records.check_header(names, spec)
    return CsvLayout(dialect, names, "I", header.line + 1, is_named=True)


def _by_position(readings: dict[CsvDialect, list[_Record]], sample: str, spec: ReadSpec) -> CsvLayout:
    """The declared layout that most records fit, for a file with no header."""
    fits = [
        (sum(_fits(record, len(names)) for record in records), dialect, names)
        for dialect, records in readings.items()
        for names in spec.layouts
    ]
    count, dialect, names = max(fits, key=lambda fit: fit[0], default=(0, next(iter(readings)), ()))
    records = max(readings.values(), key=_regularity)
    if count or (names and not records):
        hint = re.match(r'"?sep=', sample)
        return CsvLayout(dialect, names, first_line=2 if hint else 1)
    if len(records) == 1 and not sample.endswith(("\n", "\r")) and _width(records) < len(spec.feed.columns):
        raise half_written("it ends inside its first line")
    stop = csv_records.unknown_width(_width(records), spec)
    raise StopFeed(f"no line of it names the feed's columns, and {stop}" if spec.feed.columns else str(stop))


def _fits(record: _Record, width: int) -> bool:
    return len(record.fields) == width or (len(record.fields) == width + 1 and not record.fields[-1])


def _width(records: list[_Record]) -> int:
    widths = Counter(len(record.fields) for record in records)
    return max(widths, key=lambda width: (widths[width] if width > 1 else 0, width), default=0)


def _regularity(records: list[_Record]) -> tuple[int, int]:
    width = _width(records)
    return (sum(len(record.fields) == width for record in records) if width > 1 else 0), width


READER = FormatReader(read, read_again)
