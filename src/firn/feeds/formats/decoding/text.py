"""Opens a file as text, compressed or not: in its declared encoding, or else as Unicode. Nothing is guessed."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from firn.feeds.faults import Unreadable
from firn.feeds.formats.decoding.compression import unpacked
from firn.feeds.records.chunks import RecordSource
from firn.feeds.records.findings import ReadFindings
from firn.feeds.records.spec import ReadSpec

SAMPLE_BYTES = 4096
SHOWN_CHARS = 120
BAD_BYTES = "not valid UTF-8: if the file has another encoding, set the option encoding"
"""The reason for rejecting a record that `has_bad_bytes`."""
_NOT_TEXT = {
    b"PAR1": "Parquet. Change the feed's format, or leave the file out with the option pattern",
    b"PK\x03\x04": "a zip archive or an Excel workbook. Unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. Save it as CSV",
    b"Obj\x01": "Avro. Use the format debezium or json, or leave the file out with the option pattern",
    b"BZh91AY": "compressed with bzip2. Use gzip, or unpack it",
    b"%PDF-": "a PDF. Leave it out with the option pattern",
}


class NotUnicode(Unreadable):
    """The fault of a file that is not Unicode, in a feed that declares no encoding."""

    def __init__(self, error: UnicodeDecodeError) -> None:
        super().__init__(
            "it is not Unicode text, or is cut off. Save it as UTF-8, or set the option encoding, which then holds "
            "for all the feed's files."
        )
        line_start = max(error.object.rfind(end, 0, error.start) for end in (b"\n", b"\r")) + 1
        start = max(line_start, error.start - SHOWN_CHARS // 2)
        self.sample = bytes(error.object[start : start + SAMPLE_BYTES])
        """Some bytes from the first line that is not Unicode."""


@contextmanager
def open_bytes(source: RecordSource) -> Iterator[IO[bytes]]:
    """Open a source, and unpack it if it is compressed."""
    with source.open() as raw, unpacked(raw) as file:
        yield file


@contextmanager
def open_text(source: RecordSource) -> Iterator[IO[str]]:
    """Open a source as text.

    Bytes that are not valid in a declared encoding come through as lone surrogates, and cost only their record.
    """
    with open_bytes(source) as raw:
        head = raw.read(8)
        raw.seek(0)
        for magic, advice in _NOT_TEXT.items():
            if head.startswith(magic) and not source.is_whole:
                raise Unreadable(f"it is {advice}.")
        encoding = source.encoding or json.detect_encoding(head)
        try:
            yield io.TextIOWrapper(raw, encoding, "surrogateescape" if source.encoding else "strict", newline="")
        except UnicodeError as error:
            if encoding == "utf-8" and isinstance(error, UnicodeDecodeError):
                raise NotUnicode(error) from None
            raise Unreadable(f"it is cut off or not valid {encoding} ({error}). Replace the file.") from None


def has_bad_bytes(text: str) -> bool:
    """Whether a text from `open_text` stands for bytes that were not valid in its encoding."""
    return not text.isascii() and re.search("[\ud800-\udfff]", text) is not None


def with_encoding_hint(file: str, fault: str, found: ReadFindings, spec: ReadSpec) -> str:
    """A file's fault, with the `encoding_hint` if it is not Unicode.

    The hint shows no line of a feed in which one may hold what is masked or erased.
    """
    if file not in found.undecoded:
        return fault
    shows_text = not (spec.feed.hides_columns or spec.erased)
    return f"{fault} {encoding_hint(bytes.fromhex(found.undecoded[file]), shows_text=shows_text)}"


def encoding_hint(sample: bytes, *, shows_text: bool = True) -> str:
    """A sentence with the likeliest encodings, for a person to choose from. It needs chardet, which executors lack."""
    import chardet

    readings: dict[str, list[str]] = {}
    for found in chardet.detect_all(sample, ignore_threshold=True, encoding_era=chardet.EncodingEra.MODERN_WEB)[:4]:
        if name := found["encoding"]:
            line = sample.decode(name, errors="replace").splitlines()[0][:SHOWN_CHARS]
            readings.setdefault(line, []).append(f"encoding={name.lower()}")
    if not readings:
        return "It may not be text at all."
    if not shows_text:
        return f"It may be {' or '.join(name for names in readings.values() for name in names)}."
    return f"One line reads {'; '.join(f'{line!r} with ' + ' or '.join(names) for line, names in readings.items())}."
