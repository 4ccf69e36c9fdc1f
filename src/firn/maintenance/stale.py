"""The logs and tables that Firn made and that the project no longer has."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from firn.core.sql import table_sql
from firn.lake.feed_log import REJECTED_SUFFIX
from firn.models.lakehouse import Lakehouse
from firn.releases import moves


def logs_among(tables: Collection[str], declared: Collection[str]) -> list[str]:
    """All names are in lower case."""
    return sorted(name for name in tables if name + REJECTED_SUFFIX in tables and name not in declared)


def tables(lake: Lakehouse) -> list[str]:
    """Logs first."""
    catalog, known = lake.catalog, lake.graph.relations
    built = [name for name in lake.ledger.entry.snapshots if name.lower() not in known and catalog.exists(name)]
    read = (name for table in built for name in inputs_of(lake, table))
    schemas = {name.rpartition(".")[0] for name in (*lake.graph.feeds, *read)} - {lake.ledger.schema}
    present = {f"{schema.lower()}.{name}" for schema in schemas for name in catalog.tables_in(schema)}
    return [*logs_among(present, known), *sorted(built)]


def inputs_of(lake: Lakehouse, name: str) -> Collection[str]:
    """As it was last built."""
    state = lake.catalog.table(name).draft.state
    return state.inputs.keys() if state else ()


def with_descendants(lake: Lakehouse, names: Iterable[str]) -> list[str]:
    """And the stale tables that were built from them, each after its inputs."""
    found, others = list(names), tables(lake)
    while more := [each for each in others if each not in found and not set(found).isdisjoint(inputs_of(lake, each))]:
        found += more
    return found


def drop(lake: Lakehouse, names: list[str]) -> None:
    """With their files. The last goes first, so that after an interruption the first still leads to the others."""
    entry = moves.open_ledger(lake)
    for name in reversed(names):
        for table in (*lake.side_tables_of(name), name, name + REJECTED_SUFFIX):
            if lake.catalog.exists(table):
                lake.connection.run(f"drop table {table_sql(table)} purge")
        lake.catalog.tables_in(name.rpartition(".")[0]).discard(name.rpartition(".")[2].lower())
        lake.catalog.inspected.pop(name, None)
    left = {
        field: {name: value for name, value in getattr(entry, field).items() if name not in names}
        for field in ("snapshots", "held", "failed_checks")
    }
    if (after := replace(entry, holds=tuple(n for n in entry.holds if n not in names), **left)) != entry:  # type: ignore[arg-type]
        moves.record(lake, after, "remove")
