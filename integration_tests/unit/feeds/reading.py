"""Declarations, file contents, and one file through the readers with no Spark."""

import gzip
import io
import json
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from firn.core.types import parse_columns
from firn.feeds import file_names
from firn.feeds.feed import Feed
from firn.feeds.formats.decoding.text import with_encoding_hint
from firn.feeds.formats.registry import reader_of
from firn.feeds.landing import learning
from firn.feeds.log.columns import evolution
from firn.feeds.log.facts import SourceFacts
from firn.feeds.records.findings import ReadFindings
from firn.feeds.records.spec import ReadSpec
from firn.feeds.rows import tasks
from firn.feeds.rows.builder import RecordOrigin
from firn.lake.feed_log import LogHead

ID_V = "id int, v string"


def declare(format, columns=ID_V, name="feed", root=Path(), schema="raw", **meta):
    meta = {"format": format, "path": f"landing/{name}", "key": "id", **meta}
    return Feed.declare(name, meta, parse_columns(columns) if columns else [], schema=schema, root=root)


def lines(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


def parquet(**columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    return file.getvalue()


def as_bytes(name, content):
    data = content if isinstance(content, bytes) else content.encode()
    return gzip.compress(data, mtime=0) if name.endswith(".gz") else data


def plain(value):
    return value.replace(tzinfo=None) if isinstance(value, datetime) else value


@dataclass
class Read:
    records: list
    columns: list
    fault: str | None
    stops_feed: bool
    found: ReadFindings

    @property
    def changes(self):
        return [record for record in self.records if record["_op"] in ("L", "I", "U", "D")]

    @property
    def rows(self):
        assert self.fault is None, self.fault
        return [tuple(plain(record[name]) for name in self.columns) for record in self.changes]

    @property
    def ops(self):
        return "".join(record["_op"] for record in self.changes)

    @property
    def rejects(self):
        found = [
            (record["_row"], json.loads(record["_detail"])) for record in self.records if record["_op"] == "reject"
        ]
        return sorted((line, detail["text"], detail["reason"]) for line, detail in found)


def read(format, content, columns=ID_V, file="20310307-100000000.csv", **meta):
    """One file through the reader that the executors run, in this process."""
    feed = declare(format, columns, **meta)
    opener = partial(io.BytesIO, as_bytes(file, content))
    source = tasks.FileToRead(RecordOrigin(file, file_names.place_of(file)), opener)
    spec = ReadSpec(feed, feed.columns, evolution.layouts_of(feed, LogHead()), tuple(feed.options.table or ()))
    while True:
        batches = tasks.read_files(reader_of(spec.feed), spec, [[source]], iter([pa.record_batch([[0]], ["id"])]))
        records = [record for batch in batches for record in batch.to_pylist()]
        details = {record["_op"]: record["_detail"] for record in records}
        _, fault, stops_feed = json.loads(details.get("fault", "[null, null, false]"))
        found = ReadFindings.from_json(details["note"]) if "note" in details else ReadFindings()
        fault = fault and with_encoding_hint(file, fault, found, spec)
        last, spec = spec, spec if fault else learning.revised(spec, SourceFacts(), found)
        if spec == last:
            records = [record for record in records if record["_op"] not in ("note", "fault")]
            return Read(records, [column.name for column in spec.columns], fault, stops_feed, found)
