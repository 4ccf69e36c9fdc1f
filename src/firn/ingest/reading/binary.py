"""Kafka Connect's Avro and Parquet, as the JSON with a schema block that its JSON converter would have written."""

from __future__ import annotations

import io
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import IO, Any

import pyarrow.parquet as pq

from firn.ingest.reading import json_text
from firn.ingest.reading.model import Unreadable, half_written

Schemas = Mapping[int, tuple[str, ...]]
"""By a registry's id: an Avro schema after those that it refers to, or nothing for JSON."""
AVRO, PARQUET = b"Obj\x01", b"PAR1"
_PRIMITIVES = {"int": "int32", "long": "int64", "enum": "string", "fixed": "bytes"}
_LOGICAL = {
    "decimal": "Decimal",
    "date": "Date",
    **dict.fromkeys(("timestamp-millis", "local-timestamp-millis"), "Timestamp"),
    **dict.fromkeys(("timestamp-micros", "local-timestamp-micros"), "MicroTimestamp"),
    "timestamp-nanos": "NanoTimestamp",
    "time-millis": "Time",
    "time-micros": "MicroTime",
}


def schema_id(payload: bytes) -> int:
    """-1 unless the message starts as a registry's clients write it."""
    return int.from_bytes(payload[1:5]) if payload[:1] == b"\0" and len(payload) > 4 else -1


def unframed(payload: bytes, schemas: Schemas) -> bytes:
    """What cannot be decoded stays as it is, and is rejected for not being JSON."""
    if (texts := schemas.get(schema_id(payload))) is None:
        return payload
    if not texts:
        return payload[5:]
    from fastavro import schemaless_reader

    parsed, block = _parsed(texts)
    with suppress(ValueError, EOFError, IndexError, OverflowError, MemoryError):
        return _message(block, schemaless_reader(io.BytesIO(payload[5:]), parsed)).encode()
    return payload


def lines_of(file: IO[bytes], magic: bytes) -> Iterator[str]:
    try:
        yield from _of_avro(file) if magic == AVRO else _of_parquet(file)
    except Unreadable:
        raise
    except Exception as error:  # Each of Avro's codecs has errors of its own.
        raise half_written(str(error)[:200] or "it ends early") from None


def _of_avro(file: IO[bytes]) -> Iterator[str]:
    from fastavro import reader

    records = reader(file)
    block = json.dumps(_connect(json.loads(records.metadata["avro.schema"]), {}))
    return (_message(block, record) for record in records)


def _of_parquet(file: IO[bytes]) -> Iterator[str]:
    table = pq.ParquetFile(file)
    written = table.metadata.metadata or {}
    if (schema := written.get(b"parquet.avro.schema") or written.get(b"avro.schema")) is None:
        raise Unreadable(
            "it is Parquet without the Avro schema that Kafka's sinks put in, so its dates and decimals cannot be "
            "told. For plain rows, use the format parquet."
        )
    block = json.dumps(_connect(json.loads(schema), {}))
    for batch in table.iter_batches(1000, use_threads=False):
        yield from (_message(block, record) for record in batch.to_pylist(maps_as_pydicts="strict"))


def _message(block: str, value: Any) -> str:
    return f'{{"schema":{block},"payload":{json_text.dumps(value)}}}'


@lru_cache(maxsize=256)
def _parsed(texts: tuple[str, ...]) -> tuple[Any, str]:
    from fastavro import parse_schema

    for_avro: dict[str, Any] = {}
    for_connect: dict[str, Any] = {}
    for text in texts:
        parsed, block = parse_schema(json.loads(text), for_avro), _connect(json.loads(text), for_connect)
    return parsed, json.dumps(block)


def _connect(schema: Any, named: dict[str, Any]) -> dict[str, Any]:
    """An Avro schema as Connect's. A union of several types, or a type that holds itself, gets none."""
    if isinstance(schema, list):
        kinds = [_connect(each, named) for each in schema if each != "null"]
        return kinds[0] if len(kinds) == 1 else {}
    if isinstance(schema, str):
        return dict(named.get(schema.rpartition(".")[2], {"type": _PRIMITIVES.get(schema, schema)}))
    kind, own = schema["type"], str(schema.get("name", "")).rpartition(".")[2]
    if kind == "record":
        named[own] = {}
        found: dict[str, Any] = {"type": "struct", "fields": [_field(each, named) for each in schema["fields"]]}
    elif kind == "array":
        found = {"type": "array", "items": _connect(schema["items"], named)}
    elif kind == "map":
        found = {"type": "map", "keys": {"type": "string"}, "values": _connect(schema["values"], named)}
    else:
        found = _connect(kind, named)
    found["name"] = schema.get("connect.name") or _LOGICAL.get(schema.get("logicalType"), "")
    found["parameters"] = schema.get("connect.parameters") or {}
    if schema.get("logicalType") == "decimal" and not found["parameters"]:
        found["parameters"] = {"scale": schema.get("scale", 0), "connect.decimal.precision": schema["precision"]}
    if own:
        named[own] = found
    return found


def _field(field: dict[str, Any], named: dict[str, Any]) -> dict[str, Any]:
    return {**_connect(field["type"], named), "field": field["name"], "default": field.get("default")}
