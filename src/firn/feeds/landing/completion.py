"""Completes a batch in the cases where that takes the log's earlier rows. Most batches need none of the steps."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from firn.core.sql import literal
from firn.feeds.feed import SOURCE_TABLE
from firn.feeds.landing.survey import BatchSurvey
from firn.feeds.log import order
from firn.feeds.log.columns import reshaping
from firn.feeds.log.corrections import (
    counting,
    cuts,
    displaced,
    inheritance,
    restarts,
    shards,
    snapshots,
    timeline,
    unplaced,
)
from firn.feeds.log.facts import SourceFacts
from firn.feeds.log.history import ChangeHistory
from firn.feeds.log.table import FeedLog
from firn.feeds.records.findings import merged_snapshots
from firn.feeds.records.spec import ReadSpec
from firn.lake.feed_doubts import Doubt, DoubtChanges, DoubtKind

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

SNAPSHOTS_KEPT = 50
BINLOG = "binlog"
"""The subject of a doubt about the order that MySQL's positions give."""
MENDED_BY_A_SNAPSHOT = (
    *(DoubtKind.GAP, DoubtKind.ORDER, DoubtKind.DROPPED_TABLE),
    *(DoubtKind.ADDED_DEFAULT, DoubtKind.RENAMED_COLUMN, DoubtKind.REPEATED_ROWS),
)


