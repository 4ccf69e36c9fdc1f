"""Opens a file as text: compressed or not, in whichever encoding it was saved."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from firn.ingest.reading.compression import unpacked
from firn.ingest.reading.model import Source, Unreadable

HEAD_BYTES = 1 << 18
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32")
_SAVED_BY_HAND = (*_UNICODE, "cp1252", "cp1250", "cp1251", "cp932", "gb18030", "cp949")
_NOT_TEXT = {
    b"PAR1": "Parquet. Change the feed's format, or leave the file out with the option pattern",
    b"PK\x03\x04": "a zip archive or an Excel workbook. Unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. Save it as CSV",
    b"Obj\x01": "Avro. Use the format debezium or json, or leave the file out with the option pattern",
    b"BZh91AY": "compressed with bzip2. Use gzip, or unpack it",
    b"%PDF-": "a PDF. Leave it out with the option pattern",
}


@contextmanager
def open_bytes(source: Source) -> Iterator[IO[bytes]]:
    with source.open() as raw, unpacked(raw) as file:
        yield file


@contextmanager
def open_text(source: Source) -> Iterator[IO[str]]:
    """Bytes that are not valid in the encoding come through as lone surrogates."""
    with open_bytes(source) as raw:
        head = raw.read(8)
        raw.seek(0)
        for magic, advice in _NOT_TEXT.items():
            if head.startswith(magic) and not source.is_whole:
                raise Unreadable(f"it is {advice}.")
        if head.count(0) > 2 and source.encoding == "utf-8" and not source.is_whole:
            raise Unreadable("it is not UTF-8 text. Set the option encoding, such as utf-16-le, or leave it out.")
        try:
            yield io.TextIOWrapper(raw, source.encoding, errors="surrogateescape", newline="")
        except UnicodeError as error:
            raise Unreadable(f"it is cut off or not valid {source.encoding} ({error}). Replace the file.") from None


def detected_encoding(head: bytes, is_by_hand: bool) -> str:
    """Of a file that starts so. This runs on the driver, so the executors need no chardet."""
    import chardet

    if head.startswith(tuple(_NOT_TEXT)):
        return "utf-8"
    among = _SAVED_BY_HAND if is_by_hand else _UNICODE
    found = chardet.detect(head, max_bytes=HEAD_BYTES, include_encodings=among, no_match_encoding="utf-8")
    # What follows an ASCII start is read as UTF-8, and a record that is not is rejected.
    return (found["encoding"] or "ascii").lower().replace("ascii", "utf-8")


def is_guess(encoding: str) -> bool:
    """Unicode's encodings show in a file's bytes. The others only fit it more or less well."""
    return encoding not in _UNICODE


def head_of(raw: IO[bytes]) -> bytes:
    """Of a file that need not be seekable. Where it is damaged, the reader says so."""
    head = b""
    with suppress(Unreadable), unpacked(io.BytesIO(raw.read(HEAD_BYTES))) as file:
        while len(head) < HEAD_BYTES and (piece := file.read1(HEAD_BYTES)):  # type: ignore[attr-defined]
            head += piece
    return head
