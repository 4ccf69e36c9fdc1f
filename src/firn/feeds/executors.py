"""Sends Firn's Python code to Spark's executors, and keeps what it gives back."""

from __future__ import annotations

import pickle
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any
from zipimport import zipimporter

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession


def checkpointed(spark: SparkSession, rows: DataFrame) -> DataFrame:
    """Compute the rows once and keep them, where a second read would not find the same.

    A cache would not do: if an executor is lost, it quietly reads again.
    """
    rows = rows.localCheckpoint()
    # Spark Connect binds a checkpoint to the process's first session, which need not be the one that made it.
    rows._session = spark
    return rows


def shipped(function: Callable[[Any], Iterator[Any]]) -> Callable[[Any], Iterator[Any]]:
    """Wrap a function with all the Firn code that it uses, so that executors need no Firn and never run a stale one."""
    from pyspark import cloudpickle

    for package in ("firn.feeds", "firn.core", "firn.lake"):
        cloudpickle.register_pickle_by_value(sys.modules[package])  # type: ignore[no-untyped-call]
    # Pickled once: Spark finds a cached result by the bytes of its plan.
    frozen = cloudpickle.dumps(function)  # type: ignore[no-untyped-call]

    def task(batches: Any) -> Iterator[Any]:
        yield from pickle.loads(frozen)(batches)
        _forget_zip_importers()

    return task


def _forget_zip_importers() -> None:
    """Spare the worker's next task a fifth of a second.

    Before each task, PySpark has every importer drop its cache. Until Python 3.13, the importer of each package in
    pyspark.zip then reads that whole archive's list again. An import that needs one makes it anew.
    """
    for path, importer in list(sys.path_importer_cache.items()):
        if isinstance(importer, zipimporter):
            del sys.path_importer_cache[path]
