"""Compares a listing with what has landed. A file is known by its name and its content."""

from __future__ import annotations

import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from firn.core.errors import Failure
from firn.feeds import file_names
from firn.feeds.feed import Feed
from firn.feeds.log.hiding.hidden_folders import HiddenFolders
from firn.feeds.log.state import ControlOp, ControlRow, FileStatus, FileVersion, LogState
from firn.feeds.log.table import FeedLog
from firn.feeds.transports.interfaces import FileEntry, FileStore
from firn.feeds.transports.listing import listing

MAX_FILES_NAMED = 10


@dataclass(frozen=True)
class FileArrival:
    """A file's content that is not on record yet, and how it is to land."""

    entry: FileEntry
    digest: str
    number: int = 0
    """Which content of this name it is, counting those whose rows stay."""
    landed_lines: int = 0
    """The lines that landed before the file grew."""
    replaces_from: int | None = None
    """The first batch whose rows of this file must go."""
    status: FileStatus = FileStatus.LANDED

    @property
    def control(self) -> ControlRow:
        """The `file` row that puts it on record."""
        entry = self.entry
        known = {"digest": self.digest, "size": entry.size, "stamp": entry.stamp, "modified": entry.modified}
        return ControlRow(ControlOp.FILE, {**known, "number": self.number, "status": self.status}, self.entry.name)


def as_the_log_names_them(log: FeedLog, store: FileStore) -> list[FileEntry]:
    """The listing, with hidden values taken out of the names: there, and first in the log if it still has them."""
    folders = HiddenFolders(log)
    folders.hide_in_log(marks_unclean=True)
    return folders.listed(listing(log.feed, store))


def unknown(entries: list[FileEntry], state: LogState, stamps: dict[str, list[Any]]) -> list[FileEntry]:
    """The files that have not landed, or may have changed since. This reads none of them."""

    def is_known(entry: FileEntry) -> bool:
        versions = state.files.get(entry.name)
        if not versions:
            return False
        last = versions[-1]
        if last.status is not FileStatus.REPLACED and (last.size, last.stamp) == (entry.size, entry.stamp):
            return True
        size, stamp, digest = stamps.get(entry.name, (None, None, None))
        return (size, stamp) == (entry.size, entry.stamp) and _is_settled(versions, digest)

    return [entry for entry in entries if not is_known(entry)]


def digests(store: FileStore, entries: list[FileEntry], stamps: dict[str, list[Any]]) -> dict[str, str]:
    """Each file's digest, from `stamps` if it is unchanged since. A file that has vanished is left out."""

    def digest(entry: FileEntry) -> str:
        size, stamp, known = stamps.get(entry.name, (None, None, ""))
        try:
            return str(known) if (size, stamp) == (entry.size, entry.stamp) else store.digest(entry)
        except FileNotFoundError:
            return ""
        except OSError as error:
            raise Failure(f"cannot read {entry.name}: {error.strerror}. Check its permissions.") from None

    with ThreadPoolExecutor(8) as pool:
        return {entry.name: found for entry, found in zip(entries, pool.map(digest, entries), strict=True) if found}


def plan(
    feed: Feed, store: FileStore, entries: list[FileEntry], state: LogState, stamps: dict[str, list[Any]]
) -> list[FileArrival]:
    """What to do with each file that is not known. Those that only have a new stamp are noted in `stamps`."""
    found, arrivals = digests(store, entries, stamps), []
    for entry in (entry for entry in entries if entry.name in found):
        digest, versions = found[entry.name], state.files.get(entry.name, [])
        landed = [each for each in versions if state.is_standing(each)]
        if _is_settled(versions, digest):
            stamps[entry.name] = [entry.size, entry.stamp, digest]
        elif landed and (grown := as_grown(feed, store, FileArrival(entry, digest), landed, state)):
            arrivals.append(grown)
        elif feed.traits.is_load(entry.name) and any(
            version.status in (FileStatus.LANDED, FileStatus.SUPERSEDED) for version in versions
        ):
            raise Failure(
                f"the full-load file {entry.name} was replaced, as happens when DMS reloads a table. Once the new "
                f"load is complete, run `firn reload {feed.name}`: it also removes the rows that have vanished."
            )
        elif landed:
            arrivals.append(_rewritten(feed, entry, digest, landed[-1]))
        elif is_before_reload(feed, entry.name, state.head.reloaded_after):
            arrivals.append(FileArrival(entry, digest, status=FileStatus.SUPERSEDED))
        else:
            arrivals.append(FileArrival(entry, digest))
    return arrivals


