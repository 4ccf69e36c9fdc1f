"""DMS's messages for Kinesis and Kafka. They leave out nulls, so an absent field is null."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from firn.core import types
from firn.core.types import Column, SqlType
from firn.feeds.formats import json_records
from firn.feeds.formats.dms import fields
from firn.feeds.formats.dms.loads import MessageKind, loads_of
from firn.feeds.formats.messages import ChangeMessage, JsonInterpreter, OtherTable, TableDescription, object_at
from firn.feeds.records.findings import ReadFindings, TableChange
from firn.feeds.records.spec import ReadSpec
from firn.feeds.values.style import ValueStyle
from firn.feeds.values.times import FIRST_MICROS, Moment, to_timestamp
from firn.feeds.values.widening import decimal_or_string
from firn.lake.feed_doubts import Doubt, DoubtKind

_OPS = {"load": "L", "insert": "I", "update": "U", "delete": "D"}
_SENT = {
    "L": MessageKind.LOAD,
    "truncate": MessageKind.TRUNCATE,
    "drop-table": MessageKind.DROP,
    "create-table": MessageKind.CREATE,
}
_TYPES = {
    **dict.fromkeys(("INT8", "INT16", "INT32", "UINT8", "UINT16"), types.INT),
    **dict.fromkeys(("INT64", "UINT32"), types.BIGINT),
    **dict.fromkeys(("REAL4", "REAL8"), types.DOUBLE),
    "UINT64": types.decimal(20),
    "BOOLEAN": types.BOOLEAN,
    "DATE": types.DATE,
    "DATETIME": types.TIMESTAMP,
}
_POSTGRES = re.compile(r"([0-9A-F]{1,8})/([0-9A-F]{1,8})\.(\d{1,9})\.([0-9A-F]{1,8})/([0-9A-F]{1,8})")
_MYSQL = re.compile(r"[^:]+\.(\d{1,9}):(\d{1,12}):(-?\d{1,9}):.*")


def interpret(value: Any, spec: ReadSpec) -> ChangeMessage | TableDescription | OtherTable | None:
    """The meaning of one message: None to skip it, or a ValueError with the reason to reject it."""
    metadata = object_at(value, "metadata") if isinstance(value, dict) else {}
    if not metadata:
        raise ValueError("is not a DMS message: it has no metadata")
    schema, table = str(metadata.get("schema-name") or ""), str(metadata.get("table-name") or "")
    if table.lower().startswith("awsdms_"):
        return None
    qualified = ".".join(filter(None, (schema, table)))
    if not spec.takes_table(schema, table):
        return OtherTable(qualified)
    operation = str(metadata.get("operation"))
    built = _micros(metadata, "timestamp", spec)
    if metadata.get("record-type") == "control":
        if operation != "truncate-table":
            return _described(object_at(object_at(value, "control"), "table-def"), operation, built, qualified, spec)
        message = ChangeMessage("truncate", {})
    elif operation not in _OPS:
        raise ValueError(f"the operation is {operation[:40]!r}, not load, insert, update or delete")
    elif not object_at(value, "data"):
        raise ValueError("has no data")
    else:
        message = _of_row(_OPS[operation], value, spec)
    message.table = qualified
    _place(message, metadata, built, spec)
    return message


def _of_row(op: str, value: dict[str, Any], spec: ReadSpec) -> ChangeMessage:
    """The change in a data message. Its before image is an object beside the data, or fields in it."""
    row, before = dict(value["data"]), _before_image(value, spec)
    for name, earlier in value["data"].items():
        if column := fields.before_image_of(name, value["data"], spec):
            if op in ("L", "I") and earlier not in (None, row.get(column, earlier)):
                raise fields.not_a_before_image(name)
            before = {**(before or {}), column: earlier}
            if not spec.column_for(name):
                del row[name]
    return ChangeMessage(op, row, before)


def _before_image(value: dict[str, Any], spec: ReadSpec) -> dict[str, Any] | None:
    if spec.options.before_field:
        return object_at(value, spec.options.before_field)
    others = [item for name, item in value.items() if name not in ("data", "metadata") and isinstance(item, dict)]
    return others[0] if len(others) == 1 else None


def _place(message: ChangeMessage, metadata: dict[str, Any], built: int | None, spec: ReadSpec) -> None:
    """Place a change by its commit time and log position.

    When the message was built only breaks ties, since one that is sent again is newer.
    """
    committed = _micros(metadata, "commit-timestamp", spec) or built
    if committed is None:
        return
    record, transaction = metadata.get("transaction-record-id"), metadata.get("transaction-id")
    message.time = (_SENT.get(message.op, MessageKind.CHANGE).of(message.table, spec.feed), built or committed)
    if transaction is not None and message.op != "L":
        message.marks = {"tx": str(transaction)}
        if record is not None:
            message.event = f"{committed} {transaction} {record}"
    if message.op != "L":
        message.changed_at = Moment.counted(committed, "us", 0)
        message.position = f"{committed - FIRST_MICROS:016x},{_log_position(str(metadata.get('stream-position')))}"
    message.tie = f"{(built or committed) - FIRST_MICROS:016x}{abs(record) if isinstance(record, int) else 0:012x}"


def _micros(metadata: dict[str, Any], name: str, spec: ReadSpec) -> int | None:
    try:
        given = metadata.get(name)
        return to_timestamp(given, Column(name, types.TIMESTAMP), ValueStyle(spec.options)) if given else None
    except ValueError as error:
        raise ValueError(f"metadata.{name} {error}") from None


def _log_position(position: str) -> str:
    if match := _POSTGRES.fullmatch(position):
        return "".join(part.zfill(9) for part in match.groups())
    if match := _MYSQL.fullmatch(position):
        return "".join(f"{int(part) + 1:013}" for part in match.groups())
    return ""


def _described(
    definition: dict[str, Any], operation: str, built: int | None, table: str, spec: ReadSpec
) -> TableDescription:
    columns = object_at(definition, "columns")
    key = definition.get("primary-key")
    described = {name: _type_of(column) for name, column in columns.items() if isinstance(column, dict)}
    found = ReadFindings()
    if built and operation in _SENT:
        found.times = {_SENT[operation].of(table, spec.feed): [built, built]}
    if operation == "rename-table":
        found.table_changes.add(TableChange((table, table), is_rename=True))
    followed = {new.lower() for new in (spec.options.renamed or {}).values()}
    is_followed = followed & {name.lower() for name in described} and all(map(spec.column_for, described))
    if operation == "rename-column" and not is_followed:
        fix = f"Give it its new name in `columns`, add `renamed: {{OLD: NEW}}` and run `firn ingest {spec.feed.name}`."
        found.doubts.add(Doubt(DoubtKind.RENAMED_COLUMN, "DMS renamed a column.", fix))
    if operation == "column-type-change":
        found.announced = {name: str(type) for name, type in described.items()}
    return TableDescription(described, tuple(map(str, key)) if isinstance(key, list) else (), found)


def _type_of(column: dict[str, Any]) -> SqlType:
    precision, scale = column.get("precision"), column.get("scale") or 0
    if column.get("type") == "NUMERIC" and isinstance(precision, int) and isinstance(scale, int):
        return decimal_or_string(precision, scale)
    return _TYPES.get(str(column.get("type")), types.STRING)


READER = replace(json_records.json_reader(JsonInterpreter(interpret)), loads_of=loads_of)
