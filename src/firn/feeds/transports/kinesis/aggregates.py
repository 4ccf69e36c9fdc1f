"""The Kinesis Producer Library's aggregates: a magic number, a protobuf message, and that message's MD5.

Two fields are needed, so they are read here and the executors need no protobuf library.
"""

import hashlib
from collections.abc import Iterator

MAGIC = b"\xf3\x89\x9a\xc2"
DIGEST_BYTES = 16
RECORDS_FIELD = DATA_FIELD = 3
_VARINT, _DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


def unpacked(data: bytes) -> list[bytes]:
    """The records inside an aggregate. Anything else, a damaged aggregate too, is one record as it stands."""
    if not data.startswith(MAGIC):
        return [data]
    message = data[len(MAGIC) : -DIGEST_BYTES]
    if hashlib.md5(message, usedforsecurity=False).digest() != data[-DIGEST_BYTES:]:
        return [data]
    try:
        return [dict(_fields(record))[DATA_FIELD] for field, record in _fields(message) if field == RECORDS_FIELD]
    except (LookupError, ValueError):
        return [data]


def _fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    """The number and the bytes of each length-delimited field."""
    at = 0
    while at < len(message):
        tag, at = _varint(message, at)
        field, kind = divmod(tag, 8)
        if kind == _VARINT:
            _, at = _varint(message, at)
        elif kind == _DELIMITED:
            size, start = _varint(message, at)
            at = start + size
            yield field, message[start:at]
        else:
            at += _FIXED_BYTES[kind]
    if at > len(message):
        raise ValueError("a field runs past the end")


def _varint(message: bytes, at: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(message[at : at + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, at + count + 1
    raise ValueError("a number does not end")
