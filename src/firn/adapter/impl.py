"""dbt-spark's adapter, with one more method and sessions that last. A project that does not use Firn meets neither."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

from dbt.adapters.base.meta import available
from dbt.adapters.spark.column import SparkColumn
from dbt.adapters.spark.impl import SparkAdapter
from dbt_common.exceptions import DbtRuntimeError

from firn.adapter.commands import BUILDING, FAILED_HOOK
from firn.adapter.sessions import LastingSessions
from firn.adapter.sources import CURRENT_MARK, FeedAwareRelation

if TYPE_CHECKING:
    from firn.adapter.bridge import Bridge

MACROS_VERSION = "macros_version_2"
"""A macro in macros/engine.sql. Both get the next number whenever the macros call the engine in another way."""
STALE_MACROS = (
    "This project holds the macros of another version of Firn than the one that is installed. "
    "Refresh them: `firn init .`, or `dbt deps` if packages.yml names Firn's repository."
)


class FirnAdapter(SparkAdapter):
    """dbt-spark's adapter, with the bridge to Firn's engine and sessions that last from node to node."""

    ConnectionManager = LastingSessions  # type: ignore[assignment]
    Relation = FeedAwareRelation
    connections: LastingSessions

    @available
    def firn(self) -> Bridge:
        """What Firn's macros call. dbt makes an adapter for each command, so this lasts as long."""
        with self.connections.lock:
            return self._bridge

    @cached_property
    def _bridge(self) -> Bridge:
        from firn.adapter.bridge import Bridge

        return Bridge(self)

    def set_macro_resolver(self, macro_resolver: Any) -> None:
        """Take the project's macros, and refuse them if they are those of another version of Firn."""
        super().set_macro_resolver(macro_resolver)
        self.connections.is_wanted = self._command in BUILDING and self._has_macro("engine")
        if self._has_macro("latest") and not self._has_macro(MACROS_VERSION):
            raise DbtRuntimeError(STALE_MACROS)

    def execute(self, sql: str, *args: Any, **options: Any) -> Any:
        """Run dbt's SQL. `dbt show` reads drafts, a feed's `source()` gets its alias, and a failed hook raises."""
        if sql.startswith(FAILED_HOOK):
            raise DbtRuntimeError(sql.removeprefix(FAILED_HOOK))
        if self._command == "show" and self._has_macro("engine"):
            self.firn().lake.catalog.use_drafts()
        return super().execute(self.firn().with_aliases(sql) if CURRENT_MARK in sql else sql, *args, **options)

    def drop_relation(self, relation: Any) -> None:
        """A table built from feeds goes with its files, which no erasure could find once it is dropped."""
        if self.connections.is_wanted and relation.is_table and relation.is_iceberg:
            self.firn().purge_if_built_from_feeds(f"{relation.schema}.{relation.identifier}")
        super().drop_relation(relation)  # type: ignore[no-untyped-call]

    def get_columns_in_relation(self, relation: Any) -> list[SparkColumn]:
        """The columns of a relation; for a feed's `source()`, those of its current rows."""
        if getattr(relation, "current_rows", None) is None:
            return super().get_columns_in_relation(relation)
        columns = self.firn().lake.connection.columns_of(f"select * from {relation}")
        return [SparkColumn(column=name, dtype=kind) for name, kind in columns]

    @property
    def _command(self) -> str | None:
        return getattr(getattr(self.config, "args", None), "WHICH", None)

    def _has_macro(self, name: str) -> bool:
        return f"macro.firn.{name}" in getattr(self.get_macro_resolver(), "macros", ())
