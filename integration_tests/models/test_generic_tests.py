"""Firn's data tests pass on good data and catch what they are for; dbt's other commands work on Firn's models."""

import json

import pytest
from harness import steps_of
from shop import build, land

SCHEMA = """
models:
  - name: fct
    data_tests:
      - firn.equals_recompute: {name: recomputed}
      - firn.reconciles: {name: landed, arguments: {to: "source('raw', 'sale')"}}
    columns:
      - name: receipt
        data_tests:
          - firn.unique_touched: {name: receipts}
      - name: item_id
        data_tests:
          - firn.relationships_touched: {name: items, arguments: {to: "ref('item')", field: id}}
  - name: rpt
    data_tests:
      - firn.equals_recompute: {name: sums}
      - firn.reconciles: {name: counts, arguments: {to: "ref('fct')", measure: sum(n)}}
  - name: hooked
    data_tests:
      - firn.equals_recompute: {name: whole}
unit_tests:
  - name: sums_by_item
    model: rpt
    given:
      - input: ref('fct')
        rows: [{id: 1, item_id: 7}, {id: 2, item_id: 7}]
    expect:
      rows: [{item_id: 7, n: 2}]
"""
TESTS = {"recomputed", "landed", "receipts", "items", "sums", "counts", "whole"}


@pytest.fixture(scope="module")
def lake(module_project):
    lake = module_project
    lake.add("sale", "--format dms_csv --key id --columns 'id int, item_id int, receipt string' --one-hop")
    lake.add("item", "--format dms_csv --key id --columns 'id int' --one-hop")
    lake.followed("fct", "select * from {{ ref('sale') }} where receipt <> 'void'", unique_key="id")
    sums = "select item_id, count(*) as n from {{ ref('fct') }} group by item_id"
    lake.followed("rpt", sums, unique_key="item_id")
    lake.model("hooked", "select id from {{ ref('sale') }}", post_hook="delete from {{ this }} where id = 4")
    lake.write("models/marts/schema.yml", SCHEMA)
    land(lake, "item", ("I", 7), ("I", 8))
    land(lake, "sale", ("I", 1, 7, "r1"), ("I", 2, 8, "r2"), ("I", 9, 8, "r9"), ("D", 9, None, None))
    build(lake)
    return lake


def failures(lake):
    results = json.loads((lake.root / "target/run_results.json").read_text())["results"]
    tests = {result["unique_id"].split(".")[2]: result for result in results if result["unique_id"].startswith("test")}
    assert tests.keys() == TESTS
    assert all(result["status"] in ("pass", "fail") for result in tests.values())
    return {name: result["failures"] for name, result in tests.items() if result["failures"]}


def step_all_pass_on_good_data_and_the_unit_test_too(lake):
    assert failures(lake) == {}
    assert "unit_test.lake.rpt.sums_by_item" in (lake.root / "target/run_results.json").read_text()


def step_each_catches_its_fault_in_the_touched_rows(lake):
    land(lake, "sale", ("I", 3, 99, "r1"), ("I", 4, 7, "void"))
    land(lake, "item", ("D", 8))
    lake.firn("ingest")
    lake.dbt("run")
    lake.dbt("test --exclude test_type:unit", code=1)
    # Items: the new sale of 99, and the untouched sale of the deleted 8. Whole: the row that the hook deleted.
    assert failures(lake) == {"receipts": 1, "items": 2, "landed": 1, "whole": 1}
    for narrowed in ("receipts", "items"):
        assert "_firn_attempt" in (lake.root / f"target/run/lake/models/marts/schema.yml/{narrowed}.sql").read_text()


def step_compile_and_show_give_the_full_result(lake):
    lake.dbt("compile --select sale")
    compiled = (lake.root / "target/compiled/lake/models/marts/sale.sql").read_text()
    assert [row[0] for row in lake.rows(compiled)] == [1, 2, 3, 4]
    output = lake.dbt("show --select rpt --output json").output
    assert {row["item_id"]: row["n"] for row in json.loads(output[output.index("{") :])["show"]} == {7: 1, 8: 1, 99: 1}


def test_on_good_data_and_on_bad(lake):
    for step in steps_of(globals()):
        step(lake)
