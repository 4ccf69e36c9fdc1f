"""Opens a file that may be compressed, which its first bytes tell."""

from __future__ import annotations

import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from firn.feeds.faults import Unreadable, half_written


def _gzip(raw: IO[bytes]) -> tuple[Any, tuple[type[Exception], ...]]:
    return gzip.GzipFile(fileobj=raw), (gzip.BadGzipFile, zlib.error)


def _zstd(raw: IO[bytes]) -> tuple[Any, tuple[type[Exception], ...]]:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    return zstd.ZstdFile(raw), (zstd.ZstdError,)


def _snappy(raw: IO[bytes]) -> tuple[Any, tuple[type[Exception], ...]]:
    """Unpack Snappy's own frames, or snappy-java's blocks, which Kafka's sinks write."""
    import cramjam

    data, whole = raw.read(), io.BytesIO()
    try:
        at = 16 if data.startswith(b"\x82") else len(data)
        whole.write(b"" if data.startswith(b"\x82") else cramjam.snappy.decompress(data))
        while at < len(data):
            size = int.from_bytes(data[at : at + 4])
            whole.write(cramjam.snappy.decompress_raw(data[at + 4 : at + 4 + size]))
            at += 4 + size
    except cramjam.DecompressionError:
        raise EOFError from None
    whole.seek(0)
    return whole, ()


_CODECS: dict[bytes, Callable[[IO[bytes]], tuple[Any, tuple[type[Exception], ...]]]] = {
    b"\x1f\x8b": _gzip,
    b"\x28\xb5\x2f\xfd": _zstd,
    b"\x82SNAPPY\x00": _snappy,
    b"\xff\x06\x00\x00sNaP": _snappy,
}


@contextmanager
def unpacked(raw: IO[bytes]) -> Iterator[IO[bytes]]:
    """Give a file's content, unpacked if it is gzip, Zstandard or Snappy. Damage raises `Unreadable`."""
    head = raw.read(8)
    raw.seek(0)
    codec = next((codec for magic, codec in _CODECS.items() if head.startswith(magic)), None)
    if codec is None:
        yield raw
        return
    name, damage = codec.__name__[1:], tuple[type[Exception], ...]()
    try:
        file, damage = codec(raw)
        yield file
    except EOFError:
        raise half_written(f"its {name} stream ends early") from None
    except damage as error:
        raise Unreadable(f"its {name} stream is damaged ({error}). Replace the file.") from None
