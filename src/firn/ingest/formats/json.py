"""Plain JSON objects: upserts if the feed has a key, else events."""

from typing import Any

from firn.ingest.feed import fold
from firn.ingest.formats import Format
from firn.ingest.formats._plain import op_of
from firn.ingest.reading import json_records
from firn.ingest.reading.json_records import Message
from firn.ingest.reading.model import Spec


def interpret(value: Any, spec: Spec) -> Message:
    if not isinstance(value, dict):
        raise ValueError("is not a JSON object")
    if spec.feed.columns and value and not any(spec.column_for(name) for name in value):
        raise ValueError("has none of the feed's columns")
    if wanted := spec.options.op_column:
        for name in value:
            if fold(name) == fold(wanted):
                return Message(op_of(value[name] if spec.column_for(name) else value.pop(name)), value)
    return Message("I", value)


FORMAT = Format(
    json_records.read,
    json_records.read_again,
    ("encoding", "date_order", "decimal_mark", "op_column"),
    interpret,
    is_by_hand=True,
)
