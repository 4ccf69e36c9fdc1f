"""SQL that doubles with every step is planned, or given up, within a cap on memory."""

import json
import subprocess
import sys

import pytest

from firn.planner import limits
from firn.planner.sql import text

PLANNING = """
import json, resource, sys
from firn.planner.contract import Relation
from firn.planner.rules.estimates import Rehearsal
from firn.planner.planner import FollowPlan, derive

resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
table = Relation((("id", "int"), ("x", "int")), ("id",), True, 10**7, 1 << 30)
plan = derive(sys.stdin.read(), {"s.t": table}, table.columns)
print(json.dumps(len(plan.follow(Rehearsal({"s.t"})).rows) if isinstance(plan, FollowPlan) else plan.reason))
"""


def chain(step, length=30):
    steps = "".join(f", c{at + 1} as ({step.format(f'c{at}')})" for at in range(length))
    return f"with c0 as (select id, x from s.t){steps} select id, x from c{length}"


def planned(sql):
    done = subprocess.run([sys.executable, "-c", PLANNING], input=sql, capture_output=True, text=True, check=True)
    return json.loads(done.stdout)


def test_ctes_that_each_use_a_column_twice_follow_by_their_key():
    assert planned(chain("select id, case when x = 1 then 2 else x end as x from {}")) < 10_000


ALIASES = ", ".join(f"a{at} + a{at} as a{at + 1}" for at in range(40))
FULL_JOINS = " ".join(f"full join s.t as t{at} using (id)" for at in range(30))
TOO_LARGE = {
    "each CTE read twice": chain("select a.id, b.x from {0} as a join {0} as b on a.x = b.id"),
    "each CTE united with itself": chain("select * from {0} union all select * from {0}"),
    "full joins": f"select id, t.x from s.t as t {FULL_JOINS}",
    "aliases used twice": f"select id, a40 as x from (select id, x as a0, {ALIASES} from s.t)",
    "a wide cube": f"select max(id) as id, count(*) as x from s.t group by cube({', '.join(['x'] * 40)})",
}


@pytest.mark.parametrize("sql", TOO_LARGE.values(), ids=TOO_LARGE)
def test_a_plan_that_would_not_fit_is_given_up_with_the_reason(sql):
    assert "Make some of its CTEs or views tables" in planned(sql)


def test_windows_on_windows_give_a_plan_of_bounded_size():
    windows = "select id, int(sum(x) over (partition by id % 7)) as x from {}"
    found = planned(chain(f"select x as id, id as x from ({windows})"))
    assert found < 2_000_000 if isinstance(found, int) else "MemoryError" not in found


def test_sql_past_the_stated_length_is_not_parsed():
    assert "over 500,000 characters" in text.read("select 1" + " + 1" * (limits.MOST_CHARACTERS // 4)).reason
