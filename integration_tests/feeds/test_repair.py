"""Reload, retract, retry and erase."""

import json
from datetime import UTC, datetime

import pytest
from unit.feeds.reading import lines, parquet

from firn.feeds.landing import repair
from firn.privacy.logs import erase_from_feed

LOAD, SECOND_LOAD = "LOAD00000001.csv", "LOAD00000002.csv"


def test_reload_removes_rows_that_vanished(zone):
    name = zone.new("dms_csv")
    old = {LOAD: "1,a\n2,a\n", SECOND_LOAD: "3,a\n", "20290102-010000000.csv": "U,1,stale\nI,4,a\nI,x,bad\n"}
    zone.put(name, old, modified=100)
    zone.land(name, ok=False)
    zone.put(name, {"20290102-020000000.csv": "U,2,during\n"}, modified=300)
    zone.land(name, ok=False)
    zone.put(name, {LOAD: "1,b\n2,b\n"}, modified=200)
    assert f"firn reload {name}" in zone.land(name, {"20290102-030000000.csv": "I,5,after\n"}, ok=False).error

    assert repair.reload(zone.api, zone.feeds[name]).ok
    expected = [(1, "b"), (2, "during"), (5, "after")]
    assert (zone.table(name), zone.rejected(name)) == (expected, [])
    assert not repair.reload(zone.api, zone.feeds[name]).committed
    assert "before the reload" in zone.land(name, {"20290102-000000000.csv": "I,6,late\n"}).describe()
    assert zone.table(name) == expected
    assert zone.heads(name)[-1]["epoch"] == 3

    repair.reload(zone.api, zone.feeds[name], since=datetime(2029, 1, 2, 2, 30), all_loads=True)
    assert zone.table(name) == [(1, "b"), (2, "b"), (3, "a"), (5, "after")]


def test_retract_is_for_good(zone):
    name, bad = zone.new("dms_csv"), "U,1,bad\nD,2,\nI,x,y\n"
    zone.land(name, {"1.csv": "I,1,a\nI,2,a\n", "it's/2.csv": bad}, ok=False)
    assert "Did you mean it's/2.csv" in repair.retract(zone.api, zone.feeds[name], "2.csv").error

    assert repair.retract(zone.api, zone.feeds[name], "it's/2.csv").removed == 2
    assert (zone.table(name), zone.rejected(name)) == ([(1, "a"), (2, "a")], [])
    assert zone.heads(name)[-1]["epoch"] == zone.heads(name)[-1]["batch"]
    assert not zone.land(name, {"it's/2.csv": bad}).files
    zone.land(name, {"it's/2.csv": "U,1,mended\n"})
    assert zone.table(name) == [(1, "mended"), (2, "a")]


def test_retract_a_range_of_time(zone):
    name, times = zone.new("dms_csv"), []
    for number in range(3):
        times.append(datetime.now(UTC))
        zone.land(name, {f"{number}.csv": f"I,{number},a\n"})
    assert "Retracted 1.csv." in repair.retract_landed(zone.api, zone.feeds[name], *times[1:]).notices
    zone.land(name)
    assert zone.table(name) == [(0, "a"), (2, "a")]


def test_retract_turns_away_a_file_that_cannot_land(zone):
    name = zone.new("parquet")
    zone.land(name, {"a.parquet": b"PAR1 and no more"}, ok=False)
    assert repair.retract(zone.api, zone.feeds[name], "a.parquet").ok
    assert zone.land(name).files == 0


RETRIED = {
    "dms_csv": "I,1,5\nU,1,five\nU,2,two\nU,2,2\nU,,3\n",
    "csv": "N;ID\n5;1\nfive;1\ntwo;2\n2;2\n3;\n",
    "json": lines(*({"id": id, "n": n} for id, n in [(1, 5), (1, "five"), (2, "two"), (2, 2), (None, 3)])),
    "parquet": parquet(id=[1, 1, 2, 2, None], n=["5", "five", "two", "2", "3"]),
}


@pytest.mark.parametrize("format", RETRIED)
def test_retried_records_take_their_place_in_source_order(zone, format):
    name = zone.new(format, "id int, n int")
    assert zone.land(name, {"a": RETRIED[format]}, ok=False).rejected == 3
    hopeless = zone.rejected(name)[-1]
    report = repair.retry(zone.api, zone.declare(name, format, "id int, n string"))
    assert (report.rows, report.rejected, report.error) == (2, 1, None)
    assert (zone.table(name), zone.rejected(name)) == ([(1, "five"), (2, "2")], [hopeless])


def test_threshold_and_discard(zone):
    name = zone.new("dms_csv", max_rejected="25%")
    report = zone.land(name, {"1.csv": "I,1,a\nI,x,a\n"}, ok=False)
    assert (report.rows, [doubt.kind for doubt in report.doubts]) == (1, ["rejected"])
    assert zone.land(name, {"2.csv": "I,2,a\nI,3,a\n"}).missing == 1
    assert repair.retry(zone.api, zone.feeds[name], discard=True).ok
    assert zone.rejected(name) == []


def test_erased_subject_stays_out(zone):
    name, mail = zone.new("dms_csv", "id int, mail string, n int", max_rejected=3), "ada@example.org"
    zone.land(
        name, {"1.csv": f"I,71,old@example.org,1\nU,71,{mail},2\nI,2,b,1\nI,x,{mail},1\nU,71,c,x\nI,y,d,1\n"}, ok=False
    )
    assert erase_from_feed(zone.api, zone.feeds[name], ["mail"], [[mail]], dry_run=True).rows == 2

    erased = erase_from_feed(zone.api, zone.feeds[name], ["mail"], [[mail]])
    assert (erased.rows, erased.rejected, erased.keys) == (2, 2, ((71,),))
    zone.land(name, {"0.csv": f'I,71,e,1\nI,8,{mail},1\nI,9,{mail},x\nI,10,"{mail}\nI,3,f,1\n'}, ok=False)

    assert zone.table(name) == [(2, "b", 1), (3, "f", 1)]
    # The record with the open quote may be anyone's, so it is rejected without its text.
    assert [text for _, _, text, _ in zone.rejected(name)] == ["", "I,y,d,1"]
    assert "example.org" not in json.dumps(zone.log(name), default=str)
    assert zone.heads(name)[-1]["epoch"] == 3


def test_erasure_needs_its_secret_ever_after(zone, monkeypatch):
    name = zone.new("dms_csv")
    monkeypatch.setenv("FIRN_ERASE_SECRET", "hush-hush")
    erase_from_feed(zone.api, zone.feeds[name], ["id"], [["1"]])
    monkeypatch.delenv("FIRN_ERASE_SECRET")
    assert "FIRN_ERASE_SECRET" in zone.land(name, {"1.csv": "I,1,a\nI,2,b\n"}, ok=False).error
    monkeypatch.setenv("FIRN_ERASE_SECRET", "hush-hush")
    zone.land(name)
    assert zone.table(name) == [(2, "b")]
    assert "hush" not in str(zone.log(name))
