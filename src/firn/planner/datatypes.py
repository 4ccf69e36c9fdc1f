"""Spark's rules for the type of a result, as far as plans depend on them. The types are those of `core.types`."""

import re
from collections.abc import Iterable
from functools import lru_cache, reduce

from firn.core import types
from firn.core.types import BIGINT, DATE, DOUBLE, INT, SMALLINT, STRING, TIMESTAMP, TINYINT, VOID, SqlType, spark_type

UNKNOWN = SqlType("")
"""Stands for a type that is not certain, or that plans have no rule for."""
_INTEGER_DIGITS = {TINYINT: 3, SMALLINT: 5, INT: 10, BIGINT: 20}
"""The digits of the decimal that each becomes."""


@lru_cache(maxsize=1024)
def named(text: str) -> SqlType:
    """The type that Spark describes or a cast names with this text, as plans know it."""
    return known(spark_type(text.strip()))


def known(type: SqlType | None) -> SqlType:
    """The type as plans know it: a bounded string is a string, and one without rules, or none, is UNKNOWN."""
    if type is None:
        return UNKNOWN
    if re.fullmatch(r"(var)?char\(\d+\)", type.name):
        return STRING
    return type if type.is_key or type.is_floating or is_nested(type) else UNKNOWN


def is_nested(type: SqlType) -> bool:
    """Whether it is an array, a map or a struct, also one that could not be taken apart."""
    return "<" in type.described


def digits(type: SqlType) -> tuple[int, int]:
    """The precision and scale of an exact number."""
    return (_INTEGER_DIGITS[type], 0) if type.is_integer else (type.precision, type.scale)


def decimal(precision: int, scale: int) -> SqlType:
    """The decimal with these digits, cut to the most that Spark has."""
    return types.decimal(min(precision, types.MAX_PRECISION), min(scale, types.MAX_PRECISION))


def are_comparable(one: SqlType, other: SqlType) -> bool:
    """Whether a value that equals one of the other type becomes that value when cast."""
    if one == other:
        return one.is_key
    return one.is_exact_number and other.is_exact_number and _wider(one, other) != UNKNOWN


def common(choices: Iterable[SqlType]) -> SqlType:
    """The type of a union's column, or of a choice among values."""
    return reduce(_wider, choices, VOID)


def _wider(one: SqlType, other: SqlType) -> SqlType:
    if one == other or VOID in (one, other):
        return other if one == VOID else one
    if one.is_integer and other.is_integer:
        return max(one, other, key=_INTEGER_DIGITS.__getitem__)
    if one.is_exact_number and other.is_exact_number:
        (p1, s1), (p2, s2) = digits(one), digits(other)
        precision = max(p1 - s1, p2 - s2) + max(s1, s2)
        return decimal(precision, max(s1, s2)) if precision <= 38 else UNKNOWN
    if DOUBLE in (one, other) and one.is_number and other.is_number:
        return DOUBLE
    return TIMESTAMP if {one, other} == {DATE, TIMESTAMP} else UNKNOWN


def arithmetic(operator: str, left: SqlType, right: SqlType) -> SqlType:
    """The type of `left + right`, or of the same with -, *, / or %."""
    if left == DATE and operator in "+-" and right in (TINYINT, SMALLINT, INT):
        return DATE
    if not (left.is_exact_number and right.is_exact_number):
        return DOUBLE if _wider(left, right) == DOUBLE else UNKNOWN
    if left.is_integer and right.is_integer:
        return DOUBLE if operator == "/" else _wider(left, right)
    (p1, s1), (p2, s2) = digits(left), digits(right)
    if operator == "*":
        whole, scale = p1 - s1 + p2 - s2 + 1, s1 + s2
    elif operator == "/":
        whole, scale = p1 - s1 + s2, max(6, s1 + p2 + 1)
    elif operator == "%":
        whole, scale = min(p1 - s1, p2 - s2), max(s1, s2)
    else:
        whole, scale = max(p1 - s1, p2 - s2) + 1, max(s1, s2)
    return decimal(whole + scale, scale if whole + scale <= 38 else max(38 - whole, min(scale, 6)))


def summed(type: SqlType) -> SqlType:
    """The type of a sum of such values."""
    if type.is_integer:
        return BIGINT
    if type.is_exact_number:
        return decimal(type.precision + 10, type.scale)
    return DOUBLE if type.is_floating else UNKNOWN


def averaged(type: SqlType) -> SqlType:
    """The type of an average of such values."""
    if type.is_integer or type.is_floating:
        return DOUBLE
    return decimal(type.precision + 4, type.scale + 4) if type.is_exact_number else UNKNOWN
