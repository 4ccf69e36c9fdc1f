"""Takes rows out of a log in three commits: the intent, the delete, and a new epoch. Any command finishes one."""

from __future__ import annotations

from typing import TYPE_CHECKING

from firn.core.errors import Failure
from firn.core.sql import literal
from firn.feeds.log.columns import reshaping
from firn.feeds.log.corrections import counting, cuts, displaced, snapshots
from firn.feeds.log.facts import SourceFacts
from firn.feeds.log.history import ChangeHistory
from firn.feeds.log.state import ControlOp, ControlRow, FileStatus, Retraction
from firn.feeds.log.table import FeedLog
from firn.lake.feed_doubts import DoubtChanges, DoubtKind

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_IS_RECORD = "(_kind = 'change' or _op in ('reject', 'truncate', 'cut')) and _source_file is not null"


def remove(
    log: FeedLog,
    *,
    files: dict[str, int],
    landed: tuple[int, int] | None = None,
    status: FileStatus = FileStatus.RETRACTED,
    controls: tuple[ControlRow, ...] = (),
) -> int:
    """Removes each file's rows from the given batch on, and all that landed in the range. Gives their number."""
    removal = Retraction(files, landed, status, log.head.batch + 1)
    if _reaches_folded(log, removal):
        raise Failure(
            "rows that are older than its option retain cannot be taken out: the changes that they superseded are "
            f"gone. Land corrected rows under a new name, or run `firn verify {log.feed.name} --repair`."
        )
    count = log.table().where(f"_kind = 'change' and {_condition(removal)}").count()
    log.commit(log.next_head(is_removing=True), [*controls, ControlRow(ControlOp.RETRACT, vars(removal))])
    finish(log)
    return count


def finish(log: FeedLog) -> list[str]:
    """Completes what an interrupted command left undone, and gives notices for the user."""
    notices = []
    if log.head.is_removing:
        if log.state.removal:
            log.spark.sql(f"delete from {log.name} where {_IS_RECORD} and {_condition(log.state.removal)}")
            log.blank_waiting(_condition(log.state.removal))
        else:
            notices.append("An erasure was interrupted. Run the same `firn erase` again.")
        close(log)
    log.copy_rejected()
    return notices


def close(log: FeedLog) -> None:
    """End a removal with a new epoch, and with the corrections and doubts that the remaining rows call for."""
    rejected = log.head.with_rejected(log.rejects().count()) if log.head.rejected_until else {}
    log.refresh()
    doubts = log.doubts_after(_doubts(log))
    head = log.next_head(is_removing=False, epoch=log.head.batch + 1, doubts=doubts, **rejected)
    log.commit(head, [], _corrections(log))


def _doubts(log: FeedLog) -> DoubtChanges:
    """End the doubts that the removed rows gave rise to."""
    head, removal, changes = log.head, log.state.removal, DoubtChanges()
    for doubt in head.stored_doubts:
        if removal and doubt.file in removal.files and doubt.batch >= removal.files[doubt.file]:
            changes.end(doubt.kind, doubt.subject)
    if head.has_doubt(DoubtKind.UNMATCHED_DELETE) and not log.feed.key:
        history = reshaping.as_they_are_now(ChangeHistory.of(log), _column_mends(log))
        changes += counting.unmatched(history, is_whole=True)
    if head.has_doubt(DoubtKind.SECOND_SNAPSHOT):
        facts = SourceFacts.of(head)
        changes += snapshots.judged(ChangeHistory.of(log), facts.snapshots, facts.is_by_table(log.feed)).doubts
    return changes


def _reaches_folded(log: FeedLog, removal: Retraction) -> bool:
    folded, files = log.head.folded, removal.files.items()
    landed = (each.batch for name, first in files for each in log.state.files.get(name, ()) if each.batch >= first)
    if not folded or any(batch <= folded for batch in landed):
        return bool(folded)
    return not log.table().where(f"_batch <= {folded} and {_condition(removal)}").isEmpty()


def _corrections(log: FeedLog) -> DataFrame | None:
    """The rows that take back the corrections made for the removed rows, and add those that are now needed."""
    facts = SourceFacts.of(log.head)
    if not (facts.last_cut or facts.has_pairs or log.head.has_removals or facts.mended):
        return None
    history = ChangeHistory.of(log)
    if log.head.has_removals and not log.feed.key:
        altered = reshaping.as_they_are_now(history, _column_mends(log))
        history = history.plus(counting.corrections(altered, None, is_whole=True))
    elif facts.has_pairs:
        history = history.plus(displaced.corrections(history, is_whole=True))
    history = history.plus(cuts.deletes(history)) if facts.last_cut else history
    if facts.mended:
        history = history.plus(reshaping.corrections(history, _column_mends(log), is_whole=True))
    return history.new


def _column_mends(log: FeedLog) -> reshaping.ColumnMends:
    return reshaping.plan_for(log.feed, log.columns(), SourceFacts.of(log.head))


def _condition(removal: Retraction) -> str:
    by_batch: dict[int, list[str]] = {}
    for name, first_batch in removal.files.items():
        by_batch.setdefault(first_batch, []).append(literal(name))
    parts = [f"(_batch >= {first} and _source_file in ({', '.join(names)}))" for first, names in by_batch.items()]
    if removal.landed:
        start, end = removal.landed
        parts.append(f"(_landed_at >= timestamp_micros({start}) and _landed_at < timestamp_micros({end}))")
    # The bound on the batch keeps a killed client's late delete away from rows that have landed since.
    return f"_batch < {removal.before} and ({' or '.join(parts) or 'false'})"
