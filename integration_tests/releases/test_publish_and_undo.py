"""Held loads, releases, time travel and rollbacks in one project. Each test starts where the last ended."""

import json
from datetime import UTC, datetime

import pytest
from harness import steps_of
from shop import build, draft_rows, every_snapshot, land, outcomes, sales

FIRST = [("a", 10), ("b", 20)]
SECOND = [("a", 15)]


@pytest.fixture(scope="module")
def lake(module_project):
    sales(module_project)
    module_project.add("item", "--format dms_csv --key id --columns 'id int, name string' --one-hop")
    land(module_project, "sale", ("I", 1, "a", 10), ("I", 2, "b", 20))
    land(module_project, "item", ("I", 1, "tea"))
    return module_project


def report(lake):
    return lake.rows("select * from {marts}.rpt_store")


def shown(lake, select, code=0):
    ran = lake.dbt(f'show --output json --inline "{select}"', code)
    return (
        ran.output
        if code
        else sorted(tuple(row.values()) for row in json.loads(ran.output[ran.output.index("{") :])["show"])
    )


def step_dbt_run_leaves_a_tested_table_and_its_child_unpublished_until_dbt_test(lake):
    lake.firn("ingest")
    ran = lake.dbt("run")
    assert f"Firn published release 1: {lake.marts}.item\n" in ran.output
    assert f"holds {lake.marts}.sale: the test no_negative_amounts must pass on its draft first" in ran.output
    assert f"holds {lake.marts}.rpt_store: it was built from a version of {lake.marts}.sale that is not" in ran.output
    assert report(lake) == []

    assert "Firn published release 2" in lake.dbt("test").output
    assert report(lake) == FIRST


def step_a_build_with_nothing_new_commits_nothing(lake):
    before = every_snapshot(lake)
    ran = build(lake)
    assert set(outcomes(ran).values()) == {"unchanged: nothing new"}
    assert every_snapshot(lake) == before


def step_a_failed_test_holds_only_its_own_subgraph(lake):
    lake.bad_file = land(lake, "sale", ("U", 1, "a", -1))
    land(lake, "item", ("U", 1, "green tea"))
    ran = build(lake, code=1)
    assert f"holds {lake.marts}.sale: the test no_negative_amounts failed" in ran.output
    assert lake.rows("select * from {marts}.item") == [(1, "green tea")]
    assert lake.rows("select * from {marts}.sale") == [(1, "a", 10), (2, "b", 20)]
    drafted = lake.firn(["query", f"select amount from {lake.marts}.sale where id = 1", "--draft", "--format", "csv"])
    assert drafted.stdout == "amount\n-1\n"


def step_status_shows_the_held_draft_and_its_lag(lake):
    ran = lake.firn("status --format json --max-lag 0s", code=1)
    models = {model["name"].split(".")[1]: model for model in json.loads(ran.stdout)["models"]}
    assert models.keys() == {"sale", "item", "rpt_store"}
    assert models["sale"]["unpublished"] == "the test no_negative_amounts failed"
    assert (models["sale"]["last_release"], models["item"]["last_release"]) == (2, 3)
    assert models["rpt_store"]["lag_seconds"] == models["sale"]["lag_seconds"] > 0 == models["item"]["lag_seconds"]
    assert "held: the test no_negative_amounts failed" in lake.firn("status --max-lag 1d").stdout


def step_discard_and_retract_take_the_bad_load_out(lake):
    lake.dbt("run-operation firn.discard")
    assert draft_rows(lake, "{marts}.sale") == [(1, "a", 10), (2, "b", 20)]
    lake.firn(f"retract sale {lake.bad_file}")
    assert "retracted" in outcomes(build(lake))["sale"]
    assert report(lake) == FIRST


