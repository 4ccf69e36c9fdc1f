"""Converts between column types and the types of Arrow and Python values."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from typing import Any

import pyarrow as pa

from firn.core import types
from firn.core.types import Column, SqlType
from firn.feeds.feed import MAX_COLUMNS
from firn.feeds.values import widening
from firn.feeds.values.times import Moment


def to_arrow(type: SqlType) -> pa.DataType:
    """The Arrow type in which a column's values go to Spark."""
    parts = [to_arrow(field.type) for field in type.fields]
    match type.name:
        case "decimal":
            return pa.decimal128(type.precision, type.scale)
        case "timestamp":
            return pa.timestamp("us", "UTC")
        case "array":
            return pa.list_(parts[0])
        case "map":
            return pa.map_(*parts)
        case "struct":
            return pa.struct([(field.name, part) for field, part in zip(type.fields, parts, strict=True)])
    aliases = {"boolean": "bool", "int": "int32", "bigint": "int64", "date": "date32", "timestamp_ntz": "timestamp[us]"}
    return pa.type_for_alias(aliases.get(type.name, type.name))


def from_arrow(found: pa.DataType) -> SqlType:
    """The column type that holds the values of an Arrow type. It is a string where there is no other."""
    kinds = pa.types
    if kinds.is_dictionary(found):
        return from_arrow(found.value_type)
    if kinds.is_integer(found):
        bits = found.bit_width + kinds.is_unsigned_integer(found)
        return types.INT if bits <= 32 else types.BIGINT if bits <= 64 else types.decimal(20)
    if kinds.is_decimal(found):
        return widening.decimal_or_string(found.precision, found.scale)
    if kinds.is_timestamp(found):
        return types.TIMESTAMP if found.tz else types.TIMESTAMP_NTZ
    if kinds.is_map(found):
        return types.map_of(from_arrow(found.key_type), from_arrow(found.item_type))
    if kinds.is_list(found) or kinds.is_large_list(found) or kinds.is_fixed_size_list(found):
        return types.array_of(from_arrow(found.value_type))
    if kinds.is_struct(found):
        return SqlType("struct", fields=tuple(Column(field.name, from_arrow(field.type)) for field in found))
    simple = (
        (kinds.is_null, types.VOID),
        (kinds.is_boolean, types.BOOLEAN),
        (kinds.is_float64, types.DOUBLE),
        (kinds.is_floating, types.FLOAT),
        (kinds.is_date, types.DATE),
        (kinds.is_binary, types.BINARY),
        (kinds.is_large_binary, types.BINARY),
        (kinds.is_fixed_size_binary, types.BINARY),
    )
    return next((type for is_kind, type in simple if is_kind(found)), types.STRING)


def is_text(found: pa.DataType) -> bool:
    """Whether an Arrow type is one of its kinds of string, or a dictionary of one."""
    if pa.types.is_dictionary(found):
        return is_text(found.value_type)
    return bool(pa.types.is_string(found) or pa.types.is_large_string(found) or pa.types.is_string_view(found))


def to_list(values: pa.Array) -> list[Any]:
    """An Arrow array as Python values, keeping the nanoseconds and the far years that a datetime cannot."""
    if pa.types.is_timestamp(values.type):
        unit, offset = values.type.unit, 0 if values.type.tz else None
        return [None if n is None else Moment.counted(n, unit, offset) for n in values.cast(pa.int64()).to_pylist()]
    if pa.types.is_time(values.type):
        values = values.cast(pa.string())
    return list(values.to_pylist(maps_as_pydicts="strict"))


def type_of_all(values: Iterable[Any]) -> SqlType:
    """The narrowest column type that holds all these Python values."""
    found = types.VOID
    for each in dict.fromkeys(map(_type_of, values)):
        found = widening.unify(found, each)
        if len(found.fields) > MAX_COLUMNS:
            break
    return found


def _type_of(value: Any) -> SqlType:
    match value:
        case None:
            return types.VOID
        case bool():
            return types.BOOLEAN
        case int():
            return types.BIGINT if abs(value) < 1 << 63 else types.decimal(38) if abs(value) < 10**38 else types.STRING
        case Decimal():
            is_kept = not value.is_finite() or Decimal(repr(float(value))) == value
            return types.DOUBLE if is_kept else types.STRING
        case float():
            return types.DOUBLE
        case bytes():
            return types.BINARY
        case Moment():
            return types.TIMESTAMP
        case date():
            return types.DATE
        case list():
            return types.array_of(type_of_all(value))
        case dict():
            is_usable = all(isinstance(key, str) and key.isprintable() and key for key in value)
            if not is_usable or len({key.lower() for key in value}) < len(value):
                return types.STRING
            return SqlType("struct", fields=tuple(Column(key.lower(), _type_of(item)) for key, item in value.items()))
    return types.STRING
