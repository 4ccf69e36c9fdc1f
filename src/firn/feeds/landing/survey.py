"""All that the driver needs to know of a batch's rows, found in one pass over them."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from firn.feeds.log import order
from firn.feeds.log.corrections import displaced, inheritance
from firn.feeds.records.findings import ReadFindings
from firn.lake.feed_log import WAITING

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def _of_changes(aggregate: str, value: str) -> str:
    return f"{aggregate}(if(_kind = 'change', {value}, null))"


_WHY = "concat(_source_file, ', line ', _row, ': ', get_json_object(_detail, '$.reason'))"
_IS_BINLOG = """contains(_detail, '"server"') and _kind = 'change'"""
_MEASURES = {
    "rows": "count_if(_kind = 'change')",
    "waiting": f"count_if(_kind = '{WAITING}')",
    "oldest_waiting": f"min(if(_kind = '{WAITING}', {order.MICROS}, null))",
    "loads": "count_if(_op = 'L')",
    "low": _of_changes("min", "_order"),
    "high": _of_changes("max", "_order"),
    "oldest_change": _of_changes("min", order.MICROS),
    "newest_change": _of_changes("max", order.MICROS),
    "top_of_binlog": f"max_by({order.MICROS}, if({_IS_BINLOG}, _order, null))",
    "truncates": "count_if(_op = 'truncate')",
    "last_cut": "max(if(_op = 'cut', _order, null))",
    "updates": "count_if(_op = 'U')",
    "deletes": "count_if(_op = 'D')",
    "movers": f"count_if({displaced.MAY_BE_DISPLACED})",
    "unplaced": f"count_if({order.IS_UNPLACED})",
    "stand_ins": f"count_if({order.HAS_STAND_IN})",
    "heirs": f"count_if({inheritance.IS_HEIR})",
    "unclean": "count_if(not _firn_clean)",
    "rejected": "count_if(_op = 'reject')",
    "example": f"min(if(_op = 'reject', {_WHY}, null))",
    "unchanged": "array_distinct(flatten(collect_set(_unchanged)))",
    "faults": "collect_set(if(_op = 'fault', _detail, null))",
    "found": "collect_set(if(_op = 'note', _detail, null))",
}


@dataclass(frozen=True)
class BatchSurvey:
    """The counts, bounds and findings of a batch's rows. `_MEASURES` has the SQL for each."""

    rows: int = 0
    waiting: int = 0
    oldest_waiting: int | None = None
    loads: int = 0
    low: str | None = None
    high: str | None = None
    oldest_change: int | None = None
    newest_change: int | None = None
    top_of_binlog: int | None = None
    """The time of the MySQL change with the highest position."""
    truncates: int = 0
    last_cut: str | None = None
    updates: int = 0
    deletes: int = 0
    movers: int = 0
    unplaced: int = 0
    stand_ins: int = 0
    heirs: int = 0
    unclean: int = 0
    rejected: int = 0
    example: str | None = None
    unchanged: list[str] = field(default_factory=list)
    faults: list[tuple[str, str, bool]] = field(default_factory=list)
    """A file that may not land, why, and whether that stops the feed."""
    found: ReadFindings = field(default_factory=ReadFindings)

    @classmethod
    def of(cls, rows: DataFrame) -> BatchSurvey:
        """Survey some rows, in one Spark job."""
        given = rows.selectExpr(*(f"{value} as {name}" for name, value in _MEASURES.items())).collect()[0].asDict()
        found = ReadFindings()
        for note in sorted(given["found"]):
            found.add(ReadFindings.from_json(note))
        return cls(**{**given, "found": found, "faults": sorted(tuple(json.loads(each)) for each in given["faults"])})

    @property
    def skipped_tables(self) -> str:
        """The names of a few tables whose records were passed over, for a message."""
        return ", ".join(sorted(self.found.skipped)[:10])
