"""What Kafka's S3 sinks write: Avro, Parquet, compressed JSON, and offsets in the names."""

import io
from datetime import date
from decimal import Decimal

import cramjam
import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fastavro.read import HEADER_SCHEMA
from unit.feeds.reading import lines, read

PRICE = {"type": "bytes", "logicalType": "decimal", "precision": 8, "scale": 2}
FIELDS = [
    {"name": "id", "type": "int"},
    {"name": "price", "type": ["null", PRICE]},
    {"name": "due", "type": ["null", {"type": "int", "connect.name": "io.debezium.time.Date"}]},
]
SOURCE = [{"name": "connector", "type": "string"}, {"name": "lsn", "type": "long"}]
ENVELOPE = {
    "type": "record",
    "name": "Envelope",
    "fields": [
        {"name": "before", "type": ["null", {"type": "record", "name": "Value", "fields": FIELDS}]},
        {"name": "after", "type": ["null", "Value"]},
        {"name": "source", "type": {"type": "record", "name": "Source", "fields": SOURCE}},
        {"name": "op", "type": "string"},
    ],
}
ROW, KEY = {"id": 1, "price": Decimal("-2.50"), "due": 3}, {"id": 2, "price": None, "due": None}
CHANGES = [
    {"before": None, "after": ROW, "source": {"connector": "postgresql", "lsn": 1}, "op": "c"},
    {"before": KEY, "after": None, "source": {"connector": "postgresql", "lsn": 2}, "op": "d"},
]
COLUMNS = "id int, price decimal(8,2), due date"


def avro(codec):
    fastavro.writer(file := io.BytesIO(), ENVELOPE, CHANGES, codec=codec)
    return file.getvalue()


def parquet():
    table = pa.Table.from_pylist(CHANGES).replace_schema_metadata({"parquet.avro.schema": lines(ENVELOPE)})
    pq.write_table(table, file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("content", [avro("null"), avro("snappy"), avro("zstandard"), parquet()], ids=len)
def test_an_envelope_in_avro_or_parquet(content):
    found = read("debezium", content, COLUMNS)
    assert (found.ops, found.rows) == ("ID", [(1, Decimal("-2.50"), date(1970, 1, 4)), (2, None, None)])
    assert read("debezium", content[:-20], COLUMNS).fault


def with_schema(schema):
    """An Avro file of one row whose `n` is the byte 123, under a schema that fastavro would not write."""
    plain = {"type": "record", "name": "Row", "fields": [FIELDS[0], {"name": "n", "type": "bytes"}]}
    fastavro.writer(file := io.BytesIO(), plain, [{"id": 1, "n": bytes([123])}])
    file.seek(0)
    header = fastavro.schemaless_reader(file, HEADER_SCHEMA)
    header["meta"]["avro.schema"] = lines(plain | {"fields": [FIELDS[0], {"name": "n", "type": schema}]}).encode()
    fastavro.schemaless_writer(head := io.BytesIO(), HEADER_SCHEMA, header)
    return head.getvalue() + file.read()


def test_a_negative_scale_is_read_and_a_broken_schema_is_not_taken_for_half_a_file():
    found = read("debezium", with_schema(PRICE | {"precision": 3, "scale": -2}), "id int")
    assert found.rows == [(1, Decimal(12300))]
    assert "its Avro schema is not valid" in read("debezium", with_schema("Unknown"), "id int").fault


def as_snappy_java(data):
    blocks = (bytes(cramjam.snappy.compress_raw(part)) for part in (data[:9], data[9:]))
    return b"\x82SNAPPY\x00" + (1).to_bytes(4) * 2 + b"".join(len(block).to_bytes(4) + block for block in blocks)


@pytest.mark.parametrize("compress", [cramjam.zstd.compress, cramjam.snappy.compress, as_snappy_java])
def test_a_compressed_file_whole_and_cut(compress):
    content = bytes(compress(lines(*({"id": id, "v": "a"} for id in range(50))).encode()))
    assert read("json", content).rows == [(id, "a") for id in range(50)]
    assert "ends early" in read("json", content[:-5]).fault
