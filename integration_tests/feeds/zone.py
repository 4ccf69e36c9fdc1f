"""Feeds with a landing folder each, and what their logs mean, worked out here without Firn's macros."""

import json
import os
import uuid
from dataclasses import dataclass, field

from harness import in_any_order
from unit.feeds.reading import ID_V, as_bytes, declare, plain

from firn.feeds.run import ingest_feeds
from firn.lake.feed_log import LOG_COLUMNS


def replayed(log, key, columns):
    """The table that a log's rows stand for."""
    table = {}
    for row in sorted((row for row in log if row["_order"]), key=lambda row: row["_order"]):
        identity = tuple(row[name] for name in key) or row["_record_id"]
        if row["_op"] == "truncate":
            table.clear()
        elif row["_op"] == "D":
            table.pop(identity, None)
        elif row["_kind"] == "change":
            earlier = table.get(identity, {})
            table[identity] = row | {name: earlier.get(name) for name in row["_unchanged"] or ()}
    return in_any_order([plain(row[name]) for name in columns] for row in table.values())


class Zone:
    def __init__(self, lake):
        self.lake, self.api, self.feeds = lake, lake.api, {}

    def declare(self, name, format, columns=ID_V, **meta):
        self.feeds[name] = declare(format, columns, name, self.lake.root, self.lake.raw, **meta)
        return self.feeds[name]

    def new(self, format, columns=ID_V, **meta):
        return self.declare(f"f{uuid.uuid4().hex[:8]}", format, columns, **meta).name

    def put(self, name, files, modified=None):
        for file, content in files.items():
            path = self.lake.write(f"landing/{name}/{file}", as_bytes(file, content))
            if modified:
                os.utime(path, (modified, modified))

    def ingest(self, *wanted):
        return {report.feed: report for report in ingest_feeds(self.api, [self.feeds[name] for name in wanted])}

    def land(self, name, files=None, ok=True):
        self.put(name, files or {})
        report = self.ingest(name)[name]
        assert report.ok == ok, report.describe()
        return report

    def log(self, name):
        return self.api.spark.table(f"{self.lake.raw}.{name}").toArrow().to_pylist()

    def table(self, name, log=None):
        log = self.log(name) if log is None else log
        orders = [(*(row[k] for k in self.feeds[name].key), row["_order"]) for row in log if row["_kind"] == "change"]
        assert len(set(orders)) == len(orders), "two changes of one key share an _order"
        columns = [column for column in (log[0] if log else ()) if column not in LOG_COLUMNS]
        return replayed(log, self.feeds[name].key, columns)

    def heads(self, name):
        found = [json.loads(row["_detail"]) for row in self.log(name) if row["_op"] == "batch"]
        return sorted(found, key=lambda head: head["batch"])

    def rejected(self, name):
        table = self.api.spark.table(f"{self.lake.raw}.{name}__rejected")
        return sorted(tuple(row) for row in table.select("file", "line", "text", "reason").collect())


@dataclass
class Case:
    format: str
    rounds: list
    rows: list
    columns: str = ID_V
    rejected: int = 0
    meta: dict = field(default_factory=dict)


def play(zone, cases):
    """Lands every case's rounds, all feeds at once, and gives each feed's reports."""
    reports = {name: [] for name in cases}
    for name, case in cases.items():
        zone.declare(name, case.format, case.columns, **case.meta)
    for number in range(max(len(case.rounds) for case in cases.values())):
        playing = [name for name, case in cases.items() if number < len(case.rounds)]
        for name in playing:
            # Later rounds look older, so nothing can go by modification time.
            zone.put(name, cases[name].rounds[number], modified=1_700_000_000 - 100 * number)
        for name, report in zone.ingest(*playing).items():
            reports[name].append(report)
    return reports


def check(zone, name, case, reports):
    for report in reports:
        assert report.error is None, report.error
    assert zone.table(name) == in_any_order(case.rows)
    assert sum(report.rejected for report in reports) == case.rejected
    if case.rejected:
        assert len(zone.rejected(name)) == case.rejected
