"""The CSV readers, on DMS's settings and on files as people save them."""

import gzip
import re
from datetime import date, datetime
from decimal import Decimal

import pytest
from unit.feeds.reading import read

from firn.feeds.formats.decoding import delimited

LOAD = "LOAD0000000F.csv"


@pytest.mark.parametrize(
    ("text", "settings", "ops", "rows"),
    [
        ("Op,v,ID\nU,a,1\n", {}, "U", [(1, "a")]),
        ("Op,id,v\nI,1,a\n", {"file": LOAD}, "L", [(1, "a")]),
        ("1,a\n2,I\n", {}, "II", [(1, "a"), (2, "I")]),
        ("I,a\nJ,b\n", {"file": LOAD, "columns": "id string, v string"}, "LL", [("I", "a"), ("J", "b")]),
        ("U,a\n", {"change_op": False, "columns": "id string, v string"}, "I", [("U", "a")]),
        ('U,1,NULL\nU,2,"NULL"\n', {"null_value": "NULL"}, "UU", [(1, None), (2, "NULL")]),
        ('U||1||a|b\n~U||2||"||~"~', {"delimiter": "||", "row_delimiter": "~"}, "UU", [(1, "a|b\n"), (2, "||~")]),
        ('U,1,"a\nU,2,b"\n', {"rfc4180": False}, "UU", [(1, '"a'), (2, 'b"')]),
        ('U,1,5" disk\r\nU,2,"a\r\nb"\r\n\r\nU,3, c ', {}, "UUU", [(1, '5" disk'), (2, "a\r\nb"), (3, " c ")]),
        ("U,2029-01-02 03:04:05.000000,1,a\n", {"timestamp_column": "ts"}, "U", [(1, "a")]),
        (
            "U,2,a,1\nU,3,b,\n",
            {"columns": "id int, v string, BI_id int"},
            "DIU",
            [(1, None, None), (2, "a", 1), (3, "b", None)],
        ),
        ("U,1\n", {"earlier_layouts": [["id"]]}, "U", [(1, None)]),
        ("Op,id,op\nD,1,x\n", {"columns": "id int, op string"}, "D", [(1, "x")]),
        ("\n", {}, "", []),
    ],
)
def test_dms_settings(text, settings, ops, rows):
    found = read("dms_csv", text, **settings)
    assert (found.rows, found.ops, found.rejects) == (rows, ops, [])


def test_broken_quote_costs_one_line():
    found = read(
        "dms_csv",
        b'I,1,"open\nI,2,b\nI,3,"c"\nI,4,"d"x\nI,5,caf\xe9\nI,6,"two\nlines"\nI,7,"open\nI,8,h\n',
        encoding="utf-8",
    )
    assert found.rows == [(2, "b"), (3, "c"), (6, "two\nlines"), (8, "h")]
    assert [reject[:2] for reject in found.rejects] == [
        (1, 'I,1,"open'),
        (4, 'I,4,"d"x'),
        (5, "I,5,caf\\xe9"),
        (8, 'I,7,"open'),
    ]


@pytest.mark.parametrize("block", [7, 16, 33])
def test_records_may_span_blocks(monkeypatch, block):
    monkeypatch.setattr(delimited, "BLOCK_CHARS", block)
    rows = [(n, f'line\n"{n}",\n' * (n % 3) + "x") for n in range(20)]
    text = "".join('I,{},"{}"\n'.format(n, v.replace('"', '""')) for n, v in rows)
    assert read("dms_csv", text).rows == rows


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("U,1,a,x\nU,2,b,y\n", "- {name: column_3, data_type: string}\nand add this under `meta`"),
        ("U,1,a,x\nU,2,b,y\n", "earlier_layouts: [[id, v]]"),
        ("U,1\nU,2\n", "earlier_layouts: [[id]]"),
    ],
)
def test_new_width_stops_the_feed(text, advice):
    found = read("dms_csv", text)
    assert found.stops_feed
    assert advice in found.fault


