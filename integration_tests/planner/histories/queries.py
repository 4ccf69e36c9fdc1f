"""Random SELECTs over the tables of `tables.py`. Each has a plan, and only one right answer."""

import random
from dataclasses import dataclass

from planner.histories.tables import FEEDS, KEYS, NUMBERS

AS_OTHER_TYPES = [
    *("concat('k', {})", "elt(cast(pmod({}, 4) as int) + 1, 'a', 'A', 'a ', '')", "{} > 1", "cast({} as smallint)"),
    *("date_add(date '2031-01-01', cast({} as int))", "timestamp_seconds({})", "cast({} / 4 as decimal(9, 2))"),
    *("cast(timestamp_micros({}) as timestamp_ntz)", "unhex(hex({} * 60))"),
    # Most of these strings are not UTF-8.
    "cast(unhex(hex(pmod({}, 5) * 60 + 15)) as string)",
]
"""Ways to make a key of each type from a whole number."""
AS_OTHER_VALUES = [*AS_OTHER_TYPES, "{} * 0.5e0", "array({}, 1)", "named_struct('v', {})", "map('v', {})"]
PACKAGE_SHAPES = ("spine", "null_union", "pivot", "collected", "surrogate_key", "carried", "reused_join")
"""What the macros of dbt's packages write."""


@dataclass(frozen=True)
class Select:
    sql: str
    columns: tuple[str, ...]


