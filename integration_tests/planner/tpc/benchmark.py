"""The TPC-H and TPC-DS queries and tables. Their text belongs to the TPC, so it is read from a jar at test time."""

import hashlib
import re
import subprocess
import sysconfig
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import sqlglot
from ivy import classified
from sqlglot import TokenType, exp
from sqlglot.dialects.spark import Spark

SHA256 = "181d59989b9401e18d0b4bf7903e8a14aace7096d68ca869e92d6b66b2c94c63"


def jar():
    return classified("org.apache.spark:spark-sql_2.13:4.1.4:tests")


@dataclass(frozen=True)
class Table:
    key: tuple[str, ...]
    rows: int
    """At scale factor 1."""


def _tables(listing):
    lines = (line.split() for line in listing.strip().splitlines())
    return {name: Table(tuple(key), int(rows)) for name, rows, *key in lines}


TABLES = {
    "tpch": _tables("""
        customer 150000 c_custkey
        lineitem 6001215 l_orderkey l_linenumber
        nation 25 n_nationkey
        orders 1500000 o_orderkey
        part 200000 p_partkey
        partsupp 800000 ps_partkey ps_suppkey
        region 5 r_regionkey
        supplier 10000 s_suppkey
    """),
    "tpcds": _tables("""
        call_center 6 cc_call_center_sk
        catalog_page 11718 cp_catalog_page_sk
        catalog_returns 144067 cr_item_sk cr_order_number
        catalog_sales 1441548 cs_item_sk cs_order_number
        customer 100000 c_customer_sk
        customer_address 50000 ca_address_sk
        customer_demographics 1920800 cd_demo_sk
        date_dim 73049 d_date_sk
        household_demographics 7200 hd_demo_sk
        income_band 20 ib_income_band_sk
        inventory 11745000 inv_date_sk inv_item_sk inv_warehouse_sk
        item 18000 i_item_sk
        promotion 300 p_promo_sk
        reason 35 r_reason_sk
        ship_mode 20 sm_ship_mode_sk
        store 12 s_store_sk
        store_returns 287514 sr_item_sk sr_ticket_number
        store_sales 2880404 ss_item_sk ss_ticket_number
        time_dim 86400 t_time_sk
        warehouse 5 w_warehouse_sk
        web_page 60 wp_web_page_sk
        web_returns 71763 wr_item_sk wr_order_number
        web_sales 719384 ws_item_sk ws_order_number
        web_site 30 web_site_sk
    """),
}
SCALES = {"tpch": 0.01, "tpcds": 0.01}


def generate(suite, folder):
    """The suite's tables at a tiny scale, by name."""
    generator = Path(sysconfig.get_path("scripts"), "tpcgen-cli")
    subprocess.run([generator, suite, "parquet", "--quiet", "-s", str(SCALES[suite]), "-o", folder], check=True)
    tables = {}
    for name in TABLES[suite]:
        table = pq.read_table(folder / f"{name}.parquet")
        # Spark's copy of the queries has an older spelling of this column.
        names = [column.replace("c_last_review_date_sk", "c_last_review_date") for column in table.column_names]
        types = [pa.string() if pa.types.is_string_view(type) else type for type in table.schema.types]
        tables[name] = table.rename_columns(names).cast(pa.schema(zip(names, types, strict=True)))
    return tables


def spark_type(type):
    if pa.types.is_decimal(type):
        return f"decimal({type.precision},{type.scale})"
    return {pa.int32(): "int", pa.int64(): "bigint", pa.date32(): "date", pa.string(): "string"}[type]


def queries(suite):
    """Each query by name, without its final `order by` and `limit`. Four of TPC-DS come in parts a and b."""
    assert hashlib.sha256(jar().read_bytes()).hexdigest() == SHA256, f"delete {jar()}: it is not the published jar"
    with zipfile.ZipFile(jar()) as archive:
        found = (re.fullmatch(rf"{suite}/q(\d+)([ab]?)\.sql", name) for name in archive.namelist())
        texts = {f"q{int(name[1]):02}{name[2]}": archive.read(name[0]).decode() for name in found if name}
    return {name: _unordered(texts[name]) for name in sorted(texts)}


def _unordered(sql):
    depth = 0
    for token in Spark().tokenize(sql):
        depth += (token.token_type == TokenType.L_PAREN) - (token.token_type == TokenType.R_PAREN)
        if not depth and token.token_type in (TokenType.ORDER_BY, TokenType.LIMIT, TokenType.SEMICOLON):
            return sql[: token.start]
    return sql


def with_tables(sql, suite, reference):
    """The query with `reference(name)` for each table, under its own name unless it has an alias."""
    tables = [table for table in sqlglot.parse_one(sql, "spark").find_all(exp.Table) if table.name in TABLES[suite]]
    for table in sorted(tables, key=lambda table: -table.this.meta["start"]):
        start, end = table.this.meta["start"], table.this.meta["end"] + 1
        sql = sql[:start] + reference(table.name) + ("" if table.alias else f" as {table.name}") + sql[end:]
    return sql
