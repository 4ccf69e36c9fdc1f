"""DMS's messages for Kinesis and Kafka. They leave out nulls, so an absent field is null."""

from __future__ import annotations

import math
import re
from typing import Any

from firn.ingest.feed import Feed
from firn.ingest.formats import Format, _dms
from firn.ingest.reading import json_records, types
from firn.ingest.reading.findings import Findings, merged_times
from firn.ingest.reading.json_records import Described, Foreign, Message, object_at
from firn.ingest.reading.model import Spec
from firn.ingest.reading.style import Style
from firn.ingest.reading.times import FIRST_MICROS, Moment, to_timestamp
from firn.ingest.reading.types import Column, Type

_OPS = {"load": "L", "insert": "I", "update": "U", "delete": "D"}
_TIMES = {"L": "load", "truncate": "truncate", "drop-table": "drop", "create-table": "create"}
_LONGEST_PAUSE = 3600 * 10**6
"""Microseconds between two messages of one load."""
_LOAD_OVERLAP = 10**6
"""Microseconds by which the threads that load a table may end after its first change."""
_TYPES = {
    **dict.fromkeys(("INT8", "INT16", "INT32", "UINT8", "UINT16"), types.INT),
    **dict.fromkeys(("INT64", "UINT32"), types.BIGINT),
    **dict.fromkeys(("REAL4", "REAL8"), types.DOUBLE),
    "UINT64": Type("decimal", 20),
    "BOOLEAN": types.BOOLEAN,
    "DATE": types.DATE,
    "DATETIME": types.TIMESTAMP,
}
_POSTGRES = re.compile(r"([0-9A-F]{1,8})/([0-9A-F]{1,8})\.(\d{1,9})\.([0-9A-F]{1,8})/([0-9A-F]{1,8})")
_MYSQL = re.compile(r"[^:]+\.(\d{1,9}):(\d{1,12}):(-?\d{1,9}):.*")


def interpret(value: Any, spec: Spec) -> Message | Described | Foreign | None:
    metadata = object_at(value, "metadata") if isinstance(value, dict) else {}
    if not metadata:
        raise ValueError("is not a DMS message: it has no metadata")
    schema, table = str(metadata.get("schema-name") or ""), str(metadata.get("table-name") or "")
    if table.lower().startswith("awsdms_"):
        return None
    qualified = ".".join(filter(None, (schema, table)))
    if not spec.takes_table(schema, table):
        return Foreign(qualified)
    operation = str(metadata.get("operation"))
    built = _micros(metadata, "timestamp", spec)
    if metadata.get("record-type") == "control":
        if operation != "truncate-table":
            return _described(object_at(object_at(value, "control"), "table-def"), operation, built)
        message = Message("truncate", {})
    elif operation not in _OPS:
        raise ValueError(f"the operation is {operation[:40]!r}, not load, insert, update or delete")
    elif not object_at(value, "data"):
        raise ValueError("has no data")
    else:
        message = _of_row(_OPS[operation], value, spec)
    message.table = qualified
    _place(message, metadata, built, spec)
    return message


def _of_row(op: str, value: dict[str, Any], spec: Spec) -> Message:
    """The before image is an object beside the data, or fields in it."""
    row, before = dict(value["data"]), _before_image(value, spec)
    for name, earlier in value["data"].items():
        if column := _dms.before_image_of(name, value["data"], spec):
            if op in ("L", "I") and earlier not in (None, row.get(column, earlier)):
                raise _dms.not_a_before_image(name)
            before = {**(before or {}), column: earlier}
            if not spec.column_for(name):
                del row[name]
    return Message(op, row, before)


def _before_image(value: dict[str, Any], spec: Spec) -> dict[str, Any] | None:
    if spec.options.before_field:
        return object_at(value, spec.options.before_field)
    others = [item for name, item in value.items() if name not in ("data", "metadata") and isinstance(item, dict)]
    return others[0] if len(others) == 1 else None


