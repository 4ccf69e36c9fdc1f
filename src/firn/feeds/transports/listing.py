"""Lists the files that belong to a feed, in source order."""

from __future__ import annotations

from datetime import UTC, datetime
from fnmatch import fnmatchcase
from itertools import pairwise

from firn.core.errors import Failure
from firn.feeds import file_names
from firn.feeds.feed import Feed
from firn.feeds.transports.interfaces import FileEntry, FileStore

_HOUR = 3600


def listing(feed: Feed, store: FileStore) -> list[FileEntry]:
    """The feed's data files, in source order."""
    found = {entry.name: entry for entry in store.entries()}
    entries = [entry for entry in found.values() if entry.size and file_names.is_data(entry.name, found)]
    if patterns := feed.options.pattern:
        entries = [
            entry
            for entry in entries
            if any(fnmatchcase(name, each) for each in patterns for name in (entry.name, entry.name.split("/")[-1]))
        ]
    if feed.traits.has_loads and (
        feed.options.table or any(file_names.is_transactions(entry.name) for entry in entries)
    ):
        # The path may be above many tables' folders, as it is for transaction files.
        entries = [entry for entry in entries if _is_of_table(entry.name, feed.options.table or [feed.name])]
    for entry in entries:
        if not entry.name.isascii() and entry.name.encode(errors="replace").decode() != entry.name:
            raise Failure(f"the name of the file {entry.name!a} is not UTF-8. Rename it.")
    return sorted(entries, key=lambda entry: source_order(feed, entry.name))


def source_order(feed: Feed, name: str) -> tuple[bool, tuple[str, ...]]:
    """The key by which a feed's files sort: full loads first, then by base name, then by folder."""
    return not feed.traits.is_load(name), name.rpartition("/")[::-1]


def disorder(feed: Feed, entries: list[FileEntry], new: set[str]) -> str | None:
    """Why the names of the new ones among the listed files may not give their order, or None if they do.

    Stamps in local time show as a step of an hour in the gap between a file's stamp and its writing.
    """
    stamped = sorted((e.modified, made / 1e6, e.name) for e in entries if (made := feed.traits.made_at(e.name)))
    for (written, stamp, earlier), (next_written, next_stamp, later) in pairwise(stamped):
        step = (next_written - next_stamp) - (written - stamp)
        is_night = datetime.fromtimestamp(next_stamp, UTC).hour in (23, 0, 1, 2, 3)
        if next_stamp < stamp and abs(step - _HOUR) < 600 and is_night and new & {earlier, later}:
            return (
                f"{later} was written after {earlier}, but is stamped before it, as happens when summer time ends "
                "and the DMS endpoint has a DatePartitionTimezone."
            )
    return None


def _is_of_table(name: str, tables: list[str]) -> bool:
    folders = f".{'.'.join(name.lower().split('/')[:-1])}."
    if file_names.is_transactions(name) or not any(character.isalpha() for character in folders):
        return True
    return any(fnmatchcase(folders, f"*.{table.lower()}.*") for table in tables)
