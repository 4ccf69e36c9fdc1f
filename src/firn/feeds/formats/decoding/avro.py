"""Kafka Connect's Avro and Parquet, as the JSON with a schema block that its JSON converter would have written."""

from __future__ import annotations

import io
import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import IO, Any

import pyarrow.parquet as pq

from firn.feeds.faults import Unreadable, half_written
from firn.feeds.formats.decoding import frames
from firn.feeds.values import json_text

Schemas = Mapping[bytes, tuple[str, ...]]
"""By the frame that names it: an Avro schema after those that it refers to, or nothing for JSON."""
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
_PARSED: dict[tuple[str, ...], tuple[Any, str]] = {}
"""The results of `parsed`. Under `lru_cache` it would reach the executors by its name alone, and they lack Firn."""


def unframed(payload: bytes, schemas: Schemas) -> bytes:
    """Decode a payload that starts with a frame into JSON. One that cannot be stays as it is, and is rejected whole."""
    if (texts := schemas.get(frames.frame_of(payload))) is None:
        return payload
    with suppress(ValueError, EOFError, IndexError, OverflowError, MemoryError, zlib.error):
        body = frames.body_of(payload)
        return _decoded(body, texts) if texts else body
    return payload


def _decoded(body: bytes, texts: tuple[str, ...]) -> bytes:
    from fastavro import schemaless_reader

    schema, block = parsed(texts)
    value = schemaless_reader(rest := io.BytesIO(body), schema)
    if rest.read(1):
        raise ValueError("it was written with another schema")
    return _message(block, value).encode()


def lines_of(file: IO[bytes], magic: bytes) -> Iterator[str]:
    """Each record of a sink's Avro or Parquet file as a line of JSON. `magic` is the file's first four bytes."""
    try:
        yield from _of_avro(file) if magic == AVRO else _of_parquet(file)
    except Unreadable:
        raise
    except Exception as error:  # Each of Avro's codecs has errors of its own.
        raise half_written(str(error)[:200] or "it ends early") from None


def _of_avro(file: IO[bytes]) -> Iterator[str]:
    from fastavro import reader, schemaless_reader, schemaless_writer
    from fastavro.read import HEADER_SCHEMA

    header: Any = schemaless_reader(file, HEADER_SCHEMA)
    text = header["meta"]["avro.schema"].decode()
    try:
        _, block = parsed((text,))
    except ValueError as error:
        raise Unreadable(f"its Avro schema {error}. Have the producer write the file again.") from None
    # The reader takes its schema only from the header.
    header["meta"]["avro.schema"] = json.dumps(_for_fastavro(text)).encode()
    schemaless_writer(head := io.BytesIO(), HEADER_SCHEMA, header)
    whole: Any = _Prefixed(head.getvalue(), file)
    return (_message(block, record) for record in reader(whole))


class _Prefixed:
    """Reads as some bytes, and then the rest of a file."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def read(self, size: int) -> bytes:
        start = self._head.read(size)
        return start + self._rest.read(size - len(start))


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


def parsed(texts: tuple[str, ...]) -> tuple[Any, str]:
    """Parse the last of the schemas, for fastavro and as Connect's schema block. A ValueError says why not."""
    from fastavro.read import LOGICAL_READERS

    LOGICAL_READERS["bytes-any-decimal"] = LOGICAL_READERS["fixed-any-decimal"] = _decimal
    return _PARSED.get(texts) or _PARSED.setdefault(texts, _parse(texts))


def _parse(texts: tuple[str, ...]) -> tuple[Any, str]:
    from fastavro import parse_schema

    for_avro: dict[str, Any] = {}
    for_connect: dict[str, Any] = {}
    try:
        for text in texts:
            schema, block = parse_schema(_for_fastavro(text), for_avro), _connect(json.loads(text), for_connect)
    except Exception as error:  # fastavro raises whatever it runs into.
        raise ValueError(f"is not valid ({type(error).__name__}: {str(error)[:200]})") from None
    return schema, json.dumps(block)


def _for_fastavro(text: str) -> Any:
    """The schema without two things that Java's writers allow and fastavro refuses.

    A decimal's scale may be negative, or above its precision, as in Oracle. And a default, which no reader of the
    writer's own schema uses, may not fit its type.
    """

    def mended(part: dict[str, Any]) -> dict[str, Any]:
        if part.get("logicalType") == "decimal":
            return part | {"logicalType": "any-decimal"}
        return {name: value for name, value in part.items() if name != "default"}

    return json.loads(text, object_hook=mended)


def _decimal(digits: bytes, schema: Any, _: Any) -> Decimal:
    return Decimal(f"{int.from_bytes(digits, signed=True)}e{-int(schema.get('scale', 0))}")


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
