"""The commands for bad days: start again from a new load, take a file back out, try rejected records again."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from firn.core.errors import Failure, FirnError
from firn.core.times import micros_of
from firn.feeds import file_names
from firn.feeds.feed import Feed
from firn.feeds.landing import arrivals, exact
from firn.feeds.landing.arrivals import FileArrival
from firn.feeds.landing.batch import LandingBatch
from firn.feeds.landing.land import FeedTally, count_batch, land, land_files, reported
from firn.feeds.log import accepting, folding, order, removal
from firn.feeds.log.columns import evolution
from firn.feeds.log.facts import SourceFacts
from firn.feeds.log.hiding.hidden_folders import HiddenFolders
from firn.feeds.log.state import ControlOp, ControlRow, FileStatus
from firn.feeds.log.table import FeedLog, open_log
from firn.feeds.report import FeedReport
from firn.feeds.transports import store_at
from firn.feeds.transports.interfaces import FileEntry, FileStore
from firn.lake.feed_doubts import DoubtKind
from firn.lake.feed_log import FORMER_NAMES

if TYPE_CHECKING:
    from firn.feeds.host import Host


def reload(host: Host, feed: Feed, *, since: datetime | None = None, all_loads: bool = False) -> FeedReport:
    """Starts the feed again, in one commit. `since` is when the new load began, by the files' names or times."""
    return _on_log(host, feed, partial(_reload, since, all_loads))


def retract(host: Host, feed: Feed, file: str) -> FeedReport:
    """Takes out a file's rows and rejected records. That content of that name never lands again."""
    return _on_log(host, feed, partial(_retract_file, file))


def retract_landed(host: Host, feed: Feed, start: datetime, end: datetime | None = None) -> FeedReport:
    """Takes out all that landed from `start` up to but not including `end`. A time without a zone is UTC."""
    landed = (micros_of(start), micros_of(end or datetime.now(UTC)))
    if landed[0] >= landed[1]:
        raise FirnError("The range ends before it starts. Times are UTC unless they have an offset.")
    return _on_log(host, feed, partial(_retract_range, landed))


def retry(host: Host, feed: Feed, *, discard: bool = False) -> FeedReport:
    """Reads the rejected records again by today's declaration. Those that land take their place in source order."""
    return _on_log(host, feed, partial(_retry, discard))


def hide_rejected(host: Host, feed: Feed) -> FeedReport:
    """Leaves no rejected record with a value that the feed now masks or ignores."""

    def work(log: FeedLog, tally: FeedTally) -> None:
        if log.head.rejected:
            _retry(False, log, tally)
        if log.head.rejected_until:
            is_spent = f"_kind = 'control' and _op = 'reject' and _batch < {log.head.rejected_from}"
            log.spark.sql(f"delete from {log.name} where {is_spent}")
            log.refresh()

    return _on_log(host, feed, work)


def mark_clean(host: Host, feed: Feed) -> FeedReport:
    """Record that the log's history no longer holds values that the feed masks or ignores."""
    return _on_log(host, feed, lambda log, _: log.commit(log.next_head(unclean_before=0, newly_hidden={}), []))


def fold(host: Host, feed: Feed, until: int | None, *, is_asked: bool, dry_run: bool) -> FeedReport:
    """Fold the feed's log under its option `retain`, no further than the batch `until`."""

    def work(log: FeedLog, tally: FeedTally) -> None:
        if last := folding.fold(log, until, is_asked=is_asked, dry_run=dry_run):
            tally.notices.append(f"fold the changes up to batch {last}")

    return _on_log(host, feed, work)


def copy_log(log: FeedLog, copy: FeedLog, tables: set[str]) -> None:
    """Gives the feed a log with the same rows and state. Renamed in the catalog, a table would keep its folder."""
    if log.head.is_removing:
        raise FirnError(f"{log.feed.name}: a retraction or an erasure was interrupted. Run `firn ingest` first.")
    feed = copy.feed
    if feed.table.lower() in tables:
        copy.peek()
        # An earlier try leaves a copy that has landed nothing of its own.
        is_copy = copy.properties().get(FORMER_NAMES, "").split()[-1:] == [log.feed.full_name]
        if not is_copy or copy.head.heard_at not in (None, log.head.heard_at or log.head.landed_at):
            raise FirnError(f"The table {feed.full_name} exists. Choose another name, or remove that first.")
    kept = {name: value for name, value in log.properties().items() if name.startswith("firn.")}
    former = {FORMER_NAMES: f"{kept.get(FORMER_NAMES, '')} {log.feed.full_name}".strip()}
    copy.replace_table(log.table(), kept | former)
    copy.open({*tables, feed.table.lower()})
    copy.refresh()
    if copy.head.batch:
        copy.commit(copy.next_head(epoch=copy.head.batch + 1), [])
    copy.copy_rejected()


