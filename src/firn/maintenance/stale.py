"""The logs and tables that this project made and no longer has, and how they are dropped."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from firn.core import times
from firn.lake import lineage
from firn.lake.catalog import Catalog
from firn.lake.feed_log import REJECTED_SUFFIX
from firn.maintenance import inventory
from firn.maintenance.orphans import TableFolder
from firn.models.lakehouse import Lakehouse
from firn.releases import moves


def logs_among(tables: Collection[str], declared: Collection[str]) -> list[str]:
    """The logs that are not declared. All names are in lower case."""
    return sorted(name for name in tables if name + REJECTED_SUFFIX in tables and name not in declared)


def tables(lake: Lakehouse) -> list[str]:
    """The stale logs, then the stale published tables. None is one that another project has declared too."""
    catalog, known = lake.catalog, lake.graph.relations
    present = {
        f"{schema}.{name}".lower() for schema in inventory.own_schemas(lake) for name in catalog.tables_in(schema)
    }
    undeclared = present - known.keys()
    built = sorted(name for name in lake.ledger.entry.snapshots if name.lower() in undeclared)
    return [
        name
        for name in (*logs_among(present, known), *built)
        if inventory.is_own(lake, name) and not users_of(lake, name)
    ]


def users_of(lake: Lakehouse, name: str) -> set[str]:
    """The other projects that have declared a table."""
    return inventory.projects_of(lake.catalog.properties(name)) - lake.graph.projects


def with_descendants(lake: Lakehouse, names: Iterable[str]) -> list[str]:
    """These, and then the project's stale tables that were built from them, each after its inputs."""
    stored = inventory.take_inventory(lake, inventory.own_schemas(lake))
    others = [each for lower, each in stored.items() if lower not in lake.graph.relations and each.inputs]
    found = list(names)
    while more := [
        each.name
        for each in others
        if each.name not in found and any(name.lower() in (each.inputs or ()) for name in found)
        if inventory.is_own(lake, each.name) and not users_of(lake, each.name)
    ]:
        found += more
    return found


def drop(lake: Lakehouse, names: list[str]) -> None:
    """Drops tables with all that Firn keeps of them. The last goes first, so the first still leads to the others."""
    entry = moves.open_ledger(lake)
    for name in reversed(names):
        for table in filter(lake.catalog.exists, (*lake.side_tables_of(name), name, name + REJECTED_SUFFIX)):
            drop_with_files(lake.catalog, table)
    left = {
        field: {name: value for name, value in getattr(entry, field).items() if name not in names}
        for field in ("snapshots", "held", "failed_checks")
    }
    if (after := replace(entry, holds=tuple(n for n in entry.holds if n not in names), **left)) != entry:  # type: ignore[arg-type]
        moves.record(lake, after, "remove")


def drop_with_files(catalog: Catalog, name: str) -> None:
    """Its orphans go too, since no later erasure would look for them."""
    folder = TableFolder(catalog, name) if lineage.is_iceberg(catalog.properties(name)) else None
    if folder:
        folder.sweep(times.now())
    catalog.drop(name)
    if folder:
        folder.remove_empty_partitions()
