"""What the planner makes of the TPC queries, for tables of scale factor 1. `test_on_spark.py` runs the plans."""

import pytest
from planner.tpc.benchmark import TABLES, generate, queries, spark_type, with_tables

from firn.planner.contract import Relation
from firn.planner.planner import FollowPlan, derive
from firn.planner.reading.queries import read

pytestmark = pytest.mark.long
BYTES_PER_VALUE = 3


def relations_of(suite, folder):
    relations = {}
    for name, data in generate(suite, folder).items():
        facts, columns = TABLES[suite][name], tuple((field.name, spark_type(field.type)) for field in data.schema)
        size = facts.rows * len(columns) * BYTES_PER_VALUE
        relations[f"s.{name}"] = Relation(columns, facts.key, True, facts.rows, size)
    return relations


@pytest.mark.parametrize(("suite", "goal"), [("tpch", 17), ("tpcds", 72)])
def test_every_query_has_a_plan_and_most_have_every_scan_filtered(tmp_path, suite, goal):
    """Run with -s to see why the others do not. A query in two parts counts only if both do."""
    relations, numbers, short = relations_of(suite, tmp_path), set(), set()
    for name, text in queries(suite).items():
        sql = with_tables(text, suite, lambda table: f"`s`.`{table}`")
        output = tuple((f"c{at}", str(one.column.type)) for at, one in enumerate(read(sql, relations).fields))
        sql = f"select * from (\n{sql}\n) as result ({', '.join(column for column, _ in output)})"
        plan = derive(sql, relations, output)
        assert isinstance(plan, FollowPlan), f"{name}: {plan}"
        numbers.add(name[:3])
        if not plan.is_filtered:
            short.add(name[:3])
            print(name, [line for line in plan.describe() if "whole" in line])
    print(f"{suite}: {len(numbers - short)} of {len(numbers)} have every scan filtered")
    assert len(numbers - short) >= goal