class BatchCompletion:
    """Runs the rules of `log.corrections` and `log.columns` that a batch needs, and gathers what they find.

    Each step takes the rows so far and the survey of those that were read. It gives the rows with its corrections, or
    None if it has none.
    """

    def __init__(
        self, log: FeedLog, spec: ReadSpec, generation: int, facts: SourceFacts, alter: Callable[[], None]
    ) -> None:
        """`alter` gives the log the batch's columns, and is called before the log is read."""
        self._log, self._feed, self._generation, self._alter = log, log.feed, generation, alter
        self._spec = spec
        self.facts, self.notices, self.doubts = facts, list[str](), DoubtChanges()
        self.has_removals, self.has_unplaced = log.head.has_removals, log.head.has_unplaced_deletes
        self.survey = BatchSurvey()
        """Of the rows as they were last completed."""
        self._has_risen = False
        """Whether landed changes may have got a later place, so that new ones come before them."""

    def of(self, rows: DataFrame, survey: BatchSurvey) -> DataFrame:
        """The rows to commit: these, in their final places, and their corrections."""
        self.survey = survey
        steps = [self._by_table, self._in_timeline, self._after_restart, self._after_snapshots, self._filled]
        keyed = [self._placed, self._tombstones_placed, self._undisplaced, self._inherited]
        steps += keyed if self._feed.key else [self._counted]
        steps += [self._cut, self._mended]
        if self._feed.is_captured:
            # Its changes come once and in order, and an altered table is loaded again.
            steps = [self._inherited if self._feed.key else self._counted]
        for step in steps:
            if (completed := step(rows, survey)) is not None:
                rows, self.survey = completed, BatchSurvey.of(completed)
        self._judge_snapshots(rows, survey)
        if self._feed.key and len(self.facts.tables) > 1 and survey.rows and SOURCE_TABLE not in self._feed.key:
            shards.refuse_collisions(self._history(rows))
        return rows

    def _history(self, rows: DataFrame) -> ChangeHistory:
        self._alter()
        return ChangeHistory.of(self._log, rows, self._generation)

    @property
    def _is_late(self) -> bool:
        """Whether a new change may sort before a landed one, or share its position."""
        low = self.survey.low or "~"
        rank = low.partition("!")[0] if self._feed.traits.has_positions else low
        return self._has_risen or rank <= (self._log.head.high or "")

    @property
    def _near(self) -> str:
        """The changes that are no older than the batch, by their time or by their position."""
        low = literal((self.survey.low or "").partition("!")[0])
        return f"_order >= {low} or _changed_at >= timestamp_micros({self.survey.oldest_change or 0})"

    @property
    def _is_by_table(self) -> bool:
        return self.facts.is_by_table(self._feed)

    def _is_first_load(self, read: BatchSurvey) -> bool:
        """Whether the batch is the log's first, and only one snapshot. That may be large, and needs no comparing."""
        is_one = len({each[1:3] for each in read.found.snapshots}) == 1
        return is_one and read.rows == read.loads and not self._log.head.high

    def _by_table(self, rows: DataFrame, read: BatchSurvey) -> DataFrame | None:
        """In a feed of several tables, turn a truncate into a cut of its own table's rows."""
        from pyspark.sql.functions import expr

        if not (read.truncates and self._is_by_table):
            return None
        untold = f"_op != 'D' and {order.mark_sql('table')} is null"
        if self._log.head.batch and not self._history(rows).standing.where(untold).isEmpty():
            cause = "One of its tables was truncated, but some rows landed before Firn kept their table, and stay."
            self.doubts.add(Doubt(DoubtKind.PARTIAL_TRUNCATE, cause, f"Run `firn reload {self._feed.name}`."))
        is_cut = f"_op = 'truncate' and {order.mark_sql('table')} is not null"
        return rows.withColumn("_op", expr(f"if({is_cut}, 'cut', _op)"))

    def _in_timeline(self, rows: DataFrame, read: BatchSurvey) -> DataFrame | None:
        """Look for new eras and compressed transactions, and move the changes that they concern."""
        if self._feed.order_by:
            return None
        before, head = self.facts, self._log.head
        if new := read.found.snapshots:
            known = merged_snapshots([*before.snapshots, *new])[-SNAPSHOTS_KEPT:]
            unnamed = [each for each in new if not each.name and each not in known]
            if self._is_first_load(read):
                self.facts = replace(before, snapshots=known)
                return None
            eras = {*before.eras, *timeline.stale_snapshots(self._history(rows), [*known, *unnamed])}
            self.facts = replace(before, snapshots=known, eras=sorted(eras))
        top = read.top_of_binlog
        if top is not None and (self._is_late or top < max(read.newest_change or 0, head.newest_change or 0)):
            self._find_failovers(rows)
        if top is not None and read.low and (self._is_late or read.found.has_later_rows):
            self.facts = timeline.with_compression(self._history(rows), self.facts, read.low)
        if order.timeline_sql(self.facts) == order.timeline_sql(before):
            return None
        self._note_rise()
        return timeline.ordered(self._history(rows), self.facts, before).new

    def _find_failovers(self, rows: DataFrame) -> None:
        facts, is_in_doubt = timeline.with_failovers(self._history(rows), self.facts, self._near)
        if facts.eras != self.facts.eras:
            self.notices.append("The binlog position fell back, as after a failover. Later changes still apply last.")
            self.doubts.end(DoubtKind.ORDER, BINLOG)
        if is_in_doubt:
            cause = (
                "Some changes have a later time but a lower binlog position, and no GTID or server id tells their "
                "order, so the position decides."
            )
            fix = f"If the server was replaced, take a snapshot and run `firn reload {self._feed.name} --since TIME`."
            self.doubts.confirm(Doubt(DoubtKind.ORDER, cause, fix, BINLOG))
        self.facts = facts

    def _after_restart(self, rows: DataFrame, read: BatchSurvey) -> DataFrame | None:
        """Start a new era if DMS has started the table again."""
        restart, head = self.facts.restart, self._log.head
        if restart is None or (restart, self._generation) == (SourceFacts.of(head).restart, head.generation):
            return None
        self._note_rise()
        return restarts.restarted(self._history(rows), restart)

    def _note_rise(self) -> None:
        """Have the later steps look at the landed changes again, as those are written anew in later places."""
        self._has_risen = bool(self._log.head.batch)
        self.has_removals |= self._has_risen and not self._feed.key

    def _after_snapshots(self, rows: DataFrame, read: BatchSurvey) -> DataFrame | None:
        """Put a truncate before each snapshot, where snapshots replace the rows."""
        facts, replaces = self.facts, snapshots.replaces_rows(self._feed)
        self.facts = replace(facts, replaces_snapshots=replaces and bool(facts.snapshots))
        if not (replaces and facts.snapshots and (read.found.snapshots or self.facts != facts)):
            return None
        history = self._history(rows)
        return history.plus(cuts.before_snapshots(history, facts.snapshots, self._is_by_table)).new

    def _judge_snapshots(self, rows: DataFrame, read: BatchSurvey) -> None:
        """Raise or end the doubts about the latest snapshot, and end those that a whole one mends."""
        feed, facts, head = self._feed, self.facts, self._log.head
        if feed.counts_rows and feed.traits.is_connect and read.loads and not self._is_first_load(read):
            self._judge_incremental(rows)
        if not facts.snapshots or feed.options.resnapshot == "merge":
            return
        if self._is_first_load(read):
            self.facts = replace(facts, snapshot_start=(read.low or "").partition("!")[0])
            return
        is_open = facts.is_snapshot_arriving or head.has_doubt(DoubtKind.SECOND_SNAPSHOT)
        if not (is_open or read.found.snapshots or (self.survey.low or "~") < facts.snapshot_start):
            return
        latest = snapshots.judged(self._history(rows), facts.snapshots, self._is_by_table)
        self.facts = replace(facts, snapshot_start=latest.start, is_snapshot_arriving=latest.is_arriving)
        self.doubts += latest.doubts
        for doubt in head.stored_doubts if latest.is_whole and not self._is_by_table else ():
            if doubt.kind in MENDED_BY_A_SNAPSHOT and doubt.high < latest.start:
                self.doubts.end(doubt.kind, doubt.subject)

    def _judge_incremental(self, rows: DataFrame) -> None:
        if snapshots.has_repeated_rows(self._history(rows), self.facts.snapshots):
            cause = "An incremental snapshot has sent rows again, and with no key they count twice."
            self.doubts.add(Doubt(DoubtKind.REPEATED_ROWS, cause, "Declare `key`, or take a blocking snapshot."))

    def _placed(self, rows: DataFrame, read: BatchSurvey) -> DataFrame | None:
        """Place the changes that have no position, once the feed has had any."""
        self.has_unplaced |= bool(read.unplaced if self._feed.order_by else read.stand_ins)
        if not self.has_unplaced:
            return None
        return unplaced.placed(self._history(rows), self._generation, by_arrival=bool(self._feed.order_by))

    def _tombstones_placed(self, rows: DataFrame, read: BatchSurvey) -> DataFrame | None:
        """Place a stream's tombstones that follow no delete. A key's messages come in order, so none is late."""
        feed = self._feed
        has_some = read.unplaced and feed.is_stream and feed.traits.is_connect and not feed.order_by
        return unplaced.placed(self._history(rows), self._generation, by_arrival=True) if has_some else None

    def _undisplaced(self, rows: DataFrame, read: BatchSurvey) -> DataFrame | None:
        """Write an insert again where the delete after it was about its key's earlier row."""
        facts, is_late = self.facts, self._is_late
        if not (read.movers or (facts.has_moves and is_late)):
            return None
        history = self._history(rows)
        has_pairs = displaced.has_pairs(history, read.oldest_change or 0)
        self.facts = replace(facts, has_moves=True, has_pairs=facts.has_pairs or has_pairs)
        if not (has_pairs or (facts.has_pairs and is_late)):
            return None
        return history.plus(displaced.corrections(history, is_whole=False)).new

    def _inherited(self, rows: DataFrame, read: BatchSurvey) -> DataFrame | None:
        """Carry unchanged values across key changes."""
        head = self._log.head
        unchanged = sorted({*head.unchanged, *read.unchanged})
        if not (unchanged and (read.heirs or (head.has_heirs and self._is_late))):
            return None
        return inheritance.with_values_inherited(self._history(rows), unchanged)

    def _counted(self, rows: DataFrame, read: BatchSurvey) -> DataFrame | None:
        """In a feed with no key, have each delete take away one equal row."""
        feed = self._feed
        is_by_values = read.deletes or (self.has_removals and self._is_late)
        is_doubted = self._log.head.has_doubt(DoubtKind.UNMATCHED_DELETE)
        if feed.counts_rows and (read.deletes or is_doubted):
            self.doubts += counting.unmatched(self._counted_history(rows), is_whole=is_doubted)
        may_repeat = feed.traits.has_positions and not feed.is_captured and read.rows > read.loads
        if not feed.counts_rows or not (is_by_values or may_repeat):
            return None
        history = self._history(rows)
        corrections = counting.corrections(self._counted_history(rows), None if is_by_values else self._near)
        if not is_by_values and corrections.isEmpty():
            return None
        self.has_removals = True
        return history.plus(corrections).new

    def _counted_history(self, rows: DataFrame) -> ChangeHistory:
        return reshaping.as_they_are_now(self._history(rows), reshaping.plan_of(self._spec, self.facts))

    def _filled(self, rows: DataFrame, read: BatchSurvey) -> DataFrame | None:
        """Give new changes the values that they lack only because they have an older shape."""
        plan = reshaping.plan_of(self._spec, self.facts)
        has_old_rows = plan.concerns(self.survey.low, read.found.shapes)
        has_gaps = plan.twins or (has_old_rows and any(fill.value for fill in plan.fills))
        return reshaping.with_gaps_filled(rows, plan) if has_gaps and self.survey.rows else None

    def _mended(self, rows: DataFrame, read: BatchSurvey) -> DataFrame | None:
        """Mend the old rows that an alteration of the columns has changed, or raise a doubt.

        The whole log is read when the plan is new, and while it leaves a doubt open.
        """
        plan = reshaping.plan_of(self._spec, self.facts)
        is_new, has_old_rows = plan.digest != self.facts.mended, plan.concerns(self.survey.low, read.found.shapes)
        self.facts = replace(self.facts, mended=plan.digest)
        if self.facts.shapes and (is_new or has_old_rows or any(map(self._log.head.has_doubt, reshaping.KINDS))):
            self.doubts.ended += [(kind, None) for kind in reshaping.KINDS]
            self.doubts.confirm(*reshaping.doubts_of(self._history(rows), plan) if plan.questions else ())
        if not ((plan.fills and has_old_rows) or (is_new and (plan.fills or plan.twins))):
            return None
        history = self._history(rows)
        corrections = reshaping.corrections(history, plan, is_whole=is_new)
        if corrections.isEmpty():
            return None
        self.has_removals |= not self._feed.key
        return history.plus(corrections).new

    def _cut(self, rows: DataFrame, read: BatchSurvey) -> DataFrame | None:
        """Delete the rows of a table that was truncated, in a feed of several."""
        new, last = self.survey.last_cut, self.facts.last_cut
        if not (new or (self.survey.low or "~") < last):
            return None
        self.facts = replace(self.facts, last_cut=max(new or "", last))
        self.has_removals |= not self._feed.key
        history = self._history(rows)
        return history.plus(cuts.deletes(history)).new
