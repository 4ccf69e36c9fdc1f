"""Spark's types, as `describe` spells them."""

import re

_DECIMAL = re.compile(r"decimal\((\d+),(\d+)\)")


def type_sql(described: str) -> str:
    """Spark describes a struct's fields without quotes."""
    return re.sub(r"(?<=[<,])([^<>,:`]+):", r"`\1`:", described)


def as_stored(described: str) -> str:
    """Iceberg has no short integers and no bounded strings."""
    return re.sub(r"\b(tiny|small)int\b(?!:)", "int", re.sub(r"\b(var)?char\(\d+\)", "string", described))


def athena_reads(described: str) -> bool:
    return not re.search(r"\b(void|variant|interval|geometry|geography)(?![\w:])|\btime\(", described)


def is_widening(old: str, new: str) -> bool:
    """Whether Iceberg makes this change in place."""
    if (before := _DECIMAL.fullmatch(old)) and (after := _DECIMAL.fullmatch(new)):
        return before[2] == after[2] and int(after[1]) > int(before[1])
    return (old, new) in (("int", "bigint"), ("float", "double"))


def groups_exactly(described: str) -> bool:
    """Whether Spark can group by it, and then puts only identical values together. It takes -0.0 for 0.0."""
    return not re.search(r"\b(map|float|double|collate|variant)\b", described)


def has_ranges(described: str) -> bool:
    """Whether a value written as text and read again bounds the same rows."""
    return re.fullmatch(r"string|date|timestamp(_ntz)?|decimal.*|(tiny|small|big)?int", described) is not None
