"""Recognises erased subjects by keyed hashes of their values."""

from __future__ import annotations

import base64
import hmac
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from itertools import product
from typing import Any

_WORDS = (r"[^\W_]+", r"[\w.@+-]+", r'[^,;|\t\r\n"]+', r'(?<=")(?:[^"\\]|\\.)*(?=")')
TELLING_LENGTH = 8
"""A shorter value turns up by chance in the records of others."""
_MAX_GUESSES = 100_000


def canonical(value: Any) -> str:
    """A value's text, which stays the same when its column is widened."""
    if isinstance(value, float | Decimal):
        text = format(Decimal(str(value)), "f")
        return text.rstrip("0").rstrip(".") if "." in text else text
    if isinstance(value, datetime) and value.tzinfo:
        return str(value.astimezone(UTC).replace(tzinfo=None))
    return base64.b64encode(value).decode() if isinstance(value, bytes | bytearray) else str(value)


def keyed_hash(secret: str, values: Iterable[Any]) -> str:
    message = "\x1f".join(canonical(value) for value in values).encode(errors="surrogatepass")
    return hmac.digest(secret.encode(), message, "sha256")[:16].hex()


def words_of(text: str) -> set[str]:
    """Every stretch of a record's text that could be one value."""
    return {word.strip() for pattern in _WORDS for word in re.findall(pattern, text)}


@dataclass(frozen=True)
class Subjects:
    secret: str
    hashes: Mapping[tuple[str, ...], frozenset[str]]
    """For each list of columns, the hashes of the erased values."""

    def among(self, values: Mapping[str, Sequence[Any]]) -> set[int]:
        """The places of the records that belong to an erased subject."""
        found = set()
        for columns, hashes in self.hashes.items():
            if all(column in values for column in columns):
                for place, record in enumerate(zip(*(values[column] for column in columns), strict=True)):
                    if None not in record and keyed_hash(self.secret, record) in hashes:
                        found.add(place)
        return found

    def is_mentioned_in(self, text: str, shortest: int = 0) -> bool:
        """For a record whose fields could not all be read."""
        words = {word for word in words_of(text) if len(word) >= shortest}
        for columns, hashes in self.hashes.items():
            guesses = product(words, repeat=len(columns))
            for _, guess in zip(range(max(_MAX_GUESSES, len(words))), guesses, strict=False):
                if keyed_hash(self.secret, guess) in hashes:
                    return True
        return False
