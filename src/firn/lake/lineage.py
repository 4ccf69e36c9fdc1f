"""The stored format of what a table was built from, for the tables whose snapshots do not tell.

Those are the tables that add to what they hold, and those that dbt-spark builds outside the gate. The record outlasts
the model, so that an erasure still finds the table once the model is renamed or deleted.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass

from firn.lake.catalog import Catalog
from firn.lake.properties import project_mark
from firn.lake.stored import from_hex, to_hex

PROPERTY = "firn.built-from"


@dataclass(frozen=True)
class BuiltFrom:
    """Where a table's rows came from."""

    inputs: tuple[str, ...] = ()
    """Every table that a build of it has read."""
    sql: str | None = None
    """The SELECT that last replaced its rows. None for a table that adds to them."""
    is_test: bool = False
    """Whether it holds the failing rows of a test."""

    @classmethod
    def of(cls, properties: Mapping[str, str]) -> BuiltFrom | None:
        """From a table's properties."""
        stored = from_hex(properties.get(PROPERTY))
        return stored and cls(tuple(stored["inputs"]), stored["sql"], stored["is_test"])


def record(
    catalog: Catalog, name: str, node_id: str, inputs: Iterable[str], sql: str | None = None, *, is_test: bool = False
) -> None:
    """Adds a build to a table's record. It writes only what is new."""
    properties = catalog.properties(name)
    earlier = BuiltFrom.of(properties) or BuiltFrom()
    built = BuiltFrom(tuple(sorted({*earlier.inputs, *inputs})), sql, is_test)
    # Hive's metastore limits a property's length, and Firn could not rebuild such a table anyway.
    built = built if is_iceberg(properties) else BuiltFrom(built.inputs, None, is_test)
    if built != earlier:
        catalog.set_properties(name, {PROPERTY: to_hex(asdict(built)), **project_mark(node_id)})


def is_iceberg(properties: Mapping[str, str]) -> bool:
    """Whether a table with these properties is an Iceberg table."""
    return properties.get("format", "").startswith("iceberg")
