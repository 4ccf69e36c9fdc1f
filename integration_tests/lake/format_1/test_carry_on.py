"""A project and a warehouse made by the release of format 1 open, are built on, and roll back.

That release is taken from the repository's history, and runs on the same server.
"""

import json

import pytest
from harness import steps_of
from released import released_firn
from shop import draft_rows, land, outcomes

RELEASE = "8da1d16"
ITEM = "[firn.dimension(ref('item'), on={'item': 'id'}, columns=['kind'])]"
MODELS = {
    "named": (f"select id, kind from {{{{ firn.changed(ref('sale'), join={ITEM}) }}}}", "id"),
    "largest": ("select item, max(amount) as most from {{ firn.changed(ref('sale'), by='item') }} group by 1", "item"),
    "totals": (
        "select item, sum(_weight) as n, sum(amount * _weight) as total "
        "from {{ firn.deltas(ref('sale'), count='n', derived={'mean': 'total div n'}) }} group by 1",
        "item",
    ),
}
PLAIN_SQL = {
    "named": "select s.id, i.kind from {{ ref('sale') }} as s left join {{ ref('item') }} as i on i.id = s.item",
    "largest": "select item, max(amount) as most from {{ ref('sale') }} group by 1",
    "totals": "select item, count(*) as n, sum(amount) as total, sum(amount) div count(*) as mean "
    "from {{ ref('sale') }} group by 1",
}
MIGRATED = "full (an earlier Firn built it, which could leave wrong rows)"
TABLES = ["sale", "sale_history", "item", *MODELS]


@pytest.fixture(scope="module")
def lake(module_project, tmp_path_factory):
    lake = module_project
    firn = released_firn(lake, RELEASE, tmp_path_factory.mktemp("released"))
    firn("init .")
    added = f"--format dms_csv --key id --one-hop --schema {lake.raw}"
    for feed, columns in (("sale", "'id int, item int, amount int' --history"), ("item", "'id int, kind string'")):
        (lake.root / "landing" / feed).mkdir(parents=True)
        firn(f"add {feed} --path landing/{feed} {added} --columns {columns}")
    for name, (select, key) in MODELS.items():
        lake.model(name, select, unique_key=key)
    lake.write("tests/small.sql", "select * from {{ ref('largest') }} where most > 1000")
    land(lake, "item", ("I", 1, "tea"), ("I", 2, "jam"), ("I", 66, "theirs"))
    land(lake, "sale", ("I", 1, 1, 10), ("I", 2, 2, 20), ("I", 77, 9, 7))
    firn("run")
    firn("erase item --key id=66 --yes")
    land(lake, "sale", ("I", 3, 1, 5000))
    firn("run", code=1)
    return lake


def published(lake):
    return [lake.rows(f"select * from {{marts}}.{name}") for name in MODELS]


def ways(ran):
    return {name: line.split(":")[0] for name, line in outcomes(ran).items()}


def step_the_old_macros_stop_with_the_fix(lake):
    assert "Refresh them: `firn init .`" in lake.dbt("build", code=2).output


def step_the_held_draft_stays_held(lake):
    lake.firn("init .")
    assert "held: the test small failed" in lake.firn("status").stdout
    assert draft_rows(lake, "{marts}.largest") == [(1, 5000), (2, 20), (9, 7)]
    assert lake.rows("select * from {marts}.largest") == [(1, 10), (2, 20), (9, 7)]


def step_a_model_that_calls_a_removed_macro_fails_with_the_fix(lake):
    output = lake.dbt("run --select named largest totals", code=1).output
    for model, macro in (("named", "dimension"), ("largest", "changed"), ("totals", "deltas")):
        assert f"{model}: firn.{macro} has been removed" in output
    assert "CHANGELOG.md" in output


def step_every_model_is_recomputed_once_and_the_erased_key_stays_out(lake):
    for name, select in PLAIN_SQL.items():
        lake.followed(name, select, unique_key=MODELS[name][1])
    land(lake, "sale", ("U", 3, 1, 30), ("D", 2, None, None), ("D", 77, None, None), ("I", 4, 66, 1))
    land(lake, "item", ("U", 1, "green tea"), ("I", 66, "theirs"))
    lake.firn("ingest")
    ran = lake.dbt("build")
    assert ways(ran) == dict.fromkeys(TABLES, MIGRATED) | dict.fromkeys(MODELS, "full (its SQL changed)")
    assert published(lake) == [
        [(1, "green tea"), (3, "green tea"), (4, None)],
        [(1, 30), (66, 1)],
        [(1, 2, 40, 20), (66, 1, 1, 1)],
    ]
    assert lake.rows("select amount, _is_current from {marts}.sale_history where id = 3") == [(30, True), (5000, False)]


def step_one_of_its_releases_is_restored_and_equals_the_stored_sql_of_the_removed_macros(lake):
    lake.firn("rollback --release 2")
    assert published(lake) == [
        [(1, "tea"), (2, "jam"), (77, None)],
        [(1, 10), (2, 20), (9, 7)],
        [(1, 1, 10, 10), (2, 1, 20, 20), (9, 1, 7, 7)],
    ]
    found = json.loads(lake.firn(f"audit {' '.join(MODELS)} --format json").stdout)
    assert [each["finding"] for each in found] == ["equal"] * len(MODELS)


def step_an_erasure_rebuilds_from_that_sql(lake):
    lake.firn("erase sale --key id=77 --yes")
    assert published(lake) == [[(1, "tea"), (2, "jam")], [(1, 10), (2, 20)], [(1, 1, 10, 10), (2, 1, 20, 20)]]


def step_the_builds_after_that_recompute_once_more_and_then_follow(lake):
    lake.firn("resume")
    resumed = ways(lake.dbt("build"))
    assert [resumed[name] for name in ("item", *MODELS)] == [MIGRATED, *["full (its SQL changed)"] * len(MODELS)]
    land(lake, "sale", ("D", 4, None, None))
    lake.firn("ingest")
    assert ways(lake.dbt("build")) == dict.fromkeys(TABLES, "incremental") | {"item": "unchanged"}
    assert published(lake) == [[(1, "green tea"), (3, "green tea")], [(1, 30)], [(1, 2, 40, 20)]]


def test_a_warehouse_of_format_1_carries_on(lake):
    for step in steps_of(globals()):
        step(lake)
