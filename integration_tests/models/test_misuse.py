"""Misuse fails before anything is written, and the message says what to do."""

import json

import pytest
from shop import build, land, snapshot_ids

SALE = "{{ firn.latest(source('raw', 'sale')) }}"
BY_ID = {"unique_key": "id"}

AT_ONCE = {
    "no_key": (f"select id as x from {SALE}", BY_ID, 'the unique_key column "id" is not in the output'),
    "twice": (
        f"select id from {SALE} lateral view explode(array(1, 2)) copies",
        BY_ID,
        'more than one row for the key {"id":1}',
    ),
    "null_key": (f"select id, int(null) as b from {SALE}", {"unique_key": ["id", "b"]}, 'null key {"id":1,"b":null}'),
    "not_in_meta": (f"select id from {SALE}", {**BY_ID, "firn_publish": True}, "Move it under meta"),
    "refresh": ("select 1 as id", {"meta": {"firn_refresh": "sometimes"}}, "Use auto, incremental or full"),
    "appending": (
        f"select id from {SALE}",
        {**BY_ID, "incremental_strategy": "append"},
        "incremental_strategy='merge'",
    ),
    "parquet": (f"select id from {SALE}", {**BY_ID, "file_format": "parquet"}, "needs file_format='iceberg'"),
    "format_3": ("select 1 as id", {"tblproperties": {"format-version": 3}}, "Athena reads only Iceberg format 2"),
    "variant": ("select parse_json('1') as v", {}, "which Athena cannot read"),
    "changed": ("select id from {{ firn.changed(ref('sale'), by='store') }}", BY_ID, "CHANGELOG.md shows the SQL"),
    "model_latest": ("select id from {{ firn.latest(ref('sale')) }}", BY_ID, "Use ref() alone for a model"),
}
# Right on the first rows, and at fault once the sale with the amount 10 in store c arrives.
LATER = {
    "later_twice": (f"select id from {SALE} lateral view explode(sequence(1, 1 + id div 3)) copies", BY_ID, '{"id":3}'),
    "later_null": (f"select id, nullif(store, 'c') as b from {SALE}", {"unique_key": ["id", "b"]}, '"b":null'),
    "later_taken": (f"select amount, store from {SALE}", {"unique_key": "amount"}, 'for the key {"amount":10}'),
}


def messages(lake):
    results = json.loads((lake.root / "target/run_results.json").read_text())["results"]
    return {result["unique_id"].split(".")[-1]: result["message"] for result in results}


@pytest.fixture(scope="module")
def lake(module_project):
    lake = module_project
    lake.add("sale", "--format dms_csv --key id --columns 'id int, store string, amount int' --one-hop")
    for name, (select, config, _) in (AT_ONCE | LATER).items():
        lake.model(name, select, **config)
    lake.model("odd_name", "select 1 as `Unit Price`")
    land(lake, "sale", ("I", 1, "a", 10), ("I", 2, "b", 20))
    lake.output = build(lake, code=1).output
    lake.first = messages(lake)
    lake.before = {name: snapshot_ids(lake, f"{{marts}}.{name}") for name in LATER}
    land(lake, "sale", ("I", 3, "c", 10))
    build(lake, f"--select sale {' '.join(LATER)}", code=1)
    lake.second = messages(lake)
    return lake


@pytest.mark.parametrize("name", AT_ONCE)
def test_misuse_fails_before_the_table_is_made(lake, name):
    assert f"{name}: " in lake.first[name]
    assert AT_ONCE[name][2] in lake.first[name]
    assert lake.rows(f"show tables in {{marts}} like '{name}'") == []


@pytest.mark.parametrize("name", LATER)
def test_a_fault_in_a_batch_fails_before_the_merge(lake, name):
    assert LATER[name][2] in lake.second[name]
    assert snapshot_ids(lake, f"{{marts}}.{name}") == lake.before[name]


def test_a_name_that_athena_cannot_read_is_told(lake):
    assert 'Athena reads only names of lower-case letters, digits and _. Rename "Unit Price"' in lake.output


def test_empty_is_refused(lake):
    assert "--empty and --sample would replace its rows" in lake.dbt("run --empty --select sale", code=1).output
    assert len(lake.rows("select * from {marts}.sale")) == 3


def test_a_missing_shim_never_falls_through_to_the_stock_merge(lake):
    (lake.root / "macros/firn_materializations.sql").unlink()
    assert "Run `firn init .`" in lake.dbt("run --select sale", code=1).output
