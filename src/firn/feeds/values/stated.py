"""Values whose schema says how they are spelled, so that nothing need be guessed from their looks."""

from __future__ import annotations

import base64
from dataclasses import dataclass
from typing import Any

_LONGEST_PADDED = 1 << 20
"""A bit string with no declared length gives the largest integer as its length."""


class StatedText(str):
    """A value sent as a string: a number in it is written out, and bytes are in the connector's binary mode."""


class StatedBytes(str):
    """A value sent as bytes, so its text is base64."""


@dataclass(frozen=True)
class BitString:
    """The value of a bit column. It can land as a number, a truth value, bytes or a string of digits."""

    number: int
    length: int

    @classmethod
    def of(cls, encoded: str, length: Any) -> BitString:
        """Read Debezium's base64, which has the low byte first and may leave high bytes of zero out."""
        number = int.from_bytes(base64.b64decode(encoded, validate=True), "little")
        stated = int(length) if str(length).isdecimal() and int(length) <= _LONGEST_PADDED else 0
        return cls(number, max(stated, number.bit_length()))

    def __bytes__(self) -> bytes:
        return self.number.to_bytes(-(-self.length // 8))

    def __str__(self) -> str:
        return f"{self.number:0{self.length}b}" if self.length else ""
