"""Plain SQL over the types and corners of Spark that the random histories leave out."""

import pytest
from plain_sql import PlainProject
from planner.histories.tables import as_select, history

TRAPS = {
    "decimal_averages": """
        select 1 as one, avg(short) as short, avg(long) as long, avg(id) as whole, sum(short * long) as product
        from @sales group by 1""",
    "empty_rollup": "select code, count(*) as n, grouping_id() as level from @sales where id = 3 group by rollup(code)",
    "casts": """
        select s.id, a.id as other, to_json(struct(s.id, a.x)) as named
        from @sales as s join @a as a on s.code = a.x
        union all select 0.5, null, null""",
    "floats": "select ratio, max(id) as last_id, count(*) as n from @sales group by ratio",
    "guarded_division": "select cast(10 / (id - 3) as int) as k, max(short) as m from @sales where id <> 3 group by 1",
}
RECOMPUTED = {"collated": "select count(*) as n from @sales group by label collate utf8_lcase"}
# The averages fall on a tie of their last digit after the second batch: 0.01 over 32 rows.
SALES = [
    ["(1, '01', 'a', 1.00, 'NaN')", "(2, '1', 'A', 2.50, '0.0')", "(3, '2', 'b', null, '-0.0')"],
    ["(1, '02', 'a', 1.00, '-0.0')", "(3, '2', 'B', 7.77, 'NaN')", "(4, '3', 'b', -9.01, 'NaN')"],
    [f"({id}, '1', 'c', {-0.01 if id == 4 else 0}, '0.0')" for id in range(4, 36)],
]


def sales(rows):
    return f"""
        select id, code, label, cast(amount as decimal(7,2)) as short, cast(amount as decimal(18,2)) as long,
            cast(ratio as double) as ratio
        from values {", ".join(rows)} as listed (id, code, label, amount, ratio)"""


@pytest.fixture(scope="module")
def steps(module_project):
    """For each batch and model: its message, its table's rows, and Spark's own result."""
    states = [step.rows["a"] for step in history("spark", len(SALES) - 1)]
    models = TRAPS | RECOMPUTED
    project, found = PlainProject(module_project, ["a", "sales"]), []
    project.stage("a", ["id"])
    for name, sql in models.items():
        project.model(name, sql)
    for at, rows in enumerate(states):
        project.load("a", as_select(rows))
        project.load("sales", sales(SALES[at]))
        said = project.build()
        if at:
            found.append({name: (said[name], *project.compared(name)) for name in models})
    return found


@pytest.mark.parametrize("name", TRAPS | RECOMPUTED)
def test_each_build_equals_the_select(steps, name):
    for step in steps:
        message, stored, expected = step[name]
        assert stored == expected, message
        assert message.startswith("full" if name in RECOMPUTED else ("incremental", "unchanged")), message


def test_a_dense_batch_replaces_a_small_report_that_no_model_reads(project):
    plain = PlainProject(project, ["a"])
    plain.stage("a", ["id"])
    plain.model("report", "select x, count(*) as n, sum(id) as total from @a group by x")
    # The second build makes the sums that the others add to.
    expected = ["full", "incremental", "incremental: all slices, 7 rows written", "incremental: 1 slice, 1 row written"]
    for (moved, size), message in zip([(0, 3000), (1, 3000), (2, 3000), (2, 2999)], expected, strict=True):
        plain.load("a", f"select id, int(id % 5 + if(id < 900, {moved}, 0)) as x from range({size})")
        assert plain.build()["report"].startswith(message)
        stored, selected = plain.compared("report")
        assert stored == selected
