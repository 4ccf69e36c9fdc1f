"""No value is rounded, shifted or swallowed: it is read exactly, or its record is rejected."""

import json
import math
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from unit.feeds.reading import parquet, read


def from_csv(type, text, **options):
    return read("dms_csv", f'I,1,"{text}"\n', f"id int, v {type}", **options)


@pytest.mark.parametrize(
    ("type", "text", "value"),
    [
        ("int", "-2147483648", -(2**31)),
        ("int", "+12.0", 12),
        ("bigint", "9223372036854775807", 2**63 - 1),
        ("bigint", "1.2345678901234567E+16", 12345678901234567),
        ("decimal(5,2)", "-.5", Decimal("-0.50")),
        ("decimal(5,2)", "999.990", Decimal("999.99")),
        ("decimal(38,0)", "9" * 38, Decimal("9" * 38)),
        ("decimal(2,2)", "0.07", Decimal("0.07")),
        ("double", "0.1", 0.1),
        ("double", "-Infinity", -math.inf),
        ("float", "0.5", 0.5),
        ("boolean", "T", True),
        ("boolean", "0", False),
        ("date", "0001-01-01", date(1, 1, 1)),
        ("date", "2028-02-29 00:00:00", date(2028, 2, 29)),
        ("timestamp", "1582-10-10 01:02:03.000004", datetime(1582, 10, 10, 1, 2, 3, 4)),
        ("timestamp", "2029-01-02T03:04:05.120000000+05:30", datetime(2029, 1, 1, 21, 34, 5, 120000)),
        ("timestamp_ntz", "2029-01-02 03:04:05", datetime(2029, 1, 2, 3, 4, 5)),
        ("binary", "00FF", b"\0\xff"),
        ("array<int>", "[1, null]", [1, None]),
        ("int", "NULL", None),
    ],
)
def test_value_is_exact(type, text, value):
    assert from_csv(type, text).rows == [(1, value)]


@pytest.mark.parametrize(
    ("type", "text", "reason"),
    [
        ("int", "2147483648", "out of range"),
        ("int", "0x10", "not a number"),
        ("int", "1_000", "not a number"),
        ("bigint", "1e9999", "out of range"),
        ("decimal(5,2)", "1.005", "would be rounded"),
        ("decimal(5,2)", "1,5", "not a number"),
        ("decimal(5,2)", "1000", "out of range"),
        ("decimal(5,2)", "NaN", "out of range"),
        ("double", "9007199254740993", "would be rounded"),
        ("double", "1e400", "out of range"),
        ("float", "16777217", "would be rounded"),
        ("boolean", "2", "not true or false"),
        ("date", "2029-02-29", "exists"),
        ("date", "0000-00-00", "exists"),
        ("date", "2029-01-02 03:00:00", "time of day"),
        ("date", "2029-01", "not a date"),
        ("timestamp", "2029-01-02 24:00:00", "exists"),
        ("timestamp", "2029-01-02 03:04:05.1234567", "cut_nanoseconds"),
        ("timestamp_ntz", "2029-01-02 03:04:05+01", "has an offset"),
        ("binary", "xyz", "hexadecimal"),
        ("array<int>", "[1.5]", "would be rounded"),
    ],
)
def test_value_that_does_not_fit_is_rejected(type, text, reason):
    found = from_csv(type, text)
    assert found.rows == []
    assert reason in found.rejects[0][2]


def test_options_for_timestamps():
    assert from_csv("timestamp", "2029-07-01 12:00:00", timezone="Europe/Oslo").rows == [(1, datetime(2029, 7, 1, 10))]
    cut = from_csv("timestamp", "2029-07-01 12:00:00.0000019", cut_nanoseconds=True)
    assert cut.rows == [(1, datetime(2029, 7, 1, 12, 0, 0, 1))]


def test_stand_ins_in_a_delete_do_not_reject_it():
    assert read("dms_csv", "D,1,0000-00-00\n", "id int, v date").ops == "D"


def test_json_keeps_digits_and_nesting():
    columns = "id int, fee decimal(20,2), raw string, v struct<at:date,tags:map<int,array<boolean>>>"
    text = '{"id":1,"fee":123456789012345678.91,"raw":{"a":[1.10,"é"]},"v":{"AT":"2029-01-02","tags":{"3":[true]}}}'
    nested = {"at": date(2029, 1, 2), "tags": [(3, [True])]}
    assert read("json", text, columns).rows == [(1, Decimal("123456789012345678.91"), '{"a":[1.10,"é"]}', nested)]


def test_parquet_values_are_checked_one_by_one():
    content = parquet(
        id=pa.array([1, 2, 3], pa.uint8()),
        fee=[0.25, 0.125, 0.5],
        at=pa.array([1000, 2000, 2001], pa.timestamp("ns")),
        v=pa.array(["a", "b", "c"]).dictionary_encode(),
    )
    found = read("parquet", content, "id int, fee decimal(4,2), at timestamp, v string")
    assert found.rows == [(1, Decimal("0.25"), datetime(1970, 1, 1, 0, 0, 0, 1), "a")]
    assert [(row, json.loads(text)["at"]) for row, text, _ in found.rejects] == [
        (2, "1970-01-01 00:00:00.000002"),
        (3, "1970-01-01 00:00:00.000002001"),
    ]