def step_time_travel_and_diff_show_what_a_release_changed(lake):
    lake.between = f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S.%f}"
    land(lake, "sale", ("U", 1, "a", 12), ("D", 2, None, None), ("I", 3, "a", 3))
    land(lake, "item", ("I", 2, "jam"))
    assert outcomes(build(lake))["sale"] == "incremental: 3 slices, 2 rows written, 1 removed"
    assert report(lake) == SECOND

    history = json.loads(lake.firn("history rpt_store --format json").stdout)
    assert [row["release"] for row in history] == [5, 4, 2]
    lake.snapshot = history[1]["snapshot"]
    ways = ["release=4", f"snapshot={lake.snapshot}", f"timestamp='{lake.between}'"]
    union = " union all ".join(f"select * from {{{{ firn.as_of(ref('rpt_store'), {way}) }}}}" for way in ways)
    assert shown(lake, f"select store, sum(total) as t from ({union}) group by store") == [("a", 30), ("b", 60)]
    too_early = shown(lake, "select * from {{ firn.as_of(ref('sale'), timestamp='2001-01-01') }}", code=2)
    assert "is before its oldest kept snapshot. Its history runs from 20" in too_early

    assert lake.firn("diff sale --format csv").stdout.splitlines() == [
        "_change,id,store,amount",
        *("before,1,a,10", "after,1,a,12", "delete,2,b,20", "insert,3,a,3"),
    ]


def step_a_rollback_of_one_feed_sticks_until_resume(lake):
    assert "Would take" in lake.firn("rollback --feed sale --dry-run").output
    assert report(lake) == SECOND

    lake.dbt("run-operation firn.rollback --args '{release: 4, feed: sale}'")
    land(lake, "sale", ("I", 4, "c", 1))
    assert outcomes(build(lake))["sale"].startswith("on hold since a rollback")
    assert report(lake) == FIRST
    assert lake.rows("select id from {marts}.sale") == [(1,), (2,)]
    assert lake.rows("select id from {marts}.item") == [(1,), (2,)]


def step_a_rollback_can_be_undone_and_made_by_time_or_snapshot(lake):
    lake.firn("rollback")
    assert report(lake) == SECOND
    lake.firn(f"rollback --table rpt_store --snapshot {lake.snapshot}")
    assert (report(lake), len(lake.rows("select id from {marts}.item"))) == (FIRST, 2)
    lake.firn(["rollback", "--timestamp", lake.between])
    assert (report(lake), len(lake.rows("select id from {marts}.item"))) == (FIRST, 1)
    assert "The kept ones run from 1 (" in lake.firn("rollback --release 99", code=1).output


def step_resume_applies_the_changes_again_incrementally(lake):
    lake.firn("resume")
    logged = outcomes(build(lake))
    assert all(line.startswith("incremental") for line in logged.values()), logged
    assert report(lake) == [*SECOND, ("c", 1)]


def step_dbt_retry_publishes_what_a_failed_build_left(lake):
    lake.write("tests/flaky.sql", "select * from {{ ref('item') }} where id > {{ env_var('LARGEST_ID', '2') }}")
    land(lake, "item", ("I", 3, "oil"))
    build(lake, "--select item", code=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LARGEST_ID", "3")
        assert "Firn published release" in lake.dbt("retry").output
    (lake.root / "tests/flaky.sql").unlink()
    land(lake, "item", ("D", 3, None))


def step_a_rollback_brings_back_a_column_that_was_dropped_or_retyped(lake):
    select = "select id, cast(length(name) as int) as name, 1 as added from {{ firn.latest(source('raw', 'item')) }}"
    lake.model("item", select, unique_key="id")
    build(lake, "--select item")
    assert lake.rows("select * from {marts}.item") == [(1, 9, 1), (2, 3, 1)]
    lake.firn("rollback")
    assert lake.rows("select * from {marts}.item") == [(1, "green tea"), (2, "jam"), (3, "oil")]


def test_from_a_held_load_to_rollbacks(lake):
    for step in steps_of(globals()):
        step(lake)