def is_before_reload(feed: Feed, name: str, last_superseded: str) -> bool:
    """Whether this is a change file whose changes the reload's full load already holds."""
    traits = feed.traits
    return traits.has_loads and not traits.is_load(name) and file_names.place_of(name) <= last_superseded


def as_grown(
    feed: Feed, store: FileStore, arrival: FileArrival, landed: list[FileVersion], state: LogState
) -> FileArrival | None:
    """How a file lands if it starts with what landed, or else None.

    Its rows are replaced unless what landed surely ended with a whole record: a file that was cut inside a quoted value
    had a record rejected, and the lines after the quote read as rows.
    """
    last = landed[-1]
    if (lines := _lines_if_grown(store, arrival.entry, last)) is None:
        return None
    if lines and not feed.options.row_delimiter and state.head.rejected_until < last.batch:
        return replace(arrival, number=last.number, landed_lines=lines)
    first = min(version.batch for version in landed if version.number == last.number)
    return replace(arrival, number=last.number, replaces_from=first)


def notices_of(landed: list[FileArrival]) -> list[str]:
    """What to tell the user of files that had landed before, or that a reload has left out."""
    notices = []
    for arrival in landed:
        name = arrival.entry.name
        if arrival.status is FileStatus.SUPERSEDED:
            notices.append(f"{name} is from before the reload, and was left out.")
        elif arrival.replaces_from is not None:
            notices.append(f"{name} has changed; its rows were replaced.")
        elif arrival.number and not arrival.landed_lines:
            notices.append(f"{name} has changed; its new content landed after the old.")
    return notices[:MAX_FILES_NAMED]


def _is_settled(versions: list[FileVersion], digest: str | None) -> bool:
    """Whether this content needs no landing: it is the file's last one on record, or was retracted."""
    standing = [version for version in versions if version.status in (FileStatus.LANDED, FileStatus.SUPERSEDED)]
    retracted = [version for version in versions if version.status is FileStatus.RETRACTED]
    return any(version.digest == digest for version in (*standing[-1:], *retracted))


def _rewritten(feed: Feed, entry: FileEntry, digest: str, last: FileVersion) -> FileArrival:
    choice = feed.options.on_change or ("add" if feed.key else "stop")
    if choice == "stop":
        raise Failure(
            f"{entry.name} has changed since it landed. If the new content corrects the old, run "
            f"`firn retract {feed.name} {entry.name}` and ingest again, or set the option on_change to replace. "
            "If it holds further records, set on_change to add."
        )
    return (
        FileArrival(entry, digest, last.number + 1) if choice == "add" else FileArrival(entry, digest, replaces_from=0)
    )


def _lines_if_grown(store: FileStore, entry: FileEntry, landed: FileVersion) -> int | None:
    """None unless the file starts with what landed; then its lines, or 0 if it did not end at a line's end."""
    if entry.size <= landed.size:
        return None
    digest, left, lines, is_plain, piece = hashlib.sha256(), landed.size, 0, True, b""
    with store.open(entry) as file:
        while left and (piece := file.read(min(left, 1 << 20))):
            digest.update(piece)
            left, lines, is_plain = left - len(piece), lines + piece.count(b"\n"), is_plain and b"\0" not in piece
    if digest.hexdigest() != landed.digest:
        return None
    return lines if is_plain and piece.endswith(b"\n") else 0