def _place(message: Message, metadata: dict[str, Any], built: int | None, spec: Spec) -> None:
    """By commit time and log position. When the message was built only breaks ties, as a resent one is newer."""
    committed = _micros(metadata, "commit-timestamp", spec) or built
    if committed is None:
        return
    record, transaction = metadata.get("transaction-record-id"), metadata.get("transaction-id")
    message.time = (_TIMES.get(message.op, "change"), built or committed)
    if transaction is not None and message.op != "L":
        message.marks = {"tx": str(transaction)}
        if record is not None:
            message.event = f"{committed} {transaction} {record}"
    if message.op != "L":
        message.changed_at = Moment.counted(committed, "us", 0)
        message.position = f"{committed - FIRST_MICROS:016x},{_log_position(str(metadata.get('stream-position')))}"
    message.tie = f"{(built or committed) - FIRST_MICROS:016x}{abs(record) if isinstance(record, int) else 0:012x}"


def _micros(metadata: dict[str, Any], name: str, spec: Spec) -> int | None:
    try:
        given = metadata.get(name)
        return to_timestamp(given, Column(name, types.TIMESTAMP), Style(spec.options)) if given else None
    except ValueError as error:
        raise ValueError(f"metadata.{name} {error}") from None


def _log_position(position: str) -> str:
    if match := _POSTGRES.fullmatch(position):
        return "".join(part.zfill(9) for part in match.groups())
    if match := _MYSQL.fullmatch(position):
        return "".join(f"{int(part) + 1:013}" for part in match.groups())
    return ""


def _described(definition: dict[str, Any], operation: str, built: int | None) -> Described:
    columns = object_at(definition, "columns")
    key = definition.get("primary-key")
    described = {name: _type_of(column) for name, column in columns.items() if isinstance(column, dict)}
    found = Findings(times={_TIMES[operation]: [built, built]} if built and operation in _TIMES else {})
    if operation == "rename-column":
        found.notices.add("DMS renamed a column. Give it its new name in `columns`, and add `renamed: {OLD: NEW}`.")
    if operation == "column-type-change":
        found.announced = {name: str(type) for name, type in described.items()}
    return Described(described, tuple(map(str, key)) if isinstance(key, list) else (), found)


def _table_notices(feed: Feed, earlier: dict[str, list[int]], new: dict[str, list[int]]) -> list[str]:
    """DMS builds a table's changes only after its load, and sends no deletes for the rows that a new load lacks."""
    times = merged_times(earlier, new)
    first = {kind: span[0] for kind, span in times.items()}
    first_row = min(first.get("load", math.inf), first.get("change", math.inf))
    fix = f"run `firn reload {feed.name}` and then reload the table in DMS"
    if not feed.is_stream:
        fix = f"run `firn reload {feed.name} --since TIME`, with the time at which the new files began"
    if "drop" in new and first_row < new["drop"][1] and times.get("truncate", [0, 0])[1] < new["drop"][1]:
        return [f"DMS dropped the table, and its rows stay here. To start again, {fix}."]
    if "load" not in new:
        return []
    began, ended = new["load"]
    if first.get("truncate", math.inf) < ended:
        return [
            "A full load has arrived after a truncate, which outranks it, so its rows are missing. Set the task's "
            f"TargetTablePrepMode to DO_NOTHING; then {fix}."
        ]
    is_after_changes = first.get("change", math.inf) < ended - _LOAD_OVERLAP
    is_after_pause = earlier.get("load", [math.inf])[-1] < began - _LONGEST_PAUSE
    if is_after_changes or is_after_pause or first_row < times.get("create", [0])[-1] < ended:
        return [
            f"A second full load has arrived. Earlier changes outrank it, and vanished rows stay. To mend that, {fix}."
        ]
    return []


def _type_of(column: dict[str, Any]) -> Type:
    precision, scale = column.get("precision"), column.get("scale") or 0
    if column.get("type") == "NUMERIC" and isinstance(precision, int) and isinstance(scale, int):
        return Type("decimal", precision, scale) if 0 <= scale <= precision <= 38 and precision else types.STRING
    return _TYPES.get(str(column.get("type")), types.STRING)


FORMAT = Format(
    json_records.read,
    json_records.read_again,
    ("encoding", "table", "before_field", "before_prefix"),
    interpret,
    has_positions=True,
    before_images="log all columns at the source, and set DMS's BeforeImageSettings with `ColumnFilter: all`",
    table_notices=_table_notices,
)
