"""DMS's files on S3, landed through Spark."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from feeds.zone import Case, check, play
from unit.feeds.reading import parquet

from firn.lake.feed_log import LOG_COLUMNS

EARLY, MIDDLE, LATE = "20290102-080000000", "20290102-081500000", "20290102-093000000"
STAMPED = "id int, v string, at timestamp"


def at(hour):
    return datetime(2029, 1, 2, hour)


CASES = {
    "ties_keep_file_order": Case(
        "dms_csv",
        [{f"{EARLY}.csv": "U,4,m,2029-01-02 07:00:00\nU,4,z,2029-01-02 07:00:00\nU,4,b,2029-01-02 07:00:00\n"}],
        [(4, "b", at(7))],
        STAMPED,
        meta={"order_by": "at"},
    ),
    "delete_with_no_order_value": Case(
        "dms_csv",
        [
            {f"{MIDDLE}.csv": "U,1,a,2029-01-02 03:00:00\nD,1,,\nD,2,,\nD,3,,\nI,3,back,2029-01-02 06:00:00\n"},
            {f"{EARLY}.csv": "I,2,late,2029-01-02 04:00:00\nI,3,late,2029-01-02 05:00:00\n"},
        ],
        [(3, "back", at(6))],
        STAMPED,
        meta={"order_by": "at"},
    ),
    "born_and_gone_in_one_file": Case("dms_csv", [{f"{EARLY}.csv": "I,1,x\nD,1,x\nD,50,\nI,2,y\n"}], [(2, "y")]),
    "late_load_and_late_changes_lose": Case(
        "dms_csv",
        [
            {},
            {f"2029/01/01/{LATE}.csv.gz": "U,1,newest\nD,3,\n"},
            {
                "LOAD00000001.csv": "1,loaded\n2,loaded\n",
                "part_a/SEGMENT2_LOAD0000000A.csv": "I,3,loaded\nI,4,loaded\n",
                f"2029/01/02/{EARLY}0.csv": "U,1,older\nU,3,older\nU,4,changed\n",
            },
        ],
        [(1, "newest"), (2, "loaded"), (4, "changed")],
    ),
    "quotes": Case(
        "dms_csv",
        [{f"{EARLY}.csv": 'I,1,"a,\n""b"" d:\\"\nI,2,""\nI,3,\nI,4,NULL\n'}],
        [(1, 'a,\n"b" d:\\'), (2, ""), (3, None), (4, "NULL")],
    ),
    "bad_records": Case(
        "dms_csv",
        [{f"{EARLY}.csv": "I,1,3\nI,2,three\nQ,3,3\nI,,3\nI,5,3,3\nI,6,3.5\nI,7,4\n"}],
        [(1, 3), (7, 4)],
        "id int, units int",
        rejected=5,
    ),
    "composite_key": Case(
        "dms_csv",
        [
            {
                "LOAD00000001.csv": "4,56,0.30,1987-06-05\n45,6,-9999999999999999.99,2029-02-28\n",
                f"{EARLY}.csv": "U,4,56,,\n",
            }
        ],
        [(4, "56", None, None), (45, "6", Decimal("-9999999999999999.99"), date(2029, 2, 28))],
        "a bigint, b string, amount decimal(18,2), day date",
        meta={"key": "a,b"},
    ),
    "key_change_and_unlogged_column": Case(
        "dms_csv",
        [{"LOAD00000001.csv": "id,v\n1,a\n2,b\n", f"{EARLY}.csv": "Op,id,v,BI_id\nU,9,moved,1\nU,2,?,2\n"}],
        [(9, "moved"), (2, "b")],
        meta={"unchanged_value": "?"},
    ),
    "orders": Case(
        "dms_csv",
        [
            {
                "shop/orders/LOAD00000001.csv": "1,a\n2,a\n",
                "shop/lines/LOAD00000001.csv": "1,1,1,1\n",
                "txn/CDC_TXN-20290102080000000.csv": "U,orders,shop,1,b\nI,lines,shop,7,7,7,7\nD,orders,shop,2,\n",
            }
        ],
        [(1, "b")],
    ),
    "parquet_with_and_without_op": Case(
        "dms_parquet",
        [
            {
                "LOAD00000001.parquet": parquet(id=[1, 2], v=["a", "a"], at=["2029-01-02 09:00:00.000000"] * 2),
                f"{EARLY}.parquet": parquet(
                    Op=["U", "D"],
                    at=pa.array([at(7), at(8)], pa.timestamp("ms")),
                    ID=pa.array([1, 2], pa.int16()),
                    v=["b", None],
                ),
            }
        ],
        [(1, "b", at(7))],
        STAMPED,
    ),
    "parquet_with_bad_rows": Case(
        "dms_parquet",
        [{f"{EARLY}.parquet.gz": parquet(Op=["I", "I", "?", "I"], id=[1, None, 3, 2**40], v=list("abcd"))}],
        [(1, "a")],
        rejected=3,
    ),
}


@pytest.fixture(scope="module")
def played(zone):
    return play(zone, CASES)


@pytest.mark.parametrize("name", CASES)
def test_table_equals_source(zone, played, name):
    check(zone, name, CASES[name], played[name])


def test_rejected_records_say_where_and_why(zone, played):
    found = zone.rejected("bad_records")
    assert found[0] == (f"{EARLY}.csv", 2, "I,2,three", 'units: "three" is not a number')
    assert [reason for *_, reason in found[1:]] == [
        "the operation is 'Q', not I, U or D",
        "id: is null or missing, and is in the key",
        "has 4 fields, not 3",
        'units: "3.5" would be rounded as int',
    ]


def test_log_keeps_its_contract(zone, played):
    name = "late_load_and_late_changes_lose"
    log, heads = zone.log(name), zone.heads(name)
    changes = [row for row in log if row["_kind"] == "change"]
    snapshots = zone.lake.sql(f"select summary['firn.feed'] from {{raw}}.{name}.snapshots order by committed_at")

    assert list(log[0]) == ["id", "v", *LOG_COLUMNS]
    assert [json.loads(row[0]) for row in snapshots.collect()] == heads
    assert [(head["batch"], head["epoch"], head["rows"]) for head in heads] == [(1, 0, 2), (2, 0, 7)]
    assert heads[1]["low"] == min(row["_order"] for row in changes if row["_batch"] == 2)
    assert heads[1]["high"] == heads[0]["high"] == max(row["_order"] for row in changes)
    assert heads[1]["columns"] == [["id", "int"], ["v", "string"]]
    assert {row["v"]: row["_changed_at"] for row in changes if row["id"] == 1} == {
        "loaded": None,
        "older": datetime(2029, 1, 2, 8, tzinfo=UTC),
        "newest": datetime(2029, 1, 2, 9, 30, tzinfo=UTC),
    }
    assert zone.heads("key_change_and_unlogged_column")[0]["unchanged"] == ["v"]


def test_nothing_new_commits_nothing(zone, played):
    assert not any(report.committed or report.error for report in zone.ingest(*CASES).values())
