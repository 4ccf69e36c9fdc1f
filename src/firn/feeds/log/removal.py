"""Takes rows out of a log in three commits: the intent, the delete, and a new epoch. Any command finishes one."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from firn.core.errors import Failure
from firn.core.sql import literal
from firn.feeds.log import counting, cuts, displaced, reshaping, snapshots
from firn.feeds.log.facts import Facts
from firn.feeds.log.history import History
from firn.feeds.log.state import Control
from firn.feeds.log.table import Log
from firn.feeds.records.spec import ReadSpec
from firn.lake.feed_doubts import DoubtChanges, DoubtKind

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_IS_RECORD = "(_kind = 'change' or _op in ('reject', 'truncate', 'cut')) and _source_file is not null"


def remove(
    log: Log,
    *,
    files: dict[str, int],
    landed: tuple[int, int] | None = None,
    status: str = "retracted",
    controls: tuple[Control, ...] = (),
) -> int:
    """Removes each file's rows from the given batch on, and all that landed in the range. Gives their number."""
    removal = {"files": files, "landed": landed and list(landed), "status": status, "before": log.head.batch + 1}
    if _reaches_folded(log, removal):
        raise Failure(
            "rows that are older than its option retain cannot be taken out: the changes that they superseded are "
            f"gone. Land corrected rows under a new name, or run `firn verify {log.feed.name} --repair`."
        )
    count = log.table().where(f"_kind = 'change' and {_condition(removal)}").count()
    log.commit(log.next_head(is_removing=True), [*controls, Control("retract", removal)])
    finish(log)
    return count


def finish(log: Log) -> list[str]:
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


def close(log: Log) -> None:
    rejected = log.head.with_rejected(log.rejects().count()) if log.head.rejected_until else {}
    log.refresh()
    doubts = log.doubts_after(_doubts(log))
    head = log.next_head(is_removing=False, epoch=log.head.batch + 1, doubts=doubts, **rejected)
    log.commit(head, [], _corrections(log))


def _doubts(log: Log) -> DoubtChanges:
    """The doubts that the removed rows gave rise to end with them."""
    head, removal, changes = log.head, log.state.removal, DoubtChanges()
    for doubt in head.stored_doubts:
        if removal and doubt.file in removal["files"] and doubt.batch >= removal["files"][doubt.file]:
            changes.end(doubt.kind, doubt.subject)
    if head.has_doubt(DoubtKind.UNMATCHED_DELETE) and not log.feed.key:
        history = History.of(log.feed, log.table(), head.generation, 0)
        changes += counting.unmatched(reshaping.as_they_are_now(history, _column_mends(log)), is_whole=True)
    if head.has_doubt(DoubtKind.SECOND_SNAPSHOT):
        facts = Facts.of(head)
        history = History.of(log.feed, log.table(), head.generation, 0)
        changes += snapshots.judged(history, facts.snapshots, facts.is_by_table(log.feed)).doubts
    return changes


def _reaches_folded(log: Log, removal: dict[str, Any]) -> bool:
    folded, files = log.head.folded, removal["files"].items()
    landed = (each.batch for name, first in files for each in log.state.files.get(name, ()) if each.batch >= first)
    if not folded or any(batch <= folded for batch in landed):
        return bool(folded)
    return not log.table().where(f"_batch <= {folded} and {_condition(removal)}").isEmpty()


def _corrections(log: Log) -> DataFrame | None:
    """Those that were made for the sake of the removed rows, or that these made needless."""
    facts = Facts.of(log.head)
    if not (facts.last_cut or facts.has_pairs or log.head.has_removals or facts.mended):
        return None
    history = History.of(log.feed, log.table(), log.head.generation, log.head.batch + 1)
    if log.head.has_removals and not log.feed.key:
        altered = reshaping.as_they_are_now(history, _column_mends(log))
        history = history.plus(counting.corrections(altered, None, is_whole=True))
    elif facts.has_pairs:
        history = history.plus(displaced.corrections(history, None))
    history = history.plus(cuts.deletes(history)) if facts.last_cut else history
    if facts.mended:
        history = history.plus(reshaping.corrections(history, _column_mends(log), is_whole=True))
    return history.new


def _column_mends(log: Log) -> reshaping.ColumnMends:
    facts = Facts.of(log.head)
    return reshaping.plan_of(ReadSpec(log.feed, log.columns(), apart=facts.apart), facts)


def _condition(removal: dict[str, Any]) -> str:
    by_batch: dict[int, list[str]] = {}
    for name, first_batch in removal["files"].items():
        by_batch.setdefault(first_batch, []).append(literal(name))
    parts = [f"(_batch >= {first} and _source_file in ({', '.join(names)}))" for first, names in by_batch.items()]
    if removal["landed"]:
        start, end = removal["landed"]
        parts.append(f"(_landed_at >= timestamp_micros({start}) and _landed_at < timestamp_micros({end}))")
    # The bound on the batch keeps a killed client's late delete away from rows that have landed since.
    return f"_batch < {removal['before']} and ({' or '.join(parts) or 'false'})"
