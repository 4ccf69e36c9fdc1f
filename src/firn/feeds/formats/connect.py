"""Kafka Connect's schema block: the types it names, and the values that only it can explain."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import pyarrow as pa

from firn.core import types
from firn.core.types import Column, SqlType
from firn.feeds.records.shapes import TableShape
from firn.feeds.records.spec import ReadSpec
from firn.feeds.values import json_text
from firn.feeds.values.conversion import Values
from firn.feeds.values.numbers import unscaled
from firn.feeds.values.stated import BitString, StatedBytes, StatedText
from firn.feeds.values.times import NANOS_IN, WRAPPED, Moment, fraction_text, has_wrapped, unwrapped
from firn.feeds.values.widening import decimal_or_string

UNSIGNED_BIGINT = types.decimal(20)
_MOMENTS = {"Date": "day", "Timestamp": "ms", "MicroTimestamp": "us", "NanoTimestamp": "ns"}
_TIMES = {"Time": "ms", "MicroTime": "us", "NanoTime": "ns"}
_LOGICAL = {
    **dict.fromkeys((*_MOMENTS, "ZonedTimestamp", "IsoTimestamp"), types.TIMESTAMP),
    **dict.fromkeys(("Date", "IsoDate"), types.DATE),
    **dict.fromkeys((*_TIMES, "VariableScaleDecimal"), types.STRING),
}
_PLAIN = {
    **dict.fromkeys(("int8", "int16", "int32"), types.INT),
    **dict.fromkeys(("float", "float32"), types.FLOAT),
    **dict.fromkeys(("double", "float64"), types.DOUBLE),
    "int64": types.BIGINT,
    "boolean": types.BOOLEAN,
    "bytes": types.BINARY,
}


def decoded(row: dict[str, Any], schema: dict[str, Any], is_sql_server: bool = False) -> dict[str, Any]:
    """A row with each value as its schema means it, such as a decimal for base64 and a moment for a count of days."""
    fields, result = _fields(schema), {}
    for name, value in row.items():
        try:
            field = fields.get(name)
            is_datetime2 = is_sql_server and value.__class__ is int and _logical(field or {}) == "NanoTimestamp"
            result[name] = Moment(unwrapped(value)) if is_datetime2 else _value(value, field)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    return result


def decoded_columns(columns: dict[str, pa.Array], schema: dict[str, Any], spec: ReadSpec) -> dict[str, Values]:
    """`decoded` for many rows at once, by column. A column that needs no decoding stays an Arrow array."""
    fields = _fields(schema)

    def decode(name: str, values: pa.Array) -> Values:
        field, column = fields.get(name), spec.column_for(name)
        is_as_it_looks = values.type != pa.string() or (column and column.type == types.STRING)
        if field is None or (is_as_it_looks and not _logical(field) and not _is_unsigned(field)):
            return values
        return [_value(each, field) for each in values.to_pylist()]

    return {name: decode(name, values) for name, values in columns.items()}


def row_schema(envelope: dict[str, Any], side: str) -> dict[str, Any]:
    """The part of an envelope's schema that describes `before` or `after`."""
    return _fields(envelope).get(side, {})


def types_of(schema: dict[str, Any]) -> dict[str, SqlType]:
    """The column type of each field in a row's schema, but for those that Debezium adds."""
    return {name: _type(field) for name, field in _fields(schema).items() if not name.startswith("__")}


def shape_of(schema: dict[str, Any], table: str, is_postgres: bool) -> TableShape:
    """The table's shape as a row's schema tells it, with its required fields and its defaults."""
    fields = {name: field for name, field in _fields(schema).items() if not name.startswith("__")}
    required = tuple(name for name, field in fields.items() if field.get("optional") is False)
    defaults = ((name, json_text.dumps(field)) for name, field in fields.items() if field.get("default") is not None)
    return TableShape(tuple(fields), table, True, is_postgres, required, tuple(defaults))


def default_in(field: str) -> Any:
    """The default value in a field's schema, as `TableShape.defaults` holds that."""
    parsed = json_text.loads(field)
    return _value(parsed["default"], parsed)


def _fields(schema: dict[str, Any]) -> dict[str, dict[str, Any]]:
    listed = schema.get("fields")
    return {str(f.get("field")): f for f in listed if isinstance(f, dict)} if isinstance(listed, list) else {}


def _logical(field: dict[str, Any]) -> str:
    return str(field.get("name", "")).rpartition(".")[2]


def _parameters(field: dict[str, Any]) -> dict[str, Any]:
    given = field.get("parameters")
    return given if isinstance(given, dict) else {}


def _is_unsigned(field: dict[str, Any]) -> bool:
    named = str(_parameters(field).get("__debezium.source.column.type")).upper()
    return field.get("type") == "int64" and (named.startswith("BIGINT UNSIGNED") or named == "SERIAL")


def _of_text(text: str, field: dict[str, Any]) -> Any:
    match _logical(field), field.get("type"):
        case "Decimal", _:
            return unscaled(text, _parameters(field).get("scale", 0))
        case "Bits", _:
            return BitString.of(text, _parameters(field).get("length"))
        case "IsoTime", _:
            return text.removesuffix("Z")
        case _, "string":
            return StatedText(text)
        case _, "bytes":
            return StatedBytes(text)
    return text


def _value(value: Any, field: Any) -> Any:
    if value is None or not isinstance(field, dict):
        return value
    logical = _logical(field)
    if isinstance(value, str):
        return _of_text(value, field)
    if isinstance(value, list):
        return [_value(item, field.get("items")) for item in value]
    if isinstance(value, dict):
        if logical == "VariableScaleDecimal":
            return unscaled(value.get("value"), value.get("scale"))
        if field.get("type") == "map":
            return {key: _value(item, field.get("values")) for key, item in value.items()}
        return decoded(value, field)
    if value.__class__ is int and value < 0 and _is_unsigned(field):
        return value + (1 << 64)
    if value.__class__ is int and logical in _MOMENTS:
        if logical == "NanoTimestamp" and has_wrapped(value):
            raise ValueError(f"{value} {WRAPPED}")
        return Moment.counted(value, _MOMENTS[logical])
    if value.__class__ is int and logical in _TIMES:
        seconds, nanos = divmod(abs(value) * NANOS_IN[_TIMES[logical]], 10**9)
        clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        return f"{'-' if value < 0 else ''}{clock}{fraction_text(nanos)}"
    return value


def _type(field: Any) -> SqlType:
    if not isinstance(field, dict):
        return types.STRING
    if _logical(field) == "Decimal":
        with suppress(TypeError, ValueError):
            scale, digits = int(_parameters(field).get("scale", 0)), _parameters(field).get("connect.decimal.precision")
            # Oracle's NUMBER(5,-2) has seven digits before the point.
            precision, scale = types.MAX_PRECISION if digits is None else int(digits) - min(scale, 0), max(scale, 0)
            return decimal_or_string(precision, scale)
        return types.STRING
    if _is_unsigned(field):
        return UNSIGNED_BIGINT
    if _logical(field) in _LOGICAL:
        return _LOGICAL[_logical(field)]
    match field.get("type"):
        case "array":
            return types.array_of(_type(field.get("items")))
        case "map":
            return types.map_of(_type(field.get("keys")), _type(field.get("values")))
        case "struct":
            return SqlType("struct", fields=tuple(Column(name.lower(), each) for name, each in types_of(field).items()))
    return _PLAIN.get(str(field.get("type")), types.STRING)
