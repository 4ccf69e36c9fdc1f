"""A feed's changes so far, and the rows that ingest adds to correct what they say.

The log only grows. Where its plain reading, the last change of each key, would be wrong, a derived change is added just
after the one that misleads. Each rule compares what should hold with what does, so it can run again at any time, and
takes its own correction back when a late file or a retraction calls for that.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from firn.core.sql import identifier, row_text
from firn.feeds.feed import Feed
from firn.feeds.log.order import generation_prefix, mark_sql
from firn.lake.feed_log import LOG_COLUMNS, RECORD_ID, WAITING

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

IS_DERIVED = """coalesce(startswith(_detail, '{"derived"'), false)"""


@dataclass(frozen=True)
class History:
    feed: Feed
    landed: DataFrame
    """Since the last reload, with the columns of `new`."""
    new: DataFrame
    batch: int

    @classmethod
    def of(cls, feed: Feed, log: DataFrame, generation: int, batch: int, new: DataFrame | None = None) -> History:
        landed = log.where(f"_order >= '{generation_prefix(generation)}' and _kind != '{WAITING}'")
        landed = landed.drop("_batch", "_landed_at").selectExpr("*", "true as _firn_clean")
        return cls(feed, landed, landed.limit(0) if new is None else new, batch)

    @property
    def rows(self) -> DataFrame:
        return self.landed.unionByName(self.new)

    @property
    def changes(self) -> DataFrame:
        return self.rows.where("_kind = 'change'")

    @property
    def standing(self) -> DataFrame:
        """The changes after the last truncate."""
        last = self.rows.where("_kind = 'control' and _op = 'truncate'").selectExpr("max(_order) as _firn_cut")
        return self.changes.crossJoin(last).where("_order > coalesce(_firn_cut, '')").drop("_firn_cut")

    @property
    def last_cuts(self) -> DataFrame:
        """For each of several tables that was truncated, as `_firn_table`: its last `cut` row, as `_firn_cut`."""
        from pyspark.sql.functions import expr

        cuts = self.rows.where("_kind = 'control' and _op = 'cut'")
        last = "max(struct(_order, _changed_at, _source_file)) as _firn_cut"
        return cuts.groupBy(expr(f"{mark_sql('table')} as _firn_table")).agg(expr(last))

    @property
    def key(self) -> list[str]:
        return list(self.feed.key or (RECORD_ID,))

    @property
    def by_key(self) -> str:
        return f"partition by {', '.join(map(identifier, self.key))}"

    @property
    def columns(self) -> list[str]:
        """The source's."""
        return [name for name in self.new.columns if name not in LOG_COLUMNS and name != "_firn_clean"]

    @property
    def values_sql(self) -> str:
        return f"md5({row_text(self.columns)})"

    def plus(self, more: DataFrame) -> History:
        return replace(self, new=self.new.unionByName(more))

    def shaped(self, rows: DataFrame, changed: dict[str, str]) -> DataFrame:
        return rows.selectExpr(*(f"{changed.get(n, identifier(n))} as {identifier(n)}" for n in self.new.columns))

    def derived(self, rows: DataFrame, rule: str, changed: dict[str, str]) -> DataFrame:
        """Each sorts just after its row, and after what earlier batches derived from that."""
        detail = f"to_json(named_struct('derived', '{rule}', 'table', {mark_sql('table')}))"
        own = {"_order": f"concat(_order, '!~{self.batch:08x}')", "_detail": detail}
        return self.shaped(rows, changed | own)
