"""After every batch, every model equals Spark's own run of its SELECT, and has got there by following changes."""

import os

import pytest
from planner.histories.long_chains import LONG_CHAINS
from planner.histories.queries import PACKAGE_SHAPES, Select
from planner.histories.usual import FROM_THE_LOG, USUAL
from planner.histories.worlds import SHAPES, run_world

FIRST, LAST = map(int, os.environ.get("FIRN_HISTORY_SEEDS", "100-119").split("-"))


def check(tally):
    print(f"\n{tally.histories} histories, {tally.moved} of which moved; builds: {dict(tally.builds)}")
    assert not tally.faults, "\n\n".join(f"{name}: {fault}" for name, fault in tally.faults.items())
    assert tally.builds["incremental"] > tally.builds["unchanged"] and tally.moved


def test_a_sample(project):
    check(run_world(project, seed=4, batches=2, count=16, most_jobs=3))


def test_a_correlated_subquery_over_a_union_follows_changes(project):
    """Spark's optimizer fails if it merges this union into another."""
    sql = (
        "select u.x, u.id, u.y, (select cast(floor(avg(g.n) * 2) as int) from (select ascii(k) % 5 as k, n from "
        "(select md5(coalesce(cast(z as string), '')) as k, count(id) as n from @a group by 1) as counts) as g "
        "where g.k = u.y) as mean from (with sides as ("
        "(select 0 as side, cast(id as bigint) as id, cast(y as int) as x, cast(null as bigint) as y from @c) "
        "union all (select 1, cast(z as int), cast(x as int), cast(y as int) from @c)), "
        "again as (select * from sides) select * from again) as u"
    )
    tally = run_world(project, seed=116, batches=2, models={"m": Select(sql, ("x", "id", "y", "mean"))})
    assert not tally.faults and tally.builds["incremental"]


@pytest.mark.long
@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_a_hundred_queries(project, seed):
    check(run_world(project, seed, batches=2, count=100, most_jobs=3))


@pytest.mark.long
@pytest.mark.parametrize("seed", range(4))
def test_larger_queries_through_more_batches(project, seed):
    check(run_world(project, seed, batches=5, count=len(SHAPES), most_jobs=10))


@pytest.mark.long
def test_plans_with_long_chains_of_keys_under_spark_s_own_settings(project):
    """With adaptive execution, these ran a server out of memory while every set of keys was a cached view."""
    check(run_world(project, seed=103, batches=2, models=LONG_CHAINS, settings={}))
    assert [row for row in project.sql("show tables in {state}").collect() if "sums_keys" in row.tableName]


@pytest.mark.long
@pytest.mark.parametrize("seed", range(2))
def test_what_packages_write(project, seed):
    check(run_world(project, seed, batches=2, count=2 * len(PACKAGE_SHAPES), shapes=PACKAGE_SHAPES, most_jobs=3))


@pytest.mark.long
def test_usual_models(project):
    selects = [*(sql for sql, _ in USUAL.values()), *FROM_THE_LOG]
    check(run_world(project, seed=6, batches=4, models={f"m{at}": Select(sql, ()) for at, sql in enumerate(selects)}))
