"""What the JSON formats share: gathering messages, one at a time, into chunks."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, cast

from firn.feeds.feed import MAX_COLUMNS, SOURCE_TABLE
from firn.feeds.reading import binary, json_lines, json_text, keys
from firn.feeds.reading.findings import Findings, Snapshot, merged_snapshots, merged_times
from firn.feeds.reading.json_text import Item
from firn.feeds.reading.model import Chunk, Pieces, Reject, Source, Spec, Unreadable, two_in_one
from firn.feeds.reading.shapes import Shape
from firn.feeds.reading.style import Style
from firn.feeds.reading.text import open_bytes, open_text
from firn.feeds.reading.types import UNKNOWN, Type, unify
from firn.feeds.transports import names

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
    shape: Shape | None = None
    key: tuple[str, ...] = ()
    """The primary key, where the source tells."""
    needs_key: str = ""
    """Why it is rejected if it comes without its message's key."""
    table: str = ""
    event: str = ""
    """The same for a change that is sent twice. Rows that one statement copies in may share it."""
    marks: dict[str, Any] = field(default_factory=dict)
    """For `_detail`."""
    snapshot: Snapshot | None = None
    time: tuple[str, int] | None = None
    """For `Findings.times`."""


@dataclass(frozen=True)
class Described:
    """A message that holds no row, but tells of the table."""

    types: dict[str, Type]
    key: tuple[str, ...]
    found: Findings


@dataclass(frozen=True)
class Foreign:
    """A message of a table that the feed does not take."""

    table: str


Interpret = Callable[[Any, Spec], Message | Described | Foreign | None]
"""A JSON value's meaning: None to skip it, or a ValueError with the reason to reject it."""


def read(source: Source, spec: Spec, style: Style) -> Pieces:
    return gather(_parts_of(source, spec), spec, source.name if names.sink_file(source.name) else "")


def read_again(text: str, context: dict[str, Any], spec: Spec) -> Pieces:
    items = items_in(text)
    return gather(items if len(items) == 1 else [Item(1, 1, text, None, "not valid JSON")], spec)


def items_in(text: str) -> list[Item]:
    return list(json_text.items(text, is_whole=True))


def items_of(source: Source) -> Iterator[Item]:
    return (item for item in _parts_of(source, None) if isinstance(item, Item))


def _parts_of(source: Source, spec: Spec | None) -> Iterator[Item | Chunk]:
    with open_bytes(source) as raw:
        if (magic := raw.read(4)) in (binary.AVRO, binary.PARQUET) and not source.is_whole:
            raw.seek(0)
            for number, line in enumerate(binary.lines_of(raw, magic), 1):
                yield from (replace(item, line=number, number=number) for item in items_in(line))
            return
    with open_text(source) as file:
        yield from json_lines.parts_of(file, source.is_whole, spec)


def gather(items: Iterable[Item | Chunk], spec: Spec, file: str = "") -> Pieces:
    """With `file`, also tells how many offsets of a topic that file can stand for."""
    interpret = cast(Interpret, spec.feed.traits.interpret)
    gathered: list[tuple[Item, Message]] = []
    size, skipped, copies = 0, set(), _Copies()
    deleted: set[bytes | None] = set()
    offsets = 0
    for item in items:
        if isinstance(item, Chunk):
            offsets += len(item.rows)
            yield item
            continue
        offsets += 1
        try:
            if item.fault:
                raise ValueError(item.fault)
            if item.is_tombstone and item.key in deleted:
                continue
            message = interpret(item.value, spec)
            if isinstance(message, Message):
                _check(message, item, spec)
        except (ValueError, ArithmeticError) as error:
            yield Reject(item.line, item.number, item.text, str(error))
            continue
        if isinstance(message, Described):
            yield Chunk.telling(types=message.types, key=message.key, found=message.found)
        elif isinstance(message, Foreign):
            skipped.add(message.table)
        elif message:
            if message.table and spec.column_for(SOURCE_TABLE):
                message.row[SOURCE_TABLE] = message.table
            if item.key:
                (deleted.add if message.op == "D" else deleted.discard)(item.key)
                _take_key(message, item.key, spec)
            # A sink leaves out the tombstone that follows a delete.
            offsets += message.op == "D" and spec.feed.traits.is_connect
            if spec.feed.counts_rows and message.event:
                message.marks["event"] = copies.numbered(message)
            gathered.append((item, message))
            size += len(item.text)
        if len(gathered) >= CHUNK_RECORDS or size > CHUNK_CHARS:
            yield _chunk(gathered, spec)
            gathered, size = [], 0
    if gathered:
        yield _chunk(gathered, spec)
    if skipped:
        yield Chunk.telling(found=Findings(skipped=skipped))
    if file:
        yield Chunk.telling(found=Findings(offsets={file: offsets}))


