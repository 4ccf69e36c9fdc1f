"""Reads a feed's columns from a sample of its files or its stream, for `firn add`. It needs no Spark."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa

from firn.core import types
from firn.core.errors import FirnError
from firn.core.types import Column, SqlType
from firn.feeds.faults import Unreadable
from firn.feeds.feed import Feed, column_name
from firn.feeds.formats import message_keys
from firn.feeds.formats.decoding.text import NotUnicode, encoding_hint
from firn.feeds.formats.registry import reader_of
from firn.feeds.host import Host
from firn.feeds.records.chunks import RecordChunk, RecordSource
from firn.feeds.records.spec import ReadSpec
from firn.feeds.transports import listing, store_at, stream_at
from firn.feeds.values import arrow_types, widening
from firn.feeds.values.conversion import convert
from firn.feeds.values.style import ValueStyle

SAMPLE_FILES = 6
NAME_COLUMNS = ("key", "order_by", "renamed", "op_column", "mask", "retain")
"""The options that cannot be checked until the columns are known."""
SAMPLE_VALUES = 5000
SAMPLE_PAYLOADS = 500
SAMPLE_KEYS = 20


class NoRecords(FirnError):
    """The error that there is nothing to read the columns from yet."""


@dataclass(frozen=True)
class InferredColumns:
    """The columns and the key that a sample of a feed's records shows."""

    columns: tuple[tuple[str, str], ...]
    key: tuple[str, ...]
    """Empty unless the files tell."""
    stated: frozenset[str] = frozenset()
    """The columns whose type the files give."""
    samples: Mapping[str, list[Any]] = field(default_factory=dict)
    """Values of the other columns, as they were read."""
    tables: frozenset[str] = frozenset()
    warnings: tuple[str, ...] = ()


def infer(host: Host, format: str, path: str, options: Mapping[str, Any] | None = None) -> InferredColumns:
    """Read a sample at a path, and give each field the type that the records state or that its values suggest."""
    given = {name: value for name, value in (options or {}).items() if name not in NAME_COLUMNS}
    op_column = (options or {}).get("op_column")
    feed = Feed.declare("sample", {**given, "format": format, "path": path}, root=host.root)
    spec = ReadSpec(feed, (), tables=tuple(feed.options.table or ()))
    stated: dict[str, SqlType] = {}
    values: dict[str, list[Any]] = {}
    key: tuple[str, ...] = ()
    tables: set[str] = set()
    in_folders: dict[str, list[Any]] = {}
    style, faults, undecoded = ValueStyle.of(feed), [], []
    for source in _sources(feed):
        try:
            pieces = islice(reader_of(feed).read(source, spec, style), SAMPLE_VALUES)
            for chunk in islice((piece for piece in pieces if isinstance(piece, RecordChunk)), 3):
                key, tables = chunk.key or key, tables | chunk.found.tables
                for name, type in chunk.types.items():
                    stated[column_name(name)] = widening.unify(stated.get(column_name(name), types.VOID), type)
                    values.setdefault(column_name(name), [])
                for name, found in chunk.values.items():
                    if column_name(name) not in stated:
                        some = found[:SAMPLE_VALUES]
                        values.setdefault(column_name(name), []).extend(
                            some if isinstance(some, list) else some.tolist()
                        )
            for name, value in spec.folder_fields(source.name).items():
                in_folders.setdefault(column_name(name), []).append(value)
        except NotUnicode as error:
            shows_text = not (feed.hides_columns or (options or {}).get("mask"))
            undecoded.append(f"{source.name}: {error} {encoding_hint(error.sample, shows_text=shows_text)}")
        except Unreadable as error:
            faults.append(f"{source.name}: {error}")
    if len(tables) > 1 and not spec.tables:
        raise FirnError(f"{path} has records of several tables ({', '.join(sorted(tables))}). Add --option table=NAME.")
    if feed.is_stream and not key:
        key = _message_key(feed, values, stated)
    left_out = {column_name(name) for name in (*(feed.options.ignore_columns or ()), *filter(None, [op_column]))}
    columns = [
        (name, str(widening.for_undeclared(widening.with_plain_names(stated.get(name) or _guessed(found, style)))))
        for name, found in values.items()
        if name not in left_out
    ]
    if undecoded and not columns:
        raise FirnError(f"Cannot read {undecoded[0]} Give it as --option encoding=NAME.")
    if not columns:
        cause = faults[0] if faults else "it has no records yet."
        raise (FirnError if faults else NoRecords)(
            f"Cannot read the columns from {path}: {cause} List them with --columns 'id int, name string'."
        )
    as_text = ValueStyle(feed.options, is_text=True)
    columns += [
        (n, str(types.storable(_guessed(found, as_text))))
        for n, found in in_folders.items()
        if n not in {*values, *left_out}
    ]
    samples = {name: found for name, found in values.items() if name not in {*stated, *left_out}}
    key = tuple(map(column_name, key))
    return InferredColumns(tuple(columns), key, frozenset(stated), samples, frozenset(tables), tuple(undecoded[:1]))


