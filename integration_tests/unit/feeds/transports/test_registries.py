"""Messages whose schemas are in a registry, against stand-ins for Confluent's and Glue's."""

import io
import json
import subprocess
import sys
import zlib
from contextlib import closing
from decimal import Decimal
from functools import partial
from types import SimpleNamespace
from uuid import UUID

import boto3
import fastavro
import pyarrow as pa
import pytest
from feeds.kafka.cluster import Registry
from moto import mock_aws
from pyspark import cloudpickle
from unit.feeds.reading import declare

from firn.core.errors import Failure
from firn.feeds.executors import shipped
from firn.feeds.formats.decoding import avro, frames
from firn.feeds.formats.registry import reader_of
from firn.feeds.options import FeedOptions
from firn.feeds.records.spec import ReadSpec
from firn.feeds.rows import tasks
from firn.feeds.transports.kafka import headers, registry

LOGIN = "reader:word"
ROW = {"id": 1, "v": "a\n"}


def record(**fields):
    return {"type": "record", "name": "Row", "fields": [{"name": name, "type": kind} for name, kind in fields.items()]}


SCHEMA = record(id="int", v="string")


def encoded(schema, value):
    fastavro.schemaless_writer(body := io.BytesIO(), schema, value)
    return body.getvalue()


@pytest.fixture(scope="module")
def confluent():
    with closing(Registry(LOGIN)) as started:
        started.options = FeedOptions(schema_registry=started.url, schema_registry_login=LOGIN)
        yield started


def decoded(options, value, **given):
    message = SimpleNamespace(value=lambda: value, headers=lambda: list(given.items()) or None)
    payload = headers.framed(message, "value", options)
    schemas = registry.schemas_for(options, set(), {frames.frame_of(payload)})
    found = json.loads(avro.unframed(payload, schemas), parse_float=Decimal)
    return found.get("payload", found)


def test_confluent_s_ids_in_front_or_in_a_header(confluent):
    guid, body = confluent.guid(SCHEMA), encoded(SCHEMA, ROW)
    assert decoded(confluent.options, confluent.framed(SCHEMA, ROW)) == ROW
    assert decoded(confluent.options, guid + body) == ROW
    assert decoded(confluent.options, body, __value_schema_id=guid) == ROW
    assert decoded(FeedOptions(), json.dumps(ROW).encode(), __value_schema_id=guid) == ROW
    with pytest.raises(Failure, match="look like Avro"):
        decoded(FeedOptions(), body, __value_schema_id=guid)


@mock_aws
def test_glue_s_ids_with_and_without_compression():
    glue = boto3.client("glue", "eu-west-1")
    glue.create_registry(RegistryName="shop")
    made = glue.create_schema(
        RegistryId={"RegistryName": "shop"},
        SchemaName="rows",
        DataFormat="AVRO",
        Compatibility="NONE",
        SchemaDefinition=json.dumps(SCHEMA),
    )
    id, body, options = (
        UUID(made["SchemaVersionId"]).bytes,
        encoded(SCHEMA, ROW),
        FeedOptions(schema_registry="glue://eu-west-1"),
    )
    assert decoded(options, b"\3\0" + id + body) == decoded(options, b"\3\5" + id + zlib.compress(body)) == ROW
    with pytest.raises(Failure, match="Set the option schema_registry to glue://REGION"):
        decoded(FeedOptions(), b"\3\0" + id + body)
    with pytest.raises(Failure, match="has no schema 00000000-"):
        decoded(options, b"\3\0" + bytes(16) + body)


@pytest.mark.parametrize(
    ("front", "given"), [(b"", {"apicurio.value.globalId": (1).to_bytes(8)}), ((1).to_bytes(9), {})]
)
def test_apicurio_s_own_ids_stop_the_feed(confluent, front, given):
    with pytest.raises(Failure, match="as-confluent=true"):
        decoded(confluent.options, front + encoded(SCHEMA, ROW), **given)


@pytest.mark.parametrize(("scale", "expected"), [(-2, Decimal(-12300)), (7, Decimal("-0.0000123"))])
def test_a_scale_that_is_negative_or_above_the_precision(confluent, scale, expected):
    kind = {"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": scale}
    payload = confluent.id(record(n=kind)) + encoded(record(n="bytes"), {"n": (-123).to_bytes(1, signed=True)})
    assert decoded(confluent.options, payload) == {"n": expected}


def test_a_reference_is_found_among_deleted_schemas(confluent):
    def referring(subject):
        outer = record(inner="Inner", **{subject: "null"})
        return confluent.id(outer, references=[{"subject": subject, "version": 1}]) + encoded(SCHEMA, ROW)

    confluent.deleted["old"] = SCHEMA | {"name": "Inner"}
    assert decoded(confluent.options, referring("old")) == {"inner": ROW, "old": None}
    with pytest.raises(Failure, match="need version 1 of the subject purged"):
        decoded(confluent.options, referring("purged"))


def test_a_message_that_its_schema_does_not_fit_stays_as_it_is(confluent):
    whole = confluent.framed(SCHEMA, ROW)
    schemas = registry.schemas_of(confluent.options, [frames.frame_of(whole)])
    for damaged in (whole[:-1], whole + b"\0"):
        assert avro.unframed(damaged, schemas) == damaged


def test_a_rejected_message_stays_whole_until_a_retry_can_decode_it(confluent):
    def only(batches, op):
        [found] = [row for batch in batches for row in batch.to_pylist() if row["_op"] != "note"]
        assert found["_op"] == op
        return pa.RecordBatch.from_pylist([found])

    feed, payload = declare("debezium", path="kafka://broker:9092/t"), confluent.framed(SCHEMA, ROW)
    spec, sent = ReadSpec(feed, feed.columns), {"payload": [payload], "origin": ["t/0"], "row": [7], "arrival": ["a"]}
    rejected = only(tasks.read_payloads(reader_of(spec.feed), spec, {}, iter, [pa.record_batch(sent)]), "reject")
    rejected = only(tasks.read_rejected(reader_of(spec.feed), spec, {}, [rejected]), "reject")
    [named] = tasks.find_frames([rejected])
    schemas = registry.schemas_of(confluent.options, named["frame"].to_pylist())
    assert only(tasks.read_rejected(reader_of(spec.feed), spec, schemas, [rejected]), "U").select(
        ["id", "v"]
    ).to_pylist() == [ROW]


def test_an_executor_decodes_without_firn(confluent):
    payload = confluent.framed(SCHEMA, ROW)
    schemas = registry.schemas_of(confluent.options, [frames.frame_of(payload)])
    task = cloudpickle.dumps(shipped(partial(map, partial(avro.unframed, schemas=schemas))))
    script = f"""import pickle, sys
sys.modules['firn'] = None
[text] = pickle.load(sys.stdin.buffer)([{payload!r}])
print(text.decode())"""
    done = subprocess.run([sys.executable, "-c", script], input=task, capture_output=True, check=True)
    assert json.loads(done.stdout)["payload"] == ROW
