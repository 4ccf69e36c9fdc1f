"""Debezium's events of MongoDB."""

import json
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from unit.feeds.reading import declare, lines, read

from firn.feeds.formats.registry import reader_of
from firn.feeds.records.spec import ReadSpec
from firn.feeds.rows import tasks

OID = "65a1b2c3d4e5f60718293a4b"
UUID = "00010203-0405-0607-0809-0a0b0c0d0e0f"


def event(op, after=None, before=None, second=1, ord=1, **changes):
    source = {"connector": "mongodb", "db": "d", "collection": "c", "ts_ms": 1862006400000 + second * 1000, "ord": ord}
    after, before = (each and json.dumps({"_id": {"$oid": OID}, **each}) for each in (after, before))
    return {"op": op, "after": after, "before": before, "source": source, "updateDescription": changes or None}


def of_file(*events, columns="_id string, v string"):
    return read("debezium", lines(*events), columns, key="_id")


@pytest.mark.parametrize(
    ("type", "sent", "value"),
    [
        ("bigint", {"$numberLong": "9007199254740993"}, 2**53 + 1),
        ("int", {"$numberInt": "-7"}, -7),
        ("decimal(22,2)", {"$numberDecimal": "12345678901234567890.25"}, Decimal("12345678901234567890.25")),
        ("decimal(9,0)", "1200", 1200),
        ("double", {"$numberDouble": "-Infinity"}, float("-inf")),
        ("timestamp", {"$date": 86_400_000}, datetime(1970, 1, 2)),
        ("timestamp", {"$date": {"$numberLong": "-1000"}}, datetime(1969, 12, 31, 23, 59, 59)),
        ("timestamp", {"$date": "2029-01-02T03:04:05.678+01:00"}, datetime(2029, 1, 2, 2, 4, 5, 678000)),
        ("binary", {"$binary": "AP8=", "$type": "00"}, b"\0\xff"),
        ("string", {"$binary": {"base64": "AAECAwQFBgcICQoLDA0ODw==", "subType": "04"}}, UUID),
        ("array<struct<n:bigint>>", [{"n": {"$numberLong": "5"}}], [{"n": 5}]),
        ("string", {"to": {"$oid": OID}}, f'{{"to":"{OID}"}}'),
    ],
)
def test_extended_json(type, sent, value):
    assert of_file(event("c", {"v": sent}), columns=f"_id string, v {type}").rows == [(OID, value)]


def test_fields_become_columns():
    [row] = of_file(event("r", {"at": {"$date": 0}, "n": {"$numberLong": "1"}}), columns="_id string").changes
    assert (row["at"], row["n"], row["_op"]) == (datetime(1970, 1, 1, tzinfo=UTC), 1, "L")


def test_order_is_by_time_and_then_ord():
    sent = [event("u", {"v": v}, second=second, ord=ord) for v, second, ord in (("c", 2, 1), ("b", 1, 16), ("a", 1, 9))]
    assert [each["v"] for each in sorted(of_file(*sent).changes, key=lambda each: each["_position"])] == ["a", "b", "c"]


def test_update_applies_to_its_pre_image():
    before = {"v": {"city": "Ghent", "zip": 9000}, "tags": ["a", "b", "c"], "gone": "x"}
    changes = {
        "updatedFields": json.dumps({"v.city": "Lyon", "tags.1": "z"}),
        "removedFields": ["gone", "v.zip"],
        "truncatedArrays": [{"field": "tags", "size": 1}],
    }
    found = of_file(
        event("u", None, before, **changes), columns="_id string, v string, tags array<string>, gone string"
    )
    assert found.rows == [(OID, '{"city":"Lyon"}', ["a", "z"], None)]


@pytest.mark.parametrize(
    "sent", [event("d"), event("u", updatedFields='{"v": "b"}'), event("u", updatedFields='{"v.a": 1}')]
)
def test_file_without_the_document_names_the_setting(sent):
    assert "capture.mode" in of_file(sent).rejects[0][2]


def test_delete_with_a_pre_image():
    found = of_file(event("d", None, {"v": "a"}))
    assert (found.ops, found.rows) == ("D", [(OID, "a")])


def test_topic_gives_the_id_in_its_keys():
    feed = declare("debezium", "_id string, v string, w string, x string", key="_id")
    key = json.dumps({"id": json.dumps({"$oid": OID})}).encode()
    sent = [event("u", updatedFields='{"v": "b"}', removedFields=["w"]), event("d", second=2), None]
    batches = [
        pa.record_batch(
            {"payload": pa.array([each and json.dumps(each).encode()], pa.binary()), "key": [key]}
            | {"origin": ["t/0"], "row": [at], "arrival": [f"{at}"]}
        )
        for at, each in enumerate(sent)
    ]
    rows = [
        row
        for batch in tasks.read_payloads(reader_of(feed), ReadSpec(feed, feed.columns), {}, iter, iter(batches))
        for row in batch.to_pylist()
    ]
    assert [(row["_op"], row["_id"], row["v"], row["_unchanged"]) for row in rows if row["_op"] != "note"] == [
        ("U", OID, "b", ["x"]),
        ("D", OID, None, None),
        ("D", OID, None, None),
    ]
