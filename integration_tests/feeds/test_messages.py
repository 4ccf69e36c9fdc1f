"""Debezium, DMS's messages and plain files, landed through Spark."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest
from feeds.zone import Case, check, play
from unit.feeds.reading import lines, parquet

TOAST = "__debezium_unavailable_value"


def pg(lsn, op, after=None, before=None, table="items"):
    source = {"connector": "postgresql", "table": table, "lsn": lsn, "ts_ms": 1862006400000}
    return {"op": op, "before": before, "after": after, "source": source}


def mysql(file, pos, v):
    return {"op": "u", "after": {"id": 3, "v": v}, "source": {"connector": "mysql", "file": file, "pos": pos, "row": 0}}


def mssql(change, v):
    source = {"commit_lsn": "00000031:00000c18:001f", "change_lsn": f"00000031:00000c18:{change}", "event_serial_no": 1}
    return {"op": "u", "after": {"id": 3, "v": v}, "source": source}


def dms(operation, data, second, table="shops", before=None, **metadata):
    named = {"record-type": "data", "operation": operation, "schema-name": "app", "table-name": table}
    stamp = {"timestamp": f"2029-01-02T03:04:{second:02}.000000Z"}
    return {"data": data, "metadata": named | stamp | metadata} | ({"was": before} if before else {})


def committed(position):
    return {"commit-timestamp": "2029-01-02T03:00:00Z", "stream-position": f"00000001/{position}.1.00000001/{position}"}


CASES = {
    "binlog": Case(
        "debezium",
        [{"x.json": lines(mysql("b.10", 8, "last"), mysql("b.9", 1200, "b"), mysql("b.9", 77, "a"))}],
        [(3, "last")],
    ),
    "one_commit": Case("debezium", [{"x.json": lines(mssql("001a", "last"), mssql("0009", "first"))}], [(3, "last")]),
    "tombstone_and_new_key": Case(
        "debezium",
        [
            {
                "x.json": lines(
                    pg(1, "r", {"id": 1, "v": "a"}),
                    pg(2, "d", before={"id": 1}),
                    None,
                    pg(3, "c", {"id": 1, "v": "again"}),
                    pg(1, "r", {"id": 2, "v": "b"}),
                    pg(4, "u", {"id": 5, "v": "moved"}, {"id": 2}),
                )
            }
        ],
        [(1, "again"), (5, "moved")],
    ),
    "toast_before_its_value": Case(
        "debezium",
        [
            {"a.json": lines(pg(30, "u", {"id": 1, "fee": "/wY=", "doc": TOAST}))},
            {"b.json": lines(pg(20, "u", {"id": 1, "doc": "second"}), pg(10, "c", {"id": 1, "doc": "first"}))},
        ],
        [(1, Decimal("-2.50"), "second")],
        "id int, fee decimal(6,2), doc string",
    ),
    "toast_follows_its_row_to_a_new_key": Case(
        "debezium",
        [
            {
                "a.json": lines(
                    pg(10, "c", {"id": 1, "v": "kept"}),
                    pg(30, "c", {"id": 2, "v": TOAST}),
                    pg(30, "d", before={"id": 1}),
                )
            }
        ],
        [(2, "kept")],
    ),
    "truncated": Case(
        "debezium",
        [
            {"a.json": lines(pg(1, "r", {"id": 1, "v": "a"}), pg(9, "c", {"id": 9, "v": "after"}))},
            {"b.json": lines(pg(5, "t"), pg(4, "c", {"id": 4, "v": "before"}))},
        ],
        [(9, "after")],
    ),
    "flattened": Case(
        "debezium",
        [
            {
                "a.json": lines(
                    {"id": 1, "v": "new", "__op": "u", "__lsn": 20, "__deleted": "false"},
                    {"id": 2, "v": "a", "__lsn": 21, "__deleted": "true"},
                    {"id": 1, "v": "old", "__op": "c", "__lsn": 10, "__deleted": "false"},
                    {"id": 2, "v": "a", "__op": "c", "__lsn": 11, "__deleted": "false"},
                )
            }
        ],
        [(1, "new")],
    ),
    "shops": Case(
        "dms_json",
        [
            {
                "a.json": lines(
                    {"control": {}, "metadata": {"record-type": "control", "operation": "create-table"}},
                    dms("update", {"id": 1}, 1, **committed("00000F00")),
                    dms("update", {"id": 1, "v": "sent again"}, 9, **committed("000000FF")),
                    dms("load", {"id": 1, "v": "a"}, 30),
                    dms("load", {"id": 2, "v": "a"}, 30),
                    dms("update", {"id": 3, "v": "moved"}, 5, before={"id": 2}),
                    dms("insert", {"id": 8, "weight": 4}, 5, table="parcels"),
                    dms("insert", {"status": 1}, 5, table="awsdms_status"),
                )
            }
        ],
        [(1, None), (3, "moved")],
    ),
    "events": Case(
        "json",
        [{"part-1": '{"who":"k","n":2}{"who":"k","n":2}', "_SUCCESS": "x", "part-2.tmp": "{", ".part-1.crc": "x"}],
        [("k", 2), ("k", 2)],
        "who string, n int",
        meta={"key": None},
    ),
    "upserts": Case(
        "csv",
        [{"b [final] é.csv": "id;v;n\n1;new;-1,5\n2;new;10\n"}, {"z/c.csv": "id,v,n\n1,old,-2\n2,old,9.75\n3,only,\n"}],
        [(1, "new", Decimal("-1.50")), (2, "new", Decimal(10)), (3, "only", None)],
        "id int, v string, n decimal(4,2)",
        meta={"order_by": "n"},
    ),
    "nested": Case(
        "parquet",
        [{"a.parquet": parquet(id=[1], v=[{"tags": ["a"], "size": 2}])}],
        [(1, {"size": 2, "tags": ["a"]})],
        "id int, v struct<size:int,tags:array<string>>",
    ),
}


@pytest.fixture(scope="module")
def played(zone):
    return play(zone, CASES)


@pytest.mark.parametrize("name", CASES)
def test_table_equals_source(zone, played, name):
    check(zone, name, CASES[name], played[name])


@pytest.mark.long
def test_toast_follows_its_row_through_two_new_keys_and_takes_a_late_value(zone):
    case = Case(
        "debezium",
        [
            {
                "a.json": lines(
                    pg(10, "c", {"id": 1, "a": "first", "b": "kept"}),
                    pg(30, "c", {"id": 2, "a": TOAST, "b": TOAST}),
                    pg(30, "d", before={"id": 1}),
                    pg(40, "u", {"id": 3, "a": TOAST, "b": TOAST}, {"id": 2}),
                )
            },
            {"b.json": lines(pg(20, "u", {"id": 1, "a": "late", "b": TOAST}))},
        ],
        [(3, "late", "kept")],
        "id int, a string, b string",
    )
    check(zone, "moved_twice", case, play(zone, {"moved_twice": case})["moved_twice"])


def test_truncate_starts_an_epoch(zone, played):
    assert [(head["epoch"], head["truncated"]) for head in zone.heads("truncated")] == [(0, False), (2, True)]


def test_change_has_its_commit_time(zone, played):
    assert {row["_changed_at"] for row in zone.log("truncated") if row["id"]} == {datetime(2029, 1, 2, tzinfo=UTC)}


def test_mixed_tables_ask_which(zone):
    name = zone.new("debezium")
    report = zone.land(name, {"a": lines(pg(1, "c", {"id": 1}), pg(2, "c", {"id": 2}, table="other"))}, ok=False)
    assert "several tables (items, other)" in report.error
    zone.declare(name, "debezium", table="other")
    zone.land(name)
    assert zone.table(name) == [(2, None)]


def test_table_that_is_not_there_is_no_silent_loss(zone):
    in_transactions, mistyped = zone.new("dms_csv"), zone.new("debezium", table="itmes")
    report = zone.land(in_transactions, {"CDC_TXN-20290102030405000.csv": "I,items,shop,1,a\n"}, ok=False)
    assert (report.committed, "only shop.items" in report.error) == (False, True)
    assert "There are: items." in zone.land(mistyped, {"a": lines(pg(1, "c", {"id": 1}))}).describe()