def _check(message: Message, item: Item, spec: Spec) -> None:
    if len(message.row) > MAX_COLUMNS:
        raise ValueError(f"has {len(message.row):,} fields, and the limit is {MAX_COLUMNS:,}")
    if message.needs_key and not item.key:
        raise ValueError(message.needs_key)
    for name, reason in spec.refused.items():
        if name in message.row:
            raise ValueError(reason)


def _take_key(message: Message, key: bytes, spec: Spec) -> None:
    """Some producers leave the key's columns out of the value."""
    if message.op == "truncate" or all(name in message.row for name in spec.feed.key):
        return
    present = {spec.column_for(name) for name in message.row}
    for name, value in keys.fields_of(key, spec)[1].items():
        if (column := spec.column_for(name)) and column.name in spec.feed.key and column not in present:
            message.row[name] = value


class _Copies:
    """Tells the equal rows of one COPY, which share a position and follow each other, from a row that is sent again."""

    def __init__(self) -> None:
        self._event = ""
        self._seen: Counter[str] = Counter()

    def numbered(self, message: Message) -> str:
        if message.event != self._event:
            self._event, self._seen = message.event, Counter()
        self._seen[row := repr(message.row)] += 1
        return f"{message.event} {self._seen[row] if message.op == 'I' else 1}"


def object_at(parent: dict[str, Any], name: str) -> dict[str, Any]:
    found = parent.get(name)
    if found is not None and not isinstance(found, dict):
        raise ValueError(f"{name} is not an object")
    return found or {}


def _chunk(gathered: list[tuple[Item, Message]], spec: Spec) -> Chunk:
    items, messages = [item for item, _ in gathered], [message for _, message in gathered]
    fields = dict.fromkeys(name for message in messages for name in message.row)
    if len(fields) > MAX_COLUMNS:
        raise Unreadable(f"its records have {len(fields):,} different fields, and the limit is {MAX_COLUMNS:,}.")
    if len(set(map(spec.name_for, fields))) < len(fields) and not spec.feed.traits.before_images:
        _refuse_two_spellings(messages, spec)
    earlier = {name for message in messages for name in message.before or ()}
    if spec.feed.key:
        earlier = {name for name in earlier if (column := spec.column_for(name)) and column.name in spec.feed.key}
    stated: dict[str, Type] = {}
    for name, type in dict.fromkeys(each for message in messages for each in message.types.items()):
        stated[name] = unify(stated.get(name, UNKNOWN), type)
    unchanged: dict[str, list[int]] = {}
    shapes: dict[Shape, list[int]] = {}
    for place, message in enumerate(messages):
        if message.shape:
            shapes.setdefault(message.shape, []).append(place)
        for name in message.unchanged:
            unchanged.setdefault(name, []).append(place)
    return Chunk(
        values={name: [message.row.get(name) for message in messages] for name in fields},
        ops=[message.op for message in messages],
        rows=[item.line for item in items],
        numbers=[item.number for item in items],
        text=lambda place: items[place].text,
        positions=[message.position for message in messages],
        ties=[message.tie for message in messages] if any(message.tie for message in messages) else None,
        changed_at=[message.changed_at for message in messages],
        unchanged=unchanged,
        before={name: [(message.before or {}).get(name) for message in messages] for name in earlier},
        has_before=[bool(message.before) for message in messages],
        marks=[detail_of(each.marks, each.table, spec) for each in messages],
        types=stated,
        announced=stated,
        found=findings_of(messages),
        key=messages[0].key,
        shapes=shapes,
    )


def _refuse_two_spellings(messages: list[Message], spec: Spec) -> None:
    for message in messages:
        firsts: dict[str, str] = {}
        for name in message.row:
            if not spec.is_renamed(name) and (first := firsts.setdefault(spec.name_for(name), name)) != name:
                raise two_in_one(first, name, spec.name_for(name))


def detail_of(marks: dict[str, Any], table: str, spec: Spec) -> str | None:
    marks = marks | {"table": table} if spec.options.table and table else marks
    return json.dumps(marks, separators=(",", ":")) if marks else None


def findings_of(messages: list[Message]) -> Findings:
    times: dict[str, list[int]] = {}
    for message in messages:
        if message.time:
            times.setdefault(message.time[0], []).append(message.time[1])
    return Findings(
        tables={message.table for message in messages if message.table},
        times=merged_times(times, {}),
        snapshots=merged_snapshots({message.snapshot for message in messages if message.snapshot}),
    )
