"""After every batch, every model equals Spark's own run of its SELECT, and has got there by following changes."""

import os
import re

import pytest
from planner.histories.queries import Select
from planner.histories.usual import FROM_THE_LOG, USUAL
from planner.histories.worlds import SHAPES, random_models, run_world

FIRST, LAST = map(int, os.environ.get("FIRN_HISTORY_SEEDS", "100-119").split("-"))


def check(tally):
    print(f"\n{tally.histories} histories, {tally.moved} of which moved; builds: {dict(tally.builds)}")
    assert not tally.faults, "\n\n".join(f"{name}: {fault}" for name, fault in tally.faults.items())
    assert tally.builds["incremental"] > tally.builds["unchanged"] and tally.moved


def test_a_sample(project):
    check(run_world(project, seed=4, batches=2, count=16, most_jobs=3))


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
    models = random_models(103, 100, most_jobs=3)
    wanted = {"m21_tested", "m50_using", "m68_semi_join", "m99_tested"}
    wanted |= {parent for name in wanted for parent in re.findall(r"@(m\w+)", models[name].sql)}
    chosen = {name: select for name, select in models.items() if name in wanted}
    check(run_world(project, seed=103, batches=2, models=chosen, settings={}))
    assert [row for row in project.sql("show tables in {state}").collect() if "sums_keys" in row.tableName]


@pytest.mark.long
def test_usual_models(project):
    selects = [*(sql for sql, _ in USUAL.values()), *FROM_THE_LOG]
    check(run_world(project, seed=6, batches=4, models={f"m{at}": Select(sql, ()) for at, sql in enumerate(selects)}))
