"""The dbt projects: what `firn add` writes, alone or with a test and a report; and the same for stock dbt-spark."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import psutil
import yaml
from pyspark.sql import SparkSession

from benchmarks.data import KEY
from benchmarks.jobs import KEYS, checksum_of, read_changes
from benchmarks.profile import Profile, floor_of, profiled
from firn.feeds.feed import BrokenFeed, Feed
from firn.feeds.report import FeedReport
from firn.operations.cycle import CycleRunner, CycleSummary
from firn.project.context import Project
from firn.project.init import init_project

MODEL, COLD, MEMORY = "firn, one model", "firn run, cold", "firn's memory (MB)"
ONE_TABLE, CYCLE = "firn --follow cycle of one table", "firn --follow cycle"
IMPORT_DBT = "import gc, os; gc.disable(); import dbt.cli.main, dbt.adapters.spark; os._exit(0)"
MERGE = "materialized='incremental', incremental_strategy='merge', file_format='iceberg'"


def new_project(root: Path, schema: str) -> Project:
    init_project(root)
    profiles = root / "profiles.yml"
    profiles.write_text(profiles.read_text().replace("'FIRN_SCHEMA', 'default'", f"'FIRN_SCHEMA', '{schema}'"))
    return Project(root)


def stock_project(root: Path, schema: str) -> Project:
    """A project with the same profile, and nothing of Firn's."""
    project = new_project(root, schema)
    for ours in ("packages.yml", "dbt_packages/firn", *(f"macros/{p.name}" for p in (root / "macros").iterdir())):
        (root / ours).unlink()
    return project


def run_firn(project: Project, *arguments: str) -> dict[str, float]:
    """As a process of its own."""
    started, memory = time.monotonic(), 0
    with (project.root / "command.log").open("w+") as log:
        command = psutil.Popen(["firn", *arguments], cwd=project.root, stdout=log, stderr=log)
        while command.poll() is None:
            memory = max(memory, command.memory_info().rss)
            time.sleep(0.02)
        assert command.returncode == 0, Path(log.name).read_text()
    return {COLD: time.monotonic() - started, MEMORY: memory / 1e6}


def cold_figures(name: str, seconds: float, profile: Profile) -> dict[str, float]:
    """The floor and the profile of a cold run. Its landing is left out, as it runs beside the import of dbt."""
    started = time.monotonic()
    subprocess.run([sys.executable, "-c", IMPORT_DBT], check=True)
    importing = time.monotonic() - started
    return {floor_of(name): importing + profile.floor()} | profile.figures(name, seconds, {"importing dbt": importing})


def add_feed(project: Project, name: str, schema: str, *options: str) -> None:
    """Of the DMS Parquet files in the folder of that name, with one model."""
    arguments = f"--format dms_parquet --path {name} --key id --schema {schema}"
    run_firn(project, "add", name, *arguments.split(), *options)


def _write_model(project: Project, name: str, key: object, select: str) -> None:
    (project.root / "models/marts" / f"{name}.sql").write_text(
        f"{{{{ config({MERGE}, unique_key={key!r}) }}}}\n{select}"
    )


class TimedRunner(CycleRunner):
    landing = 0.0
    """The seconds that it took in the last cycle."""

    def _ingest(self, declared: list[Feed | BrokenFeed]) -> tuple[FeedReport, ...]:
        started = time.monotonic()
        reports = super()._ingest(declared)
        self.landing = time.monotonic() - started
        return reports


