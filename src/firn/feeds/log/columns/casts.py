"""SQL that gives landed values a column's new type, and tells which of them that would change."""

from firn.core.sql import literal
from firn.core.types import Column, SqlType


def cast_sql(value: str, old: SqlType, new: SqlType) -> str:
    """A value of the old type as one of the new. Nested values are cast part by part."""
    item = f"item{len(value)}"
    if old == new:
        return value
    if old.fields and new.name == "string":
        return f"to_json({value})"
    if old.name == "string" and new.fields:
        return f"from_json({value}, {literal(str(new))}, map('mode', 'FAILFAST'))"
    if old.name == new.name == "struct":
        fields = [f"{literal(f.name)}, {cast_sql(part, type, f.type)}" for part, type, f in _parts(value, old, new)]
        return f"if({value} is null, null, named_struct({', '.join(fields)}))"
    if old.name == new.name == "array":
        return f"transform({value}, {item} -> {cast_sql(item, old.fields[0].type, new.fields[0].type)})"
    if old.name == new.name == "map":
        return f"transform_values({value}, (_, {item}) -> {cast_sql(item, old.fields[1].type, new.fields[1].type)})"
    if old.name == "string" and new.name in ("int", "bigint"):
        return f"try_cast(try_cast({value} as decimal(38,0)) as {new})"
    return f"try_cast({value} as {new})"


def is_lossy_sql(value: str, old: SqlType, new: SqlType) -> str:
    """The condition for a value that `cast_sql` would lose or change."""
    item = f"item{len(value)}"
    if old == new or (new.name == "string" and old.name != "binary") or (old.name == "string" and new.fields):
        return "false"
    if old.name == new.name == "struct":
        return " or ".join(is_lossy_sql(part, type, f.type) for part, type, f in _parts(value, old, new))
    if old.name == new.name and old.fields:
        items = value if old.name == "array" else f"map_values({value})"
        return f"exists({items}, {item} -> {is_lossy_sql(item, old.fields[-1].type, new.fields[-1].type)})"
    if old.fields or new.fields:
        return f"{value} is not null"
    cast = cast_sql(value, old, new)
    if old.name != "string":
        return f"not (try_cast({cast} as {old}) <=> {value})"
    exact = "decimal(38,18)" if new.is_exact_number else "timestamp" if new.name == "date" else str(new)
    is_same = f"try_cast({cast} as {exact}) <=> try_cast({value} as {exact})"
    return f"{value} is not null and ({cast} is null or not ({is_same}))"


def _parts(value: str, old: SqlType, new: SqlType) -> list[tuple[str, SqlType, Column]]:
    """For each of a new struct's fields: its old value, and that value's type."""
    olds = {field.name.lower(): field for field in old.fields}
    return [
        (f"{value}.{found.sql}", found.type, field)
        if (found := olds.get(field.name.lower()))
        else (f"cast(null as {field.type})", field.type, field)
        for field in new.fields
    ]
