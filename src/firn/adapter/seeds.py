"""A seed as a SELECT."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from firn.core.sql import column_list, identifiers, literal


def seed_sql(adapter: Any, seed: Any, declared_types: Mapping[str, str]) -> str:
    """Write a seed's rows as a SELECT. They are sorted, so the text changes only when they do."""
    names = list(seed.column_names)
    rows = sorted(f"({', '.join(map(_value, row))})" for row in seed.rows)
    types = (declared_types.get(name) or adapter.convert_type(seed, at) for at, name in enumerate(names))
    casts = ", ".join(f"cast({name} as {kind}) as {name}" for name, kind in zip(identifiers(names), types, strict=True))
    values = ",\n".join(rows) or f"({', '.join(['null'] * len(names))})"
    return f"select {casts} from values\n{values}\nas seed ({column_list(names)}){'' if rows else ' where false'}"


def _value(value: object) -> str:
    return "null" if value is None else literal(f"{value:f}" if isinstance(value, Decimal) else str(value))
