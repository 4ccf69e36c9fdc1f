"""A folder, or a single file, that this process and the executors both see."""

import hashlib
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO

from firn.core.errors import Failure
from firn.feeds.transports.interfaces import FileEntry


class FolderStore:
    """The files under a local path, as a `FileStore`."""

    def __init__(self, location: str) -> None:
        self._path = Path(location)
        self._root = self._path.parent if self._path.is_file() else self._path

    def entries(self) -> Iterator[FileEntry]:
        """Every file, at any depth. Links are followed, but not round a circle."""
        try:
            if self._root != self._path:
                yield _entry(self._path.name, self._path.stat())
            else:
                yield from _walk(str(self._root), "", frozenset())
        except OSError as error:
            raise Failure(f"cannot list {error.filename}: {error.strerror}. Check its permissions.") from None

    def open(self, entry: FileEntry) -> IO[bytes]:
        """Open a file in this process."""
        return (self._root / entry.path).open("rb")

    def tail(self, entry: FileEntry, size: int) -> bytes:
        """A file's last bytes."""
        with self.open(entry) as file:
            file.seek(max(entry.size - size, 0))
            return file.read(size)

    def digest(self, entry: FileEntry) -> str:
        """The SHA-256 of a file's content."""
        with (self._root / entry.path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def opener(self, entry: FileEntry) -> Callable[[], IO[bytes]]:
        """A function that opens the file on an executor, by the same path."""
        return partial(_open, str(self._root / entry.path))

    def spark_path(self, entry: FileEntry) -> str:
        """The file's address for Spark's own readers."""
        return f"file://{self._root / entry.path}"

    def is_unchanged(self, entry: FileEntry) -> bool:
        """Whether the file still has the size and times with which it was listed."""
        try:
            now = _entry(entry.name, (self._root / entry.path).stat())
            return (now.size, now.stamp) == (entry.size, entry.stamp)
        except FileNotFoundError:
            return False


def _open(path: str) -> IO[bytes]:
    return Path(path).open("rb")


def _entry(name: str, stat: os.stat_result) -> FileEntry:
    # The time of the last status change gives away a rewrite whose modification time was set back.
    return FileEntry(name, stat.st_size, f"{stat.st_mtime_ns}/{stat.st_ctime_ns}", stat.st_mtime)


def _walk(folder: str, prefix: str, above: frozenset[str]) -> Iterator[FileEntry]:
    real = os.path.realpath(folder)
    if real in above:
        return
    try:
        found = list(os.scandir(folder))
    except FileNotFoundError:
        return
    for item in found:
        try:
            if item.is_dir():
                yield from _walk(item.path, f"{prefix}{item.name}/", above | {real})
            elif item.is_file():
                yield _entry(prefix + item.name, item.stat())
        except FileNotFoundError:
            continue  # A temporary file, renamed since the listing.
