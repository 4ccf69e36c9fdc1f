"""How many TPC queries get a plan in which every scan is filtered by key or replaced by deltas. Needs no Spark."""

import pytest
from tpc.benchmark import TABLES, generate, queries, spark_type, with_tables

from firn.engine.analysis.contract import Relation
from firn.engine.analysis.planner import Plan, derive
from firn.engine.analysis.reading import read

pytestmark = pytest.mark.long
BYTES_PER_VALUE = 3


def plans(suite, folder):
    relations = {}
    for name, data in generate(suite, folder).items():
        table, columns = TABLES[suite][name], tuple((field.name, spark_type(field.type)) for field in data.schema)
        size = table.rows * len(columns) * BYTES_PER_VALUE
        relations[f"tpc.{name}"] = Relation(columns, table.key, True, table.rows, size)
    for name, text in queries(suite).items():
        sql = with_tables(text, suite, lambda table: f"`tpc`.`{table}`")
        output = tuple((one.name or "unnamed", one.column.type) for one in read(sql, relations).fields)
        yield name, derive(sql, relations, output)


@pytest.mark.parametrize(("suite", "total", "goal"), [("tpch", 22, 17), ("tpcds", 99, 72)])
def test_most_queries_have_every_scan_filtered(suite, total, goal, tmp_path):
    """Run with -s to see why the others do not. A query in two parts counts only if both do."""
    numbers, short = set(), set()
    for name, plan in plans(suite, tmp_path):
        numbers.add(name[:3])
        if not isinstance(plan, Plan):
            print(name, "is recomputed:", plan.reason)
        elif not plan.is_filtered:
            print(name, *(line for line in plan.describe() if line.startswith("slices") or "whole" in line), sep="; ")
        else:
            continue
        short.add(name[:3])
    print(f"{suite}: {len(numbers - short)} of {len(numbers)} have every scan filtered")
    assert len(numbers) == total
    assert len(numbers - short) >= goal
