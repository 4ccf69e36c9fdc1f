"""Reads a table's key from the files in which a Kafka sink keeps its messages' keys."""

import re
from contextlib import suppress
from itertools import islice
from typing import Any

from firn.feeds.faults import Unreadable
from firn.feeds.feed import Feed, column_name
from firn.feeds.formats import message_keys
from firn.feeds.formats.json_records import items_of
from firn.feeds.records.chunks import RecordSource
from firn.feeds.transports import store_at

KEY_FILE = re.compile(r"(?i)\.keys\.(json|jsonl|ndjson|avro|parquet)(\.\w+)?$")
FILES, KEYS_IN_A_FILE = 20, 100


def key_in_files(feed: Feed, folders: tuple[str, ...]) -> list[str]:
    """The fields of the newest key in these folders that is not null.

    The key of a truncate is null, as are all those of a table without a key.
    """
    store = store_at(feed.location)
    entries = [entry for entry in store.entries() if KEY_FILE.search(entry.name) and entry.name.startswith(folders)]
    for entry in sorted(entries, key=lambda entry: (entry.modified, entry.name), reverse=True)[:FILES]:
        with suppress(Unreadable):
            for item in islice(items_of(RecordSource(entry.name, store.opener(entry))), KEYS_IN_A_FILE):
                if fields := _fields(item.value):
                    return [column_name(name) for name in fields]
    return []


def _fields(key: Any) -> list[str]:
    if isinstance(key, dict) and key.keys() >= {"partition", "offset", "key"}:
        return _fields(key["key"])
    fields = message_keys.split(key)[1]
    return list(fields) if isinstance(fields, dict) else []
