"""The catalog as one run knows it: read once, and again only where the run has changed it.

Conditional commits catch what other writers do meanwhile.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from firn.core.names import DRAFT
from firn.core.sql import identifier, literal, table_sql
from firn.lake import feed_log, states
from firn.lake.catalog_client import CatalogClient, snapshot_in
from firn.lake.connection import Connection
from firn.lake.layouts import TableLayout
from firn.lake.tables import Figures, IcebergSnapshot, IcebergTable

TABLES_AT_ONCE = 20
_FIGURES = {
    "records": "total-records",
    "deletes": "total-position-deletes",
    "data_files": "total-data-files",
    "delete_files": "total-delete-files",
    "bytes": "total-files-size",
    "removed": "spark.merge-into.num-target-rows-deleted",
    "added": "added-records",
}


class Catalog:
    """Remembers what a `CatalogClient` has said of tables, and reads their snapshots and moves their branches.

    Threads may share one, as long as no two write the same table.
    """

    def __init__(self, connection: Connection, draft_branch: str = DRAFT) -> None:
        self.connection, self.draft_branch = connection, draft_branch
        self.client = CatalogClient(connection)
        self.inspected: dict[str, IcebergTable] = {}
        self._schemas: set[str] = set()
        self._listings: dict[str, set[str]] = {}
        self._properties: dict[str, dict[str, str]] = {}

    def tables_in(self, schema: str) -> set[str]:
        """The names of a schema's tables, in lower case.

        A listing that fails is an error; dbt's own would find no tables.
        """
        if schema not in self._listings:
            self._listings.setdefault(schema, self._list("tables", schema))
        return self._listings[schema]

    def exists(self, name: str) -> bool:
        """Whether the table exists."""
        schema, table = name.rsplit(".", 1)
        return table.lower() in self.tables_in(schema)

    def view_sql(self, name: str) -> str | None:
        """The SELECT that the server holds for a view; None if there is no such view."""
        schema, view = name.rsplit(".", 1)
        if view.lower() not in self._list("views", schema):
            return None
        definition = self.connection.show(f"show create table {table_sql(name)}")[0][0]
        return str(definition).partition("\nAS")[2].strip()

    def table(self, name: str) -> IcebergTable:
        """A table's snapshots and branches, as this run knows them."""
        return self.inspect([name])[name]

    def inspect(self, names: Iterable[str]) -> dict[str, IcebergTable]:
        """The same of several tables. Those not yet known are read together, in as few statements as can be."""
        known = {name: self.inspected.get(name) for name in names}
        unread = [name for name, table in known.items() if table is None and self.exists(name)]
        for start in range(0, len(unread), TABLES_AT_ONCE):
            read = self._read(unread[start : start + TABLES_AT_ONCE])
            known |= {name: self.inspected.setdefault(name, table) for name, table in read.items()}
        return {name: table or IcebergTable(name, draft_branch=self.draft_branch) for name, table in known.items()}

    def properties(self, name: str, *, fresh: bool = False) -> Mapping[str, str]:
        """A table's properties. `current-snapshot-id` is only up to date with `fresh`."""
        if not self.exists(name):
            return {}
        if fresh or name not in self._properties:
            self._properties[name] = self.client.properties(name)
        return self._properties[name]

    def current_snapshot(self, name: str) -> int | None:
        """The snapshot of `main`, as it is now. This takes no Spark job."""
        return snapshot_in(self.properties(name, fresh=True))

    def layout(self, name: str) -> TableLayout:
        """A table's stored layout."""
        return TableLayout.of(self.properties(name))

    def forget(self, name: str) -> None:
        """Drop what is known of a table that something other than this catalog has just made or changed."""
        schema, table = name.rsplit(".", 1)
        self.tables_in(schema).add(table.lower())
        self.inspected.pop(name, None)
        self._properties.pop(name, None)

    def use_drafts(self) -> None:
        """Make this thread's connection read and write drafts from here on."""
        self.connection.run(f"set spark.wap.branch = {self.draft_branch}")

    def use_published(self) -> None:
        """Make this thread's connection read and write `main` again."""
        self.connection.run("reset spark.wap.branch")

    def create(self, name: str, definition: str) -> None:
        """Create a table unless it exists. `definition` is all that follows its name."""
        self.client.create(name, definition)
        self.forget(name)

    def drop(self, name: str) -> None:
        """Drops a table, and deletes the files that it uses."""
        self.connection.run(f"drop table {table_sql(name)} purge")
        self.forget(name)
        self.tables_in(name.rpartition(".")[0]).discard(name.rpartition(".")[2].lower())

    def alter(self, name: str, clause: str) -> None:
        """Run `alter table` with this clause."""
        self.client.alter(name, clause)

    def set_properties(self, name: str, properties: Mapping[str, object]) -> None:
        """Set table properties."""
        self.client.set_properties(name, properties)
        self._properties.pop(name, None)

    def unset_properties(self, name: str, keys: Iterable[str]) -> None:
        """Remove table properties."""
        self.alter(name, f"unset tblproperties ({', '.join(map(literal, keys))})")
        self._properties.pop(name, None)

    def commit(self, name: str, statement: str) -> None:
        """Runs a statement that gives the table a snapshot, or moves one of its branches."""
        try:
            self.connection.run(statement)
        finally:
            self.inspected.pop(name, None)

    def move_branch(self, name: str, branch: str, snapshot: int | None) -> None:
        """Point a branch at a snapshot. With None, drop it."""
        clause = f"create or replace branch {identifier(branch)} as of version {snapshot}"
        clause = clause if snapshot else f"drop branch if exists {identifier(branch)}"
        self.commit(name, f"alter table {table_sql(name)} {clause}")

    def _list(self, kind: str, schema: str) -> set[str]:
        # Only a schema that was there is remembered, since dbt may create one later.
        if "." not in schema and schema.lower() not in self._schemas:
            self._schemas |= self.client.schemas()
            if schema.lower() not in self._schemas:
                return set()
        return {name.lower() for name in self.client.listing(schema, kind)}

    def _read(self, names: Sequence[str]) -> dict[str, IcebergTable]:
        rows = self.connection.fetch("\nunion all\n".join(map(_snapshots_sql, names)))
        tables = {name: self._table_from(name, [row for row in rows if row["table"] == name]) for name in names}
        # Spark loads the table once for its branches and once for its snapshots, and a commit can come in between.
        torn = [name for name, table in tables.items() if not set(table.refs.values()) <= table.snapshots.keys()]
        return tables | self._read(torn) if torn else tables

    def _table_from(self, name: str, rows: list[dict[str, Any]]) -> IcebergTable:
        refs = {row["ref"]: row["id"] for row in rows if row["ref"]}
        fields = ("id", "parent", "operation", "at", "state_json", "feed_json")
        snapshots = {
            row["id"]: IcebergSnapshot(
                name, **{field: row[field] for field in fields}, figures=Figures(**row["figures"])
            )
            for row in rows
            if not row["ref"]
        }
        return IcebergTable(name, True, refs, snapshots, self.draft_branch)


def _snapshots_sql(name: str) -> str:
    figures = ", ".join(f"coalesce(bigint(summary['{key}']), 0) as {field}" for field, key in _FIGURES.items())
    return f"""
        select {literal(name)} as table, name as ref, snapshot_id as id,
            null as parent, null as operation, null as at, null as state_json, null as feed_json, null as figures
        from {table_sql(name)}.refs
        union all
        select {literal(name)}, null, snapshot_id, parent_id, operation, unix_micros(committed_at),
            summary['{states.PROPERTY}'], summary['{feed_log.PROPERTY}'], struct({figures})
        from {table_sql(name)}.snapshots"""