class Queries:
    """In the SQL, @name is a table. Between operators every column is a whole number."""

    SHAPES = (
        *("project", "where", "join", "join", "join", "comma_join", "using", "padded_key", "semi_join", "group"),
        *("group", "grouping_sets", "distinct", "window", "first_rows", "set_operation", "tested", "tested", "scalar"),
        *("explode", "shared_cte", "constant_row", "joined_top", "summed", "summed", "comma_then_outer", "flagged"),
        *("shadowing", "typed_keys", "typed_join", "best_ranks"),
        *PACKAGE_SHAPES,
    )

    def __init__(self, seed, parents=None):
        """`parents` are earlier models that it may read too, by name."""
        self.rng, self.parents, self.names = random.Random(seed), parents or {}, 0
        self.tables = set()
        """The aliases that stand for a whole table, and so have its boolean, its string and its array too."""

    def with_types(self, inner):
        values = [self.rng.choice(AS_OTHER_VALUES).format(column) for column in inner.columns]
        return self.listing(values, f"({inner.sql}) as {self.name('t')}")

    def select(self, depth, shape=None):
        return getattr(self, shape or self.rng.choice(self.SHAPES))(depth - 1)

    def name(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def source(self, depth):
        """What can stand after `from`, and its qualified columns."""
        alias = self.name("t")
        if self.parents and self.rng.random() < 0.08:
            name = self.rng.choice(list(self.parents))
            return f"@{name} as {alias}", [f"{alias}.{column}" for column in self.parents[name].columns]
        if depth <= 0 or self.rng.random() < 0.3:
            self.tables.add(alias)
            return f"@{self.rng.choice(list(KEYS))} as {alias}", [f"{alias}.{name}" for name in NUMBERS]
        inner = self.select(depth)
        return f"({inner.sql}) as {alias}", [f"{alias}.{name}" for name in inner.columns]

    def listing(self, values, rest, prefix=""):
        names = tuple(self.name("v") for _ in values)
        items = ", ".join(f"{value} as {name}" for value, name in zip(values, names, strict=True))
        return Select(f"select {prefix}{items} from {rest}", names)

    def some(self, columns, least=1, most=3):
        return self.rng.sample(columns, min(len(columns), self.rng.randint(least, most)))

    def value(self, columns):
        one, other = self.rng.choice(columns), self.rng.choice(columns)
        computed = [
            *(f"coalesce({one}, {other})", f"coalesce({one}, 2)", f"({one} + {other}) % 3", f"nullif({one}, 1)"),
            *(f"case when {one} is null then 1 else {other} end", f"cast({one} as bigint)"),
            f"cast({one} as int)",
        ]
        if (t := one.partition(".")[0]) in self.tables:
            computed += [
                *(f"cast({t}.ok as int)", f"length({t}.s)", f"length(to_json(({one}, {t}.s))) % 4"),
                f"length(to_json(struct(({one}), {t}.ok as flag, {t}.x + 1))) % 4",
                f"int(aggregate({t}.tags, 0, (x, id) -> x + id + coalesce({t}.x, 0))) % 4",
                f"size(filter({t}.tags, y -> exists({t}.tags, z -> z + y > {t}.y)))",
            ]
        return one if self.rng.random() < 0.7 else self.rng.choice(computed)

    def values(self, columns):
        return [self.value([column, *self.some(columns, 0, 1)]) for column in self.some(columns, 2, 4)]

    def test(self, columns):
        one, other = self.rng.choice(columns), self.rng.choice(columns)
        tests = [
            *(f"{one} > 0", f"{one} <> 2", f"{one} is not null", f"({one} <= {other} or {one} is null)"),
            *(f"{one} = {other}", f"{one} between 1 and 3", f"not {one} in (0, 4)", f"{one} is distinct from 1"),
        ]
        if (t := one.partition(".")[0]) in self.tables:
            tests += [f"{t}.ok", f"{t}.ok", f"{t}.ok is not false", f"{t}.s <> 'A'"]
        return self.rng.choice(tests)

    def match(self, left, right):
        operator = self.rng.choice(["="] * 8 + ["<=>", "<"])
        first = f"({self.value(left)}) {operator} ({self.value(right)})"
        more = [f"{self.rng.choice(left)} = {self.rng.choice(right)}", self.test(left + right), self.test(right)]
        return f"{first} and {self.rng.choice(more)}" if self.rng.random() < 0.3 else first

    def project(self, depth):
        source, columns = self.source(depth)
        return self.listing(self.values(columns), source)

    def where(self, depth):
        source, columns = self.source(depth)
        return self.listing(self.some(columns, 2, 4), f"{source} where {self.test(columns)}")

    def join(self, depth):
        text, columns = self.source(depth)
        for _ in range(self.rng.choice([1, 1, 2])):
            source, added = self.source(depth - 1)
            kind = self.rng.choice(["join", "join", "left join", "left join", "right join", "full join"])
            text, columns = f"{text} {kind} {source} on {self.match(columns, added)}", columns + added
        return self.listing(self.values(columns), text + self.rng.choice(["", "", f" where {self.test(columns)}"]))

    def comma_join(self, depth):
        sources = [self.source(depth - at) for at in range(3)]
        on = [self.match(self.rng.choice(sources[:at])[1], sources[at][1]) for at in (1, 2)]
        self.rng.shuffle(sources)
        columns = [column for _, own in sources for column in own]
        return self.listing(self.values(columns), f"{', '.join(text for text, _ in sources)} where {' and '.join(on)}")

    def using(self, depth):
        sides, names = [], []
        for _ in range(2):
            source, columns = self.source(depth)
            names.append(self.name("v"))
            key, other = self.rng.choice(columns), self.rng.choice(columns)
            sides.append(f"(select {key} as k, {other} as {names[-1]} from {source}) as {self.name('t')}")
        kind = self.rng.choice(["", "left", "right", "full", "full"])
        return self.listing(["k", *names], f"{sides[0]} {kind} join {sides[1]} using (k)")

    def padded_key(self, depth):
        (left, columns), (right, added) = self.source(depth), self.source(0)
        values = [f"coalesce({self.rng.choice(added)}, 1)", self.aggregate(columns)]
        return self.listing(values, f"{left} left join {right} on {self.match(columns, added)} group by 1")

    def padded_chain(self, depth):
        """A group by a column that one outer join pads, of values that a later join brings."""
        (left, columns), (middle, padded), (right, added) = self.source(depth), self.source(0), self.source(0)
        joined = f"{left} left join {middle} on {self.match(columns, padded)}"
        joined += f" {self.rng.choice(['join', 'left join'])} {right} on {self.match(columns, added)}"
        key = f"coalesce({self.rng.choice(padded)}, {self.rng.choice(columns)} + 5)"
        return self.listing([key, f"max({self.rng.choice(added)})", "count(*)"], f"{joined} group by 1")

    def looked_up(self, depth):
        """An outer join that shows the key of the row that it finds."""
        (left, columns), alias = self.source(depth), self.name("t")
        joined = f"{left} left join @{self.rng.choice(FEEDS)} as {alias} on {self.rng.choice(columns)} = {alias}.id"
        return self.listing([*self.some(columns, 1, 2), f"{alias}.id", f"{alias}.x"], joined)

    def null_safe_join(self, depth):
        (left, columns), (right, added) = self.source(depth), self.source(0)
        key = self.rng.choice(["{}", "nullif({}, 1)"])
        on = " <=> ".join(key.format(self.rng.choice(side)) for side in (columns, added))
        joined = f"{left} {self.rng.choice(['join', 'left join'])} {right} on {on}"
        return self.listing([self.rng.choice(columns), self.aggregate(added)], f"{joined} group by 1")

    def semi_join(self, depth):
        (left, columns), (right, added) = self.source(depth), self.source(depth)
        kind = self.rng.choice(["semi", "anti"])
        return self.listing(self.values(columns), f"{left} left {kind} join {right} on {self.match(columns, added)}")

    def aggregate(self, columns):
        one = self.rng.choice(columns)
        return self.rng.choice(
            [
                *("count(*)", f"count({one})", f"sum({one})", f"sum({self.value(columns)})", f"max({one})"),
                *(f"cast(floor(avg({one}) * 2) as int)", f"count(distinct {one})"),
                f"sum({one}) filter (where {self.test(columns)})",
            ]
        )

    def summed(self, depth):
        """Totals that are added to, over a join or an `exists` whose key most updates keep."""
        (left, columns), (right, added) = self.source(depth), self.source(0)
        link = f"{self.rng.choice(columns)} = {added[0]}"
        ways = [f"{kind} {right} on {link}" for kind in ("join", "join", "left join")]
        rest = self.rng.choice([*ways, f"where exists (select 1 from {right} where {link})"])
        columns += [] if "exists" in rest else added
        keys, one = self.some(columns, 0, 1), self.rng.choice(columns)
        sums = [
            f"sum({one})",
            f"count({self.value(columns)})",
            f"cast(floor(avg(cast({one} as decimal(7, 2)))) as int)",
        ]
        if (t := one.partition(".")[0]) in self.tables:
            sums += [f"sum(case when {t}.s = '{letter}' then 1 else 0 end)" for letter in "aA"]
        return self.listing([*keys, *self.some(sums, 2, 4)], f"{left} {rest}{' group by 1' * len(keys)}")

    def comma_then_outer(self, depth):
        (first, own), (second, more), (third, added) = self.source(depth), self.source(0), self.source(0)
        on = self.match(self.rng.choice([more, own + more]), added)
        joined = f"{first}, {second} {self.rng.choice(['right', 'full', 'left'])} join {third} on {on}"
        return self.listing([self.rng.choice(side) for side in (own, more, added)], joined)

    def flagged(self, depth):
        """A bare boolean as the whole condition."""
        source, columns = self.source(depth)
        inner = self.listing([*self.values(columns)[:2], self.test(columns)], source)
        *numbers, flag = inner.columns
        rest = f"({inner.sql}) as {self.name('t')} where {flag}"
        return self.listing(self.rng.choice([numbers, ["count(*)"], [f"max({numbers[0]})"]]), rest)

    def shadowing(self, depth):
        """Aliases, lambdas and CTEs that take the names of the columns and tables which they read."""
        source, columns = self.source(depth)
        inner = f"select {self.value(columns)} as x, {self.value(columns)} as y from {source}"
        outer = [
            "select y as x, x as y from w0 where x > 0",
            "select x + 1 as x, x + y as y from w0",
            "select x + 1 as k, k + y as y from w0",
            "select x % 2 as y, sum(y) as x from w0 group by x % 2",
            "select max(y) as x, count(*) as y from w0 group by x having x > 1",
            "select x as k, min(y) as y from w0 group by k having k > 0",
            "select 1 as k, count(*) as y from w0 where x > 3 group by all",
            "select x as k, int(transform(array(y, 1), x -> x + y)[0]) as y from w0",
            "select x as k, sum(y) over (partition by x) as x from w0",
        ]
        sql = self.rng.choice(outer)
        names = tuple(item.split()[-1] for item in sql.partition(" from ")[0].replace("y, 1), x", "").split(", "))
        return Select(f"with w0 as (with w0 as ({inner}) select * from w0) {sql}", names)

    def typed_keys(self, depth):
        source, columns = self.source(depth)
        key = self.rng.choice(AS_OTHER_TYPES).format(self.rng.choice(columns))
        return self.listing([self.aggregate(columns), self.aggregate(columns)], f"{source} group by {key}")

    def typed_join(self, depth):
        (left, columns), (right, added) = self.source(depth), self.source(0)
        typed, kind = self.rng.choice(AS_OTHER_TYPES), self.rng.choice(["join", "left join", "full join"])
        on = " = ".join(f"({typed.format(self.rng.choice(side))})" for side in (columns, added))
        return self.listing(self.values(columns + added), f"{left} {kind} {right} on {on}")

    def best_ranks(self, depth):
        source, columns = self.source(depth)
        one, other = self.rng.choice(columns), self.rng.choice(columns)
        inner = self.listing([one, other, f"rank() over (partition by {one} order by {other})"], source)
        return self.listing(inner.columns[:2], f"({inner.sql}) as {self.name('t')} where {inner.columns[2]} = 1")

    def group(self, depth):
        source, columns = self.source(depth)
        keys = [self.value([column]) for column in self.some(columns, 0, 2)]
        listed = self.rng.choice([keys, [str(at + 1) for at in range(len(keys))]])
        clause = f" group by {', '.join(listed)}" if keys else ""
        having = self.rng.choice(["", "", f" having {self.aggregate(columns)} > 1"])
        shown = keys if listed is not keys else self.some(keys, 1, 2)
        values = [*shown, *(self.aggregate(columns) for _ in range(self.rng.randint(1, 2)))]
        return self.listing(values, source + clause + having)

    def grouping_sets(self, depth):
        source, columns = self.source(depth)
        if len(columns) < 2:
            return self.project(depth)
        one, other = self.some(columns, 2, 2)
        sets = [f"rollup({one}, {other})", f"cube({one}, {other})", f"{one}, rollup({other})"]
        sets.append(f"grouping sets (({one}, {other}), ({one}))")
        values = [one, other, f"cast(grouping({other}) as int)", self.aggregate(columns)]
        return self.listing(values, f"{source} group by {self.rng.choice(sets)}")

    def distinct(self, depth):
        source, columns = self.source(depth)
        return self.listing(self.values(columns)[:2], source, "distinct ")

    def window(self, depth):
        source, columns = self.source(depth)
        one, partition = self.rng.choice(columns), f"partition by {self.value(columns)}"
        t = one.partition(".")[0]
        others = [f"{t}.ok", f"{t}.s", f"{t}.tags"] if t in self.tables else []
        total = f"over ({partition} order by {', '.join(columns + others)})"
        calls = [f"rank() over ({partition} order by {one} desc)", f"sum({one}) over ({partition})"]
        calls += [f"row_number() {total}", f"lag({one}) {total}", f"count(*) over ({partition} order by {one})"]
        return self.listing([*self.some(columns, 1, 3), self.rng.choice(calls)], source)

    def first_rows(self, depth):
        inner = self.window(depth)
        return self.listing(inner.columns[:-1], f"({inner.sql}) as {self.name('t')} where {inner.columns[-1]} <= 1")

    def pair(self, depth):
        source, columns = self.source(depth)
        return self.listing([self.value(columns), self.value(columns)], source)

    def set_operation(self, depth):
        operators = ["union all", "union all", "union", "intersect", "except", "intersect all", "except all"]
        first = self.pair(depth)
        rest = (
            f" {self.rng.choice(operators)} {self.pair(depth - at).sql}" for at in range(self.rng.choice([1, 1, 2]))
        )
        return Select(first.sql + "".join(rest), first.columns)

    def constant_row(self, depth):
        first = self.pair(depth)
        return Select(f"{first.sql} union all select 1, null", first.columns)

    def tested(self, depth):
        (outer, columns), (inner, own) = self.source(depth), self.source(depth)
        link = f"{self.rng.choice(own)} = {self.rng.choice(columns)}"
        negation = self.rng.choice(["", "not "])
        exists = f"{negation}exists (select 1 from {inner} where {link} and {self.test(own)})"
        condition = self.rng.choice([link, self.test(own), self.test(own)])
        among = f"{self.rng.choice(columns)} {negation}in (select {self.value(own)} from {inner} where {condition})"
        test, values = self.rng.choice([exists, among]), self.some(columns, 1, 3)
        if self.rng.random() < 0.2:
            return self.listing([*values, f"case when {test} then 1 else 0 end"], outer)
        return self.listing(values, f"{outer} where {test}" + self.rng.choice(["", "", f" or {self.test(columns)}"]))

    def scalar(self, depth):
        (outer, columns), (inner, own) = self.source(depth), self.source(depth)
        condition = self.rng.choice([f"{self.rng.choice(own)} = {self.rng.choice(columns)}"] * 2 + [self.test(own)])
        scalar, values = f"(select {self.aggregate(own)} from {inner} where {condition})", self.some(columns, 1, 3)
        if self.rng.random() < 0.5:
            return self.listing([*values, scalar], outer)
        return self.listing(values, f"{outer} where {self.rng.choice(columns)} <= {scalar}")

    def explode(self, depth):
        (source, columns), alias = self.source(depth), self.name("t")
        listed = f"case when {self.test(columns)} then array({self.value(columns)}, {self.value(columns)}) end"
        inner = self.listing([self.rng.choice(columns), listed], source)
        view = f"lateral view {self.rng.choice(['', 'outer '])}explode({inner.columns[1]}) {alias}e as {alias}item"
        return self.listing([inner.columns[0], f"{alias}item"], f"({inner.sql}) as {alias} {view}")

    def shared_cte(self, depth):
        inner, name = self.select(max(depth, 1)), self.name("w")
        left, right = ([f"{name}{side}.{column}" for column in inner.columns] for side in "lr")
        joined = f"{name} as {name}l left join {name} as {name}r on {self.match(left, right)}"
        outer = self.listing(self.values(left + right), joined)
        return Select(f"with {name} as ({inner.sql}) {outer.sql}", outer.columns)

    def joined_top(self, depth):
        top, (source, columns), alias = self.pair(depth), self.source(0), self.name("t")
        own = [f"{alias}.{column}" for column in top.columns]
        joined = f"{source} join ({top.sql} order by 1 desc, 2 limit 3) as {alias} on {self.match(columns, own)}"
        return self.listing([columns[0], *self.values(columns + own)], joined)

    def spine(self, depth):
        """As dbt_utils writes it, with the number's window repeated by the macro that checks it for null."""
        (source, columns), alias = self.source(depth), self.name("t")
        bits = "(select 0 as n union all select 1)"
        series = f"select t0.n + t00.n * power(2, 1) as n from {bits} as t0 cross join {bits} as t00 order by n"
        day = "date_add(date '2031-01-01', row_number() over (order by n) - 1)"
        checked = f"coalesce({day}, nvl2({day}, assert_true({day} is not null), null))"
        days = f"(select day({checked}) as k from ({series}) as {self.name('t')}) as {alias}"
        on = f"{alias}.k {self.rng.choice(['=', '=', '<='])} {self.rng.choice(columns)}"
        joined = f"{days} {self.rng.choice(['join', 'left join'])} {source} on {on}"
        return self.listing([f"{alias}.k", self.aggregate(columns)], f"{joined} group by 1")

    def null_union(self, depth):
        """As `union_relations` writes it: each branch names its origin, and casts a null for the columns it lacks."""
        branches = []
        for origin in range(self.rng.randint(2, 3)):
            source, columns = self.source(depth - origin)
            values = [self.rng.choice(columns), *(self.rng.choice([*columns, "null", "null"]) for _ in range(2))]
            casts = [f"cast({value} as {self.rng.choice(['int', 'int', 'bigint'])})" for value in values]
            branches.append(self.listing([str(origin), *casts], source))
        united, name = " union all ".join(f"({branch.sql})" for branch in branches), self.name("w")
        starred = f"with {name} as ({united}), {name}0 as (select * from {name}) select * from {name}0"
        return Select(starred, branches[0].columns)

    def pivot(self, depth):
        source, columns = self.source(depth)
        key, label, value = (self.rng.choice(columns) for _ in range(3))
        cell = self.rng.choice(["sum(case when {} then {} else 0 end)", "min(case when {} then {} end)"])
        return self.listing([key, *(cell.format(f"{label} = {n}", value) for n in range(3))], f"{source} group by 1")

    def collected(self, depth):
        """A group's values as text, in an order of its own, over rows that may be sorted otherwise."""
        inner = self.pair(depth + 1)
        key, value = inner.columns
        texts = [
            f"array_join(sort_array(collect_list({value})), ',')",
            f"string(array_sort(collect_set({value})))",
            f"string(sort_array(collect_list(struct({value} % 2, {value})), false))",
            f"listagg(string({value}), ',') within group (order by string({value}) desc)",
        ]
        rows = f"(select * from ({inner.sql}) as {self.name('t')} order by {value}) as {self.name('t')}"
        return self.listing([key, f"pmod(hash({self.rng.choice(texts)}), 5)"], f"{rows} group by 1")

    def surrogate_key(self, depth):
        source, columns = self.source(depth)
        parts = ", '-', ".join(f"coalesce(cast({one} as string), '_null_')" for one in self.some(columns, 1, 2))
        inner = self.listing([f"md5(cast(concat({parts}) as string))", self.aggregate(columns)], f"{source} group by 1")
        key, value = inner.columns
        return self.listing([f"ascii({key}) % 5", value], f"({inner.sql}) as {self.name('t')}")

    def carried(self, depth):
        """Each value carried forward over nulls, by a running count with no partition."""
        source, columns = self.source(depth)
        key, order, value = (self.rng.choice(columns) for _ in range(3))
        count = self.rng.choice([f"count({value})", f"sum(case when {value} is null then 0 else 1 end)"])
        frame = self.rng.choice(["", " range between unbounded preceding and current row"])
        counter = f"{count} over (order by {key}{self.rng.choice(['', ' desc'])}, {order}{frame})"
        inner = self.listing([key, order, value, counter], source)
        key, order, value, run = inner.columns
        filled = f"max({value}) over (partition by {run}, {key})"
        return self.listing([key, order, filled], f"({inner.sql}) as {self.name('t')}")

    def reused_join(self, depth):
        """One join, which each use reads anew, under filters that are alike or not."""
        (left, columns), (right, added), name = self.source(depth), self.source(0), self.name("w")
        values = [self.rng.choice(columns), self.rng.choice(columns), self.rng.choice(added)]
        inner = self.listing(values, f"{left} join {right} on {self.match(columns, added)}")
        key, *others = inner.columns
        uses = [
            f"select {key}, {self.rng.choice(others)} from {name} where {key} {self.rng.choice(['> 0', '> 0', '< 3'])}"
            for _ in range(3)
        ]
        united = f"({' union all '.join(uses)}) as {self.name('t')} (k, y)"
        outer = self.listing(["k", "max(y)", "count(*)"], f"{united} group by 1")
        return Select(f"with {name} as ({inner.sql}) {outer.sql}", outer.columns)
