"""A project that was written before Firn takes its source from a feed, with no change to its SQL."""

import json
import os
import shutil

import pytest
from shop import land, outcomes

PROFILE = """
theirs:
  target: dev
  outputs:
    dev:
      {type: firn, method: thrift, host: 127.0.0.1, port: %s, user: me, schema: %s, poll_interval: 0, query_retries: 0}
"""
SOURCES = """
sources:
  - name: ecom
    schema: "{{ target.schema }}_raw"
    tables:
      - name: orders
        config: {meta: {format: dms_csv, path: landing/orders, key: [id]}}
        columns:
          - {name: id, data_type: int, data_tests: [unique]}
          - {name: store, data_type: string}
          - {name: amount, data_type: int}
      - name: visits
        config: {meta: {format: dms_csv, path: landing/visits, key: [id], read: log}}
        columns: [{name: id, data_type: int}]
"""
FILES = {
    "dbt_project.yml": "name: theirs\nprofile: theirs\nflags: {send_anonymous_usage_stats: false}\n"
    "models: {theirs: {+meta: {firn_refresh: incremental}, marts: {+materialized: table}}}\n",
    "models/sources.yml": SOURCES,
    "models/stg_orders.sql": "select orders.id as order_id, store, amount from {{ source('ecom', 'orders') }}",
    "models/marts/fct_orders.sql": "select * from {{ ref('stg_orders') }}",
    "models/marts/stores.sql": "select store, sum(amount) as amount from {{ source('ecom', 'orders') }} o group by 1",
    "models/marts/numbered.sql": "select row_number() over (order by order_id) as n from {{ ref('fct_orders') }}",
    "models/marts/visited.sql": "select count(id) as n from {{ source('ecom', 'visits') }}",
    "tests/amounts_are_known.sql": "select * from {{ ref('fct_orders') }} where amount is null",
}


@pytest.fixture(scope="module")
def lake(module_project):
    lake = module_project
    shutil.rmtree(lake.root)
    for name, text in (FILES | {"profiles.yml": PROFILE % (os.environ["FIRN_THRIFT_PORT"], lake.prefix)}).items():
        lake.write(name, text)
    lake.firn("init .")
    land(lake, "orders", ("I", 1, "a", 10), ("I", 2, "a", 20), ("I", 3, "b", 30))
    land(lake, "visits", ("I", 1))
    lake.firn("run")
    land(lake, "orders", ("U", 1, "b", 15), ("D", 2, None, None))
    land(lake, "visits", ("D", 1))
    lake.ran = lake.firn("run --verbose")
    return lake


def test_its_tables_and_views_equal_the_source_and_follow_changes(lake):
    for relation in ("stg_orders", "fct_orders"):
        assert lake.rows(f"select * from {lake.prefix}.{relation}") == [(1, "b", 15), (3, "b", 30)]
    assert lake.rows(f"select * from {lake.prefix}.stores") == [("b", 45)]
    assert [outcomes(lake.ran)[name].split(":")[0] for name in ("fct_orders", "stores", "visited")] == [
        "incremental"
    ] * 3


def test_a_feed_with_read_log_gives_every_change(lake):
    assert lake.rows(f"select * from {lake.prefix}.visited") == [(2,)]


def test_explain_names_what_prevents_a_plan(lake):
    found = {each["model"]: each for each in json.loads(lake.firn("explain --format json").stdout)}
    assert {name for name, each in found.items() if not each["incremental"]} == {"numbered"}
    assert "row_number" in found["numbered"]["reason"].lower()
    assert found["fct_orders"]["slices"] == ["order_id"]


def test_a_table_that_names_no_format_is_drafted_and_held(lake):
    assert "4 tables drafted" in lake.firn("doctor").output
    land(lake, "orders", ("I", 4, "c", None))
    assert "the test amounts_are_known failed" in lake.firn("run -s +fct_orders", code=1).output
    assert lake.rows(f"select count(*) from {lake.prefix}.fct_orders") == [(2,)]


def test_without_the_python_package_the_macros_say_what_to_install(project, tmp_path):
    (tmp_path / "dbt_firn.py").touch()
    project.model("one", "select 1 as n")
    ran = project.shell("dbt build", code=2, PYTHONPATH=str(tmp_path))
    assert "need the Python package dbt-firn in dbt's environment" in ran.output
