"""The examples at TPC-DS scale factors 1 and 10, and the demo run more than once."""

import csv
from pathlib import Path

import pytest
from harness import in_any_order

from firn.operations.demo import tpcds
from firn.operations.demo.workspace import prepare_workspace
from firn.project.context import Project
from firn.project.declarations.feeds import feed_named

pytestmark = pytest.mark.long
ANSWERS = Path(__file__).with_name("tpcds_answers")


def test_scale_1_equals_duckdb_even_after_an_interrupted_run_at_another_scale(examples):
    with examples.start("firn", "demo", examples.root, cwd=examples.root.parent) as first:
        assert any(": full (" in line for line in first.stdout)
        first.kill()

    examples.demo("--scale 1")
    (_, loaded), *_ = examples.releases()
    for table in ("staging.stg_tpcds__web_sales", "marts.fct_web_sales"):
        assert examples.rows("count(*)", table, f"version as of {loaded[table]}") == [(719_384,)]
    examples.assert_star_equals_duckdb()


def test_the_six_queries_give_the_published_answers(examples):
    examples.demo("--scale 1 --queries")
    for query in ("q03", "q06", "q45", "q52", "q75", "q86a"):
        header, *answer = csv.reader((ANSWERS / f"{query}.csv").read_text().splitlines())
        table = f"marts.rpt_tpcds_{query}"
        assert examples.iceberg(table).schema().column_names == header
        found = (["" if value is None else str(value) for value in row] for row in examples.rows("*", table))
        assert in_any_order(found) == in_any_order(answer), query


def test_the_item_upsert_at_scale_10(examples):
    prepare_workspace(examples.root)
    feed = feed_named(Project(examples.root), "item")
    table = "staging.stg_tpcds__item"

    def apply():
        examples.run("firn ingest item")
        examples.run("dbt build --select stg_tpcds__item")

    tpcds.land_load(feed, scale=10)
    apply()
    assert examples.rows("count(*), count_if(i_current_price > 90)", table) == [(102_000, 1112)]
    tpcds.land_item_upsert(feed)
    apply()
    assert examples.rows("count(*), count_if(i_brand = 'Unknown')", table) == [(103_101, 11)]
    before = "select count(*) as items from {{ firn.as_of(ref('stg_tpcds__item'), release=1) }}"
    assert '"items": 102000' in examples.run(f'dbt show --output json --inline "{before}"').output
