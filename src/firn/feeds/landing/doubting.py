"""The doubts that a feed's listing and its source tables' names raise, and those that its declaration ends."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterable

from firn.core.names import counted
from firn.feeds.feed import Feed
from firn.feeds.landing import offsets
from firn.feeds.log.state import LogState
from firn.feeds.log.table import FeedLog
from firn.feeds.records.findings import TableChange
from firn.feeds.records.spec import ReadSpec
from firn.feeds.transports.interfaces import FileEntry
from firn.feeds.transports.listing import disorder, source_order
from firn.lake.feed_doubts import Doubt, DoubtChanges, DoubtKind

FILE_NAMES = "file_names"
"""The subject of a doubt about the order that the files' names give."""
NEW_TABLE = "new "
"""How the subject begins where no statement, but only its records, tell of a table's new name."""


def review(log: FeedLog) -> None:
    """Ends the doubts that the declaration has since settled."""
    feed, head, changes = log.feed, log.head, DoubtChanges()
    for doubt in head.stored_doubts:
        if _is_settled(doubt, feed):
            changes.end(doubt.kind, doubt.subject)
    log.commit_doubts(changes)
    if head.rejected and head.records is None and feed.options.max_rejected.endswith("%"):
        log.commit(log.next_head(records=log.table().where("_kind = 'change'").count()), [])


def _is_settled(doubt: Doubt, feed: Feed) -> bool:
    options = feed.options
    match doubt.kind:
        case DoubtKind.GAP:
            return doubt.subject == offsets.SUBJECT and options.compacted
        case DoubtKind.ORDER:
            return doubt.subject == FILE_NAMES and bool(feed.order_by)
        case DoubtKind.UNMATCHED_DELETE | DoubtKind.REPEATED_ROWS:
            return bool(feed.key)
        case DoubtKind.SECOND_SNAPSHOT:
            return options.resnapshot == "merge"
        case DoubtKind.BEFORE_IMAGE:
            is_prefix = options.before_prefix and doubt.subject.startswith(options.before_prefix)
            return "before_prefix" in feed.meta and not is_prefix
        case DoubtKind.RENAMED_TABLE if doubt.subject.startswith(NEW_TABLE) and options.table:
            return not _takes(options.table, feed, doubt.subject.removeprefix(NEW_TABLE))
    return False


def of_vanished_files(feed: Feed, state: LogState, listed: Collection[str]) -> DoubtChanges:
    """Raise a doubt when every file that had landed is gone, and end it if one of them is back.

    DMS answers a truncate by deleting the table's files. The subject is the last batch whose files have gone.
    """
    changes, standing = DoubtChanges(), state.standing_files
    oldest_left = min((batch for name, batch in standing.items() if name in listed), default=None)
    raised = [doubt for doubt in state.head.stored_doubts if doubt.kind is DoubtKind.FILES_GONE]
    for doubt in raised:
        if oldest_left is not None and oldest_left <= int(doubt.subject):
            changes.end(doubt.kind, doubt.subject)
    if standing and oldest_left is None and not raised:
        cause = "Every file that had landed is gone, as when DMS handles a truncate, but the rows stay."
        fix = (
            f"If the table was truncated, run `firn reload {feed.name}`. If landed files are moved away, set the "
            f"option `accept: [{DoubtKind.FILES_GONE}]`."
        )
        changes.confirm(Doubt(DoubtKind.FILES_GONE, cause, fix, str(max(standing.values()))))
    return changes


def of_waiting_files(
    feed: Feed, state: LogState, waiting: Collection[str], landing: Iterable[str] = ()
) -> DoubtChanges:
    """Raise a doubt while a file waits although later ones have landed.

    While only the newest files wait, the table is late, and not wrong.
    """
    changes = DoubtChanges()
    changes.end(DoubtKind.WAITING_FILE)
    if not waiting:
        return changes
    last = max((source_order(feed, name) for name in (*state.standing_files, *landing)), default=None)
    if passed := sorted(name for name in waiting if last and source_order(feed, name) < last):
        others = f", with {counted(len(passed) - 1, 'other file')}," * (len(passed) > 1)
        changes.confirm(
            Doubt(
                DoubtKind.WAITING_FILE,
                f"{passed[0]} waits{others} while later files have landed.",
                f"This ends when it lands; `firn ingest {feed.name}` says why it does not. If it does not belong, "
                f"run `firn retract {feed.name} {passed[0]}`.",
                hashlib.sha256("\n".join(passed).encode()).hexdigest()[:8],
                passed[0] if len(passed) == 1 else "",
            )
        )
    return changes


def of_names(feed: Feed, entries: list[FileEntry], new: set[str]) -> list[Doubt]:
    """A doubt if the files' names may not give the order of their changes."""
    cause = None if feed.order_by else disorder(feed, entries, new)
    fix = f"Changes may apply out of order. Declare an order_by, or run `firn verify {feed.name} --repair`."
    return [Doubt(DoubtKind.ORDER, cause, fix, FILE_NAMES)] if cause else []


def of_counters(feed: Feed) -> Doubt:
    """The doubt about unpadded numbers in the files' names."""
    cause = "Files whose numbers are not padded sort as 10 before 9, so an older row of a key has won."
    fix = f"Declare an order_by; or pad the numbers in the files' names, and run `firn reload {feed.name}`."
    return Doubt(DoubtKind.ORDER, cause, fix, FILE_NAMES)


def of_table_changes(feed: Feed, own: str | None, found: Iterable[TableChange]) -> list[Doubt]:
    """The doubts about statements that renamed or dropped a table that the feed takes.

    `own` is the table that the feed takes without the option. A rename among the tables that it takes is none.
    """
    doubts = []
    for change in sorted(found):
        taken = [name for name in change.tables if _takes(feed.options.table or [own or feed.name], feed, name)]
        if not taken or (change.is_rename and len(change.tables) == len(set(taken))):
            continue
        repair = f"run `firn verify {feed.name} --repair`"
        if change.is_rename:
            others = ", ".join(dict.fromkeys(name for name in change.tables if name not in taken)) or "another"
            cause = f"The source renamed {taken[0]}, or swapped it with a table ({others})."
            fix = f"After a rename, {_follow_rename(feed)}. After a swap, {repair}."
            doubts.append(Doubt(DoubtKind.RENAMED_TABLE, cause, fix, taken[0]))
        else:
            cause = f"The source dropped {taken[0]}, or emptied or exchanged a partition of it, and those rows stay."
            doubts.append(Doubt(DoubtKind.DROPPED_TABLE, cause, f"To remove them, {repair}.", taken[0]))
    return doubts


def of_new_table(feed: Feed, own: str, other: str) -> Doubt:
    """The doubt about a table whose records have given way to those of another with the same columns."""
    return Doubt(
        DoubtKind.RENAMED_TABLE,
        f"The records of {own} have given way to those of {other}, with the same columns, which do not land.",
        f"If the table was renamed, {_follow_rename(feed)}. If that is another table, set the option table to {own}.",
        NEW_TABLE + other,
    )


def _follow_rename(feed: Feed) -> str:
    again = f"`firn verify {feed.name} --repair`" if feed.is_stream else f"`firn reload {feed.name}`"
    return f"list both names in the option table and run {again}"


def _takes(tables: Iterable[str], feed: Feed, name: str) -> bool:
    return ReadSpec(feed, feed.columns, tables=tuple(tables)).takes_table(*name.split("."))
