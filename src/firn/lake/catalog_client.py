"""The statements that read and change tables' metadata. Every call asks the catalog afresh, and none runs a job."""

from collections.abc import Mapping

from firn.core.errors import FirnError, SparkError
from firn.core.sql import properties_sql, table_sql
from firn.lake.connection import Connection

_MISSING_SCHEMA = ("SCHEMA_NOT_FOUND", "NoSuchNamespaceException", "EntityNotFoundException")
"""Each catalog has its own word for it. The last is Glue's."""


class CatalogClient:
    """Lists, describes, creates and alters tables, with one statement each. Tables go by `schema.table`."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def schemas(self) -> set[str]:
        """The names of the schemas, in lower case."""
        return {str(row[0]).strip("`").lower() for row in self._connection.show("show namespaces")}

    def listing(self, schema: str, kind: str = "tables") -> list[str]:
        """The names of the tables or views in a schema that exists, as the catalog spells them."""
        rows = self._connection.show(f"show {kind} in {table_sql(schema)}")
        return [str(row[1]) for row in rows if row[0]]  # A temporary view has no schema.

    def tables_in(self, schema: str) -> set[str]:
        """The names of a schema's tables in lower case, or none if there is no such schema.

        Commands begin with this, so any other fault means that the command could not run.
        """
        try:
            return {name.lower() for name in self.listing(schema)}
        except SparkError as error:
            if any(word in f"{error} {error.__cause__}" for word in _MISSING_SCHEMA):
                return set()
            raise FirnError(str(error)) from error

    def prepare_schema(self, schema: str) -> set[str]:
        """As `tables_in`, and create the schema if it is missing."""
        if not (tables := self.tables_in(schema)):
            self._connection.run(f"create namespace if not exists {table_sql(schema)}")
        return tables

    def properties(self, name: str) -> dict[str, str]:
        """The properties of a table that exists."""
        return {str(key): str(value) for key, value in self._connection.show(f"show tblproperties {table_sql(name)}")}

    def detail(self, name: str, label: str) -> str | None:
        """One line of `describe extended`, such as the Provider."""
        rows = self._connection.show(f"describe extended {table_sql(name)}")
        return next((str(row[1]) for row in reversed(rows) if row[0] == label), None)

    def location(self, name: str) -> str:
        """The folder of a table's files."""
        return (self.detail(name, "Location") or "").rstrip("/")

    def create(self, name: str, definition: str) -> None:
        """Create a table unless it exists. `definition` is all that follows its name."""
        self._connection.run(f"create table if not exists {table_sql(name)} {definition}")

    def alter(self, name: str, clause: str) -> None:
        """Run `alter table` with this clause."""
        self._connection.run(f"alter table {table_sql(name)} {clause}")

    def set_properties(self, name: str, properties: Mapping[str, object]) -> None:
        """Set table properties."""
        self.alter(name, f"set tblproperties ({properties_sql(properties)})")


def snapshot_in(properties: Mapping[str, str]) -> int | None:
    """The snapshot that `main` was at when a table's properties were read. None if it had none."""
    found = properties.get("current-snapshot-id", "none")
    return None if found == "none" else int(found)
