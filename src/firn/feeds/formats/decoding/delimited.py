"""Splits delimited text into records and fields. A broken quote costs one line, never the lines after it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from firn.feeds.faults import MAX_RECORD_CHARS, Unreadable
from firn.feeds.formats.decoding.text import BAD_BYTES, has_bad_bytes

DELIMITERS = ",;\t|"
BLOCK_CHARS = 8 << 20
_INSIDE_QUOTES = '(?:[^"]++|"")*+'


@dataclass(frozen=True)
class CsvDialect:
    """How a file's text is split into records and fields."""

    delimiter: str = ","
    line_end: str = "\n"
    has_quotes: bool = True
    trims: bool = False
    """Whether spaces round a field are dropped, and empty and padded rows are passed over."""
    null_value: str | None = None


class SplitFault(Enum):
    """Why a record could not be split into fields. The value is the reason for rejecting it."""

    QUOTE = "a quoted value is not closed, or has text after its closing quote"
    ENCODING = BAD_BYTES


@dataclass
class CsvBlock:
    """Some consecutive records of a file, each with its line, its text and its fields."""

    lines: list[int] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    fields: pa.Array = None
    """Each record's fields. One that is empty and has no quotes is null."""
    broken: list[tuple[int, str, SplitFault]] = field(default_factory=list)
    """The line, text and fault of each record that could not be split."""
    open_line: int | None = None
    """The line of the file's last record, if nothing ends it."""


def line_end_of(sample: str) -> str:
    """What ends the lines of a sample: a carriage return if it has no line feed outside quotes, else a line feed."""
    return "\r" if "\r" in sample and "\n" not in re.sub('"[^"]*"', "", sample).rstrip("\n") + sample[-1] else "\n"


def blocks(file: IO[str], dialect: CsvDialect) -> Iterator[CsvBlock]:
    """Split a file into blocks of records, some megabytes at a time. Even an empty file gives one block."""
    splitter, carried, line = _Splitter(dialect), "", 1
    while True:
        more = file.read(BLOCK_CHARS)
        is_final = len(more) < BLOCK_CHARS
        text = carried + more
        lines = text.split(dialect.line_end)
        rest = lines.pop()
        if len(text) > MAX_RECORD_CHARS and len(longest := max([*lines, rest], key=len)) > MAX_RECORD_CHARS:
            at = line + [*lines, rest].index(longest)
            raise Unreadable(
                f"the record at line {at} is over the limit of {MAX_RECORD_CHARS >> 20} MiB. "
                "If the rows end in something else than a line break, set the option row_delimiter."
            )
        if is_final and rest.strip("\r\n\x1a"):
            lines.append(rest)
        block, used = splitter.split(text, lines, line, is_final)
        if is_final and rest.strip("\r\n\x1a"):
            block.open_line = max([*block.lines[-1:], *(broken[0] for broken in block.broken)], default=None)
        yield block
        if is_final:
            return
        carried, line = dialect.line_end.join([*lines[used:], rest]), line + used


class _Splitter:
    def __init__(self, dialect: CsvDialect) -> None:
        self._dialect = dialect
        self._padding = " \t".replace(dialect.delimiter, "") if dialect.trims else ""
        gap, pad = re.escape(dialect.delimiter), f"[{self._padding}]*+" if self._padding else ""
        bare = f"[^{gap}]*+" if len(dialect.delimiter) == 1 else f"(?:(?!{gap}).)*+"
        one = f'{pad}"{_INSIDE_QUOTES}"{pad}|(?!{pad}"){bare}'
        self._fields = re.compile(f"({one}){gap}", re.DOTALL)
        self._complete = re.compile(f"(?:(?:{one}){gap})*+(?:{one})\r?", re.DOTALL)
        self._unfinished = re.compile(f'(?:(?:{one}){gap})*+{pad}"{_INSIDE_QUOTES}', re.DOTALL)

    def split(self, text: str, lines: list[str], first_line: int, is_final: bool) -> tuple[CsvBlock, int]:
        """The records in these lines, and how many of the lines they take."""
        has_quotes = self._dialect.has_quotes and '"' in text
        is_damaged = has_bad_bytes(text)
        block, at = CsvBlock(), 0
        while at < len(lines):
            # Files that were joined each bring their byte order mark.
            record = lines[at] = lines[at].removeprefix("\ufeff")
            end, fault = at + 1, None
            if has_quotes and '"' in record and not self._complete.fullmatch(record):
                last = self._last_line(lines, at, is_final)
                if last == len(lines):
                    break
                if last is None:
                    fault = SplitFault.QUOTE
                else:
                    record, end = self._dialect.line_end.join(lines[at : last + 1]), last + 1
            if is_damaged and has_bad_bytes(record):
                fault = SplitFault.ENCODING
            record = record.removesuffix("\r")
            if fault:
                block.broken.append((first_line + at, record, fault))
            else:
                block.lines.append(first_line + at)
                block.texts.append(record)
            at = end
        block.fields = self._fields_of(block.texts, has_quotes)
        return block, at

    def _last_line(self, lines: list[str], start: int, is_final: bool) -> int | None:
        """The line that closes a record's open quote: None if none does, past the end if more lines may."""
        if not self._unfinished.fullmatch(lines[start]):
            return None
        size = 0
        for at in range(start + 1, len(lines)):
            size += len(lines[at])
            if size > MAX_RECORD_CHARS:
                return None
            if '"' in lines[at]:
                if self._complete.fullmatch(f'"{lines[at]}'):
                    return at
                if not self._unfinished.fullmatch(f'"{lines[at]}'):
                    return None
        return None if is_final else len(lines)

    def _fields_of(self, texts: list[str], has_quotes: bool) -> pa.Array:
        gap = self._dialect.delimiter
        if has_quotes:
            split = [self._fields.findall(text + gap) if '"' in text else text.split(gap) for text in texts]
            records = pa.array(split, pa.list_(pa.string()))
        else:
            records = pc.split_pattern(pa.array(texts, pa.string()), gap)
        raw = pc.utf8_trim(records.values, self._padding) if self._padding else records.values
        nulls = pa.array(["", self._dialect.null_value or ""])
        values = pc.if_else(pc.is_in(raw, nulls), pa.scalar(None, pa.string()), raw)
        if has_quotes:
            unquoted = pc.replace_substring(pc.utf8_slice_codeunits(raw, 1, -1), '""', '"')
            values = pc.if_else(pc.starts_with(raw, '"'), unquoted, values)
        return pa.ListArray.from_arrays(records.offsets, values)
