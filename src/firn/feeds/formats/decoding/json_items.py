"""Splits JSON text into its values, however they are laid out. A broken value costs only itself."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

from firn.core.types import MAX_DEPTH
from firn.feeds.faults import MAX_RECORD_CHARS, Unreadable, half_written
from firn.feeds.formats.decoding.text import BAD_BYTES, has_bad_bytes
from firn.feeds.values.json_text import exact_decoder

BLOCK_CHARS = 1 << 18
"""Small, because the decoder counts a block's lines again for each broken value in it."""
_GAP = re.compile(r"(?:[\s,\x1e\ufeff]++|(?://|```)[^\n]*+(?:\n|\Z))*+")
_OPENS_ARRAY = re.compile(r"\[\s*+(?:[{\]]|null|\Z)")
_MAY_FOLLOW = re.compile(r"[ \t,]*+(?:[\r\n\x1e{\[\]]|null|//|\Z)")


@dataclass(slots=True)
class JsonItem:
    """One JSON value of a source, with where it stands and its text. A broken one has a `fault` and no value."""

    line: int
    number: int
    text: str
    value: Any
    fault: str | None = None
    key: bytes | None = None
    """The key of the stream message that it came in."""
    is_tombstone: bool = False


def items(text: str, is_whole: bool, file: IO[str] | None = None, line: int = 1, number: int = 0) -> Iterator[JsonItem]:
    """Give the values of a text: one to a line, over several lines, side by side, or in one outer array.

    The text starts at `line`, after `number` values, and goes on in `file`. Unless it `is_whole`, an end inside a value
    means that the file is half-written.
    """
    decode, start = exact_decoder().raw_decode, 0
    is_final, is_in_array, needs_comma = file is None, False, False
    while True:
        at = _GAP.match(text, start).end()  # type: ignore[union-attr]
        if at == len(text) and is_final:
            break
        if text.startswith("]", at) if is_in_array else _OPENS_ARRAY.match(text, at):
            line, start, is_in_array = line + text.count("\n", start, at), at + 1, not is_in_array
            needs_comma = False
            continue
        value, fault, end = None, None, len(text)
        try:
            value, end = decode(text, at)
            if not _MAY_FOLLOW.match(text, end):
                raise json.JSONDecodeError("Extra data", text, end)
            fault = _fault_in(text[at:end], value)
        except (ValueError, ArithmeticError, RecursionError) as error:
            fault = _describe(error)
            if is_final and not is_whole and _is_cut_off(text, at, error):
                raise half_written(f"the JSON from line {line + text.count(chr(10), start, at)} never ends") from None
            if is_final or not _runs_out(text, error):
                end = _next_start(text, at)
        if end - at > MAX_RECORD_CHARS:
            line += text.count("\n", start, at)
            raise Unreadable(f"the record at line {line} is over the limit of {MAX_RECORD_CHARS >> 20} MiB.")
        if file and end == len(text) and not is_final:
            more = file.read(max(BLOCK_CHARS, min(end - at, MAX_RECORD_CHARS - (end - at))))
            text, start, is_final = text[start:] + more, 0, not more
            continue
        if is_in_array and needs_comma and "," not in text[start:at]:
            is_in_array = False  # The bracket was a stray one.
        needs_comma = not text[at:end].rstrip().endswith(",")
        line, number = line + text.count("\n", start, at), number + 1
        yield JsonItem(line, number, text[at:end].rstrip(", \t\r\n"), value, fault)
        line, start = line + text.count("\n", at, end), end
    if is_in_array and not is_whole:
        raise half_written("its outer array is not closed")


def _fault_in(text: str, value: Any) -> str | None:
    if has_bad_bytes(text):
        return BAD_BYTES
    if text.count("{") + text.count("[") > MAX_DEPTH:
        level = [value]
        for _ in range(MAX_DEPTH):
            level = [
                item
                for each in level
                if isinstance(each, dict | list)
                for item in (each.values() if isinstance(each, dict) else each)
            ]
        if level:
            return _describe(RecursionError())
    return None


def _describe(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return f"nested deeper than the limit of {MAX_DEPTH} levels"
    cause = error.msg if isinstance(error, json.JSONDecodeError) else str(error)[:80]
    return f"not valid JSON: {cause.removesuffix(' at').removesuffix(' starting')}"


def _runs_out(text: str, error: Exception) -> bool:
    """Whether more text could have made the value valid."""
    if not isinstance(error, json.JSONDecodeError):
        return False
    return error.msg.startswith("Unterminated string") or bool(re.compile(r"[\w.+\\-]{0,9}\Z").match(text, error.pos))


def _is_cut_off(text: str, at: int, error: Exception) -> bool:
    if text[at] != "{" or not _runs_out(text, error) or _next_start(text, at) < len(text):
        return False
    # A line that its writer has ended is as complete as it will get, unless the values span lines.
    return not text.endswith("\n") or "\n" in text[at:].rstrip() or text[at:].strip() == "{"


def _next_start(text: str, at: int) -> int:
    """Where to go on after the broken value that starts here."""
    margin = re.compile(r"[ \t]*").match(text, text.rfind("\n", max(at - 200, 0), at) + 1).group()  # type: ignore[union-attr]
    line_end = text.find("\n", at)
    line_end = len(text) if line_end < 0 else line_end
    if neighbour := re.compile(r'\}(?=\s*\{")').search(text, at, line_end):
        return neighbour.end()
    # The lines of an indented value belong to it, up to the next one that opens at the same margin.
    is_indented = text[at] == "{" and re.compile(rf'\r?\n{margin}[ \t]+["{{]').match(text, line_end)
    if not is_indented:
        return line_end
    following = re.compile(rf"\n[ \t]{{0,{len(margin)}}}[{{\]]").search(text, line_end)
    return following.start() if following else len(text)