class Firn:
    """The project that `firn add` writes, which stores one table."""

    name, cycle_name = "firn", ONE_TABLE

    def __init__(self, root: Path, schema: str) -> None:
        self.project, self.schema = new_project(root, schema), schema
        self.table = f"{schema}_marts.sales"
        self.runner = TimedRunner(self.project)
        (root / "landing").mkdir(exist_ok=True)

    def load(self, file: Path) -> dict[str, float]:
        self.land([file])
        options = ["--format", "dms_parquet", "--path", "landing", "--key", KEYS, "--schema", self.schema]
        run_firn(self.project, "add", "sales", *options)
        self._add_models()
        with profiled(self.project.root) as profile:
            figures = run_firn(self.project, "run")
        # dbt's log lacks the landing, whose write is taken to be as quick as the model's.
        landing = profile.of_model("sales").floor()
        parts = profile.figures(COLD, figures[COLD], {"landing": landing})
        return figures | {floor_of(COLD): landing + profile.floor()} | parts

    def apply(self, files: Sequence[Path]) -> dict[str, float]:
        self.land(files)
        with profiled(self.project.root) as profile:
            started, summary = time.monotonic(), self.cycle()
            seconds = time.monotonic() - started
        name, landing = self.cycle_name, self.runner.landing
        return {
            **{name: seconds, floor_of(name): landing + profile.floor()},
            **self._model_figures(summary, profile),
            **profile.figures(name, seconds, {"landing": landing}),
        }

    def apply_cold(self, files: Sequence[Path]) -> dict[str, float]:
        self.land(files)
        with profiled(self.project.root) as profile:
            figures = run_firn(self.project, "run")
        # The warm process looks at every model once after another command has run.
        self.cycle()
        return figures | cold_figures(COLD, figures[COLD], profile)

    def checksum(self) -> tuple[object, ...]:
        return checksum_of(self.project.spark, self.table)

    def cycle(self) -> CycleSummary:
        summary = self.runner.cycle()
        assert summary.ok and not any(step.startswith("failed") for step in summary.maintenance), summary.as_json()
        return summary

    def land(self, files: Sequence[Path]) -> None:
        for file in files:
            os.link(file, self.project.root / "landing" / file.name)

    def _add_models(self) -> None:
        pass

    def _model_figures(self, summary: CycleSummary, profile: Profile) -> dict[str, float]:
        [seconds] = (node.seconds for node in summary.nodes if node.unique_id.endswith(".sales"))
        return {MODEL: seconds, floor_of(MODEL): profile.of_model("sales").floor()}


class FirnWithReport(Firn):
    """The same, with a test of the table's key, and a report that is a plain SELECT."""

    name, cycle_name = "firn with a report", CYCLE

    def _add_models(self) -> None:
        marts = self.project.root / "models/marts"
        test = {"firn.unique_touched": {"arguments": {"columns": list(KEY)}}}
        (marts / "sales.yml").write_text(yaml.safe_dump({"models": [{"name": "sales", "data_tests": [test]}]}))
        (marts / "report.sql").write_text(
            "select ws_sold_date_sk, count(*) as sales, coalesce(sum(ws_quantity), 0) as units\n"
            "from {{ ref('sales') }} group by 1"
        )

    def _model_figures(self, summary: CycleSummary, profile: Profile) -> dict[str, float]:
        return {}


class StockDbt:
    """The usual way to carry deletes through stock merges: a flag, and a batch number as the watermark."""

    name = "stock dbt"

    def __init__(self, root: Path, schema: str, spark: SparkSession) -> None:
        self.project, self.spark, self.log, self._batch = stock_project(root, schema), spark, f"{schema}.log", 0
        self.table = f"(select * except (Op, batch) from {schema}_marts.sales where Op <> 'D')"
        new = "{% if is_incremental() %} where batch > (select max(batch) from {{ this }}) {% endif %}"
        latest = f"row_number() over (partition by {KEYS} order by file desc) as place"
        staging = f"select * except (file, place) from (select *, {latest} from {self.log} {new}) where place = 1"
        _write_model(self.project, "stg_sales", list(KEY), staging)
        _write_model(self.project, "sales", list(KEY), f"select * from {{{{ ref('stg_sales') }}}} {new}")
        _write_model(
            self.project,
            "report",
            "sold",
            f"""select coalesce(ws_sold_date_sk, -1) as sold, count_if(Op <> 'D') as sales,
                sum(if(Op <> 'D', ws_quantity, 0)) as units, max(batch) as batch
            from {{{{ ref('sales') }}}}
            where coalesce(ws_sold_date_sk, -1)
                in (select coalesce(ws_sold_date_sk, -1) from {{{{ ref('sales') }}}} {new})
            group by 1""",
        )
        spark.sql(f"create namespace if not exists {schema}")

    def load(self, file: Path) -> dict[str, float]:
        self.spark.read.parquet(str(file)).selectExpr("'I' as Op", "*", "'' as file", "0 as batch").writeTo(
            self.log
        ).create()
        self._build()
        return {}

    def apply(self, files: Sequence[Path]) -> dict[str, float]:
        started, self._batch = time.monotonic(), self._batch + 1
        read_changes(self.spark, files)
        self.spark.sql(f"insert into {self.log} select *, {self._batch} from changes")
        self._build()
        return {self.name: time.monotonic() - started}

    def checksum(self) -> tuple[object, ...]:
        return checksum_of(self.spark, self.table)

    def _build(self) -> None:
        result = self.project.dbt("build")
        assert result.success, result.nodes
