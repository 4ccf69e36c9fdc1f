"""The value that a new column gave a table's old rows, as far as Debezium's schema block tells."""

from __future__ import annotations

from enum import Enum, auto
from typing import TYPE_CHECKING

from firn.core.sql import literal
from firn.core.types import Column
from firn.feeds.records.shapes import TableShape
from firn.feeds.records.spec import ReadSpec

if TYPE_CHECKING:
    import pyarrow as pa

_FOR_A_CLOCK = ("1970-01-01", "00:00:00")
_FOR_A_RANDOM_UUID = "00000000-0000-0000-0000-000000000000"
_FOR_A_FUNCTION = (0, "", "{}")
"""What Debezium gives as the default where the real one is worked out for each row, or when the column is added."""


class Certainty(Enum):
    """How sure it is that a column's default is the value that the old rows got."""

    SURE = auto()
    UNLESS_COMPUTED = auto()
    """A sequence or a function would look the same, but would not give a later row this very value."""
    UNKNOWN = auto()


def given_to_old_rows(spec: ReadSpec, shape: TableShape, column: Column) -> tuple[str | None, Certainty]:
    """The value that a new column gave the old rows, as SQL or None for null, and how sure that is.

    A column that may be null can have got its default after it was added.
    """
    # Here, since every command imports this module, and these bring PyArrow.
    from firn.feeds.formats.connect import default_in
    from firn.feeds.values.conversion import convert
    from firn.feeds.values.style import ValueStyle
    from firn.feeds.values.times import Moment

    field = next(name for name in shape.fields if spec.name_for(name) == column.name)
    schema, is_required = dict(shape.defaults).get(field), field in shape.required
    if schema is None:
        return None, Certainty.UNKNOWN if is_required else Certainty.SURE
    if not is_required or column.type.fields or column.name in spec.feed.masks:
        return None, Certainty.UNKNOWN
    try:
        default = default_in(schema)
    except ValueError:
        return None, Certainty.UNKNOWN
    typed, faults = convert([default], column, ValueStyle.of(spec.feed))
    is_clock = default.nanos == 0 if isinstance(default, Moment) else str(default).startswith(_FOR_A_CLOCK)
    if faults or is_clock or default == _FOR_A_RANDOM_UUID:
        return None, Certainty.UNKNOWN
    may_be_computed = shape.is_postgres and not isinstance(default, bool) and default in _FOR_A_FUNCTION
    return _sql(typed, column), Certainty.UNLESS_COMPUTED if may_be_computed else Certainty.SURE


def _sql(typed: pa.Array, column: Column) -> str:
    if column.type.name == "binary":
        return f"unhex('{typed[0].as_py().hex()}')"
    return f"cast({literal(typed.cast('string')[0].as_py())} as {column.type})"
