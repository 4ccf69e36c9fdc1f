"""Hashes of the texts that were taken out of logs, by which the scan recognises them in any other table.

They are stored before the rows go and dropped once the scan finds nothing, so a second try checks as much as the first.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from firn.core import names
from firn.core.sql import identifier, identifiers, literal, table_sql
from firn.feeds.feed import Feed
from firn.feeds.host import Host
from firn.lake.feed_log import LOG_COLUMNS
from firn.lake.session_connection import catalog_of

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_PREFIX = "erasing_"


class ErasedTexts:
    """The evidence of one feed: a row for each text, with its `column`, its `value` and its row's `key`, as hashes."""

    def __init__(self, host: Host, feed: Feed) -> None:
        self._spark, self.feed = host.spark, feed
        self._schema = names.state_schema(host.target["schema"])
        self._own_name = f"{_PREFIX}{feed.full_name.replace('.', '__')}".lower()
        self.table = f"{self._schema}.{self._own_name}"

    @property
    def exists(self) -> bool:
        """Whether any is stored."""
        return self._own_name in catalog_of(self._spark).tables_in(self._schema)

    def add(self, rows: DataFrame, columns: Collection[str] | None = None) -> None:
        """Stores the texts of some rows of the log, in all columns or in these."""
        texts = texts_of(rows, self.feed.key, columns)
        if texts is not None:
            definition = "(column string, key bigint, value bigint) using iceberg"
            self._spark.sql(f"create table if not exists {table_sql(self.table)} {definition}")
            texts.distinct().writeTo(table_sql(self.table)).append()

    def telling(self) -> DataFrame:
        """Those that the log has no longer. A text that another row has too proves nothing."""
        stored = self._spark.table(table_sql(self.table))
        left = texts_of(self._spark.table(table_sql(self.feed.full_name)).where("_kind != 'control'"), ())
        if left is None:
            return stored
        still_there = left.join(stored, ["column", "value"], "left_semi").select("column", "value")
        return stored.join(still_there, ["column", "value"], "left_anti")


def texts_of(rows: DataFrame, key: Sequence[str], columns: Collection[str] | None = None) -> DataFrame | None:
    """A table's strings and bytes in the form of the evidence. None if it has no such column."""
    chosen = [
        name
        for name, kind in rows.dtypes
        if kind in ("string", "binary") and name not in LOG_COLUMNS and (columns is None or name.lower() in columns)
    ]
    if not chosen:
        return None
    pairs = ", ".join(f"{literal(name.lower())}, binary({identifier(name)})" for name in chosen)
    has_key = key and {name.lower() for name in rows.columns}.issuperset(name.lower() for name in key)
    hashed_key = f"xxhash64({', '.join(f'string({name})' for name in identifiers(key))})" if has_key else "bigint(null)"
    listed = rows.selectExpr(f"{hashed_key} as key", f"stack({len(chosen)}, {pairs}) as (column, text)")
    return listed.where("length(text) > 0").selectExpr("column", "key", "xxhash64(text) as value")
