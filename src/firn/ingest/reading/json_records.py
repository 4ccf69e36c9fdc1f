"""What the JSON formats share: gathering messages, one at a time, into chunks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from firn.ingest.feed import MAX_COLUMNS
from firn.ingest.reading import json_text
from firn.ingest.reading.json_text import Item
from firn.ingest.reading.model import Chunk, Pieces, Reject, Source, Spec, Unreadable
from firn.ingest.reading.text import find_encoding, open_text
from firn.ingest.reading.types import Type

CHUNK_RECORDS = 10_000
CHUNK_CHARS = 16 << 20


@dataclass
class Message:
    op: str
    row: dict[str, Any]
    before: dict[str, Any] | None = None
    position: str | None = None
    tie: str = ""
    changed_at: Any = None
    unchanged: tuple[str, ...] = ()
    types: dict[str, Type] = field(default_factory=dict)
    table: str = ""


@dataclass(frozen=True)
class Described:
    """A message that holds no row, but tells of the table."""

    types: dict[str, Type]
    key: tuple[str, ...]


@dataclass(frozen=True)
class Foreign:
    """A message of a table that the feed does not take."""

    table: str


Interpret = Callable[[Any, Spec], Message | Described | Foreign | None]
"""A JSON value's meaning: None to skip it, or a ValueError with the reason to reject it."""


def items_of(source: Source, spec: Spec) -> Iterator[Item]:
    encoding = find_encoding(source, spec.options.encoding, spec.feed.format == "json" and not source.is_whole)
    with open_text(source, encoding) as file:
        yield from json_text.items(file, source.is_whole)


def gather(items: Iterable[Item], spec: Spec, interpret: Interpret) -> Pieces:
    gathered: list[tuple[Item, Message]] = []
    size, skipped = 0, set()
    for item in items:
        try:
            if item.fault:
                raise ValueError(item.fault)
            message = interpret(item.value, spec)
            if isinstance(message, Message) and len(message.row) > MAX_COLUMNS:
                raise ValueError(f"has {len(message.row):,} fields, and the limit is {MAX_COLUMNS:,}")
        except (ValueError, ArithmeticError) as error:
            yield Reject(item.line, item.number, item.text, str(error))
            continue
        if isinstance(message, Described):
            yield Chunk.telling(types=message.types, key=message.key)
        elif isinstance(message, Foreign):
            skipped.add(message.table)
        elif message:
            gathered.append((item, message))
            size += len(item.text)
        if len(gathered) >= CHUNK_RECORDS or size > CHUNK_CHARS:
            yield _chunk(gathered, spec)
            gathered, size = [], 0
    if gathered:
        yield _chunk(gathered, spec)
    if skipped:
        yield Chunk.telling(skipped_tables=skipped)


def object_at(parent: dict[str, Any], name: str) -> dict[str, Any]:
    found = parent.get(name)
    if found is not None and not isinstance(found, dict):
        raise ValueError(f"{name} is not an object")
    return found or {}


def _chunk(gathered: list[tuple[Item, Message]], spec: Spec) -> Chunk:
    items, messages = [item for item, _ in gathered], [message for _, message in gathered]
    names = dict.fromkeys(name for message in messages for name in message.row)
    if len(names) > MAX_COLUMNS:
        raise Unreadable(f"its records have {len(names):,} different fields, and the limit is {MAX_COLUMNS:,}.")
    earlier = {name for message in messages for name in message.before or ()}
    key = [name for name in earlier if (column := spec.column_for(name)) and column.name in spec.feed.key]
    unchanged: dict[str, list[int]] = {}
    for place, message in enumerate(messages):
        for name in message.unchanged:
            unchanged.setdefault(name, []).append(place)
    return Chunk(
        values={name: [message.row.get(name) for message in messages] for name in names},
        ops=[message.op for message in messages],
        rows=[item.line for item in items],
        numbers=[item.number for item in items],
        text=lambda place: items[place].text,
        positions=[message.position for message in messages],
        ties=[message.tie for message in messages] if spec.feed.format == "dms_json" else None,
        changed_at=[message.changed_at for message in messages],
        unchanged=unchanged,
        before={name: [(message.before or {}).get(name) for message in messages] for name in key},
        types={name: type for each in {id(m.types): m.types for m in messages}.values() for name, type in each.items()},
        tables={message.table for message in messages if message.table},
    )
