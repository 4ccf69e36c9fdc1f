"""Runs the tasks of `rows/` on Spark's executors. They take any input, and account for every record."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from firn.feeds import file_names
from firn.feeds.executors import shipped
from firn.feeds.feed import Feed
from firn.feeds.formats.decoding import avro
from firn.feeds.formats.registry import reader_of
from firn.feeds.landing.arrivals import FileArrival
from firn.feeds.records.spec import ReadSpec
from firn.feeds.rows import tasks
from firn.feeds.rows.builder import READ_COLUMNS, RecordOrigin
from firn.feeds.transports.interfaces import FileStore, StreamDelivery

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

TASK_BYTES = 16 << 20
TASK_FILES = 200


def origin_of(feed: Feed, arrival: FileArrival, folders_after: str | None) -> RecordOrigin:
    """What the readers must know of a file: its name, and its place among the others."""
    name, traits = arrival.entry.name, feed.traits
    return RecordOrigin(
        name,
        file_names.place_of(name, arrival.number, None if traits.has_loads else folders_after),
        traits.made_at(name),
        real_name=arrival.entry.real_name,
    )


def of_files(
    spark: SparkSession, store: FileStore, arrivals: list[FileArrival], origins: list[RecordOrigin], spec: ReadSpec
) -> DataFrame:
    """The rows of some files. Small files share a task."""
    shares: list[list[tasks.FileToRead]] = []
    size = 0
    for arrival, origin in zip(arrivals, origins, strict=True):
        if not shares or size + arrival.entry.size > TASK_BYTES or len(shares[-1]) == TASK_FILES:
            shares.append([])
            size = 0
        shares[-1].append(tasks.FileToRead(origin, store.opener(arrival.entry), arrival.landed_lines))
        size += arrival.entry.size
    return _mapped(
        spark.range(0, len(shares), 1, len(shares)), spec, partial(tasks.read_files, reader_of(spec.feed), spec, shares)
    )


def of_payloads(delivery: StreamDelivery, spec: ReadSpec) -> DataFrame:
    """The rows of what one pull took from a stream."""
    task = partial(tasks.read_payloads, reader_of(spec.feed), spec, delivery.schemas, delivery.completed)
    return _mapped(delivery.payloads, spec, task)


def of_rejected(rejects: DataFrame, spec: ReadSpec) -> DataFrame:
    """The rows of rejected records, read again."""
    schemas: avro.Schemas = {}
    if spec.options.schema_registry:
        from firn.feeds.transports.kafka import MOST_SCHEMAS, registry

        named = rejects.select("_detail").mapInArrow(shipped(tasks.find_frames), "frame binary").distinct()
        schemas = registry.schemas_of(spec.options, (bytes(row.frame) for row in named.limit(MOST_SCHEMAS).collect()))
    task = partial(tasks.read_rejected, reader_of(spec.feed), spec, schemas)
    return _mapped(rejects.select("_source_file", "_row", "_detail"), spec, task)


def of_source_rows(rows: DataFrame, spec: ReadSpec) -> DataFrame:
    """A source database's rows, typed and masked as the feed's own are."""
    return _mapped(rows, spec, partial(tasks.read_source_rows, spec))


def _mapped(source: DataFrame, spec: ReadSpec, task: Callable[[tasks.Batches], tasks.Batches]) -> DataFrame:
    schema = ", ".join(f"{column.sql} {column.type}" for column in (*spec.columns, *READ_COLUMNS))
    return source.mapInArrow(shipped(task), schema).selectExpr("*", "true as _firn_clean")
