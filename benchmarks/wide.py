"""A join of three tables beside its recompute, where a thousandth of the lines and of the sales change, all recent."""

import sys
from pathlib import Path

import duckdb

from benchmarks import plans
from benchmarks.figures import WARM_UP_BATCHES, Figures
from benchmarks.jobs import checksum_of
from benchmarks.profile import floor_of, profiled
from benchmarks.projects import run_firn

CASE = "A wide join, recent keys"
SELECT = """select l.*, o.day, o.customer, c.name, c.region from {{ ref('line') }} l
join {{ ref('sale') }} o on o.id = l.sale left join {{ ref('customer') }} c on c.id = o.customer"""
CUSTOMERS = "select range::int as id, md5(range::text) as name, 'r' || range % 9 as region from range(99999)"
BATCHES = 5


def measure(folder: Path, lines: int, figures: Figures) -> None:
    project = plans.project_of(folder, "wide", plans.tables(lines, 0) | {"customer": CUSTOMERS})
    for way in ("auto", "full"):
        plans.write_model(folder, way, way, SELECT)
    run_firn(project, "run")
    for batch in range(1, WARM_UP_BATCHES + BATCHES + 1):
        for feed, rows in plans.tables(lines, batch).items():
            [(count,)] = duckdb.sql(f"select count(*) from ({rows})").fetchall()
            plans.write_changes(folder / feed, batch, rows, f"id >= {0.98 * count} and hash(id, {batch}) % 20 = 0")
        with profiled(folder) as profile:
            run_firn(project, "run")
        nodes = plans.last_results(folder)
        times = {plans.AUTO: nodes["auto"]["execution_time"], plans.FULL: nodes["full"]["execution_time"]}
        own = profile.of_model("auto")
        times |= {floor_of(plans.AUTO): own.floor()} | own.figures(plans.AUTO, times[plans.AUTO], {})
        figures.record(CASE, times if batch > WARM_UP_BATCHES else {})
    if len({checksum_of(project.spark, f"wide_marts.{way}") for way in ("auto", "full")}) > 1:
        sys.exit("The wide join differs from its recompute.")
    project.close()
