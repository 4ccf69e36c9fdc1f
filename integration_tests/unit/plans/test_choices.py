"""What plans choose, read and refuse, for the models that people write."""

import pytest
from unit.plans.duck import Build, World, follow_all
from unit.plans.queries import COLUMNS, KEYS, history

from firn.engine.analysis.contract import Relation, Unprovable
from firn.engine.analysis.planner import Plan, derive

LARGE, SMALL = 1 << 30, 1 << 10
SIZES = {"a": (10**7, LARGE), "b": (10**6, LARGE // 10), "c": (1000, SMALL), "d": (10**7, LARGE)}
TABLES = {
    name: Relation(tuple((column, "int") for column in COLUMNS), key, bool(key), *SIZES[name])
    for name, key in KEYS.items()
}
A, B, C, D = (f"`s`.`{name}` as {name}" for name in "abcd")


@pytest.fixture(scope="module")
def world():
    return World(TABLES, history("choices", 8))


def planned(world, sql, key=()):
    plan = derive(sql, world.relations(), world.output(sql), key)
    assert isinstance(plan, Plan), plan
    return plan


def only(world, *names):
    """The first build in which these tables change, with the others taken as unchanged."""
    tables = {f"s.{name}" for name in names}
    builds = (Build(world, step) for step in range(1, len(world.states)))
    build = next(build for build in builds if all(map(build.has_changed, tables)))
    build.has_changed = tables.__contains__
    return build


FILTERED = {
    "wide": (f"select a.*, b.y as by_ from {A} join {B} on b.id = a.x left join {C} on c.id = b.x", None),
    "ranked": (f"select *, row_number() over (partition by x order by y, id) as nth from {A}", ("x",)),
    "named window": (f"select id, x, sum(y) over w as s from {A} window w as (partition by x order by id)", ("x",)),
    "keyless": (f"select x, y from {D} where z > 0", None),
    "computed group": (f"select x+1 as k, (X + 1) * max(y) as m from {A} group by x + 1", ("k",)),
    "aliases": (f"select x % 2 as k, max(y) as m, m + 1 as j from {A} group by k having m > 0", None),
    "literal arguments": (f"select x, count(1) as n, sum(2) as s, count(null) as e from {A} group by x", ("x",)),
    "subquery in on": (f"select a.id from {A} join {B} on b.id = a.x and b.y in (select id from {C})", ("id",)),
    "one column twice": (
        f"select p, q, count(*) as n from (select x as p, x as q from {A}) t group by rollup(p, q) having n > 0",
        None,
    ),
    "group by all": (f"select x, y, min(z) as m from {A} group by all", None),
    "full join": (f"select id, a.x, b.y from {A} full join {B} using (id)", ("id",)),
    "both keys": (f"select a.id as l, b.id as r from {A} full join {B} on b.x = a.id", ("l", "r")),
    "natural": (f"select * from {A} natural join (select id, x as w from {B}) as n", ("id",)),
    "shared in an or": (
        f"select a.id from {A}, {B} where (a.x = b.id and a.y = 1) or (a.x = b.id and b.y = 2)",
        ("id",),
    ),
    "grouped subquery": (f"select id from {B} where id in (select x from {A} group by x having count(*) > 1)", ("id",)),
    "values": (
        f"select a.id, v.n from {A} join (select * from values (1, 5), (2, 6) as listed(k, n)) v on k = x",
        None,
    ),
    "share of a total": (f"select x, sum(y) * 100 - sum(sum(y)) over () as d from {A} group by x", None),
    "top of kept groups": (f"select x, count(*) as n from {A} group by x order by n desc, x limit 2", None),
    "sums by a padded key": (
        f"select coalesce(b.y, -1) as k, sum(_weight) as n, sum(base.z * _weight) as z from "
        f"(select *, 1 as _weight from (select * from {A})) as base left join {B} on base.x = b.id group by 1",
        ("k",),
    ),
}


@pytest.mark.parametrize(("sql", "slices"), FILTERED.values(), ids=FILTERED)
def test_usual_models_have_every_scan_filtered_and_stay_right(world, sql, slices):
    plan = planned(world, sql)
    assert plan.is_filtered, plan.describe()
    assert slices is None or plan.slices == slices
    follow_all(world, sql, [name for name, _ in world.output(sql)], plan.follow)


@pytest.mark.parametrize(
    "sql",
    [
        f"select x, id as renamed from (select * from {A}) as t where y > 0",
        f"select a.id as renamed, c.y from {A} left join {C} on c.id = a.x",
        f"select id as renamed, x from {A} union all select -1, null",
    ],
)
def test_rows_of_one_changed_input_come_from_its_log(world, sql):
    plan, build = planned(world, sql), only(world, "a")
    batch = plan.follow(build)
    assert (batch.slices, batch.copied_from) == (("renamed",), "s.a")
    assert not [call for call in build.calls if call[0] == "keys" or call[:2] == ("scan", "s.a")]
    assert plan.estimate({"s.a": 10}).is_linear
    follow_all(world, sql, [name for name, _ in world.output(sql)], plan.follow)


def test_one_set_of_keys_serves_both_sides_of_a_join(world):
    plan = planned(world, f"select a.*, b.y as w, c.z as v from {A} join {B} on b.id = a.id join {C} on c.id = b.x")
    build = only(world, "a", "b")
    plan.follow(build)
    assert build.calls.count(("keys",)) == plan.estimate({"s.a": 10, "s.b": 10}).statements == 1
    assert sorted(call for call in build.calls if call[0] == "scan") == [
        ("scan", "s.a", True),
        ("scan", "s.b", True),
        ("scan", "s.c", False),
    ]


def test_columns_and_joins_that_are_not_read_cost_nothing(world):
    plan = planned(
        world,
        f"select x, m from (select a.x, max(a.y) as m, max(b.z) as n from {A} left join {B} on b.id = a.x group by 1)",
    )
    assert plan.follow(only(world, "b")) is None
    build = only(world, "a")
    plan.follow(build)
    assert [call for call in build.calls if call[0] == "touched"] == [("touched", "s.a", ("x", "y"))]


def test_large_groups_are_added_to_and_small_ones_read_again(world):
    plan = planned(world, f"select x, count(*) as n, avg(y) as mean from {A} group by x")
    first = only(world, "a")
    plan.follow(first)
    second = only(world, "a")
    second.before = first.state
    plan.follow(second)
    assert first.calls == [("scan", "s.a", False), ("keep",)]
    assert second.calls == [("images", "s.a"), ("keep",)]
    by_key = planned(world, f"select b.id, sum(a.y) as y from {A} join {B} on b.id = a.x group by 1")
    assert not [line for line in by_key.describe() if "deltas" in line]


def test_estimates_grow_with_the_change_and_with_the_slices(world):
    by_key = planned(world, f"select id, x from {A} where exists (select 1 from {B} where b.id = a.id)")
    by_group = planned(world, f"select x, max(y) as m from {A} group by x")
    assert by_key.estimate({"s.a": 1000}).share == pytest.approx(1e-4)
    assert by_key.estimate({"s.a": 10**7}).share == by_group.estimate({"s.a": 1000}).share == 1
    assert by_group.estimate({"s.a": 1}).recompute_bytes == LARGE // 2
    assert by_group.estimate({"s.a": 1}).bytes_unfiltered == 0
    assert planned(world, f"select max(y) as m from {A}").estimate({"s.a": 1}).bytes_unfiltered == LARGE // 4


@pytest.mark.parametrize(
    ("sql", "is_proved"),
    [
        (f"select a.id, b.y from {A} left join {B} on b.id = a.x where a.y > 0", True),
        (f"select a.id from {A} join {C} on c.id = a.x and c.x = a.y", True),
        (f"select a.id from {A} join {C} on c.id = a.x", False),
        (f"select a.id from {B} left join {A} on a.id = b.id", False),
        (f"select id from {A} union all select -1", False),
        (f"select id % 2 as id from {A}", False),
        (f"select id from {D}", False),
    ],
)
def test_a_key_is_proved_only_where_no_row_can_repeat_it(world, sql, is_proved):
    assert planned(world, sql, ["id"]).proves_key == is_proved


TIED = f"(select *, row_number() over (partition by id order by y) as nth from {D}) as t where nth = 1"


def test_rows_that_tie_are_sliced_by_their_partition(world):
    assert planned(world, f"select x, id from {TIED}", ["x"]).slices == ("id",)


@pytest.mark.parametrize(
    ("sql", "named"),
    [
        (f"select current_date as v from {A}", "`current_date` gives another value"),
        (f"select id as v from {A} where now() > '2031-01-01'", "`now()` gives another value"),
        (f"select unix_timestamp() as v from {A}", "`unix_timestamp()` gives another value"),
        (f"select date 'today' as v from {A}", "`date 'today'` gives another value"),
        (f"select id + RAND(1) as v from {A}", "`RAND(1)` gives another value"),
        (f"select mine(id) as v from {A}", "`mine(id)` is not a function"),
        (f"select mine.upper(id) as v from {A}", "upper(id)` is not a function"),
        (f"select sum(mine(id)) as v from {A}", "`mine(id)` is not a function"),
        (f"select 'a' collate utf8_lcase as v from {A}", "collate"),
        (f"select hash(*) as v from {A}", "hash(*)"),
        (f"select id as v from {A} tablesample (10 percent)", "TABLESAMPLE"),
        (f"select id as v from {A} order by id limit 3", "limit 3` depends on every row"),
        (f"select rank() over (order by x) as v from {A}", "`rank() over (order by x)` has no partition"),
        (f"select max(x) as v, x from {TIED} group by x", "Add a unique key to its `order by`"),
        (f"select collect_list(x) as v from (select * from {A} order by x) as t", "`collect_list(x)` may rely"),
        ("with recursive r as (select 1 as v) select * from r", "with recursive"),
        ("select id as v from `s`.`missing` as m", "s.missing"),
        (f"select (id as v from {A}", "cannot read the SQL"),
        ("select 'unfinished", "cannot read the SQL"),
        ("", "not one SELECT"),
    ],
)
def test_what_cannot_be_proved_is_named(world, sql, named):
    output = (("v", "int"), ("x", "int"))[: 2 if ", x from" in sql else 1]
    refusal = derive(sql, world.relations(), output)
    assert isinstance(refusal, Unprovable)
    assert named.lower() in refusal.reason.lower()


@pytest.mark.parametrize(
    "expression",
    [
        r"to_timestamp('2031-01-01')",
        r"""regexp_replace('it\'s', "\\d+", r'\w')""",
        "1L + 2.50BD + 3S + 1e3 div 2",
        "date '2031-01-01' + INTERVAL 1 month 2 days",
        "timestampdiff(DAY, date('2031-01-01'), cast('2031-02-01' as timestamp_ntz))",
        "'a' like any ('a%', 'b') or 'a' not like all ('c')",
        "transform(array(1, 2), x -> x + 1)[0]",
        "trim(both 'x' from substring('abc' from 2 for 1)) || left('now', 1)",
        "if('a' not rlike 'b' and 1 is distinct from 2, extract(dow from date'2031-01-01'), null)",
    ],
)
def test_expressions_reach_spark_as_they_were_written(world, expression):
    plan = derive(f"select id, {expression} as v from {A}", world.relations(), (("id", "int"), ("v", "string")))
    assert f" {expression} as " in plan.follow(only(world, "a")).rows
