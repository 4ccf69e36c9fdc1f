"""Reads a file of JSON in blocks of lines, for as long as its format can interpret most of each block at once."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from firn.feeds.formats.decoding import json_items
from firn.feeds.formats.decoding.json_items import JsonItem
from firn.feeds.records.chunks import RecordChunk

BLOCK_CHARS = 4 << 20
ReadUsual = Callable[[pa.Array], RecordChunk | None]
"""`JsonInterpreter.usual`, for one feed."""


def parts_of(file: IO[str], is_whole: bool, usual: ReadUsual | None) -> Iterator[JsonItem | RecordChunk]:
    """Give a chunk for the usual messages of each block, and an item for every other value.

    From the first block that does not have one sound value on each line, the rest is read value by value.
    """
    text, line, number = "", 1, 0
    while usual and (more := file.read(BLOCK_CHARS)):
        text += more
        if (end := text.rfind("\n")) < 0:
            break
        try:
            lines = pc.ascii_rtrim(pc.split_pattern(pa.array([text[:end]]), "\n").values, " \t\r")
        except UnicodeError:
            break
        if not (parts := _parts_in(lines, usual, line, number)):
            break
        yield from parts
        number += sum(len(part.rows) if isinstance(part, RecordChunk) else 1 for part in parts)
        text, line = text[end + 1 :], line + len(lines)
    yield from json_items.items(text, is_whole, file, line, number)


def _parts_in(lines: pa.Array, usual: ReadUsual, line: int, number: int) -> list[JsonItem | RecordChunk] | None:
    if (chunk := usual(lines)) is None:
        return None
    is_value = pc.not_equal(lines, "").cast(pa.int64())
    places, numbers = chunk.numbers, [number, *pc.cumulative_sum(is_value, number).to_pylist()]
    parts: list[JsonItem | RecordChunk] = [
        replace(chunk, rows=[line + place for place in places], numbers=[numbers[place + 1] for place in places])
    ]
    for place in sorted(set(range(len(lines))).difference(places)):
        text = lines[place].as_py()
        items = list(json_items.items(text, True, line=line + place, number=numbers[place]))
        if [(item.text, item.fault) for item in items] != [(text, None)] * bool(text):
            return None
        parts += items
    return parts
