"""The JSON readers: layouts of text, Debezium's forms and types, and DMS's messages."""

import json
from datetime import date, datetime
from decimal import Decimal

import pytest
from unit.feeds.reading import lines, read

from firn.feeds.formats.decoding import json_items

TWO = [{"id": 1, "v": "}{"}, {"id": 2, "v": "é"}]
LAYOUTS = {
    "lines": lines(*TWO),
    "side_by_side": lines(*TWO).replace("\n", ""),
    "array": json.dumps(TWO),
    "indented_array": json.dumps(TWO, indent=2).replace("\n", "\r\n"),
    "indented": "\n".join(json.dumps(each, indent=4) for each in TWO),
    "utf16": json.dumps(TWO, ensure_ascii=False).encode("utf-16"),
    "marked": "\ufeff// export\n\n" + lines(*TWO).replace('"id"', '"ID"', 1),
}


@pytest.mark.parametrize("block", [5, 1 << 20])
@pytest.mark.parametrize("name", LAYOUTS)
def test_any_layout(monkeypatch, name, block):
    monkeypatch.setattr(json_items, "BLOCK_CHARS", block)
    found = read("json", LAYOUTS[name])
    assert (found.rows, found.rejects) == ([(1, "}{"), (2, "é")], [])


@pytest.mark.parametrize(
    ("broken", "reason"),
    [
        ('{"id": 2, "v":', "not valid JSON"),
        ('{"id": 2, "v": "open', "not valid JSON"),
        ('{\n  "id": 2,\n  "v": {"id": 9},,\n  "w": 1\n}', "not valid JSON"),
        ('{"id": 2, "id": 3}', "same key twice"),
        ('{"id": 2, "v": "\\ud800"}', "not a valid string"),
        ('{"id": 2, "v": ' + "[" * 100 + "]" * 100 + "}", "limit of 64 levels"),
        ('{"id": 2, "v": ' + "[" * 100_000, "limit of 64 levels"),
        ('{"id": ' + "9" * 5000 + "}", "not valid JSON"),
        ('{"items": [{"id": 2}]}', "none of the feed's columns"),
        ("2029-01-02 ERROR connection lost", "not valid JSON"),
        ("[oops", "not valid JSON"),
        ("7", "not a JSON object"),
    ],
    ids=lambda value: value[:25],
)
def test_broken_value_costs_only_itself(broken, reason):
    found = read("json", f'{{"id": 1}}\n{broken}\n{{"id": 3}}\n')
    assert found.rows == [(1, None), (3, None)]
    [(line, text, why)] = found.rejects
    assert (line, text) == (2, broken)
    assert reason in why


def test_new_fields_become_columns():
    records = ({"id": 1, "n": 1, "_op": True, "s": {"a": 1}}, {"id": 2, "n": 1.5, "s": {"a": 1, "b": "x"}})
    found = read("json", lines(*records), "id int, s struct<a:int>")
    assert found.columns == ["id", "s", "n", "source_op"]
    assert found.rows == [(1, {"a": 1, "b": None}, 1.0, True), (2, {"a": 1, "b": "x"}, 1.5, None)]


def test_object_keyed_by_ids_is_kept_as_json():
    found = read("json", lines(*({"id": n, "seen": {f"user{n}": n}} for n in range(300))))
    assert found.rows[7] == (7, None, '{"user7":7}')


def change(v, op="u", **source):
    return {"op": op, "after": {"id": 1, "v": v}, "source": source}


def sqlserver(commit, change=None, serial=None):
    padded = {"commit_lsn": commit, "change_lsn": change}
    return {name: lsn and f"0000002a:0000{lsn}:0001" for name, lsn in padded.items()} | {"event_serial_no": serial}


RISING = {
    "postgresql": [
        {"lsn": 9},
        {"lsn": 100, "sequence": '[null,"100"]'},
        {"lsn": 98, "sequence": '["120","98"]'},
        {"lsn": 2**63 + 1},
    ],
    "mysql": [
        {"file": "bin.000009", "pos": 70, "row": 0},
        {"file": "bin.000009", "pos": 300, "row": 9},
        {"file": "bin.000009", "pos": 300, "row": 10},
        {"file": "bin.999999", "pos": 4},
        {"file": "bin.1000000", "pos": 4},
    ],
    "sqlserver": [
        sqlserver("0aff"),
        sqlserver("0aff", "0a01", 1),
        sqlserver("0aff", "0a01", 2),
        sqlserver("0b00", "0900"),
    ],
    "oracle": [
        {"scn": "99"},
        {"scn": "98", "commit_scn": "100", "txSeq": 2},
        {"scn": "98", "commit_scn": "100", "txSeq": 10},
        {"scn": "97", "commit_scn": "1000", "rs_id": "0x0001f2.0000a1b2.0010", "ssn": 0},
    ],
}


