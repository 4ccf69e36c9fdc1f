"""One batch: read, surveyed in one pass, and committed in a second."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from firn.core.errors import Failure
from firn.ingest.log import evolution, inheritance, order
from firn.ingest.log.erased import subjects_of
from firn.ingest.log.state import Control
from firn.ingest.log.table import Log
from firn.ingest.reading.model import Spec
from firn.ingest.reading.types import Column

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_IS_CHANGE = "_kind = 'change'"
_WHY = "concat(_source_file, ', line ', _row, ': ', get_json_object(_detail, '$.reason'))"
_SURVEY = {
    "rows": f"count_if({_IS_CHANGE})",
    "low": f"min(if({_IS_CHANGE}, _order, null))",
    "high": f"max(if({_IS_CHANGE}, _order, null))",
    "newest_change": f"max(if({_IS_CHANGE}, unix_micros(_changed_at), null))",
    "truncates": "count_if(_op = 'truncate')",
    "unplaced": f"count_if({order.IS_UNPLACED})",
    "heirs": f"count_if({inheritance.IS_HEIR})",
    "unclean": "count_if(not _firn_clean)",
    "rejected": "count_if(_op = 'reject')",
    "example": f"min(if(_op = 'reject', {_WHY}, null))",
    "unchanged": "array_distinct(flatten(collect_set(_unchanged)))",
    "notes": "collect_set(if(_op = 'note', _detail, null))",
}


@dataclass(frozen=True)
class Survey:
    rows: int = 0
    low: str | None = None
    high: str | None = None
    newest_change: int | None = None
    truncates: int = 0
    unplaced: int = 0
    heirs: int = 0
    unclean: int = 0
    rejected: int = 0
    example: str | None = None
    unchanged: list[str] = field(default_factory=list)
    notes: list[dict[str, Any]] = field(default_factory=list)

    @property
    def skipped_tables(self) -> str:
        return ", ".join(sorted({table for note in self.notes for table in note["skipped"]})[:10])


class Unclean(Exception):
    """The native readers cannot vouch for every row."""


class Held(Exception):
    """Some files may not land. Holds the fault of each."""

    def __init__(self, faults: dict[str, str]) -> None:
        self.faults = faults


class Batch:
    def __init__(self, log: Log, columns: tuple[Column, ...], generation: int | None = None) -> None:
        self._log, self._present = log, columns
        self._generation = log.head.generation if generation is None else generation
        feed = log.feed
        layouts, tables = evolution.layouts_of(feed, log.head), tuple(feed.options.table or ())
        self.spec = Spec(feed, columns, layouts, tables, subjects_of(log.state, feed))
        self.survey = Survey()
        self._rows: DataFrame | None = None
        self._table = log.head.table

    @contextmanager
    def reading(self, read: Callable[[Spec], DataFrame], *, cache: bool) -> Iterator[None]:
        """Reads until the columns hold all that there is. The rows can be committed inside this context."""
        feed, now = self._log.feed, time.time_ns() // 1000
        while True:
            spec = self.spec
            source = read(spec).persist() if cache else read(spec)
            try:
                rows = order.as_log_rows(source, feed, spec.columns, self._generation, now)
                self.survey = _surveyed(rows)
                self._learn()
                if self.spec == spec:
                    self._check()
                    self._rows = self._with_history(rows)
                    yield
                    return
            finally:
                if cache:
                    source.unpersist()

    def commit(
        self, controls: list[Control], *, is_new_epoch: bool = False, resets_rejected: bool = False, **changes: Any
    ) -> None:
        log, survey, feed = self._log, self.survey, self._log.feed
        self._alter()
        head, columns = log.head, evolution.listed(self.spec.columns)
        is_new_epoch = is_new_epoch or survey.truncates > 0 or (head.batch > 0 and columns != head.columns)
        recorded = {
            "epoch": head.batch + 1 if is_new_epoch else head.epoch,
            "rows": survey.rows,
            "low": survey.low,
            "high": max(filter(None, (head.high, survey.high)), default=None),
            "columns": columns,
            "unchanged": sorted({*head.unchanged, *survey.unchanged}),
            "truncated": head.truncated or survey.truncates > 0,
            "newest_change": max(filter(None, (head.newest_change, survey.newest_change)), default=None),
            "key": list(feed.key),
            "order_by": list(feed.order_by),
            "layouts": [list(layout) for layout in self.spec.layouts] if feed.format.endswith("csv") else [],
            "table": self._table,
            "generation": self._generation,
            "has_unplaced_deletes": self._has_unplaced_deletes,
            "has_heirs": head.has_heirs or survey.heirs > 0,
            "rejected": head.rejected + survey.rejected,
            "rejected_until": head.batch + 1 if survey.rejected else head.rejected_until,
        }
        if resets_rejected:
            recorded |= {"rejected": survey.rejected, "rejected_from": head.batch + 1, "rejected_until": head.batch + 1}
        rows = self._rows.where("_op != 'note'") if self._rows is not None and survey.notes else self._rows
        is_empty = not (survey.rows or survey.rejected or survey.truncates)
        log.commit(log.next_head(**(recorded | changes)), controls, None if is_empty else rows)
        log.copy_rejected()

    @property
    def _has_unplaced_deletes(self) -> bool:
        feed = self._log.feed
        return bool(feed.key and feed.order_by and (self.survey.unplaced or self._log.head.has_unplaced_deletes))

    def _alter(self) -> None:
        evolution.alter(self._log, self._present, self.spec.columns)
        self._present = self.spec.columns

    def _with_history(self, rows: DataFrame) -> DataFrame:
        """The rows, completed in the rare cases where that takes the log's earlier ones."""
        log, survey = self._log, self.survey
        low, high = (survey.low or "~"), (log.head.high or "")
        is_late = low.partition("!")[0] <= high if log.feed.format == "debezium" else low <= high
        inherits = log.feed.key and (survey.heirs or (log.head.has_heirs and is_late))
        if not (inherits or self._has_unplaced_deletes):
            return rows
        self._alter()
        if self._has_unplaced_deletes:
            rows = order.with_deletes_placed(rows, log.table(), log.feed, self._generation)
        if inherits and (unchanged := sorted({*log.head.unchanged, *survey.unchanged})):
            rows = inheritance.with_values_inherited(rows, log.table(), log.feed, self._generation, unchanged)
        self.survey = _surveyed(rows)
        return rows

    def _learn(self) -> None:
        survey, feed = self.survey, self._log.feed
        if survey.unclean:
            raise Unclean
        faults = sorted((note for note in survey.notes if "fault" in note), key=lambda note: note["file"])
        for note in faults:
            if note["stops_feed"]:
                raise Failure(f"{note['file']}: {note['fault']}")
        if faults:
            raise Held({note["file"]: note["fault"] for note in faults})
        if not self.spec.tables and (own := self._own_table()):
            self.spec = replace(self.spec, tables=(own,))
            return
        found = [(name, type) for note in survey.notes for name, type in note["columns"]]
        self.spec = replace(self.spec, columns=evolution.with_found(feed, self.spec.columns, found))

    def _own_table(self) -> str | None:
        """Where records of several source tables are mixed and no option picks one: the feed's namesake."""
        feed = self._log.feed
        tables: set[str] = {table for note in self.survey.notes for table in note["tables"]}
        tables |= {self._table} if self._table else set()
        if len(tables) <= 1:
            self._table = next(iter(tables), None)
            return None
        namesakes = [table for table in tables if table.lower().split(".")[-1] == feed.name.lower()]
        if len(namesakes) != 1 or self._table not in (None, namesakes[0]):
            raise Failure(
                f"it has records of several tables ({', '.join(sorted(tables)[:10])}). "
                "Set the option table to the one that it should take, or to a list of them."
            )
        self._table = namesakes[0]
        return namesakes[0]

    def _check(self) -> None:
        survey, feed = self.survey, self._log.feed
        if survey.truncates and feed.order_by:
            raise Failure("it has a truncate, which has no place in order_by. Remove order_by to follow the log.")
        if feed.format == "dms_csv" and survey.skipped_tables and not (self.spec.tables or self._table):
            raise Failure(
                f"its transaction files have no table {feed.name}, only {survey.skipped_tables}. "
                "Set the option table to the one that it should take."
            )
        if limit := feed.options.max_rejected:
            total = survey.rows + survey.rejected
            if survey.rejected > (float(limit[:-1]) * total / 100 if limit.endswith("%") else int(limit)):
                raise Failure(
                    f"{survey.rejected:,} of {total:,} records would be rejected, and max_rejected is {limit}, so "
                    f"nothing landed. One is {survey.example}. Mend the declaration or the file, or raise the limit."
                )


def _surveyed(rows: DataFrame) -> Survey:
    found = rows.selectExpr(*(f"{value} as {name}" for name, value in _SURVEY.items())).collect()[0].asDict()
    return Survey(**{**found, "notes": [json.loads(note) for note in sorted(found["notes"])]})
