"""What the CSV formats share: finding a header, and turning records of a known layout into chunks."""

from __future__ import annotations

import io
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from firn.feeds.faults import StopFeed, Unreadable, cut_off, two_in_one
from firn.feeds.feed import MAX_COLUMNS, fold
from firn.feeds.formats.decoding.delimited import CsvBlock, CsvDialect, SplitFault, blocks
from firn.feeds.records.chunks import Pieces, RecordChunk, RejectedRecord
from firn.feeds.records.spec import ReadSpec

_TOTALS = re.compile(r"(grand )?totals?:?[,;\t|]", re.IGNORECASE)


@dataclass(frozen=True)
class CsvLayout:
    """How the records of one file are split, and which field is which."""

    dialect: CsvDialect
    names: Sequence[str]
    """Each field's name; empty for one that has none."""
    op: str = "I"
    """The operation of records that have no field for it."""
    first_line: int = 1
    is_named: bool = False
    """Whether the file itself gave the names."""


def is_header(fields: Sequence[str | None], spec: ReadSpec, own_names: Sequence[str] = ()) -> bool:
    """Whether a record names the feed's columns, and does not just hold a value that looks like one."""
    names = [name for name in fields if name]
    known = {fold(name) for name in names if spec.column_for(name) or fold(name) in map(fold, own_names)}
    if any(name.lstrip("-")[:1].isdigit() and not spec.column_for(name) for name in names):
        return len(known) >= 2 and len(known) * 2 > len(names)
    columns = {column.name for name in names if (column := spec.column_for(name))}
    return len(known) >= 2 or (
        bool(known) and (len(names) == 1 or len(spec.columns) == 1 or {*spec.feed.key} == columns)
    )


def check_header(names: Sequence[str], spec: ReadSpec) -> None:
    """Refuse a file that has too many columns, has one twice, or lacks one of the key's."""
    if len(names) > MAX_COLUMNS:
        raise Unreadable(f"it has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}.")
    columns: dict[str, str] = {}
    for name in filter(None, names):
        slot = column.name if (column := spec.column_for(name)) else fold(name)
        if slot in columns:
            raise two_in_one(columns[slot], name, spec.name_for(columns[slot]))
        columns[slot] = name
    if missing := [name for name in spec.feed.key if name not in columns and name not in spec.folder_columns]:
        raise Unreadable(
            f"it has no column {missing[0]}, which is in the key; it has {', '.join(filter(None, names))[:300]}. "
            f"If the column has another name there, declare `renamed: {{THAT_NAME: {missing[0]}}}`."
        )


def unknown_width(width: int, spec: ReadSpec) -> StopFeed:
    """The fault of a file with no header whose records all have this many values, which no layout has."""
    declared = [column.name for column in spec.feed.columns]
    if not declared:
        return StopFeed("it has no header, and the feed declares no columns. Declare them in file order.")
    fault = f"its records have {width} values, but the feed declares {len(declared)} columns."
    if width > len(declared):
        added = "\n".join(f"  - {{name: column_{n + 1}, data_type: string}}" for n in range(len(declared), width))
        return StopFeed(
            f"{fault} If the source gained columns, add them under `columns`, with their real names and places:\n"
            f"{added}\nand add this under `meta`, so that older files are still read:\n"
            f"  earlier_layouts: [[{', '.join(declared)}]]"
        )
    return StopFeed(
        f"{fault} If the source dropped columns, remove them from `columns`; rows already landed keep their values. "
        f"If this is an older file, list its columns under `meta`:\n"
        f"  earlier_layouts: [[{', '.join(declared[:width])}]]"
    )


def pieces_of(block: CsvBlock, layout: CsvLayout, is_whole: bool) -> Pieces:
    """Turn a block into a chunk. Records of another width are rejected, and empty ones are skipped."""
    width, context = len(layout.names), asdict(layout)
    for line, text, fault in block.broken:
        if line == block.open_line and fault is SplitFault.QUOTE and not is_whole:
            raise cut_off(f"it ends inside a quoted value on line {line}")
        if line >= layout.first_line:
            yield RejectedRecord(line, line, text, fault.value, context)
    filler = f" \t\r\x1a{layout.dialect.delimiter}"
    headers = _headers_in(block, layout) if layout.is_named else ()
    kept = []
    for place, found in enumerate(pc.list_value_length(block.fields).to_pylist()):
        line, text = block.lines[place], block.texts[place]
        if line < layout.first_line or place in headers:
            continue
        if layout.dialect.trims and (not text.strip(filler + '"') or text.startswith("```")):
            continue
        if not text.strip() and (width > 1 or layout.dialect.trims):
            continue
        if layout.dialect.trims and _TOTALS.match(text) and _is_totals_row(block, place, filler):
            yield RejectedRecord(
                line, line, text, "looks like a totals row: remove it, or quote its first value", context
            )
        elif found == width or (found > width and layout.dialect.trims and _is_padded(block, place, width)):
            kept.append(place)
        elif found < width and line == block.open_line and not is_whole:
            raise cut_off(f"its last line, {line}, stops after {found} of {width} fields")
        else:
            yield RejectedRecord(line, line, text, f"has {found} fields, not {width}", context)
    if not kept:
        return
    records = block.fields if len(kept) == len(block.lines) else block.fields.take(pa.array(kept))
    values = {}
    for place, name in enumerate(layout.names):
        column = pc.list_element(records, place)
        if name or column.null_count < len(column):
            values[name or f"column_{place + 1}"] = column
    lines = [block.lines[place] for place in kept]
    yield RecordChunk(values, pa.repeat(layout.op, len(kept)), lines, lines, lambda at: block.texts[kept[at]], context)


def read_again(text: str, context: dict[str, Any], spec: ReadSpec, own_fields: int = 0) -> Pieces:
    """Read a rejected record again, by the layout that it had or by a declared one that has its width.

    `own_fields` is how many fields the format puts before the table's columns.
    """
    layout = CsvLayout(**{**context, "dialect": CsvDialect(**context["dialect"]), "first_line": 1})
    dialect = replace(layout.dialect, null_value=spec.options.null_value, has_quotes=spec.options.rfc4180)
    layout = replace(layout, dialect=dialect)
    for block in blocks(io.StringIO(text, newline=""), dialect):
        if block.lines and not layout.is_named:
            width = len(block.fields[0]) - own_fields
            if names := next((names for names in spec.layouts if len(names) == width), None):
                layout = replace(layout, names=[*layout.names[:own_fields], *names])
        yield from pieces_of(block, layout, is_whole=True)


def _headers_in(block: CsvBlock, layout: CsvLayout) -> set[int]:
    """Where the header comes again, as it does in files that were joined."""
    names = [name.lower() for name in layout.names if name]
    firsts = pc.utf8_lower(pc.list_element(block.fields, 0))
    places = set()
    for place in pc.indices_nonzero(pc.is_in(firsts, pa.array([*names, None], pa.string()))).to_pylist():
        found = [field.lower() for field in block.fields[place].as_py() if field]
        if found == names:
            places.add(place)
        elif sorted(found) == sorted(names) and block.lines[place] >= layout.first_line:
            raise Unreadable(f"line {block.lines[place]} is a second header, in another order. Split the file there.")
    return places


def _is_totals_row(block: CsvBlock, place: int, filler: str) -> bool:
    return None in block.fields[place].as_py() and not any(text.strip(filler) for text in block.texts[place + 1 :])


def _is_padded(block: CsvBlock, place: int, width: int) -> bool:
    return not any(block.fields[place].as_py()[width:])
