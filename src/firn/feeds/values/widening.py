"""How a column's type is found from the values seen, and how it grows when later values do not fit."""

from __future__ import annotations

import re
from collections.abc import Container
from dataclasses import replace

from firn.core import types
from firn.core.types import (
    BIGINT,
    DATE,
    DOUBLE,
    FLOAT,
    MAX_PRECISION,
    STRING,
    TIMESTAMP,
    VOID,
    Column,
    SqlType,
    storable,
)


def decimal_or_string(precision: int, scale: int) -> SqlType:
    """The decimal of this size if Spark has one, or else a string, which loses no digit."""
    return types.decimal(precision, scale) if 0 <= scale <= precision <= MAX_PRECISION and precision else STRING


def unify(one: SqlType, other: SqlType) -> SqlType:
    """The narrowest type that holds the values of both."""
    if one == other or VOID in (one, other):
        return other if one == VOID else one
    names = {one.name, other.name}
    if names == {"int", "bigint"}:
        return BIGINT
    if one.is_exact_number and other.is_exact_number:
        scale = max(one.scale, other.scale)
        whole = max({"int": 10, "bigint": 19}.get(each.name, each.precision - each.scale) for each in (one, other))
        return decimal_or_string(whole + scale, scale)
    if one.is_number and other.is_number and "decimal" not in names:
        return DOUBLE
    if names <= {"date", "timestamp", "timestamp_ntz"}:
        return TIMESTAMP
    if len(names) == 1 and one.fields:
        merged = {field.name: field.type for field in one.fields}
        for field in other.fields:
            merged[field.name] = unify(merged.get(field.name, VOID), field.type)
        return SqlType(one.name, fields=tuple(Column(name, each) for name, each in merged.items()))
    return STRING


def with_new_fields(declared: SqlType, seen: SqlType) -> SqlType:
    """The declared type, with the struct fields added that only the seen type has."""
    if declared.name != seen.name or not declared.fields:
        return declared
    others = {field.name.lower(): field for field in seen.fields}
    fields = [Column(f.name, with_new_fields(f.type, others.pop(f.name.lower(), f).type)) for f in declared.fields]
    added = [Column(field.name, for_undeclared(field.type)) for field in others.values()]
    return SqlType(declared.name, fields=(*fields, *added))


def field_name(key: str, known: Container[str] = ()) -> str:
    """The name that an object's key gets as a struct's field: `og:type` gets `og_type`, unless it is `known`.

    Spark's Thrift server cannot describe a field whose name has such punctuation.
    """
    return key.lower() if key.lower() in known else re.sub(r"\W+", "_", key.lower())


def with_plain_names(seen: SqlType, present: SqlType = VOID) -> SqlType:
    """The seen type, with `field_name` for each struct field that the present type lacks.

    A struct in which two names then clash becomes a string.
    """
    known = {field.name.lower(): field.type for field in present.fields}
    names = [field_name(field.name, known) for field in seen.fields]
    if len(set(names)) < len(names):
        return STRING
    parts = (with_plain_names(f.type, known.get(name, VOID)) for name, f in zip(names, seen.fields, strict=True))
    return replace(seen, fields=tuple(map(Column, names, parts)))


def widened(old: SqlType, announced: SqlType) -> SqlType:
    """The type that holds the values of both, if no value changes on the way to it. Else it is the old type."""
    if old.is_exact_number and announced.is_exact_number:
        return wider if (wider := unify(old, announced)).is_exact_number else old
    is_lossless = (old, announced) == (FLOAT, DOUBLE) or (old == DATE and announced.is_timestamp)
    return announced if is_lossless else old


def for_undeclared(seen: SqlType) -> SqlType:
    """The type that a column which nobody declared gets, from the type of its values.

    A value too deep or too varied to make a useful column, such as an object keyed by ids, is kept as JSON.
    """
    return STRING if seen.depth > 16 or seen.size > 256 else storable(seen)
