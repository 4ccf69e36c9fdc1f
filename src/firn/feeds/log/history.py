"""A feed's changes so far, and the rows that ingest adds to correct what they say.

The log only grows. Where its plain reading, the last change of each key, would be wrong, a derived change is added just
after the one that misleads. Each rule compares what should hold with what does, so it can run again at any time, and
takes its own correction back when a late file or a retraction calls for that.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from firn.core.sql import identifier, identifiers, row_text
from firn.feeds.feed import Feed
from firn.feeds.log.order import generation_prefix, mark_sql
from firn.feeds.log.table import FeedLog
from firn.lake.feed_log import LOG_COLUMNS, RECORD_ID, WAITING

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

IS_DERIVED = """coalesce(startswith(_detail, '{"derived"'), false)"""


@dataclass(frozen=True)
class ChangeHistory:
    """The rows that have landed in a log, together with the `new` ones of the `batch` that is about to."""

    feed: Feed
    landed: DataFrame
    """Since the last reload, with the columns of `new`."""
    new: DataFrame
    batch: int

    @classmethod
    def of(cls, log: FeedLog, new: DataFrame | None = None, generation: int | None = None) -> ChangeHistory:
        """A log's rows, with those of its next batch if there are any. Only a reload gives another `generation`."""
        since = generation_prefix(log.head.generation if generation is None else generation)
        landed = log.table().where(f"_order >= '{since}' and _kind != '{WAITING}'")
        landed = landed.drop("_batch", "_landed_at").selectExpr("*", "true as _firn_clean")
        return cls(log.feed, landed, landed.limit(0) if new is None else new, log.head.batch + 1)

    @property
    def rows(self) -> DataFrame:
        """The landed rows and the new ones, of every kind but waiting."""
        return self.landed.unionByName(self.new)

    @property
    def changes(self) -> DataFrame:
        """The landed changes and the new ones."""
        return self.rows.where("_kind = 'change'")

    @property
    def standing(self) -> DataFrame:
        """The changes after the last truncate."""
        last = self.rows.where("_kind = 'control' and _op = 'truncate'").selectExpr("max(_order) as _firn_cut")
        return self.changes.crossJoin(last).where("_order > coalesce(_firn_cut, '')").drop("_firn_cut")

    @property
    def of_new_keys(self) -> DataFrame:
        """The standing changes of the keys that the new rows have."""
        return self.standing.join(self.new.select(*identifiers(self.key)), self.key, "left_semi")

    @property
    def last_cuts(self) -> DataFrame:
        """For each of several tables that was truncated, as `_firn_table`: its last `cut` row, as `_firn_cut`."""
        from pyspark.sql.functions import expr

        cuts = self.rows.where("_kind = 'control' and _op = 'cut'")
        last = "max(struct(_order, _changed_at, _source_file)) as _firn_cut"
        return cuts.groupBy(expr(f"{mark_sql('table')} as _firn_table")).agg(expr(last))

    @property
    def key(self) -> list[str]:
        """The feed's key, or the record's id if it has none."""
        return list(self.feed.key or (RECORD_ID,))

    @property
    def by_key(self) -> str:
        """The `partition by` clause for a window over each key's changes."""
        return f"partition by {', '.join(map(identifier, self.key))}"

    @property
    def columns(self) -> list[str]:
        """The names of the source's columns."""
        return [name for name in self.new.columns if name not in LOG_COLUMNS and name != "_firn_clean"]

    @property
    def values_sql(self) -> str:
        """A digest of a row's values in the source's columns."""
        return f"md5({row_text(self.columns)})"

    def plus(self, more: DataFrame) -> ChangeHistory:
        """The history with more new rows."""
        return replace(self, new=self.new.unionByName(more))

    def shaped(self, rows: DataFrame, changed: dict[str, str]) -> DataFrame:
        """Some rows with just the columns of `new`, and with these expressions in place of some."""
        return rows.selectExpr(*(f"{changed.get(n, identifier(n))} as {identifier(n)}" for n in self.new.columns))

    def derived(self, rows: DataFrame, rule: str, changed: dict[str, str]) -> DataFrame:
        """The derived changes by which a rule corrects these rows.

        Each sorts just after its row, and after what earlier batches derived from that.
        """
        detail = f"to_json(named_struct('derived', '{rule}', 'table', {mark_sql('table')}))"
        own = {"_order": f"concat(_order, '!~{self.batch:08x}')", "_detail": detail}
        return self.shaped(rows, changed | own)
