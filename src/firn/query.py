"""Runs one SQL statement and gives its rows as plain values."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from math import isfinite
from typing import Any

from pyspark.errors import PySparkException
from pyspark.sql import Row

from firn.core.errors import Failure, explained
from firn.project.context import Project


@dataclass(frozen=True)
class Result:
    columns: list[str]
    rows: Iterator[list[Any]]
    """Streamed. Whatever JSON cannot hold exactly (decimals, dates, UTC timestamps, bytes in hex) is a string."""


def run_query(project: Project, sql: str, *, draft: bool = False) -> Result:
    spark = project.spark
    if draft:
        spark.conf.set("spark.wap.branch", project.draft_branch)
    try:
        frame = spark.sql(sql)
        fields = frame.schema.fields
    except PySparkException as error:
        raise Failure(explained(error)) from error

    def rows() -> Iterator[list[Any]]:
        try:
            # Numbered, because a result may repeat a column name.
            for row in frame.toDF(*map(str, range(len(fields)))).toLocalIterator():
                yield [_plain(value, field.dataType) for value, field in zip(row, fields, strict=True)]
        except PySparkException as error:
            raise Failure(explained(error)) from error

    return Result([field.name for field in fields], rows())


def _plain(value: Any, kind: Any) -> Any:
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float):
        return value if isfinite(value) else str(value)
    if isinstance(value, datetime):
        # PySpark hands zoned timestamps over in this machine's zone.
        moment = value.astimezone(UTC) if kind.typeName() == "timestamp" else value
        return moment.replace(tzinfo=None).isoformat(" ", "microseconds")
    if isinstance(value, bytes | bytearray):
        return value.hex()
    if isinstance(value, Row):
        return {field.name: _plain(item, field.dataType) for item, field in zip(value, kind.fields, strict=True)}
    if isinstance(value, list):
        return [_plain(item, kind.elementType) for item in value]
    if isinstance(value, dict):
        return {str(_plain(key, kind.keyType)): _plain(item, kind.valueType) for key, item in value.items()}
    return format(value, "f") if kind.typeName() == "decimal" else str(value)