def _on_log(host: Host, feed: Feed, work: Callable[[FeedLog, FeedTally], None]) -> FeedReport:
    with host.lock("ingest"):
        log = open_log(host, feed)
        return reported(log, partial(work, log))


def _reload(since: datetime | None, all_loads: bool, log: FeedLog, tally: FeedTally) -> None:
    feed, generation = log.feed, log.head.generation + 1
    columns = evolution.follow_declaration(log)
    truncate = ControlRow(ControlOp.TRUNCATE, {"reload": generation}, order=order.generation_prefix(generation))
    changes: dict[str, Any] = {
        "generation": generation,
        "truncated": True,
        "is_new_epoch": True,
        "resets_rejected": True,
    }
    if feed.is_stream:
        LandingBatch(log, columns, generation).commit(
            [truncate], is_new_epoch=True, resets_rejected=True, truncated=True
        )
        tally.notices.append("The table is empty, and fills from where the stream was last read.")
        return
    store = store_at(feed.location)
    planned, cut, traits = _present(log, store), "", feed.traits
    if loads := [each for each in planned if traits.is_load(each.entry.name)]:
        gone = log.state.standing_files.keys() - {each.entry.name for each in loads}
        rewritten = [each for each in loads if not (_is_untouched(log, each.entry) or _has_grown(log, store, each))]
        is_replaced = rewritten or any(map(traits.is_load, gone))
        if not (is_replaced or since or all_loads):
            if feed.counts_rows and not SourceFacts.of(log.head).counts_rows:
                land_files(log, store, planned, columns, tally, (truncate,), **changes)
                return
            tally.notices.append("Its full load is the one that has landed, so there was nothing to reload.")
            land(log, lambda _: None, tally)
            return
        taken = loads if all_loads or not rewritten else [e for e in loads if not _is_untouched(log, e.entry)]
        cut = _last_superseded(log, planned, min(each.entry.modified for each in taken), since)
        old = {each.entry.name for each in loads} - {each.entry.name for each in taken}
        if old:
            tally.notices.append("Load files that were not written again are left out; --all-loads takes them too.")
        late = {each.entry.name for each in planned if arrivals.is_before_reload(feed, each.entry.name, cut)}
        planned = [
            replace(each, status=FileStatus.SUPERSEDED) if each.entry.name in old or each.entry.name in late else each
            for each in planned
            if not (each.entry.name in late and _is_untouched(log, each.entry))
        ]
    elif since and not traits.has_loads:
        planned = [
            each if each.entry.modified * 1e6 >= micros_of(since) else replace(each, status=FileStatus.SUPERSEDED)
            for each in planned
        ]
    elif traits.has_loads:
        tally.notices.append("There is no full-load file, so the table starts again from the change files alone.")
    land_files(log, store, planned, columns, tally, (truncate,), reloaded_after=cut, **changes)


def _present(log: FeedLog, store: FileStore) -> list[FileArrival]:
    """Every file that is there now and was not retracted."""
    entries = arrivals.as_the_log_names_them(log, store)
    known = {
        name: [versions[-1].size, versions[-1].stamp, versions[-1].digest] for name, versions in log.state.files.items()
    }
    digests = arrivals.digests(store, entries, known)
    retracted = {
        (name, v.digest) for name, each in log.state.files.items() for v in each if v.status is FileStatus.RETRACTED
    }
    present = [FileArrival(entry, digests[entry.name]) for entry in entries if entry.name in digests]
    return [each for each in present if (each.entry.name, each.digest) not in retracted]


def _is_untouched(log: FeedLog, entry: FileEntry) -> bool:
    """Whether the file is untouched since it landed. An ETag stays when the same bytes are written again."""
    return any(
        (last.size, last.stamp) == (entry.size, entry.stamp) and entry.modified <= last.modified
        for last in log.state.files.get(entry.name, ())[-1:]
    )


