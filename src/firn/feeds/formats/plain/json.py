"""Plain JSON objects: upserts if the feed has a key, else events."""

from typing import Any

from firn.feeds.feed import fold
from firn.feeds.formats import json_records
from firn.feeds.formats.connect import decoded, types_of
from firn.feeds.formats.message_keys import DELETED
from firn.feeds.formats.messages import ChangeMessage, JsonInterpreter
from firn.feeds.formats.plain.ops import op_of
from firn.feeds.records.spec import ReadSpec


def interpret(value: Any, spec: ReadSpec) -> ChangeMessage | None:
    """The change that one object stands for: None to skip it, or a ValueError with the reason to reject it."""
    schema = None
    if _has_schema_block(value, spec):
        schema, value = value["schema"], value["payload"]
        if value is None:
            return None
    if not isinstance(value, dict):
        raise ValueError("is not a JSON object")
    if spec.feed.columns and value and not any(spec.column_for(name) for name in value):
        raise ValueError("has none of the feed's columns")
    op = _take_op(value, spec)
    return ChangeMessage(op, decoded(value, schema), types=types_of(schema)) if schema else ChangeMessage(op, value)


def _has_schema_block(value: Any, spec: ReadSpec) -> bool:
    """Whether Kafka Connect wrapped the row. A feed that has a column `payload` takes the message as it is."""
    is_alike = isinstance(value, dict) and value.keys() == {"schema", "payload"} and isinstance(value["schema"], dict)
    return is_alike and value["schema"].get("type") == "struct" and not spec.column_for("payload")


def _take_op(row: dict[str, Any], spec: ReadSpec) -> str:
    if row.pop(DELETED, False):
        return "D"
    wanted = spec.options.op_column
    for name in row if wanted else ():
        if fold(name) == fold(wanted or ""):
            return op_of(row[name] if spec.column_for(name) else row.pop(name))
    return "I"


READER = json_records.json_reader(JsonInterpreter(interpret))