def _message_key(feed: Feed, values: dict[str, list[Any]], stated: dict[str, SqlType]) -> tuple[str, ...]:
    """The fields of the newest message's key. Those that the values lack become columns too."""
    for key in reversed(stream_at(feed.location).sample_keys(feed, SAMPLE_KEYS) if values else []):
        if isinstance(fields := message_keys.split(message_keys.parsed(key))[1], dict):
            values |= {column_name(n): [item] for n, item in fields.items() if column_name(n) not in {*values, *stated}}
            return tuple(fields)
    return ()


def _sources(feed: Feed) -> Iterator[RecordSource]:
    if feed.is_stream:
        for payload in stream_at(feed.location).sample(feed, SAMPLE_PAYLOADS):
            yield RecordSource(
                feed.location, partial(io.BytesIO, payload), feed.options.encoding or "utf-8", is_whole=True
            )
        return
    store = store_at(feed.location)
    entries = listing.listing(feed, store)
    half = SAMPLE_FILES // 2
    for entry in dict.fromkeys([*entries[:half], *entries[-half:]]):
        yield RecordSource(entry.name, store.opener(entry), feed.options.encoding)


def _guessed(values: list[Any], style: ValueStyle) -> SqlType:
    """Guess a type from values. It has room to spare, since later files will hold values that the sample did not."""
    present = [value for value in values if value is not None]
    if not present or not all(isinstance(value, str) for value in present):
        return arrow_types.type_of_all(present)
    present = [text for text in present if text != "NULL" or not style.is_text]
    if not present or not all(text.strip() and text.replace("\u00a0", " ").isprintable() for text in present):
        return types.STRING
    if style.is_text and all(text.lower() in ("true", "false") for text in present):
        return types.BOOLEAN
    candidates = []
    # Leading zeros and plus signs make a code, not a number, and so does a letter without a fraction.
    if style.is_text and not any(re.match(r"\s*(0\d|\+|\d+[eE]\d|[a-zA-Z]|\d+ \d)", text) for text in present):
        has_fraction = any(re.search(r"\.\d|,(\d\d?|\d{4,})\b", text) for text in present)
        decimals = [types.decimal(types.MAX_PRECISION, scale) for scale in (2, 3, 4, 6, 9, 18)]
        candidates += [*decimals, types.DOUBLE] if has_fraction else [types.BIGINT, types.decimal(38), *decimals]
    if not any(re.fullmatch(r"\s*-?\d+(\.\d+)?\s*", text) for text in present):
        candidates.append(types.TIMESTAMP if any(":" in text for text in present) else types.DATE)
    for type in candidates:
        trial = ValueStyle(style.options, style.is_by_hand, is_point_usual=style.is_point_usual)
        trial.learn_from(pa.array(present, pa.string()), type)
        try:
            if not convert(present, Column("sample", type), trial)[1]:
                return type
        except Unreadable:
            return type  # Landing asks which reading is meant.
    return types.STRING
