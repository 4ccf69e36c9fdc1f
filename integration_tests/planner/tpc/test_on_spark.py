"""Every TPC query as a dbt model, through three batches of changes, against Spark's own run of it."""

import os
import re

import pytest
from plain_sql import PlainProject
from planner.tpc.benchmark import TABLES, queries, with_tables
from planner.tpc.changes import DIMENSIONS, FACTS, history

pytestmark = pytest.mark.long
GROUPS = [("tpch", 1, 22), ("tpcds", 1, 33), ("tpcds", 34, 66), ("tpcds", 67, 99)]
CHOSEN = os.environ.get("FIRN_TPC_QUERIES", "")
"""A pattern such as `tpch_q0[13]`, to run only some."""


@pytest.mark.parametrize(("suite", "first", "last"), GROUPS)
def test_each_batch_equals_sparks_own_run(request, tmp_path, suite, first, last):
    models = {
        f"{suite}_{name}": with_tables(sql, suite, lambda table: f"@{table}")
        for name, sql in queries(suite).items()
        if first <= int(name[1:3]) <= last and re.search(CHOSEN, f"{suite}_{name}")
    }
    if "tpcds_q90" in models:
        # On so little data its divisor is 0, and Spark's own run fails.
        models["tpcds_q90"] = models["tpcds_q90"].replace("cast(pmc ", "cast(nullif(pmc, 0) ")
    if not models:
        pytest.skip("none of these is chosen")
    lake = request.getfixturevalue("project")
    tables = {table for sql in models.values() for table in re.findall(r"@(\w+)", sql)}
    project = PlainProject(lake, tables)
    db, states = history(suite, tmp_path)

    def load(batch):
        for name in tables:
            if not batch or states[batch][name] != states[batch - 1][name]:
                path = tmp_path / f"{name}_{batch}.parquet"
                db.execute(f"copy ({states[batch][name]}) to '{path}'")
                project.load(name, f"select * from parquet.`{path}`")

    load(0)
    for name in tables.intersection(FACTS[suite] + DIMENSIONS[suite]):
        project.stage(name, TABLES[suite][name].key)
    for name, sql in models.items():
        # A table needs a name of its own for each column.
        width = len(lake.spark.sql(sql.replace("@", f"{lake.raw}.")).columns)
        project.model(name, f"select * from (\n{sql}\n) as result ({', '.join(f'c{at}' for at in range(width))})")
    project.build()
    faults, results = {}, {name: [] for name in models}
    for batch in range(1, len(states)):
        load(batch)
        said = project.build()
        for name in models:
            stored, expected = project.compared(name)
            results[name].append(expected)
            print(name, f"batch {batch}: {expected.total()} rows, equal: {stored == expected};", said[name])
            if stored != expected or not said[name].startswith(("incremental", "unchanged")):
                faults[name, batch] = said[name]
    assert faults == {}
    assert any(one != other for one, _, other in results.values()), "no result changed"
