"""Models as people write them, over the random tables, each with the slices that its plan should take, or None."""

A, B, C, D = (f"@{name} as {name}" for name in "abcd")
USUAL = {
    "wide": (f"select a.*, b.y as by_ from {A} join {B} on b.id = a.x left join {C} on c.id = b.x", None),
    "ranked": (f"select *, row_number() over (partition by x order by y, id) as nth from {A}", ("x",)),
    # Unlike other names, a window's depends on its case. Respelling leaves alone one that starts with _.
    "named windows": (
        f"select id, x, sum(y) over _w as s, count(*) over _W as n from {A} "
        "window _w as (partition by x order by id), _W as (partition by x)",
        ("x",),
    ),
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

FROM_THE_LOG = [
    f"select x, id as renamed from (select * from {A}) as t where y > 0",
    f"select a.id as renamed, c.y from {A} left join {C} on c.id = a.x",
    f"select id as renamed, x from {A} union all select -1, null",
]
"""Each of their rows comes from one row of `a`."""
