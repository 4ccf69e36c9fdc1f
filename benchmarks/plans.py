"""The same plain SQL under each `firn_refresh`."""

import json
import sys
from pathlib import Path

import duckdb

from benchmarks.figures import Figures
from benchmarks.jobs import checksum_of
from benchmarks.projects import add_feed, new_project, run_firn

MODELS = {
    "a wide join": "select l.*, o.day, o.customer from {{ ref('line') }} l join {{ ref('sale') }} o on o.id = l.sale",
    "a window": "select *, rank() over (partition by sale order by cents, id) as place from {{ ref('line') }}",
    "sums by day": "select o.day, count(*) as n, sum(l.cents) as cents "
    "from {{ ref('line') }} l join {{ ref('sale') }} o on o.id = l.sale group by 1",
}
WAYS = ("auto", "full", "incremental")
CASE, AUTO, FULL = "Plain SQL", "firn, auto", "firn, full"


def measure(folder: Path, lines: int, percents: list[float], figures: Figures) -> None:
    project = new_project(folder, "plans")
    profiles = folder / "profiles.yml"
    profiles.write_text(profiles.read_text().replace("threads: 2", "threads: 1"))
    for feed, rows in _tables(lines, 0).items():
        (folder / feed).mkdir()
        duckdb.sql(f"copy ({rows}) to '{folder / feed}/LOAD00000001.parquet'")
        add_feed(project, feed, "plans")
    for number, select in enumerate(MODELS.values()):
        for way in WAYS:
            config = f"{{{{ config(meta={{'firn_refresh': '{way}'}}) }}}}\n"
            (folder / f"models/marts/{way}_{number}.sql").write_text(config + select)
    run_firn(project, "run")

    # The first batch only warms the server.
    for batch, percent in enumerate([percents[0], *percents], 1):
        for feed, rows in _tables(lines, batch).items():
            chosen = f"hash(id, {batch}) % 1000000 < {percent * 1e4}"
            changes = f"select if(id % 10 = 0, 'D', 'U') as Op, * from ({rows}) where {chosen}"
            duckdb.sql(f"copy ({changes}) to '{folder / feed}/20310307-{100_000_000 + batch}.parquet'")
        whole = run_firn(project, "run")
        if batch > 1:
            figures.record(f"{CASE}, {percent:g}% batch", whole)
            _record_models(folder, percent, figures)
    for number, name in enumerate(MODELS):
        sums = {checksum_of(project.spark, f"plans_marts.{way}_{number}") for way in WAYS}
        if len(sums) > 1:
            sys.exit(f"{name} differs from its recompute.")
    project.close()


def _tables(lines: int, batch: int) -> dict[str, str]:
    measures = ", ".join(f"(hash(range, {each}) % 100000)::int as measure_{each}" for each in range(24))
    return {
        "line": f"select range as id, range // 4 as sale, (hash(range + {batch}) % 9999)::int as cents, {measures} "
        f"from range({lines})",
        "sale": f"select range as id, (range // 2000 + {batch})::int as day, (hash(range) % 99999)::int as customer "
        f"from range({lines // 4})",
    }


def _record_models(folder: Path, percent: float, figures: Figures) -> None:
    results = json.loads((folder / "target/run_results.json").read_text())["results"]
    nodes = {result["unique_id"].rpartition(".")[2]: result for result in results}
    for number, name in enumerate(MODELS):
        times = {f"firn, {way}": nodes[f"{way}_{number}"]["execution_time"] for way in WAYS}
        figures.record(f"{CASE}, {name}, {percent:g}% batch", times)
        print(f"auto chose {nodes[f'auto_{number}']['message']}", file=sys.stderr)
