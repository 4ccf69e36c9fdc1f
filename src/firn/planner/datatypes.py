"""Spark's rules for types, as far as plans depend on them. The empty string is a type that is not known."""

import re
from collections.abc import Iterable
from functools import reduce

INTEGERS = {"tinyint": 3, "smallint": 5, "int": 10, "bigint": 20}
"""The digits of the decimal that each becomes."""
FLOATS = ("float", "double")
_OTHER_KEYS = ("string", "date", "timestamp", "timestamp_ntz", "boolean", "binary")
_SYNONYMS = {"integer": "int", "long": "bigint", "short": "smallint", "byte": "tinyint", "real": "float"}


def canonical(name: str) -> str:
    name = name.strip()
    if "<" in name:
        return name
    name = name.lower()
    if found := re.fullmatch(r"(?:decimal|numeric|dec)\s*(?:\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\))?", name):
        return f"decimal({found[1] or 10},{found[2] or 0})"
    if re.fullmatch(r"(var)?char\s*\(\s*\d+\s*\)", name):
        return "string"
    name = {**_SYNONYMS, "timestamp_ltz": "timestamp"}.get(name, name)
    return name if name in (*INTEGERS, *FLOATS, *_OTHER_KEYS) else ""


def digits(type: str) -> tuple[int, int]:
    """The precision and scale of an exact number."""
    if type in INTEGERS:
        return INTEGERS[type], 0
    precision, scale = type[len("decimal(") : -1].split(",")
    return int(precision), int(scale)


def decimal(precision: int, scale: int) -> str:
    return f"decimal({min(precision, 38)},{min(scale, 38)})"


def is_exact(type: str) -> bool:
    return type in INTEGERS or type.startswith("decimal(")


def is_key(type: str) -> bool:
    """Whether equal values are the same value. That fails for floats, which have -0.0 and many NaNs."""
    return is_exact(type) or type in _OTHER_KEYS


def are_comparable(one: str, other: str) -> bool:
    """Whether a value that equals one of the other type becomes that value when cast."""
    if one == other:
        return is_key(one)
    return is_exact(one) and is_exact(other) and bool(_wider(one, other))


def common(types: Iterable[str]) -> str:
    """The type of a union's column, or of a choice among values."""
    return reduce(_wider, types, "void")


def _wider(one: str, other: str) -> str:
    if one == other or "void" in (one, other):
        return other if one == "void" else one
    if one in INTEGERS and other in INTEGERS:
        return max(one, other, key=INTEGERS.__getitem__)
    if is_exact(one) and is_exact(other):
        (p1, s1), (p2, s2) = digits(one), digits(other)
        precision = max(p1 - s1, p2 - s2) + max(s1, s2)
        return decimal(precision, max(s1, s2)) if precision <= 38 else ""
    if "double" in (one, other) and all(is_exact(type) or type in FLOATS for type in (one, other)):
        return "double"
    return "timestamp" if {one, other} == {"date", "timestamp"} else ""


def arithmetic(operator: str, left: str, right: str) -> str:
    if left == "date" and operator in "+-" and right in ("tinyint", "smallint", "int"):
        return "date"
    if not (is_exact(left) and is_exact(right)):
        return "double" if _wider(left, right) == "double" else ""
    if left in INTEGERS and right in INTEGERS:
        return "double" if operator == "/" else _wider(left, right)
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


def summed(type: str) -> str:
    if type in INTEGERS:
        return "bigint"
    if is_exact(type):
        return decimal(digits(type)[0] + 10, digits(type)[1])
    return "double" if type in FLOATS else ""


def averaged(type: str) -> str:
    if type in INTEGERS or type in FLOATS:
        return "double"
    return decimal(digits(type)[0] + 4, digits(type)[1] + 4) if is_exact(type) else ""


def element(type: str) -> str:
    return canonical(type[len("array<") : -1]) if type.lower().startswith("array<") else ""


def field(type: str, name: str) -> str:
    """The type of a struct's field."""
    if not type.lower().startswith("struct<"):
        return ""
    depth, start, body = 0, 0, type[len("struct<") : -1] + ","
    for at, character in enumerate(body):
        depth += (character in "<(") - (character in ">)")
        if character == "," and not depth:
            label, _, found = body[start:at].partition(":")
            if label.strip(" `").lower() == name.lower():
                return canonical(found)
            start = at + 1
    return ""
