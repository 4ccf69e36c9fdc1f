"""Rows that are computed once, and kept until their node ends."""

import re
from contextlib import suppress
from typing import Self
from uuid import uuid4

from firn.core.errors import SparkError
from firn.lake.connection import Connection


class Scratch:
    """The views that one node has cached in Spark. Leaving the `with` block drops them."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._views: dict[str, str] = {}
        self._nesting: dict[str, int] = {}

    def cached(self, rows: str) -> str:
        """Give the name of a cached view of these rows.

        Spark caches it whole, so select only the columns that are needed.
        """
        if rows not in self._views:
            view = f"firn_{uuid4().hex[:12]}"
            self.connection.run(f"cache lazy table {view} as select * from {rows}")
            self._views[rows], self._nesting[view] = view, self.nesting_of(rows)
        return self._views[rows]

    def nesting_of(self, sql: str) -> int:
        """How many SELECTs Spark goes through for some SQL.

        A cached view keeps its plan, and Spark walks that wherever the view is named: twice, before and after it has
        adapted it. So the work doubles at least with each view that is built on another.
        """
        named = re.findall(r"\bfirn_[0-9a-f]{12}\b", sql)
        return len(re.findall(r"(?i)\bselect\b", sql)) + 2 * sum(self._nesting.get(view, 0) for view in named)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # The server's cache outlives a session, so this matters after a failure too.
        with suppress(SparkError):
            while self._views:
                self.connection.run(f"drop view if exists {self._views.popitem()[1]}")
