"""Delta Lake's MERGE. It has a Spark of its own, so that its extensions cost the other contenders nothing."""

import multiprocessing
import os
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from benchmarks.data import KEY
from benchmarks.jobs import UsualJob
from firn.operations.server import jars
from firn.operations.server.java import spark_environment

VERSION = "4.4.1"
"""Before 4.3, Delta cannot read its own checkpoints on Spark 4.1.2 or later."""


class DeltaJob(UsualJob):
    """Deletion vectors, the batch's key range, and as few partitions as suit the machine, as Delta's docs advise."""

    name = "delta job"
    layout = "using delta tblproperties ('delta.enableDeletionVectors' = 'true')"

    def _merge(self, changes: str, condition: str = "") -> None:
        [(low, high)] = self.spark.sql(f"select min({KEY[1]}), max({KEY[1]}) from changes").collect()
        super()._merge(changes, f"and target.{KEY[1]} between {low} and {high}")


class Peer:
    """A `DeltaJob` in another process, which is idle while the others are timed."""

    name = DeltaJob.name

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))

    def load(self, file: Path) -> dict[str, float]:
        return self._ask("load", file)

    def apply(self, files: Sequence[Path]) -> dict[str, float]:
        return self._ask("apply", files)

    def checksum(self) -> tuple[object, ...]:
        return self._ask("checksum")

    def close(self) -> None:
        self._process.shutdown()

    def _ask(self, method: str, *arguments: object) -> Any:
        return self._process.submit(_answer, self._folder, method, *arguments).result()


def _answer(folder: Path, method: str, *arguments: object) -> object:
    return getattr(_job(folder), method)(*arguments)


@cache
def _job(folder: Path) -> DeltaJob:
    os.environ |= spark_environment()
    os.environ.pop("SPARK_CONNECT_MODE_ENABLED", None)
    cores = os.cpu_count() or 2
    delta = jars.program(f"delta-{VERSION}", [f"io.delta:delta-spark_4.1_2.13:{VERSION}"])
    conf = {
        "spark.master": "local[*]",
        "spark.driver.memory": os.environ.get("FIRN_SERVER_MEMORY", "4g"),
        "spark.driver.extraClassPath": os.pathsep.join(map(str, delta.glob("io.*.jar"))),
        "spark.log.level": "ERROR",
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
        "spark.sql.warehouse.dir": str(folder),
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.shuffle.partitions": 4 * cores,
        "spark.databricks.delta.snapshotPartitions": cores,
    }
    return DeltaJob(SparkSession.builder.config(map=conf).getOrCreate(), "peer")
