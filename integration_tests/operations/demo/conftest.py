"""The example project, written out by `firn demo` and driven by the real commands."""

import os
import shlex
import subprocess
import uuid

import duckdb
import pytest
from harness import Ran, in_any_order
from pyiceberg.catalog.sql import SqlCatalog

KEYS = {
    "web_sales": "ws_item_sk, ws_order_number",
    "item": "i_item_sk",
    "customer": "c_customer_sk",
    "date_dim": "d_date_sk",
    "time_dim": "t_time_sk",
}


class Examples:
    def __init__(self, server, root):
        self.server, self.root = server, root
        self.prefix = f"t{uuid.uuid4().hex[:8]}"
        self.environment = {"FIRN_HOME": str(server.home), "FIRN_SCHEMA": self.prefix}
        self.catalog = SqlCatalog("firn", uri=f"sqlite:///{server.home / 'catalog.db'}")
        self.duckdb = duckdb.connect()

    def run(self, command, code=0, cwd=None):
        done = subprocess.run(
            shlex.split(command),
            cwd=cwd or self.root,
            env=os.environ | self.environment,
            capture_output=True,
            text=True,
        )
        return Ran(done.returncode, done.stdout + done.stderr, done.stdout).expect(code)

    def demo(self, options="", code=0):
        return self.run(f"firn demo {self.root.name} {options}", code, cwd=self.root.parent)

    def rows(self, columns, table, rest=""):
        """Published rows, as Spark reads them."""
        return in_any_order(self.server.spark.sql(f"select {columns} from {self.prefix}_{table} {rest}").collect())

    def iceberg(self, table):
        return self.catalog.load_table(f"{self.prefix}_{table}")

    def releases(self):
        """Each release's kind and its snapshot of each table, oldest first."""
        found = (
            self.server.spark.table(f"{self.prefix}_firn_state.releases").where("release is not null").sort("release")
        )
        return [
            (row.kind, {name.removeprefix(f"{self.prefix}_"): snapshot for name, snapshot in row.snapshots.items()})
            for row in found.collect()
        ]

    def commits(self):
        """Every table's metadata file, which any commit replaces."""
        schemas = [name for name in self.catalog.list_namespaces() if name[0].startswith(self.prefix)]
        tables = [table for schema in schemas for table in self.catalog.list_tables(schema)]
        return {table: self.catalog.load_table(table).metadata_location for table in tables}

    def start(self, *command, cwd=None):
        environment = os.environ | self.environment
        return subprocess.Popen(command, cwd=cwd or self.root, env=environment, stdout=subprocess.PIPE, text=True)

    def apply_landed_files(self):
        """Gives DuckDB the TPC-DS tables: each full load, with its change files applied in the order of their names."""
        for table, key in KEYS.items():
            folder = self.root / "landing" / "tpcds" / table
            self.duckdb.sql(f"create or replace table {table} as from '{folder}/LOAD*.parquet'")
            for file in sorted(folder.glob("2*.parquet")):
                self.duckdb.sql(f"delete from {table} where ({key}) in (select ({key}) from '{file}')")
                self.duckdb.sql(f"insert into {table} select * exclude (Op) from '{file}' where Op != 'D'")
        self.duckdb.sql("""
            create or replace view sales as
            select web_sales.*, coalesce(i_item_sk, -1) as item_sk, coalesce(c_customer_sk, -1) as customer_sk,
                coalesce(d_date_sk, -1) as date_sk, coalesce(t_time_sk, -1) as time_sk, d_date as sold_date
            from web_sales
            left join item on ws_item_sk = i_item_sk
            left join customer on ws_bill_customer_sk = c_customer_sk
            left join date_dim on ws_sold_date_sk = d_date_sk
            left join time_dim on ws_sold_time_sk = t_time_sk
        """)

    def assert_equals_duckdb(self, table, expected, where="true"):
        """Spark and PyIceberg must both read the rows that DuckDB computes."""
        by_spark = self.server.spark.table(f"{self.prefix}_{table}").toArrow()
        assert by_spark.num_rows
        for reader, rows in (("Spark", by_spark), ("PyIceberg", self.iceberg(table).scan().to_arrow())):
            self.duckdb.register("published", rows)
            found = f"from published where {where}"
            for left, right in ((found, expected), (expected, found)):
                assert self.duckdb.sql(f"({left}) except all ({right}) limit 3").fetchall() == [], f"{table}, {reader}"

    def assert_star_equals_duckdb(self, erased_customer=None):
        self.apply_landed_files()
        self.duckdb.execute("delete from customer where c_customer_sk = ?", [erased_customer])
        self.duckdb.execute("delete from web_sales where ws_bill_customer_sk = ?", [erased_customer])
        self.assert_equals_duckdb("staging.stg_tpcds__web_sales", "from web_sales")
        self.assert_equals_duckdb("staging.stg_tpcds__item", "from item")
        self.assert_equals_duckdb("marts.fct_web_sales", "from sales")
        for name, table in (("item", "item"), ("customer", "customer"), ("date", "date_dim"), ("time", "time_dim")):
            self.assert_equals_duckdb(f"marts.dim_{name}", f"from {table}", where=f"{KEYS[table]} != -1")
            assert self.rows("count(*)", f"marts.dim_{name}", f"where {KEYS[table]} = -1") == [(1,)]
        self.assert_equals_duckdb(
            "marts.rpt_daily_sales",
            """select date_sk, sold_date, count(*), count(distinct ws_order_number), sum(ws_quantity), sum(ws_net_paid),
                max(ws_net_paid) from sales group by all""",
        )
        self.assert_equals_duckdb(
            "marts.rpt_category_sales",
            """select coalesce(i_category, 'Unknown'), count(*), count(ws_net_paid), sum(ws_net_paid),
                round(avg(ws_net_paid), 2) from web_sales left join item on ws_item_sk = i_item_sk group by all""",
        )


@pytest.fixture(scope="module")
def module_examples(server, tmp_path_factory):
    return Examples(server, tmp_path_factory.mktemp("examples") / "demo")


@pytest.fixture
def examples(server, tmp_path):
    return Examples(server, tmp_path / "demo")
