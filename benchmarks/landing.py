"""Landing Debezium's JSON, beside Spark's own read, `from_json` and write of the same events."""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import duckdb
from pyspark.sql import DataFrame

from benchmarks.figures import WARM_UP_BATCHES, Figures
from benchmarks.projects import new_project
from firn.operations.demo import services
from firn.operations.feeds.ingest import ingest
from firn.project import add
from firn.project.adding.models import ModelChoices, plan_files
from firn.project.context import Project
from firn.project.files import write_files

FILES, KAFKA = "Landing Debezium JSON from files", "Landing Debezium JSON from Kafka"
FIRN, SPARK = "firn ingest", "Spark's from_json"
ROUNDS = 3
COLUMNS = [
    *(("id", "bigint"), ("customer", "int"), ("quantity", "int"), ("status", "string"), ("note", "string")),
    *(("is_paid", "boolean"), ("price", "decimal(9,2)"), ("placed_at", "timestamp")),
]
_ROW = (
    "struct<id:bigint,customer:int,quantity:int,status:string,note:string,is_paid:boolean,price:string,placed_at:long>"
)
_ENVELOPE = f"before {_ROW}, after {_ROW}, op string, source struct<lsn:bigint,ts_ms:bigint,sequence:string>"


def write_events(folder: Path, first: int, count: int) -> None:
    """In four files, as PostgreSQL's connector sends updates without a schema block."""
    row = """{id: n // 3, customer: n % 9973, quantity: n % 50, status: ['new', 'paid', 'sent'][1 + n % 3],
        note: md5(n::text), is_paid: n % 3 > 0, price: (n % 99999 / 100)::decimal(9, 2)::text,
        placed_at: 1930000000000000 + n * 1000}"""
    source = """{version: '3.1.1.Final', connector: 'postgresql', name: 'shop', ts_ms: 1930000000000 + n // 5,
        snapshot: 'false', db: 'shop', sequence: format('["{}","{}"]', 1000 + n // 5 * 500, 1100 + n * 100),
        ts_us: 1930000000000000 + n // 5 * 1000, schema: 'public', "table": 'sale', txId: n // 5, lsn: 1100 + n * 100,
        xmin: null}"""
    folder.mkdir(parents=True, exist_ok=True)
    for start in range(first, first + count, count // 4):
        duckdb.sql(f"""
            copy (
                select null as before, {row} as after, {source} as source, null as transaction, 'u' as op,
                    1930000000100 + n as ts_ms
                from range({start}, {start + count // 4}) as events(n)
            ) to '{folder}/{start:012}.json'
        """)


def measure(folder: Path, count: int, figures: Figures) -> None:
    project = new_project(folder, "landing")
    spark = project.spark
    with services.kafka(folder) as broker:
        for name, path in (("files", "files"), ("topic", f"kafka://{broker}/sale")):
            feed = add.declare(project, name, {"format": "debezium", "path": path, "key": ["id"]}, COLUMNS, "landing")
            write_files(plan_files(project, feed, ModelChoices()))
        for number in range(WARM_UP_BATCHES + ROUNDS):
            write_events(batch := folder / "files" / str(number), number * count, count)
            since, lines = int(time.time() * 1000), spark.read.text(str(batch))
            lines.write.format("kafka").options(topic="sale", **{"kafka.bootstrap.servers": broker}).save()
            messages = spark.read.format("kafka").options(
                subscribe="sale", startingTimestamp=since, **{"kafka.bootstrap.servers": broker}
            )
            for case, name, texts in ((FILES, "files", lines), (KAFKA, "topic", messages.load())):
                times = {FIRN: _timed(_ingest, project, name, count), SPARK: _timed(_parse_and_write, texts)}
                figures.record(case, times if number >= WARM_UP_BATCHES else {})
    project.close()


def _ingest(project: Project, name: str, count: int) -> None:
    [report] = ingest(project, [name])
    if report.rows != count:
        sys.exit(f"Not all {count:,} events landed: {report.describe()}")


def _parse_and_write(texts: DataFrame) -> None:
    events = texts.selectExpr(f"from_json(string(value), '{_ENVELOPE}') as event").select("event.*")
    rows = events.selectExpr("coalesce(after, before) as row", "op", "source.*").selectExpr(
        "row.*", "op", "lsn", "ts_ms"
    )
    rows.writeTo("landing.by_spark").createOrReplace()


def _timed(work: Callable[..., None], *arguments: object) -> float:
    started = time.monotonic()
    work(*arguments)
    return time.monotonic() - started