def _has_grown(log: FeedLog, store: FileStore, arrival: FileArrival) -> bool:
    """Whether a file only has more than what landed. A load that was still being copied is no new load."""
    versions = log.state.files.get(arrival.entry.name)
    return bool(versions and arrivals.as_grown(log.feed, store, arrival, versions, log.state))


def _last_superseded(log: FeedLog, present: list[FileArrival], load_written: float, since: datetime | None) -> str:
    """The place of the last change file whose changes the new load already holds."""
    traits = log.feed.traits
    modified = {each.entry.name: each.entry.modified for each in present}
    if since:
        known = {*log.state.files, *modified}
        older = [name for name in known if (traits.made_at(name) or 0) < micros_of(since)]
    else:
        older = [name for name in log.state.files if modified.get(name, 0) <= load_written]
    return max((file_names.place_of(name) for name in older if not traits.is_load(name)), default="")


def _retract_file(file: str, log: FeedLog, tally: FeedTally) -> None:
    feed = log.feed
    name = file if file in log.state.files else HiddenFolders(log).name_of(Path(file).as_posix())
    if name in log.state.repairs:
        tally.removed += removal.remove(log, files={name: 0})
        return
    if feed.is_stream:
        raise Failure("a stream has no files. Give the time at which the records landed, with --from and --to.")
    versions = log.state.files.get(name, [])
    controls: tuple[ControlRow, ...] = ()
    if not any(version.status is FileStatus.LANDED for version in versions):
        # A file that has not landed can be turned away too, such as one that will never be readable.
        waiting = [each for each in _present(log, store_at(feed.location)) if each.entry.name == name]
        if versions and (not waiting or versions[-1].status is FileStatus.RETRACTED):
            tally.notices.append(f"{name} was retracted before.")
            return
        if not waiting:
            alike = [known for known in log.state.files if known.rpartition("/")[2] == Path(file).name]
            hint = f"Did you mean {alike[0]}?" if alike else f"Name it relative to {feed.location}."
            raise FirnError(f"no file {file} has landed. {hint}")
        controls = (FileArrival(waiting[0].entry, waiting[0].digest, status=FileStatus.RETRACTED).control,)
    if not log.head.batch:
        LandingBatch(log, evolution.follow_declaration(log)).commit(list(controls))
        return
    tally.removed += removal.remove(log, files={name: 0}, controls=controls)


def _retract_range(landed: tuple[int, int], log: FeedLog, tally: FeedTally) -> None:
    # By file as well as by time: the rest of a file that grew, and its retried records, landed later.
    files: dict[str, int] = {}
    for name, versions in log.state.files.items():
        then = [each for each in versions if landed[0] <= each.landed_at < landed[1]]
        if batches := [each.batch for each in then if each.status is FileStatus.LANDED]:
            files[name] = min(batches)
    files |= {name: 0 for name, at in log.state.repairs.items() if landed[0] <= at < landed[1]}
    by_time = log.feed.is_stream and log.head.batch > 0
    if files or by_time:
        tally.removed += removal.remove(log, files=files, landed=landed if by_time else None)
    if not log.feed.is_stream:
        shown = ", ".join(sorted(files)[:10]) + (f" and {len(files) - 10:,} more" if len(files) > 10 else "")
        tally.notices.append(f"Retracted {shown}." if files else "Nothing that is still in the log landed then.")


def _retry(discard: bool, log: FeedLog, tally: FeedTally) -> None:
    columns = evolution.follow_declaration(log)
    if not log.head.rejected:
        tally.notices.append("It has no rejected records.")
        return
    batch = LandingBatch(log, columns)
    if discard:
        tally.notices.append(f"Discarded {log.head.rejected:,} rejected records.")
        doubts = [each for each in log.open_doubts if each.kind is DoubtKind.REJECTED]
        batch.commit([accepting.record(doubts, "retry --discard")] if doubts else [], resets_rejected=True)
        return
    with batch.reading(
        lambda spec: exact.of_rejected(log.rejects().where(f"_batch <= {log.head.batch}"), spec), cache=True
    ):
        batch.commit([], resets_rejected=True)
    count_batch(tally, log, batch)