@pytest.mark.parametrize("connector", RISING)
def test_log_positions_rise(connector):
    found = read("debezium", lines(*(change("x", connector=connector, **source) for source in RISING[connector])))
    positions = [record["_position"] + "!" for record in found.changes]
    assert len(positions) == len(RISING[connector])
    assert positions == sorted(set(positions))


@pytest.mark.parametrize(
    ("type", "field", "sent", "value"),
    [
        ("date", {"name": "io.debezium.time.Date"}, -1, date(1969, 12, 31)),
        ("timestamp", {"name": "io.debezium.time.Timestamp"}, 1500, datetime(1970, 1, 1, 0, 0, 1, 500000)),
        ("timestamp", {"name": "io.debezium.time.MicroTimestamp"}, 1500, datetime(1970, 1, 1, 0, 0, 0, 1500)),
        ("timestamp", {"name": "io.debezium.time.NanoTimestamp"}, 2000, datetime(1970, 1, 1, 0, 0, 0, 2)),
        ("timestamp", {"name": "io.debezium.time.MicroTimestamp"}, 9223372036825200000, datetime.max),
        (
            "timestamp",
            {"name": "io.debezium.time.ZonedTimestamp"},
            "2029-01-02T03:00:00+02:00",
            datetime(2029, 1, 2, 1),
        ),
        ("string", {"name": "io.debezium.time.MicroTime"}, 3_723_500_000, "01:02:03.5"),
        ("decimal(9,4)", {"name": "x.Decimal", "parameters": {"scale": "2"}}, "/wY=", Decimal("-2.5")),
        ("decimal(9,4)", {"name": "x.VariableScaleDecimal"}, {"scale": 2, "value": "AIA="}, Decimal("1.28")),
        ("array<date>", {"items": {"name": "io.debezium.time.Date"}}, [1], [date(1970, 1, 2)]),
        ("decimal(6,2)", None, "B88=", Decimal("19.99")),
        ("decimal(6,2)", None, "-19.99", Decimal("-19.99")),
        ("decimal(6,2)", None, 19.99, Decimal("19.99")),
        ("decimal(6,2)", None, {"scale": 1, "value": "AQ=="}, Decimal("0.1")),
        ("date", None, 21551, date(2029, 1, 2)),
        ("date", None, "2029-01-02Z", date(2029, 1, 2)),
        ("timestamp", None, 1862006400000, datetime(2029, 1, 2)),
        ("timestamp", None, 1862006400000001, datetime(2029, 1, 2, 0, 0, 0, 1)),
        ("binary", None, "AP8=", b"\0\xff"),
    ],
)
def test_debezium_types(type, field, sent, value):
    event = change(sent, lsn=1)
    if field:
        event = {"schema": {"fields": [{"field": "after", "fields": [{"field": "v", **field}]}]}, "payload": event}
    assert read("debezium", lines(event), f"id int, v {type}").rows == [(1, value)]


@pytest.mark.parametrize(
    ("type", "sent", "option", "value"),
    [
        ("timestamp", 86_400_000, {"epoch_unit": {"v": "ms"}}, datetime(1970, 1, 2)),
        ("decimal(9,0)", "1234", {"decimal_handling": "string"}, 1234),
    ],
)
def test_debezium_value_that_only_a_schema_explains(type, sent, option, value):
    text, columns = lines(change(sent, lsn=1)), f"id int, v {type}"
    assert next(iter(option)) in read("debezium", text, columns).rejects[0][2]
    assert read("debezium", text, columns, **option).rows == [(1, value)]


def test_unchanged_values_of_every_type():
    marker = "__debezium_unavailable_value"
    row = {
        "id": 1,
        "a": marker,
        "b": "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==",
        "c": [marker],
        "d": list(marker.encode()),
    }
    columns = "id int, a string, b binary, c array<string>, d array<int>"
    [record] = read("debezium", lines({"op": "u", "before": {"a": "known"}, "after": row}), columns).changes
    assert (record["a"], record["b"], record["_unchanged"]) == ("known", None, ["b", "c", "d"])


def test_truncate_beside_a_key_change():
    moved = {"op": "u", "before": {"id": 1}, "after": {"id": 2}}
    found = read("debezium", lines({"op": "t", "source": {"lsn": 1}}, moved))
    assert [(each["_op"], each["id"]) for each in found.records] == [("D", 1), ("truncate", None), ("I", 2)]


def test_messages_about_no_row_are_skipped():
    found = read(
        "debezium",
        lines(
            None,
            {"schema": None, "payload": None},
            {"op": "m", "source": {"lsn": 3}, "message": {"prefix": "p"}},
            {"source": {}, "ddl": "alter table t"},
            {"status": "END", "id": "7:88", "event_count": 2},
            {"ts_ms": 5},
            change("other table", table="lines", lsn=4),
            change("mine", table="orders", lsn=5),
        ),
        table="orders",
    )
    assert (found.rows, found.rejects) == ([(1, "mine")], [])
