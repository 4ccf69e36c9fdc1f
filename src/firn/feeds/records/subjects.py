"""Recognises erased subjects by keyed hashes of their values."""

from __future__ import annotations

import base64
import hmac
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from itertools import islice, product
from typing import Any

_WORDS = (r"[^\W_]+", r"[\w.@+-]+", r'[^,;|\t\r\n"]+', r'(?<=")(?:[^"\\]|\\.)*(?=")')
TELLING_LENGTH = 8
"""A shorter value turns up by chance in the records of others."""
_MAX_GUESSES = 100_000
IF_KEY_KNOWN = "if known: "
"""In front of a reader's `_op`: the change may land only if the log has its key, and is an erased subject's if not."""

Hashes = Mapping[tuple[str, ...], frozenset[str]]
"""For each list of columns, the keyed hashes of some of their values."""


def canonical(value: Any) -> str:
    """A value's text, which stays the same when its column is widened."""
    if isinstance(value, float | Decimal):
        text = format(Decimal(str(value)), "f")
        return text.rstrip("0").rstrip(".") if "." in text else text
    if isinstance(value, datetime) and value.tzinfo:
        return str(value.astimezone(UTC).replace(tzinfo=None))
    return base64.b64encode(value).decode() if isinstance(value, bytes | bytearray) else str(value)


def keyed_hash(secret: str, values: Iterable[Any]) -> str:
    """32 hex digits that nobody can work out from the values without the secret."""
    message = "\x1f".join(canonical(value) for value in values).encode(errors="surrogatepass")
    return hmac.digest(secret.encode(), message, "sha256")[:16].hex()


def words_of(text: str) -> set[str]:
    """Every stretch of a record's text that could be one value."""
    return {word.strip() for pattern in _WORDS for word in re.findall(pattern, text)}


@dataclass(frozen=True)
class Subjects:
    """Whom a feed must keep out."""

    secret: str
    identities: Hashes
    """Values that say who a row is, such as a customer's id in the feed of customers."""
    owners: Hashes = field(default_factory=dict)
    """Values that say whose a row is, such as a buyer's id in the feed of orders. The row can pass to another."""
    owned_keys: Hashes = field(default_factory=dict)
    """The keys that were erased with their owner."""

    @property
    def columns(self) -> set[str]:
        """All by which it knows them."""
        return {name for group in (*self.identities, *self.owners, *self.owned_keys) for name in group}

    def among(self, hashes: Hashes, values: Mapping[str, Sequence[Any]]) -> set[int]:
        """The places of the records that have one of these hashes. `values` has a list for each column."""
        return {
            place
            for columns, wanted in hashes.items()
            if all(column in values for column in columns)
            for place, record in enumerate(zip(*(values[column] for column in columns), strict=True))
            if None not in record and keyed_hash(self.secret, record) in wanted
        }

    def is_mentioned_in(self, text: str, shortest: int = 0) -> bool:
        """Whether any words of a record, of that length or more, are a subject's values."""
        words = {word for word in words_of(text) if len(word) >= shortest}
        return any(
            keyed_hash(self.secret, guess) in wanted
            for hashes in (self.identities, self.owners, self.owned_keys)
            for columns, wanted in hashes.items()
            for guess in islice(product(words, repeat=len(columns)), max(_MAX_GUESSES, len(words)))
        )
