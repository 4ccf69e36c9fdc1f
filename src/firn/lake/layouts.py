"""The stored format of a table's layout, and of the SQL that its versions were built from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from firn.core.sql import Columns
from firn.lake.migrations.m002_plain_sql import migrate_sql
from firn.lake.states import BuildState
from firn.lake.stored import from_hex, to_hex

PROPERTY = "firn.layout"
SQL_PREFIX = "firn.sql."


@dataclass(frozen=True)
class TableLayout:
    """The columns and settings that a table was last given.

    Branches share one schema, so a snapshot can be built on only while its state has the layout's `shape`.
    """

    shape: int | None = None
    """Changes whenever the columns do."""
    columns: Columns = ()
    """Those last asked for."""
    settings: str | None = None
    """A hash of the properties, comments and partitions last applied."""
    partitions: tuple[str, ...] = ()
    """Every field that the table has been partitioned by."""

    @classmethod
    def of(cls, properties: Mapping[str, str]) -> TableLayout:
        """Read it from a table's properties."""
        stored = from_hex(properties.get(PROPERTY))
        if stored is None:
            return cls()
        columns = tuple((name, kind) for name, kind in stored["columns"])
        return cls(stored["shape"], columns, stored["settings"], tuple(stored["partitions"]))

    def as_property(self) -> dict[str, str]:
        """The table property that stores it."""
        return {PROPERTY: to_hex(asdict(self))}


def sql_property(fingerprint: str, sql: str) -> dict[str, str]:
    """The table property that stores the SQL with this fingerprint."""
    return {SQL_PREFIX + fingerprint: to_hex(sql)}


def stored_sql(properties: Mapping[str, str], state: BuildState) -> str | None:
    """The SQL that a version was built from, migrated to today's. None if it is not stored."""
    sql: str | None = from_hex(properties.get(f"{SQL_PREFIX}{state.fingerprint}"))
    return sql and migrate_sql(sql, state.columns)
