"""A project of many small models, beside stock dbt-spark, which makes every table again in each build.

Each of six shops has a feed of orders, six tables that are built from it, and four tests. Every run is a cold process.
"""

import subprocess
import sys
import time
from pathlib import Path

import duckdb
import yaml

from benchmarks.figures import Figures
from benchmarks.jobs import checksum_of
from benchmarks.profile import profiled
from benchmarks.projects import COLD, add_feed, cold_figures, new_project, run_firn, stock_project

CASE, STOCK = "Many small models", "stock dbt build"
SHOPS = [f"shop_{letter}" for letter in "abcdef"]
CHANGES = {"nothing changed": [], "one source changed": SHOPS[:1], "all changed": SHOPS}
ORDERS = 300
# The sixth table is `orders`, the shop's own: the mart that `firn add` writes, or for stock dbt a copy of that.
MODELS = {
    "spending": "select customer, count(*) as orders, sum(cents) as cents from {orders} group by customer",
    "dearest": "select customer, id, cents from (select *, rank() over (partition by customer order by cents desc, id) "
    "as place from {orders}) where place = 1",
    "detail": "select o.*, s.cents as spent, d.id as dearest from {orders} o "
    "join {spending} s on s.customer = o.customer left join {dearest} d on d.customer = o.customer",
    "unsent": "select id, customer, cents, spent from {detail} where state <> 'sent'",
    "backlog": "select spent > 50000 as is_regular, count(distinct customer) as customers, min(cents) as least "
    "from {unsent} group by 1",
}


def measure(folder: Path, rounds: int, figures: Figures) -> None:
    schema = folder.name
    ours, stock = new_project(folder / "with_firn", schema), stock_project(folder / "stock", f"{schema}_stock")
    for shop in SHOPS:
        (ours.root / shop).mkdir()
        duckdb.sql(f"copy ({_orders(0)}) to '{ours.root / shop}/LOAD00000001.parquet'")
        add_feed(ours, shop, schema)
        (stock.root / f"models/marts/{shop}.sql").write_text(f"select * from {schema}_marts.{shop}")
        for project in (ours, stock):
            _write_models(project.root / "models/marts", shop)
    run_firn(ours, "run")

    batch = 0
    # The first round only warms the server.
    for number in range(rounds + 1):
        times = {}
        for name, shops in CHANGES.items():
            batch += 1
            for shop in shops:
                changes = (
                    f"select if(id % 7 = 0, 'D', 'U') as Op, * from ({_orders(batch)}) where id % 50 = {batch % 50}"
                )
                duckdb.sql(f"copy ({changes}) to '{ours.root / shop}/20310307-{100_000_000 + batch}.parquet'")
            with profiled(ours.root) as profile:
                seconds = times[f"firn, {name}"] = run_firn(ours, "run")[COLD]
            times |= cold_figures(f"firn, {name}", seconds, profile)
        started = time.monotonic()
        built = subprocess.run(["dbt", "build"], cwd=stock.root, capture_output=True, text=True)
        assert built.returncode == 0, built.stdout + built.stderr
        figures.record(CASE, times | {STOCK: time.monotonic() - started} if number else {})
    for table in (f"{SHOPS[0]}_{name}" for name in MODELS):
        if len({checksum_of(ours.spark, f"{each}_marts.{table}") for each in (schema, f"{schema}_stock")}) > 1:
            sys.exit(f"{table} differs from stock dbt's.")
    ours.close()


def _orders(batch: int) -> str:
    return f"""
        select range::int as id, (range % 30)::int as customer, (hash(range, {batch}) % 9999)::int as cents,
            ['new', 'paid', 'sent'][1 + (range // 30 + {batch}) % 3] as state
        from range({ORDERS})"""


def _write_models(marts: Path, shop: str) -> None:
    tables = {"orders": shop} | {name: f"{shop}_{name}" for name in MODELS}
    refs = {name: f"{{{{ ref('{table}') }}}}" for name, table in tables.items()}
    for name, select in MODELS.items():
        (marts / f"{tables[name]}.sql").write_text(select.format(**refs))
    key = [{"name": "id", "data_tests": ["unique", "not_null"]}]
    tested = [{"name": tables[name], "columns": key} for name in ("orders", "detail")]
    (marts / f"{shop}.yml").write_text(yaml.safe_dump({"models": tested}))
