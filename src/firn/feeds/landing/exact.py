"""Runs the readers of `reading/` on Spark's executors. They take any input, and account for every record."""

from __future__ import annotations

import pickle
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from firn.feeds.feed import Feed
from firn.feeds.landing.arrivals import Arrival
from firn.feeds.reading import binary, tasks
from firn.feeds.reading.model import Spec
from firn.feeds.reading.records import READ_COLUMNS, Origin
from firn.feeds.transports import Delivery, Store, names

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

TASK_BYTES = 16 << 20
TASK_FILES = 200


def origin_of(feed: Feed, arrival: Arrival, folders_after: str | None) -> Origin:
    name, naming = arrival.entry.name, feed.traits.naming
    place = names.place_of(name, arrival.number, None if naming.has_loads else folders_after)
    return Origin(name, place, naming.made_at(name), real_name=arrival.entry.real_name)


def of_files(
    spark: SparkSession, store: Store, arrivals: list[Arrival], origins: list[Origin], spec: Spec
) -> DataFrame:
    shares: list[list[tasks.File]] = []
    size = 0
    for arrival, origin in zip(arrivals, origins, strict=True):
        if not shares or size + arrival.entry.size > TASK_BYTES or len(shares[-1]) == TASK_FILES:
            shares.append([])
            size = 0
        shares[-1].append(tasks.File(origin, store.opener(arrival.entry), arrival.landed_lines))
        size += arrival.entry.size
    return _mapped(spark.range(0, len(shares), 1, len(shares)), spec, tasks.read_files, shares)


def of_payloads(delivery: Delivery, spec: Spec) -> DataFrame:
    return _mapped(delivery.payloads, spec, tasks.read_payloads, delivery.schemas, delivery.completed)


def of_rejected(rejects: DataFrame, spec: Spec) -> DataFrame:
    schemas: binary.Schemas = {}
    if spec.options.schema_registry:
        from firn.feeds.transports.kafka import MOST_SCHEMAS, registry

        named = rejects.select("_detail").mapInArrow(shipped(tasks.find_frames), "frame binary").distinct()
        schemas = registry.schemas_of(spec.options, (bytes(row.frame) for row in named.limit(MOST_SCHEMAS).collect()))
    return _mapped(rejects.select("_source_file", "_row", "_detail"), spec, tasks.read_rejected, schemas)


def of_source_rows(rows: DataFrame, spec: Spec) -> DataFrame:
    return _mapped(rows, spec, tasks.read_source_rows)


def checkpointed(spark: SparkSession, rows: DataFrame) -> DataFrame:
    """For rows that a second read would not find the same. If an executor is lost, a cache would quietly read again."""
    rows = rows.localCheckpoint()
    # Spark Connect binds a checkpoint to the process's first session, which need not be the one that made it.
    rows._session = spark
    return rows


def shipped(function: Callable[[Any], Iterator[Any]]) -> Callable[[Any], Iterator[Any]]:
    """The function with its code inside it, so that executors need no Firn and never run a stale one."""
    from pyspark import cloudpickle

    for package in ("firn.feeds", "firn.core", "firn.lake"):
        cloudpickle.register_pickle_by_value(sys.modules[package])  # type: ignore[no-untyped-call]
    # Pickled once: Spark finds a cached result by the bytes of its plan.
    frozen = cloudpickle.dumps(function)  # type: ignore[no-untyped-call]
    return lambda batches: pickle.loads(frozen)(batches)


def _mapped(source: DataFrame, spec: Spec, task: Callable[..., tasks.Batches], *arguments: Any) -> DataFrame:
    schema = ", ".join(f"{column.sql} {column.type}" for column in (*spec.columns, *READ_COLUMNS))
    function = shipped(partial(task, spec, *arguments))
    return source.mapInArrow(function, schema).selectExpr("*", "true as _firn_clean")
