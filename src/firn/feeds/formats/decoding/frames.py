"""The frame of a message: its first bytes, in which a registry's client names the schema of the rest."""

import zlib
from enum import Enum


class Framing(Enum):
    """A kind of frame, known by the bytes that it starts with and the size of the id that follows them."""

    CONFLUENT_ID = b"\0", 4
    CONFLUENT_GUID = b"\1", 16
    GLUE = b"\3\0", 16
    GLUE_COMPRESSED = b"\3\5", 16

    @property
    def start(self) -> bytes:
        """The bytes that such a frame starts with."""
        return self.value[0]

    @property
    def size(self) -> int:
        """The length of the whole frame."""
        return len(self.start) + self.value[1]


NO_FRAME = b""
APICURIO = bytes(5)
"""How Apicurio's own ids start, which have eight bytes. Confluent's count from 1."""
UNDECODED = "names a schema, and was not decoded: check the option schema_registry"
"""The reason for rejecting a message that still has its frame."""


def framing_of(payload: bytes) -> Framing | None:
    """The kind of frame that a payload starts with, if any."""
    if payload[:1] > b"\3":
        return None
    return next((each for each in Framing if payload.startswith(each.start) and len(payload) >= each.size), None)


def frame_of(payload: bytes) -> bytes:
    """The frame that a payload starts with, or `NO_FRAME`."""
    return payload[: framing.size] if (framing := framing_of(payload)) else NO_FRAME


def frame_sql(column: str) -> str:
    """SQL that does what `frame_of` does. Null stays null."""
    cases = (
        f"when startswith({column}, X'{each.start.hex()}') and length({column}) >= {each.size} then {each.size}"
        for each in Framing
    )
    return f"substring({column}, 1, case {' '.join(cases)} else 0 end)"


def body_of(payload: bytes) -> bytes:
    """What follows a payload's frame, unpacked if the frame says that it is compressed."""
    body = payload[len(frame_of(payload)) :]
    return zlib.decompress(body) if framing_of(payload) is Framing.GLUE_COMPRESSED else body
