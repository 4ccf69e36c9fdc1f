"""The same plain SQL under each `firn_refresh`."""

import json
import sys
import time
from pathlib import Path

import duckdb

from benchmarks.figures import Figures
from benchmarks.jobs import checksum_of
from benchmarks.projects import add_feed, new_project, run_firn
from firn.models.audit.command import AuditFinding, audit_models
from firn.project.context import Project

MODELS = {
    "a wide join": "select l.*, o.day, o.customer from {{ ref('line') }} l join {{ ref('sale') }} o on o.id = l.sale",
    "a window": "select *, rank() over (partition by sale order by cents, id) as place from {{ ref('line') }}",
    "sums by day": "select o.day, count(*) as n, sum(l.cents) as cents "
    "from {{ ref('line') }} l join {{ ref('sale') }} o on o.id = l.sale group by 1",
}
WAYS = ("auto", "full", "incremental")
CASE, AUTO, FULL = "Plain SQL", "firn, auto", "firn, full"


def measure(folder: Path, lines: int, percents: list[float], figures: Figures) -> None:
    project = project_of(folder, "plans", tables(lines, 0))
    for number, select in enumerate(MODELS.values()):
        for way in WAYS:
            write_model(folder, f"{way}_{number}", way, select)
    run_firn(project, "run")

    # The first batch only warms the server.
    for batch, percent in enumerate([percents[0], *percents], 1):
        for feed, rows in tables(lines, batch).items():
            write_changes(folder / feed, batch, rows, f"hash(id, {batch}) % 1000000 < {percent * 1e4}")
        whole = run_firn(project, "run")
        if batch > 1:
            figures.record(f"{CASE}, {percent:g}% batch", whole)
            _record_models(folder, percent, figures)
    recomputed = last_results(folder)
    for number, name in enumerate(MODELS):
        times = {"firn audit": _audit_seconds(project, f"incremental_{number}")}
        figures.record(f"{CASE}, {name}, an audit", times | {FULL: recomputed[f"full_{number}"]["execution_time"]})
        sums = {checksum_of(project.spark, f"plans_marts.{way}_{number}") for way in WAYS}
        if len(sums) > 1:
            sys.exit(f"{name} differs from its recompute.")
    project.close()


def _audit_seconds(project: Project, model: str) -> float:
    with project.lakehouse() as lake:
        started = time.perf_counter()
        [found] = audit_models(lake, [model])
        if found.finding is not AuditFinding.EQUAL:
            sys.exit(f"{model}: {found}")
        return time.perf_counter() - started


def project_of(folder: Path, schema: str, loads: dict[str, str]) -> Project:
    """With one thread, so that each model's time is its own."""
    project = new_project(folder, schema)
    profiles = folder / "profiles.yml"
    profiles.write_text(profiles.read_text().replace("threads: 2", "threads: 1"))
    for feed, rows in loads.items():
        (folder / feed).mkdir()
        duckdb.sql(f"copy ({rows}) to '{folder / feed}/LOAD00000001.parquet'")
        add_feed(project, feed, schema)
    return project


def write_model(folder: Path, name: str, way: str, select: str) -> None:
    (folder / f"models/marts/{name}.sql").write_text(f"{{{{ config(meta={{'firn_refresh': '{way}'}}) }}}}\n{select}")


def write_changes(feed: Path, batch: int, rows: str, chosen: str) -> None:
    changes = f"select if(id % 10 = 0, 'D', 'U') as Op, * from ({rows}) where {chosen}"
    duckdb.sql(f"copy ({changes}) to '{feed}/20310307-{100_000_000 + batch}.parquet'")


def last_results(folder: Path) -> dict[str, dict]:
    results = json.loads((folder / "target/run_results.json").read_text())["results"]
    return {result["unique_id"].rpartition(".")[2]: result for result in results}


def tables(lines: int, batch: int) -> dict[str, str]:
    measures = ", ".join(f"(hash(range, {each}) % 100000)::int as measure_{each}" for each in range(24))
    return {
        "line": f"select range as id, range // 4 as sale, (hash(range + {batch}) % 9999)::int as cents, {measures} "
        f"from range({lines})",
        "sale": f"select range as id, (range // 2000 + {batch})::int as day, (hash(range) % 99999)::int as customer "
        f"from range({lines // 4})",
    }


def _record_models(folder: Path, percent: float, figures: Figures) -> None:
    nodes = last_results(folder)
    for number, name in enumerate(MODELS):
        times = {f"firn, {way}": nodes[f"{way}_{number}"]["execution_time"] for way in WAYS}
        figures.record(f"{CASE}, {name}, {percent:g}% batch", times)
        print(f"auto chose {nodes[f'auto_{number}']['message']}", file=sys.stderr)
