"""A file of JSON in blocks of lines, for as long as its format can interpret most of each block at once."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate
from typing import IO

import pyarrow as pa

from firn.ingest.reading import json_text
from firn.ingest.reading.json_text import Item
from firn.ingest.reading.model import Chunk, Spec

BLOCK_CHARS = 8 << 20


def parts_of(file: IO[str], is_whole: bool, spec: Spec | None) -> Iterator[Item | Chunk]:
    """From the first block that is not one sound value to a line, the rest is read value by value."""
    text, line, number = "", 1, 0
    while spec and spec.feed.traits.interpret_usual and (more := file.read(BLOCK_CHARS)):
        text += more
        *lines, rest = text.split("\n")
        if not lines or not (parts := _parts_in(lines, spec, line, number)):
            break
        yield from parts
        number += sum(len(part.rows) if isinstance(part, Chunk) else 1 for part in parts)
        text, line = rest, line + len(lines)
    yield from json_text.items(text, is_whole, file, line, number)


def _parts_in(lines: list[str], spec: Spec, line: int, number: int) -> list[Item | Chunk] | None:
    assert spec.feed.traits.interpret_usual
    lines = [each.rstrip(" \t\r") for each in lines]
    try:
        chunk = spec.feed.traits.interpret_usual(pa.array(lines, pa.string()), spec)
    except UnicodeError:
        return None
    if chunk is None:
        return None
    places, numbers = chunk.numbers, list(accumulate(map(bool, lines), initial=number))
    parts: list[Item | Chunk] = [
        replace(chunk, rows=[line + place for place in places], numbers=[numbers[place + 1] for place in places])
    ]
    for place in sorted(set(range(len(lines))).difference(places)):
        items = list(json_text.items(lines[place], True, line=line + place, number=numbers[place]))
        if [(item.text, item.fault) for item in items] != [(lines[place], None)] * bool(lines[place]):
            return None
        parts += items
    return parts
