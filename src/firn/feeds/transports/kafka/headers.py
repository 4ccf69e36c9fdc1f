"""Moves a schema's id from a message's header to the front of its key or value, where it is the usual frame.

A registry's client may put the id in either place. Only a rejected message's value is kept, so with the id in front it
can be decoded later.
"""

from typing import Any, Literal

from firn.feeds.formats.decoding.frames import APICURIO
from firn.feeds.options import FeedOptions

MessagePart = Literal["key", "value"]
PARTS: tuple[MessagePart, ...] = ("key", "value")


def framed(message: Any, part: MessagePart, options: FeedOptions) -> bytes | None:
    """The key or the value of one of librdkafka's messages, with its frame in front."""
    payload: bytes | None = message.key() if part == "key" else message.value()
    if payload is None or (part == "key" and not options.schema_registry):
        return payload
    headers, is_json = dict(message.headers() or ()), payload.startswith(b"{")
    if (frame := headers.get(_confluent(part))) and (options.schema_registry or not is_json):
        return bytes(frame + payload)
    return APICURIO + payload if not is_json and headers.keys() & _apicurio(part) else payload


def framed_sql(part: MessagePart, options: FeedOptions) -> str:
    """SQL that does what `framed` does. With no registry, keys and JSON are read as they are."""
    if part == "key" and not options.schema_registry:
        return part
    frame = f"try_element_at(filter(headers, header -> header.key = '{_confluent(part)}'), -1).value"
    is_json, names = f"startswith({part}, X'7B')", ", ".join(f"'{name}'" for name in _apicurio(part))
    return f"""case
        when headers is null then {part}
        when {frame} is not null and ({bool(options.schema_registry)} or not {is_json}) then concat({frame}, {part})
        when not {is_json} and exists(headers, header -> header.key in ({names}))
            then concat(X'{APICURIO.hex()}', {part})
        else {part} end"""


def _confluent(part: MessagePart) -> str:
    return f"__{part}_schema_id"


def _apicurio(part: MessagePart) -> list[str]:
    return [f"apicurio.{part}.{id}" for id in ("globalId", "contentId")]
