"""The engine's connection: whichever one dbt has given the calling thread."""

from collections.abc import Sequence
from typing import Any

from dbt.adapters.spark.impl import SparkAdapter

from firn.core.errors import SparkError, explained
from firn.lake.connection import Connection


class DbtConnection(Connection):
    """Sends the engine's statements through dbt's connection, so that they reach its log."""

    def __init__(self, adapter: SparkAdapter) -> None:
        self._connections = adapter.connections

    def run(self, sql: str) -> None:
        """Run a statement."""
        self._execute(sql, fetch=False)

    def show(self, sql: str) -> Sequence[Sequence[Any]]:
        """Run a statement, and give its rows."""
        return self._execute(sql, fetch=True)

    def _execute(self, sql: str, *, fetch: bool) -> Sequence[Sequence[Any]]:
        """Run a statement without dbt's own `execute`, which guesses a result's types and rounds big numbers."""
        header = self._connections.query_header
        try:
            _, cursor = self._connections.add_query(header.add(sql) if header else sql, auto_begin=False)
            return cursor.fetchall() or [] if fetch else []
        except Exception as error:
            raise SparkError(explained(error)) from error
