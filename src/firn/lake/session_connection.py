"""A connection over a PySpark session, for statements that read what its DataFrames hold."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from firn.core.errors import SparkError, explained
from firn.lake.connection import Connection

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession


class SessionConnection(Connection):
    """Runs statements in a PySpark session."""

    def __init__(self, spark: SparkSession) -> None:
        self._spark = spark

    def run(self, sql: str) -> None:
        self.show(sql)

    def show(self, sql: str) -> Sequence[Sequence[Any]]:
        from pyspark.errors import PySparkException

        try:
            return self._spark.sql(sql).collect()
        except PySparkException as error:
            raise SparkError(explained(error)) from error


@contextmanager
def as_view(spark: SparkSession, rows: DataFrame) -> Iterator[str]:
    """Names some rows for a statement. Their values reach Spark as data, so that no statement's text holds them."""
    view = f"firn_rows_{uuid4().hex}"
    rows.createOrReplaceTempView(view)
    try:
        yield view
    finally:
        spark.catalog.dropTempView(view)
