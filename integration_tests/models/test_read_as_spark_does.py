"""SQL that a plan could take for something else, followed through two batches by the ways of large tables."""

import pytest
from plain_sql import PlainProject

from firn.planner import sizes

USERS = "select * from values {} as listed (id, team, active, n, tags, code)"
ORDERS = "select * from values {} as listed (id, user_id, amount)"
ANN, BOB = "(1, 'a', true, 5, array(10), x'FF01')", "(2, 'A', false, 6, array(20), x'61')"
# The last batch changes one amount, and the key that it joins by stays.
BATCHES = [
    (f"{ANN}, {BOB}", "(1, 1, 9000), (2, 1, 9000), (3, 2, 7)"),
    (f"{ANN}, {BOB}", "(1, 1, 9000), (2, 1, 9001), (3, 2, 7)"),
    (f"{ANN}, {BOB}", "(1, 1, 10000), (2, 1, 9001), (3, 2, 7)"),
    (f"{ANN.replace('5', '8')}, {BOB}, (3, 'A', false, 1, array(30), x'61')", None),
]
COMMENTED = "sum(case -- the customer's code\n when team = '{}' then 1 else 0 end)"
MODELS = {
    "revenue": (
        "select u.team, sum(o.amount) as revenue from @orders o join @users u on u.id = o.user_id group by u.team",
        [("A", 7), ("a", 19001)],
    ),
    "known_revenue": (
        "select sum(amount) as revenue from @orders o where exists (select 1 from @users u where u.id = o.user_id)",
        [(19008,)],
    ),
    "active_count": ("select count(*) as n from @users where active", [(1,)]),
    "active_ids": ("select id from @users where active", [(1,)]),
    "fields": (
        "select to_json((team, (N), n + 1)) as a, to_json(struct(n as Total)) as b from @users where id = 1",
        [('{"team":"a","N":8,"col3":9}', '{"Total":8}')],
    ),
    "cased_fields": (
        "select max(to_json(struct(n as x))) as a, max(to_json(struct(n as X))) as b from @users",
        [('{"x":8}', '{"X":8}')],
    ),
    "lambdas": (
        "select id, transform(tags, N -> n + 1)[0] as a, transform(tags, Users -> users + n)[0] as b from @users",
        [(1, 11, 18), (2, 21, 26), (3, 31, 31)],
    ),
    "commented": (f"select {COMMENTED.format('A')} as upper_a, {COMMENTED.format('a')} as a from @users", [(2, 1)]),
    "comma_join": (
        "select o.id, u.id as user_id, w.id as next_id from (select id from @orders where id < 3) o, "
        "(select id from @users where id = 2) u right join (select id from @users) w on u.id = w.id + 1",
        [(1, 2, 1), (2, 2, 1), (None, None, 2), (None, None, 3)],
    ),
    # No user matches order 1, and the null in the user's place must have the column's type.
    "missing_array": (
        "select size(filter(u.tags, t -> t > 15)) as large, max(o.amount) as most "
        "from @users u full join @orders o on u.id = o.id - 1 group by 1",
        [(0, 9001), (1, 7), (None, 10000)],
    ),
    "missing_double": (
        "select cast(coalesce(u.price, 1) as string) as price, max(o.amount) as most "
        "from (select id, aggregate(tags, 0d, (a, b) -> a + b) as price from @users) u "
        "full join @orders o on u.id = o.id - 1 group by 1",
        [("1.0", 10000), ("10.0", 9001), ("20.0", 7), ("30.0", None)],
    ),
    "no_groups": ("select 'all' as kind, count(*) as n from @users where n = 5 group by all", []),
    "broken_text": (
        "select cast(code as string) as code, max(n) as n from @users group by 1",
        [("61", 6), ("FF01", 8)],
    ),
}
CLOCKS = {
    "formatted": "select id, date_format('now', 'yyyy') as year from @users",
    "compared": "select id from @users where date_add(date '2031-01-01', n) > 'today'",
    "time_of_day": "select id, cast('09:30' as timestamp) as opens_at from @users",
}


@pytest.fixture(scope="module")
def said(module_project):
    """What each build after the first said of each model."""
    plain, found = PlainProject(module_project, ["users", "orders"]), []
    module_project.set_vars(firn_audit_share=0)
    for name in plain.inputs:
        plain.stage(name, ["id"])
    for name, sql in {**{name: sql for name, (sql, _) in MODELS.items()}, **CLOCKS}.items():
        plain.model(name, sql)
    plain.model("labelled", "select id from @users where team <> 'today'")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sizes, "SMALL_BYTES", 0)
        patch.setattr(sizes, "LARGE_GROUP", 1)
        for at, (users, orders) in enumerate(BATCHES):
            if not at or users != BATCHES[at - 1][0]:
                plain.load("users", USERS.format(users))
            if orders:
                plain.load("orders", ORDERS.format(orders))
            found.append(plain.build())
    return found[1:]


@pytest.mark.parametrize("name", MODELS)
def test_a_followed_model_has_the_right_rows(module_project, said, name):
    assert [build[name] for build in said if not build[name].startswith(("incremental", "unchanged"))] == []
    columns = "hex(code), n" if name == "broken_text" else "*"
    assert module_project.rows(f"select {columns} from {{marts}}.{name}") == MODELS[name][1]


def test_a_string_that_reads_the_clock_is_never_left_unchanged(said):
    assert said[0]["labelled"].startswith("unchanged")
    for name in CLOCKS:
        assert "gives another value at each build" in said[0][name]
