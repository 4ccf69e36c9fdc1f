"""The tables that the warehouse has, and what it records of each: whose it is, and what it was built from."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from firn.lake import layouts, lineage
from firn.lake.feed_log import FORMER_NAMES, REJECTED_SUFFIX
from firn.lake.lineage import BuiltFrom
from firn.lake.properties import PROJECT_PREFIX
from firn.models.lakehouse import Lakehouse


@dataclass(frozen=True)
class StoredTable:
    """One table in the catalog, whether or not the project still has it."""

    name: str
    properties: Mapping[str, str]
    is_log: bool = False
    inputs: frozenset[str] | None = None
    """In lower case, every table that it is recorded to have read, in any kept version. None if Firn never built it."""

    @property
    def is_managed(self) -> bool:
        """Whether it was last built behind the gate."""
        return layouts.PROPERTY in self.properties

    @property
    def built_from(self) -> BuiltFrom | None:
        """Its record, if it has one beside its snapshots'."""
        return BuiltFrom.of(self.properties)


def projects_of(properties: Mapping[str, str]) -> set[str]:
    """The dbt projects that have declared a table. There may be none on record."""
    return {key.removeprefix(PROJECT_PREFIX) for key in properties if key.startswith(PROJECT_PREFIX)}


def own_schemas(lake: Lakehouse) -> set[str]:
    """Those in which this target has, or has had, tables."""
    published = {name.rpartition(".")[0] for name in lake.ledger.entry.snapshots}
    return {*lake.graph.schemas, *lake.ledger.footprint.schemas, *published} - {lake.ledger.schema}


def take_inventory(lake: Lakehouse, schemas: Iterable[str]) -> dict[str, StoredTable]:
    """By name in lower case, every table in these schemas but for those of rejected records."""
    catalog = lake.catalog
    listed = {
        f"{schema}.{table}".lower(): f"{schema}.{table}"
        for schema in sorted(filter(catalog.tables_in, schemas))
        for table in catalog.client.listing(schema)
    }
    logs = {lower for lower in listed if lower + REJECTED_SUFFIX in listed}
    names = {
        lower: node.table if (node := lake.node_at(name)) else name
        for lower, name in listed.items()
        if lower.removesuffix(REJECTED_SUFFIX) not in logs or lower in logs
    }
    properties = {lower: catalog.properties(name) for lower, name in names.items()}
    renamed = {old.lower(): log for log in logs for old in properties[log].get(FORMER_NAMES, "").split()}
    drafted = catalog.inspect(
        name
        for lower, name in names.items()
        if layouts.PROPERTY in properties[lower] or (lineage.is_iceberg(properties[lower]) and lower not in logs)
    )

    def inputs_of(lower: str) -> frozenset[str] | None:
        record, table = BuiltFrom.of(properties[lower]), drafted.get(names[lower])
        states = [each.state for each in table.snapshots.values() if each.state] if table else []
        read = {name.lower() for each in states for name in each.inputs}
        read |= {name.lower() for name in (record.inputs if record else ())}
        return frozenset(read | {renamed[name] for name in read & renamed.keys()}) if states or record else None

    return {
        lower: StoredTable(name, properties[lower], lower in logs, inputs_of(lower)) for lower, name in names.items()
    }


def is_own(lake: Lakehouse, name: str) -> bool:
    """Whether a table that the project does not declare is proved to have been this project's and this target's."""
    if projects := projects_of(lake.catalog.properties(name)):
        return bool(projects & lake.graph.projects) and name.rpartition(".")[0] in own_schemas(lake)
    return name in lake.ledger.entry.snapshots
