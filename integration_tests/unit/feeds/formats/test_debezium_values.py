"""Values as Debezium spells them in each of its modes. The right ones are what the database held."""

from datetime import date, datetime
from decimal import Decimal

import pytest
from unit.feeds.reading import lines, read

from firn.feeds.formats.decoding import json_items

MARKER = "__debezium_unavailable_value"
TEXT, BYTES = {"type": "string"}, {"type": "bytes"}
UNSIGNED = {"type": "int64", "parameters": {"__debezium.source.column.type": "BIGINT UNSIGNED"}}
DAYS = {"name": "io.debezium.time.Date"}


def bits(length):
    return {"type": "bytes", "name": "io.debezium.data.Bits", "parameters": {"length": str(length)}}


def decimal(precision, scale):
    return {"name": "x.Decimal", "parameters": {"scale": str(scale), "connect.decimal.precision": str(precision)}}


def sent(type, field, value, **options):
    event = {"op": "u", "after": {"id": 1, "v": value}, "source": {"file": "b.1", "pos": 4}}
    if field:
        event = {"schema": {"fields": [{"field": "after", "fields": [{"field": "v", **field}]}]}, "payload": event}
    return read("debezium", lines(event), f"id int, v {type}", **options)


@pytest.mark.parametrize(
    ("type", "field", "value", "held"),
    [
        ("decimal(18,2)", TEXT, "1200", 1200),
        ("decimal(18,8)", TEXT, "1.5E-7", Decimal("0.00000015")),
        ("array<decimal(9,2)>", {"type": "array", "items": TEXT}, ["1200"], [1200]),
        ("decimal(6,2)", None, "1200", 1200),
        ("string", None, {"scale": 21, "value": "AQ=="}, "0.000000000000000000001"),
        ("binary", bits(16), "NBI=", b"\x12\x34"),
        ("binary", bits(16), "AQ==", b"\x00\x01"),
        ("int", bits(16), "NBI=", 0x1234),
        ("string", bits(6), "BQ==", "000101"),
        ("binary", BYTES, "abcd", b"i\xb7\x1d"),
        ("binary", TEXT, "00ff10", b"\x00\xff\x10"),
        ("binary", TEXT, "-__-", b"\xfb\xff\xfe"),
        ("decimal(20,0)", UNSIGNED, -1, 2**64 - 1),
        ("date", DAYS, -2147472692, date.max),
        ("date", None, -625821272, date.min),
        ("date", TEXT, "+292278994-08-16Z", date.max),
        ("timestamp", TEXT, "-infinity", datetime.min),
        ("timestamp", {"name": "org.apache.kafka.connect.data.Timestamp"}, 9223372036825200, datetime.max),
        ("timestamp", {"name": "x.MicroTimestamp"}, 253402214400000000, datetime(9999, 12, 31)),
    ],
)
def test_stated_spelling_is_used(type, field, value, held):
    assert sent(type, field, value).rows == [(1, held)]


@pytest.mark.parametrize(
    ("type", "field", "value", "option", "held"),
    [
        ("decimal(18,2)", None, "1200", {"decimal_handling": "string"}, 1200),
        ("binary", TEXT, "00ff10ab", {"binary_handling": "hex"}, b"\x00\xff\x10\xab"),
        ("binary", None, "abcd", {"binary_handling": "bytes"}, b"i\xb7\x1d"),
        ("decimal(20,0)", None, -2, {"unsigned": ["v"]}, 2**64 - 2),
        ("decimal(20,0)", None, -2, {"unsigned": []}, -2),
        ("timestamp", None, 253402214400000000, {"epoch_unit": "us"}, datetime(9999, 12, 31)),
        ("timestamp", None, 253370764800000, {"epoch_unit": "ms"}, datetime(9999, 1, 1)),
    ],
)
def test_two_readings_name_the_option(type, field, value, option, held):
    assert next(iter(option)) in sent(type, field, value).rejects[0][2]
    assert sent(type, field, value, **option).rows == [(1, held)]


@pytest.mark.parametrize(
    ("type", "placeholder"),
    [
        ("array<string>", ["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]),
        ("array<binary>", ["X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="]),
        ("binary", MARKER.encode().hex()),
        ("map<string,string>", {MARKER: MARKER}),
        ("string", f'{{"{MARKER}":"{MARKER}"}}'),
    ],
)
def test_placeholder_keeps_the_earlier_value(type, placeholder):
    assert [(each["v"], each["_unchanged"]) for each in sent(type, None, placeholder).changes] == [(None, ["v"])]


@pytest.mark.parametrize(
    ("type", "field", "value", "held"),
    [
        ("decimal(10,2)", decimal(12, 4), "MDk=", Decimal("1.2345")),
        ("int", {"type": "int64"}, 2**40, 2**40),
        ("date", {"name": "x.MicroTimestamp"}, 5, datetime(1970, 1, 1, 0, 0, 0, 5)),
    ],
)
def test_announced_widening_is_followed(type, field, value, held):
    assert sent(type, field, value).rows == [(1, held)]


def test_bits_without_a_schema():
    assert sent("int", None, "NBI=", bits="v:16").rows == [(1, 0x1234)]


def test_change_of_type_that_could_lose_values_is_not_followed():
    assert "is not a number" in sent("int", TEXT, "ten").rejects[0][2]


@pytest.mark.parametrize("added", [{"__op": "c"}, {}])
def test_columns_named_like_the_envelope(added):
    row = {"id": 1, "source": {"app": "web"}, "op": "m", "ddl": "drop table t"}
    found = read("debezium", lines(row | added), "id int, source string, op string, ddl string")
    assert found.rows == [(1, '{"app":"web"}', "m", "drop table t")]


def test_keys_with_punctuation_become_plain_fields():
    found = read("json", lines({"id": 1, "og:title": "a", "page": {"og:type": "b"}}), "id int")
    assert (found.columns, found.rows) == (["id", "og_title", "page"], [(1, "a", {"og_type": "b"})])


@pytest.mark.parametrize("size", [101, 150, 500])
def test_json_value_over_the_limit_is_refused(monkeypatch, size):
    monkeypatch.setattr(json_items, "BLOCK_CHARS", 80)
    monkeypatch.setattr(json_items, "MAX_RECORD_CHARS", 100)
    assert "line 2 is over the limit" in read("json", lines({"id": 1}, {"id": 2, "v": "x" * size}, {"id": 3})).fault
