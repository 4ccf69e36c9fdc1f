"""`firn doctor --source-config`."""

import json
import re

import pytest
import yaml
from harness import REPOSITORY

S3 = {"BucketName": "b", "CsvNullValue": "__null__"}
KINESIS = dict.fromkeys(("IncludeNullAndEmpty", "IncludeTransactionDetails", "IncludeTableAlterOperations"), True)
IMAGES = {"BeforeImageSettings": {"EnableBeforeImage": True, "FieldName": "before"}}
POSTGRES = {
    "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
    "database.password": "hunter2",
    "skipped.operations": "none",
    "value.converter.replace.null.with.default": "false",
}
FLAT = {"transforms": "flat", "transforms.flat.type": "io.debezium.transforms.ExtractNewRecordState"}
FLAT_NEEDS = {"delete.tombstone.handling.mode": "rewrite", "add.fields": "lsn", "replace.null.with.default": False}
AVRO = {"value.converter": "io.confluent.connect.avro.AvroConverter"}
MONGODB = {
    "connector.class": "io.debezium.connector.mongodb.MongoDbConnector",
    "value.converter.replace.null.with.default": "false",
}
SINK = {
    "connector.class": "io.confluent.connect.s3.S3SinkConnector",
    "format.class": "io.confluent.connect.s3.format.json.JsonFormat",
    "behavior.on.null.values": "ignore",
}


def endpoint(engine, kind="TARGET", **settings):
    return {"Endpoints": [{"EndpointIdentifier": "lake", "EndpointType": kind, "EngineName": engine, **settings}]}


def task(settings, *rules, kind="full-load-and-cdc"):
    texts = {"ReplicationTaskSettings": json.dumps(settings), "TableMappings": json.dumps({"rules": rules})}
    return {"ReplicationTasks": [{"MigrationType": kind, **texts}]}


def faults(folder, text, code):
    folder.write("config", text)
    said = folder.firn("doctor --source-config config", code=code)
    assert "hunter2" not in said
    return re.findall(r"(?m)^FIX +(.*?):", said)


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (endpoint("s3", S3Settings=S3), []),
        (endpoint("s3", S3Settings={"BucketName": "b"}), ["CsvNullValue"]),
        (endpoint("s3", S3Settings={"DataFormat": "parquet"}), []),
        (S3 | {"Rfc4180": False, "DatePartitionTimezone": "Europe/Oslo"}, ["DatePartitionTimezone", "Rfc4180"]),
        (endpoint("s3", ExtraConnectionAttributes="csvNullValue=x;cdcInsertsOnly=y;"), ["CdcInsertsOnly"]),
        (endpoint("kinesis", KinesisSettings=KINESIS), []),
        (endpoint("kinesis", KinesisSettings=KINESIS | {"IncludeNullAndEmpty": False}), ["IncludeNullAndEmpty"]),
        (endpoint("postgres", "SOURCE", PostgreSQLSettings={"CaptureDdls": False}), ["CaptureDdls"]),
        (endpoint("redshift"), ["EngineName"]),
        (task(IMAGES), []),
        (task({}, {"rule-action": "add-before-image-columns"}), []),
        (task({}, kind="full-load"), ["MigrationType", "BeforeImageSettings"]),
        (IMAGES | {"TargetMetadata": {"SupportLobs": False}}, ["SupportLobs"]),
        (POSTGRES, []),
        ({"connector.class": POSTGRES["connector.class"]}, list(POSTGRES)[2:]),
        (POSTGRES | {"decimal.handling.mode": "double"}, ["decimal.handling.mode"]),
        (POSTGRES | {"connector.class": "MySqlConnector"}, ["bigint.unsigned.handling.mode"]),
        (POSTGRES | FLAT, [f"transforms.flat.{name}" for name in FLAT_NEEDS]),
        (POSTGRES | FLAT | {f"transforms.flat.{name}": value for name, value in FLAT_NEEDS.items()}, []),
        (POSTGRES | AVRO, ["value.converter.ignore.default.for.nullables"]),
        (POSTGRES | AVRO | {"value.converter.ignore.default.for.nullables": True}, []),
        (MONGODB, []),
        (MONGODB | {"capture.mode": "change_streams"}, ["capture.mode"]),
        (SINK, []),
        (SINK | {"store.kafka.keys": True, "errors.tolerance": "all"}, ["errors.tolerance"]),
        (SINK | {"format.class": "io.confluent.connect.s3.format.avro.AvroFormat"}, []),
        (SINK | {"format.class": "io.confluent.connect.s3.format.parquet.ParquetFormat"}, []),
        (SINK | {"format.class": "com.example.CsvFormat"}, ["format.class"]),
        (SINK | {"store.kafka.keys": True, "keys.format.class": "com.example.CsvFormat"}, ["keys.format.class"]),
    ],
)
def test_each_harmful_setting_is_named(folder, config, expected):
    assert faults(folder, json.dumps(config), code=int(bool(expected))) == expected


@pytest.mark.parametrize(
    "written",
    [
        lambda config: "\ufeff" + json.dumps({"name": "shop", "config": config}),
        lambda config: json.dumps({"shop": {"info": {"name": "shop", "config": config}}}),
        lambda config: json.dumps({"connectorName": "shop", "connectorConfiguration": config}),
        lambda config: "# a comment\r\n" + "".join(f"{name} = {value} \r\n" for name, value in config.items()),
        lambda config: "".join(f"debezium.source.{name}={value}\n" for name, value in config.items()),
        lambda config: yaml.safe_dump({"spec": {"class": config.pop("connector.class"), "config": config}}),
    ],
)
def test_a_connector_in_any_wrapping(folder, written):
    assert faults(folder, written(POSTGRES | {"skipped.operations": "d, t"}), code=1) == ["skipped.operations"]


def test_what_a_file_cannot_settle_is_noted_and_several_files_are_checked(folder):
    folder.write("a.json", json.dumps(endpoint("oracle", "SOURCE")))
    folder.write("b.json", json.dumps(S3 | {"CsvDelimiter": "|"}))
    maria = POSTGRES | {"connector.class": "MariaDbConnector", "bigint.unsigned.handling.mode": "precise"}
    server = POSTGRES | {"connector.class": "SqlServerConnector", "provide.transaction.metadata": True}
    folder.write("c.json", json.dumps([maria, server]))
    said = folder.firn("doctor --source-config a.json --source-config b.json --source-config c.json")
    for text in ("SUPPLEMENTAL LOG DATA (ALL)", "--option null_value=__null__", "--option 'delimiter=|'"):
        assert text in said
    assert "binlog_legacy_event_pos" in said and "END comes only with the next" in said


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "has no DMS"), ('{"a": 1}', "has no DMS"), ('{"a": ', "not valid JSON"), ("a: b: hunter2", "line 1")],
)
def test_another_file_is_refused(folder, text, message):
    folder.write("config", text)
    said = folder.firn("doctor --source-config config", code=2)
    assert message in said and "hunter2" not in said


def test_the_settings_in_the_manual_pass(folder):
    blocks = re.findall(r"(?s)```properties\n(.*?)```", (REPOSITORY / "docs/sources.md").read_text())
    assert [faults(folder, block, code=0) for block in blocks] == [[], []]
