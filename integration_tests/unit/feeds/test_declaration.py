"""A mistake in a declaration is named, with its fix, before anything is read."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from unit.feeds.reading import as_bytes, declare, lines, parquet

from firn.core.errors import FirnError
from firn.core.types import parse_columns
from firn.project.adding.sampling import infer


@pytest.mark.parametrize(
    ("format", "meta", "message"),
    [
        ("dms", {}, "Choose one of dms_csv"),
        ("csv", {"path": None}, "has no path"),
        ("csv", {"path": "landing/*.csv"}, "option `pattern`"),
        ("csv", {"path": "ftp://host/x"}, "Give a folder"),
        ("csv", {"path": "kinesis://orders"}, "a stream carries"),
        ("csv", {"key": ["number"]}, r"key names number, which is not among its columns \(id, v\)"),
        ("csv", {"delimeter": ";"}, "Did you mean delimiter"),
        ("csv", {"order-by": "id"}, "Did you mean order_by"),
        ("parquet", {"delimiter": ";"}, "delimiter is for dms_csv, csv, not for parquet"),
        ("json", {"start": "latest"}, "for a kafka:// or kinesis:// path"),
        ("csv", {"header": "maybe"}, "takes true or false"),
        ("csv", {"encoding": "rot13"}, "takes an encoding"),
        ("csv", {"timezone": "Mars/Olympus"}, "takes a time zone"),
        ("csv", {"max_rejected": "few"}, "a share such as"),
        ("csv", {"renamed": {"v": "w"}}, "still among the columns"),
        ("csv", {"renamed": {"u": "w"}}, "Declare w"),
        ("csv", {"key": None, "op_column": "op"}, "need a key"),
        ("csv", {"columns": "id int, ID int"}, "declared twice"),
        ("csv", {"columns": "id int, _op string"}, "Declare the column as source_op"),
        ("csv", {"columns": "id int, _pos int"}, "Declare the column as source_pos"),
        ("csv", {"columns": "id array<int>"}, "which is nested"),
        ("csv", {"columns": "id integr"}, "expected a type"),
        ("csv", {"columns": "id int, v decimal(40,2)"}, "1 to 38 digits"),
        ("csv", {"columns": "id int, v " + "array<" * 70 + "int" + ">" * 70}, "more than 64 levels"),
        ("csv", {"columns": "id int, v " + "array<" * 25 + "int" + ">" * 25}, "more than 24 levels"),
        ("csv", {"columns": "id int, " + ", ".join(f"c{n} int" for n in range(4096))}, "limit is 4,096"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_mistake_is_named(format, meta, message):
    with pytest.raises(FirnError, match=message):
        declare(format, **meta)


def test_options_from_the_command_line_get_their_types():
    feed = declare("csv", root=Path("/lake"), key="ID", header="False", delimiter="\\t", renamed="name:v", owner="me")
    assert feed.location == "/lake/landing/feed"
    assert feed.meta == {
        "format": "csv",
        "path": "landing/feed",
        "key": ["id"],
        "header": False,
        "delimiter": "\t",
        "renamed": {"name": "v"},
    }


def test_types_are_spelled_as_iceberg_keeps_them():
    assert parse_columns("a SMALLINT, `b c` varchar(9), d numeric(6, 2), e map<text, struct<x: long, `y z` real>>") == [
        ("a", "int"),
        ("b c", "string"),
        ("d", "decimal(6,2)"),
        ("e", "map<string,struct<x:bigint,`y z`:float>>"),
    ]


def test_checking_a_declaration_imports_nothing_heavy():
    code = "import sys, firn.feeds.feed; print([m for m in ('pyspark', 'dbt', 'pyarrow') if m in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def inferred(folder, format, files):
    for name, content in files.items():
        (folder / name).write_bytes(as_bytes(name, content))
    return infer(SimpleNamespace(root=folder), format, ".", {})


CONNECT_SCHEMA = {
    "fields": [
        {
            "field": "after",
            "fields": [
                {"field": "id", "type": "int32"},
                {"field": "born", "type": "int32", "name": "io.debezium.time.Date"},
                {
                    "field": "fee",
                    "name": "org.apache.kafka.connect.data.Decimal",
                    "parameters": {"scale": "3", "connect.decimal.precision": "9"},
                },
            ],
        }
    ]
}


@pytest.mark.parametrize(
    ("format", "files", "columns"),
    [
        (
            "csv",
            {
                "a.csv": "Sales\n\nOrder ID;Zip;Price;Sold;Paid\n"
                "1;01234;2,50;27.03.2029;TRUE\n2;99999;10,125;01.04.2029;\n"
            },
            "order_id bigint, zip string, price decimal(38,3), sold date, paid boolean",
        ),
        (
            "dms_csv",
            {"LOAD00000001.csv.gz": "id,at\n1,2029-01-02 03:04:05\n", "20290102-1.csv": "Op,id,at,BI_id\nU,1,,1\n"},
            "id bigint, at timestamp",
        ),
        ("dms_parquet", {"20290102-1.parquet": parquet(Op=["I"], id=[1], v=[1.5])}, "id bigint, v double"),
        (
            "json",
            {"a": lines({"id": 1, "n": None, "code": "7", "tags": [{"k": "a"}]}, {"id": 2, "tags": [{"w": 1.5}]})},
            "id bigint, n string, code string, tags array<struct<k:string,w:double>>",
        ),
        (
            "debezium",
            {"a": lines({"schema": CONNECT_SCHEMA, "payload": {"op": "c", "after": {"id": 1}}})},
            "id int, born date, fee decimal(9,3)",
        ),
    ],
)
def test_columns_are_read_from_the_files(tmp_path, format, files, columns):
    assert list(inferred(tmp_path, format, files).columns) == parse_columns(columns)


def test_dms_messages_tell_the_key(tmp_path):
    definition = {"columns": {"ID": {"type": "INT32"}, "fee": {"type": "NUMERIC", "precision": 7, "scale": 2}}}
    control = {"control": {"table-def": {**definition, "primary-key": ["ID"]}}, "metadata": {"record-type": "control"}}
    found = inferred(tmp_path, "dms_json", {"a.json": lines(control)})
    assert (found.columns, found.key) == ((("id", "int"), ("fee", "decimal(7,2)")), ("id",))


@pytest.mark.parametrize("files", [{}, {"20290102-1.csv": "I,x,y\n"}, {"LOAD00000001.csv": "1,a\n"}])
def test_files_without_names_ask_for_columns(tmp_path, files):
    with pytest.raises(FirnError, match="--columns"):
        inferred(tmp_path, "dms_csv", files)
