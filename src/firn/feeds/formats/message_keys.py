"""A message's key: its fields, and the delete that a key with no value stands for."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

from firn.feeds.records.spec import ReadSpec
from firn.feeds.values import extended_json, json_text

DELETED = "__firn_tombstone"
ROUTED_FROM = "__dbz__physicalTableIdentifier"
"""What Debezium adds to a key when it routes several tables into one topic."""


def split(key: Any) -> tuple[dict[str, Any] | None, Any]:
    """Split a parsed key into its schema block, if it has one, and its fields or its one value."""
    schema = None
    if isinstance(key, dict) and key.keys() == {"schema", "payload"}:
        schema, key = key["schema"], key["payload"]
    if isinstance(key, str) and key.startswith("Struct{"):  # As Kafka's StringConverter prints a key.
        key = dict(re.findall(r"(\w+)=(.*?)(?=,\w+=|\}$)", key))
    return schema, {name: item for name, item in key.items() if name != ROUTED_FROM} if isinstance(key, dict) else key


def parsed(key: bytes) -> Any:
    """A key's JSON value, or its text if it is not JSON."""
    text = key.decode(errors="surrogateescape")
    try:
        return json_text.loads(text)
    except ValueError:
        return text


def fields_of(key: bytes, spec: ReadSpec) -> tuple[dict[str, Any] | None, dict[str, Any]]:
    """A key's schema block and its fields. A bare value is taken as the feed's one key column."""
    schema, value = split(parsed(key))
    if _is_of_a_document(value, spec):
        with suppress(ValueError):
            return None, {extended_json.ID: extended_json.loads(value["id"])}
    if isinstance(value, dict):
        return schema, value
    if len(spec.feed.key) != 1:
        return None, {}
    [name] = spec.feed.key
    column = spec.column_for(name)
    # Text such as 1.10 or true must stay as it was written.
    is_text = not schema and not isinstance(value, str) and column is not None and column.type.name == "string"
    block = {"type": "struct", "fields": [{**schema, "field": name}]} if isinstance(schema, dict) else None
    return block, {name: key.decode() if is_text else value}


def _is_of_a_document(key: Any, spec: ReadSpec) -> bool:
    """Whether it is the key of a MongoDB document, whose `_id` Debezium gives as `id`, in extended JSON."""
    is_alike = isinstance(key, dict) and key.keys() == {"id"} and isinstance(key["id"], str)
    return is_alike and spec.feed.traits.is_connect and spec.key == [extended_json.ID]


def tombstone(key: bytes, spec: ReadSpec) -> bytes:
    """Make the message that deletes the key's row, which is what a key with no value means."""
    schema, fields = fields_of(key, spec)
    row = {**fields, DELETED: True}
    return json_text.dumps({"schema": schema, "payload": row} if schema else row).encode(errors="surrogateescape")
