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
    """Branches share one schema, so a snapshot can be built on only while its `shape` is the layout's."""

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
        stored = from_hex(properties.get(PROPERTY))
        if stored is None:
            return cls()
        columns = tuple((name, kind) for name, kind in stored["columns"])
        return cls(stored["shape"], columns, stored["settings"], tuple(stored["partitions"]))

    def as_property(self) -> dict[str, str]:
        return {PROPERTY: to_hex(asdict(self))}


def sql_property(fingerprint: str, sql: str) -> dict[str, str]:
    return {SQL_PREFIX + fingerprint: to_hex(sql)}


def stored_sql(properties: Mapping[str, str], state: BuildState) -> str | None:
    sql: str | None = from_hex(properties.get(f"{SQL_PREFIX}{state.fingerprint}"))
    return sql and migrate_sql(sql, state.columns)
