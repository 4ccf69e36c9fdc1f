"""Finds the tables under a path, as DMS and Kafka's sinks lay them out, and what each may be called."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from firn.feeds.feed import Feed, column_name
from firn.feeds.transports import store_at, stream_at

DATA_FILE = re.compile(r"(?i)\.(csv|parquet|avro|json|jsonl|ndjson)(\.(gz|zst|snappy))?$")
# Folders inside a table's own: dates, the segments of a parallel load, and partitions.
INNER_FOLDER = re.compile(r"[\d_-]+|\w+=.*")


@dataclass(frozen=True)
class TablePlace:
    """The folder or topic that holds one table's records."""

    folder: PurePosixPath
    parts: tuple[str, ...]
    """The table's name in full, such as a topic's prefix, schema and table."""

    @classmethod
    def of(cls, folder: PurePosixPath, format: str) -> "TablePlace":
        """The place of a folder. Debezium's is named as its topic, so the dots in it part the table's name."""
        own = folder.name.split(".") if format == "debezium" else [folder.name]
        return cls(folder, (*folder.parent.parts, *own))

    @property
    def is_table_topic(self) -> bool:
        """Whether it is named as Debezium names a table's topic, and not that of transactions or schema changes."""
        return self.folder.name.count(".") >= 2 and self.parts[-1] != "transaction"

    def names(self, others: Iterable["TablePlace"]) -> list[str]:
        """What a feed may be called, shortest first: the table's name, then with as much in front as tells it apart."""
        taken = {name for other in others if other != self for name in other._endings()}
        return [name for name in self._endings() if name not in taken]

    def _endings(self) -> list[str]:
        return [column_name("/".join(self.parts[start:])) for start in reversed(range(len(self.parts)))]


def topics_under(feed: Feed) -> list[TablePlace]:
    """The topics whose names start with the last part of the feed's path."""
    return [TablePlace(PurePosixPath(name), tuple(name.split("."))) for name in stream_at(feed.location).siblings(feed)]


def server_of(path: str) -> str:
    """A stream's path without its topic, such as `kafka://broker:9092`."""
    return "/".join(path.split("/")[:3])


def places_under(location: str, format: str) -> list[TablePlace]:
    """The tables' folders under a location. A table's is the shallowest that holds data, inner folders apart."""
    folders = set()
    for entry in store_at(location).entries():
        parts = list(PurePosixPath(entry.name).parent.parts)
        while parts and INNER_FOLDER.fullmatch(parts[-1]):
            parts.pop()
        if parts and DATA_FILE.search(entry.name) and not any(part.startswith(("awsdms_", "_", ".")) for part in parts):
            # DMS writes <schema>/<table>/, while a topic may lie at any depth.
            folders.add(PurePosixPath(*(parts if format == "debezium" else parts[:2])))
    return [TablePlace.of(folder, format) for folder in sorted(folders) if folders.isdisjoint(folder.parents)]
