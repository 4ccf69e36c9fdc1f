"""Logs that the first release wrote go on correctly. `released_logs.jsonl` holds their rows, landed from `LANDED`."""

import json
from pathlib import Path

import pytest
from feeds.events import my, pg, snapshot
from unit.feeds.reading import lines

from firn.feeds.landing import repair

LANDED = {
    "postgres": (
        "debezium",
        {},
        {"a": lines(*snapshot(100, 0, 5, (1, "a"), (2, "a")), pg("u", 200, 10, (1, "b")), pg("u", 900, 900, (2, "b")))},
    ),
    "mysql": ("debezium", {}, {"a": lines(my("c", 412, 90, 0, (1, "a")), my("c", 412, 99, 1, (2, "a")))}),
    "folders": ("csv", {}, {"day=2/part-0.csv": "id,v,day\n1,a,2\n", "day=2/part-5.csv": "id,v,day\n2,a,2\n"}),
    "keyless": ("dms_csv", {"key": None}, {"LOAD00000001.csv": "1,a\n", "20290102-030405678.csv": "U,1,b\n"}),
}


@pytest.fixture
def released(zone):
    def restore(name, columns="id int, v string"):
        format, meta, files = LANDED[name]
        zone.declare(name, format, columns, **meta)
        zone.land(name)
        table = f"{zone.lake.raw}.{name}"
        stored = map(json.loads, Path(__file__).with_name("released_logs.jsonl").read_text().splitlines())
        rows = zone.api.spark.createDataFrame(
            [(json.dumps(row),) for feed, row in stored if feed == name], "text string"
        )
        schema = zone.api.spark.table(table).schema.simpleString()
        rows.selectExpr(f"from_json(text, '{schema}') as row").select("row.*").writeTo(table).append()
        for cache in (zone.api.home / "feeds").glob(f"{name}-*"):
            cache.unlink()
        zone.put(name, files)
        return name

    return restore


def test_late_change_loses_and_a_stale_snapshot_takes_its_place(zone, released):
    name = released("postgres")
    assert zone.land(name, {"b": lines(pg("u", 150, 5, (1, "late")))}).files == 1
    assert zone.table(name) == [(1, "b"), (2, "b")]
    zone.land(name, {"c": lines(*snapshot(100, 600, 9, (1, "again"), (2, "a")))})
    assert zone.table(name) == [(1, "again"), (2, "b")]


def test_failover_follows_stored_changes(zone, released):
    name = released("mysql")
    zone.land(name, {"b": lines(my("u", 412, 95, 0, (2, "late")), my("u", 3, 4, 300, (1, "b"), server=2))})
    assert zone.table(name) == [(1, "b"), (2, "a")]


def test_later_folder_wins_and_an_earlier_one_still_loses(zone, released):
    name = released("folders", "id int, v string, day int")
    zone.land(name, {"day=1/part-0.csv": "id,v\n1,earlier\n", "day=3/part-0.csv": "id,v\n2,later\n"})
    assert zone.table(name) == [(1, "a", 2), (2, "later", 3)]


def test_updates_stored_as_rows_ask_for_a_reload(zone, released):
    name = released("keyless")
    assert f"firn reload {name}" in zone.land(name, ok=False).error
    zone.put(name, {"20290102-030405678.csv": "Op,id,v,BI_id,BI_v\nU,1,b,1,a\n"})
    assert repair.reload(zone.api, zone.feeds[name]).ok
    zone.land(name)
    assert zone.table(name) == [(1, "b")]