def test_operation_is_not_taken_for_a_key():
    assert read("dms_csv", "I,a\nI,b\n", "id string, v string", file=LOAD).stops_feed


@pytest.mark.parametrize(
    ("format", "content"),
    [
        ("dms_csv", "I,1,a\nI,2"),
        ("dms_csv", 'I,1,a\nI,2,"b\nc'),
        ("dms_csv", "I,1"),
        ("dms_csv", gzip.compress(b"I,1,a\n" * 100, mtime=0)[:-9]),
        ("csv", "id,v\n1,a\n2"),
        ("json", '{"id":1}\n{"id":2,"v":"b'),
        ("json", '[\n  {"id":1},\n'),
        ("json", '{\n  "id": 1,\n'),
        ("parquet", b"PAR1\x15\x04"),
    ],
)
def test_half_written_file_waits(format, content):
    found = read(format, content)
    assert "half-written" in found.fault
    assert not found.stops_feed


def test_record_over_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARS", 50)
    monkeypatch.setattr(delimited, "MAX_RECORD_CHARS", 100)
    assert "line 2 is over the limit" in read("dms_csv", "I,1,a\nI,2," + "b" * 500).fault


SALES = "id int, shop string, price decimal(8,2), sold date"
CLEAN = "id,shop,price,sold\n1,Café Süd,1234.50,2029-03-27\n2,Nord,-0.25,2029-04-05\n"
ROWS = [(1, "Café Süd", Decimal("1234.50"), date(2029, 3, 27)), (2, "Nord", Decimal("-0.25"), date(2029, 4, 5))]
SAVED = {
    "clean": CLEAN,
    "byte_order_mark": CLEAN.encode("utf-8-sig"),
    "utf16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n"),
    "utf16_without_a_mark": CLEAN.encode("utf-16-le"),
    "utf16_big_endian": CLEAN.encode("utf-16-be"),
    "utf32": CLEAN.encode("utf-32"),
    "old_mac": CLEAN.replace("\n", "\r"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " , "),
    "no_header": CLEAN.partition("\n")[2],
    "no_last_newline": CLEAN.rstrip(),
    "title": "Sales by shop, March\nExported,2029-04-06\n\n" + CLEAN,
    "empty_rows": CLEAN.replace("\n2", "\n\n  \n,,,\n2") + ",,,\n\n",
    "trailing_separator": CLEAN.replace("\n", ",\n"),
    "separator_hint": "sep=:\n" + CLEAN.replace(",", ":"),
    "joined_files": CLEAN.replace("\n2", "\nid,shop,price,sold\n2"),
    "header_spelling": '"Sold ",PRICE,Shop,ID\n2029-03-27,1234.5,Café Süd,1.0\n2029-04-05,-2.5E-1,Nord,2\n',
    "german": "id;shop;price;sold\n1;Café Süd;1.234,50;27.03.2029\n2;Nord;0,25-;05.04.2029\n",
    "american": 'id,shop,price,sold\n1,Café Süd,"1,234.50",3/27/2029\n2,Nord,(0.25),4/5/2029\n',
    "british": "id,shop,price,sold\n1,Café Süd,1234.50,27/03/2029\n2,Nord,\u22120.25,05/04/2029\n",
    "month_names": 'id,shop,price,sold\n1,Café Süd,1234.50,27-Mar-2029\n2,Nord,-0.25,"April 5, 2029"\n',
}


