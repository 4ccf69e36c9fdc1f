"""Changes at the source that a feed cannot follow are told, and ordinary days are quiet."""

from datetime import UTC, datetime

import pytest
from unit.feeds.reading import declare, lines, read

from firn.ingest.landing import notices
from firn.ingest.log.facts import Era
from firn.ingest.log.state import State, Version
from firn.ingest.log.timeline import Point, breaks
from firn.ingest.reading.model import Spec
from firn.ingest.transports import Entry


def event(second, **fields):
    schema = {"fields": [{"field": "after", "fields": [{"field": name, **more} for name, more in fields.items()]}]}
    return {"schema": schema, "payload": {"op": "c", "after": {"id": 1}, "source": {"lsn": second, "ts_ms": second}}}


def of_shapes(*events, **meta):
    feed = declare("debezium", **meta)
    shapes = read("debezium", lines(*events), **meta).found.shapes
    return " ".join(notices.of_shapes(Spec(feed, feed.columns), None, shapes)[0])


def test_column_changes():
    old, renamed = event(1, id={}, name={}), event(2, id={}, v={})
    assert "renamed: {name: v}" in of_shapes(renamed, old)
    assert of_shapes(old, renamed, renamed={"name": "v"}) == ""
    assert of_shapes(old, event(2, id={}, name={}, v={})) == ""
    assert "v was added with a default" in of_shapes(old, event(2, id={}, name={}, v={"default": "x"}))


@pytest.mark.parametrize(
    ("operations", "told"),
    [
        ("drop-table create-table load load update", ""),
        ("load update load", "A second full load"),
        ("create-table load create-table load", "A second full load"),
        ("truncate-table load", "A full load has arrived after a truncate"),
        ("load drop-table", "DMS dropped the table"),
    ],
)
def test_dms_starts_again_on_a_stream(operations, told):
    feed, messages = declare("dms_json", path="kinesis://s"), []
    for minute, operation in enumerate(operations.split()):
        kind = "control" if "table" in operation else "data"
        metadata = {"record-type": kind, "operation": operation, "timestamp": f"2029-01-02T03:{minute:02}:00Z"}
        messages.append({"data": {"id": 1}, "metadata": metadata})
    said = feed.traits.table_notices(feed, {}, read("dms_json", lines(*messages)).found.times)
    assert [each[: len(told)] for each in said] == [told] * bool(told)


def test_files_vanish_as_after_a_truncate():
    state = State(files={name: [Version("", 1, "", batch=batch)] for batch, name in enumerate("abc", 1)})
    assert notices.of_vanished_files("f", state, {"c", "d"}, 0) == ([], 0)
    [told], until = notices.of_vanished_files("f", state, {"d"}, 0)
    assert "firn reload f" in told
    assert notices.of_vanished_files("f", state, {"d"}, until) == ([], 3)


@pytest.mark.parametrize(("second_stamp", "is_told"), [("020500", True), ("030500", False)])
def test_stamps_repeat_an_hour(second_stamp, is_told):
    def entry(stamp, hour, minute):
        return Entry(f"20291028-{stamp}000.csv", 1, "", datetime(2029, 10, 28, hour, minute, tzinfo=UTC).timestamp())

    entries = [entry("025500", 0, 55), entry(second_stamp, 1, 5)]
    assert bool(declare("dms_csv").traits.naming.notices(entries, {entries[1].name})) == is_told


HOUR = 3600 * 10**6


@pytest.mark.parametrize(
    ("high", "low", "eras", "is_in_doubt"),
    [
        (("1", "u", 7), ("1", "u", 8), {Era(HOUR, "1", "u", 8)}, False),
        (("1", "u", 8), ("1", "u", 7), set(), False),
        (("1", "u", 8), ("2", "w", 1), {Era(HOUR, "2", "w", 1)}, False),
        (("1", None, None), ("1", None, None), set(), True),
        (("1", None, None), ("snapshot", None, None), set(), True),
    ],
)
def test_lower_binlog_position_an_hour_later(high, low, eras, is_in_doubt):
    assert breaks([Point("1", "B", 0, *high), Point("1", "A", HOUR, *low)]) == (eras, is_in_doubt)
