"""Values whose schema says how they are spelled, so that nothing need be guessed from their looks."""

from __future__ import annotations

import base64
from dataclasses import dataclass
from typing import Any

_LONGEST_PADDED = 1 << 20
"""A bit string with no declared length gives the largest integer as its length."""


class StatedText(str):
    """Sent as a string: a number in it is written out, and bytes are in the connector's binary mode."""


class StatedBytes(str):
    """Sent as bytes."""


@dataclass(frozen=True)
class BitString:
    number: int
    length: int

    @classmethod
    def of(cls, encoded: str, length: Any) -> BitString:
        """Debezium sends the low byte first, and may leave high bytes of zero out."""
        number = int.from_bytes(base64.b64decode(encoded, validate=True), "little")
        stated = int(length) if str(length).isdecimal() and int(length) <= _LONGEST_PADDED else 0
        return cls(number, max(stated, number.bit_length()))

    def __bytes__(self) -> bytes:
        return self.number.to_bytes(-(-self.length // 8))

    def __str__(self) -> str:
        return f"{self.number:0{self.length}b}" if self.length else ""
