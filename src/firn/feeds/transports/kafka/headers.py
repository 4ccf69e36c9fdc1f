"""A registry's client may name a key's or a value's schema in a header. Put in front, that is the usual frame.

So a rejected message, of which only the value is kept, can be decoded later.
"""

from typing import Any

from firn.feeds.formats.decoding.frames import APICURIO
from firn.feeds.options import FeedOptions


def framed(message: Any, part: str, options: FeedOptions) -> bytes | None:
    """The key or the value, as `part` says, of one of librdkafka's messages."""
    payload: bytes | None = message.key() if part == "key" else message.value()
    if payload is None or (part == "key" and not options.schema_registry):
        return payload
    headers, is_json = dict(message.headers() or ()), payload.startswith(b"{")
    if (frame := headers.get(_confluent(part))) and (options.schema_registry or not is_json):
        return bytes(frame + payload)
    return APICURIO + payload if not is_json and headers.keys() & _apicurio(part) else payload


def framed_sql(part: str, options: FeedOptions) -> str:
    """`framed` in Spark. With no registry, keys and JSON are read as they are."""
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


def _confluent(part: str) -> str:
    return f"__{part}_schema_id"


def _apicurio(part: str) -> list[str]:
    return [f"apicurio.{part}.{id}" for id in ("globalId", "contentId")]