@pytest.mark.parametrize("name", SAVED)
def test_saved_file_reads_as_the_clean_one(name):
    found = read("csv", SAVED[name], SALES)
    assert (found.rows, found.rejects) == (ROWS, [])


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        ("Hämäläinen", "windows-1252"),
        ("Wałęsa", "windows-1250"),
        ("Gökçe Yıldız", "windows-1254"),  # noqa: RUF001
        ("Большой магазин", "windows-1251"),
    ],
)
@pytest.mark.parametrize(("format", "row"), [("csv", "1,{}"), ("dms_csv", "I,1,{}"), ("json", '{{"id":1,"v":"{}"}}')])
def test_file_that_is_not_unicode_waits_for_its_encoding(word, encoding, format, row):
    content = f"{row.format('a')}\n{row.format(word)}\n".encode(encoding)
    assert re.search(f"{re.escape(row.format(word))}' with [^;]*encoding={encoding}", read(format, content).fault)
    assert read(format, content, encoding=encoding).rows == [(1, "a"), (1, word)]


def test_other_encoding_is_found_far_into_a_file():
    assert "'1,Hämäläinen'" in read("csv", ("id,v\n" + "1,a\n" * 70_000 + "1,Hämäläinen\n").encode("cp1252")).fault


def test_line_with_a_hidden_column_is_not_shown():
    fault = read("csv", "id,v,who\n1,a,Hämäläinen\n".encode("cp1252"), ignore_columns="who").fault
    assert ("encoding=windows-1252" in fault, "inen" in fault) == (True, False)


def test_joined_files_each_have_a_mark_and_a_header():
    assert read("csv", '\ufeffid,v\n1,a\n\ufeff"ID","v"\n2,b\n').rows == [(1, "a"), (2, "b")]
    assert "line 3 is a second header" in read("csv", "id,v\n1,a\nv,id\nb,2\n").fault


@pytest.mark.parametrize("day", ["3/27/29", "27.03.29", "27-Mar-29"])
def test_year_of_two_digits_is_named(day):
    assert "year of two digits" in read("csv", f"id,v\n1,{day}\n", "id int, v date").rejects[0][2]


@pytest.mark.parametrize(
    ("type", "text", "option", "value"),
    [
        ("date", "04/05/2029", {"date_order": "mdy"}, date(2029, 4, 5)),
        ("timestamp", "04/05/2029 1:30 PM", {"date_order": "dmy"}, datetime(2029, 5, 4, 13, 30)),
        ("decimal(9,3)", "1.234", {"decimal_mark": ","}, 1234),
        ("decimal(9,3)", "1,234", {"decimal_mark": ","}, Decimal("1.234")),
    ],
)
def test_two_valid_readings_ask_for_the_option(type, text, option, value):
    content, columns = f"id;v\n1;{text}\n", f"id int, v {type}"
    assert text[:5] in read("csv", content, columns).fault
    assert next(iter(option)) in read("csv", content, columns).fault
    assert read("csv", content, columns, **option).rows == [(1, value)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("v,w,x\na,b,c\n", "no column id"),
        ("id,v,V\n1,a,b\n", "column v twice"),
        (b"PK\x03\x04....", "Excel"),
        (b"PAR1....", "Parquet"),
    ],
)
def test_file_that_cannot_be_read_says_why(content, cause):
    assert cause in read("csv", content, "id int, v string, w string").fault


def test_value_that_is_a_column_name_is_no_header():
    assert read("csv", "a,b\nc,v\nid,x\n", "id string, v string").rows == [("a", "b"), ("c", "v"), ("id", "x")]


def test_new_column_is_kept_and_op_column_deletes():
    found = read("csv", "id,Shelf No,action\n1,007,insert\n2,,DELETE\n3,,merge\n", op_column="action")
    assert (found.columns, found.rows, found.ops) == (
        ["id", "v", "shelf_no"],
        [(1, None, "007"), (2, None, None)],
        "ID",
    )
    assert "'merge'" in found.rejects[0][2]


def test_totals_row_is_kept_aside():
    found = read("csv", "id,v,n\nTotal,oil,1\nb,gas,2\nTotal,,3\n\n", "id string, v string, n int")
    assert (found.rows, [line for line, _, _ in found.rejects]) == ([("Total", "oil", 1), ("b", "gas", 2)], [4])
