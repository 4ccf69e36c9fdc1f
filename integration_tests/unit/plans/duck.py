"""Runs plans on DuckDB, over every version of some small tables."""

import random
import re
from collections import Counter
from dataclasses import dataclass

import duckdb

from firn.engine.analysis.contract import WEIGHT, Relation, key_columns

_SPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        ("`", '"'),
        ("<=>", "is not distinct from"),
        (r"left (semi|anti) join", r"\1 join"),
        (r"\barray\(", "list_value("),
        (r"as array<(\w+)>", r"as \1[]"),
        (r"lateral view outer explode\((\w+)\) (\w+) as (\w+)", r", unnest(coalesce(\1, [null])) \2(\3)"),
        (r"lateral view explode\((\w+|list_value\([\d, ]+\))\) (\w+) as (\w+)", r", unnest(\1) \2(\3)"),
        (r"from values (.*?) as listed", r"from (values \1) as listed"),
    ]
]


def in_duckdb(sql):
    for pattern, replacement in _SPELLINGS:
        sql = pattern.sub(replacement, sql)
    return sql


class World:
    """`states` holds each table after each batch, as rows or as a SELECT. In SQL a table is `s`.`name`."""

    def __init__(self, tables, states, db=None):
        self.tables, self.states, self.made = tables, states, 0
        self.db = db or duckdb.connect()
        self.db.execute("set threads = 1; set default_null_order = 'nulls_first_on_asc_last_on_desc'")
        if db is None:
            # On a handful of rows, optimising takes longer than running.
            self.db.execute("pragma disable_optimizer")
        self.changed = set()
        for step, state in enumerate(states):
            self.db.execute(f"create schema s{step}")
            for name, rows in state.items():
                new, old = f"s{step}.{name}", f"s{max(step - 1, 0)}.{name}"
                self._load(new, tables[name].columns, rows)
                signed = f"select *, 1 as sign from {new} union all select *, -1 from {old}"
                net = f"select * exclude (sign), sum(sign)::bigint as {WEIGHT} from ({signed}) group by all"
                if self.rows(f"create table {new}_images as from ({net}) where {WEIGHT} <> 0") != [(0,)]:
                    self.changed.add(new)

    def _load(self, name, columns, rows):
        self.db.execute(f"create table {name} ({', '.join(f'{column} {type}' for column, type in columns)})")
        if rows:
            values = rows if isinstance(rows, str) else f"values {str(rows)[1:-1].replace('None', 'null')}"
            self.db.execute(f"insert into {name} {values}")

    def relations(self, rows=1000, size=1 << 30):
        return {
            f"s.{name}": Relation(table.columns, table.key, table.is_unique, table.rows or rows, table.bytes or size)
            for name, table in self.tables.items()
        }

    def rows(self, sql):
        return self.db.execute(in_duckdb(sql)).fetchall()

    def recompute(self, sql, step):
        return Counter(self.rows(sql.replace("`s`.", f"s{step}.")))

    def output(self, sql):
        described = self.rows(f"describe {sql.replace('`s`.', 's0.')}")
        return tuple(
            (name, {"varchar": "string", "hugeint": "bigint"}.get(type.lower(), type.lower()))
            for name, type, *_ in described
        )

    def store(self, select):
        self.made += 1
        [(count,)] = self.rows(f"create table made_{self.made} as {select}")
        return Stored(f"made_{self.made}", count)


@dataclass(frozen=True)
class Stored:
    sql: str
    size: int


class Build:
    """The runtime of one step. With `rng`, it takes the liberties that the contract allows."""

    def __init__(self, world, step, state=None, rng=None):
        self.world, self.step, self.before, self.state = world, step, state or {}, {}
        self.is_loose = bool(rng) and rng.random() < 0.3
        self.has_logs = not rng or rng.random() < 0.7
        self.calls = []

    def _table(self, table, back=0):
        return table.replace("s.", f"s{self.step - back}.", 1)

    def has_changed(self, table):
        return self._table(table) in self.world.changed

    def scan(self, table, where=None, *, old=False):
        self.calls.append(("scan", table, bool(where)))
        rows = self._table(table, old)
        return self.within(rows, where) if where else rows

    def touched(self, table, columns, read):
        self.calls.append(("touched", table, tuple(read)))
        listed, images = ", ".join(columns), f"{self._table(table)}_images"
        net = f"select {listed} from {images} group by {', '.join({*read, *columns})} having sum({WEIGHT}) <> 0"
        is_everything = len(read) == len(self.world.tables[table[2:]].columns)
        if self.is_loose and not is_everything:
            return f"({net} union all select {listed} from {self._table(table)} where rowid % 3 = 0)"
        return f"({net})"

    def images(self, table, columns):
        self.calls.append(("images", table))
        return f"(select {', '.join(columns)}, {WEIGHT} from {self._table(table)}_images)"

    def written(self, table):
        key = self.world.tables[table[2:]].key
        if not key or not self.has_logs:
            return None
        same = " and ".join(f"(here.{column} <=> there.{column})" for column in key)
        rows = self._table(table)
        return f"(select * from {rows} as here left semi join {rows}_images as there on {same})"

    def may_alter(self, table, read):
        columns = ", ".join({*read, *self.world.tables[table[2:]].key})
        return bool(
            self.world.rows(f"select 1 from {self._table(table)}_images group by {columns} having sum({WEIGHT}) <> 0")
        )

    def keys(self, rows, width):
        self.calls.append(("keys",))
        return self.world.store(f"select distinct {', '.join(key_columns(width))} from {rows}")

    def within(self, rows, where):
        same = " and ".join(f"(({value}) <=> _key_{at})" for at, value in enumerate(where.expressions))
        return f"(select * from {rows} left semi join {where.keys.sql} on {same})"

    def kept(self, name):
        if name in self.before:
            self.state.setdefault(name, self.before[name])
        return self.before.get(name)

    def keep(self, name, select):
        self.calls.append(("keep",))
        self.state[name] = self.world.store(select).sql
        return self.state[name]


def applied(world, stored, names, batch):
    """The stored rows after a batch, which must hold the rows of its own slices alone."""
    if batch is None:
        return stored
    added = Counter(world.rows(f"select * from {batch.rows}"))
    if not batch.slices:
        return added
    listed = world.rows(f"select {', '.join(key_columns(len(batch.slices)))} from {batch.touched}")
    touched, positions = set(listed), [names.index(name) for name in batch.slices]
    assert len(touched) == len(listed), "a touched key is repeated"
    assert all(tuple(row[at] for at in positions) in touched for row in added), "a row is outside the touched slices"
    return added + Counter({row: n for row, n in stored.items() if tuple(row[at] for at in positions) not in touched})


def follow_all(world, sql, names, follow, seed=0):
    """Follows every batch, and compares with DuckDB's own run of the SELECT after each. Gives the builds."""
    rng, builds = random.Random(seed), []
    stored, state = world.recompute(sql, 0), {}
    for step in range(1, len(world.states)):
        build = Build(world, step, {} if rng.random() < 0.1 else state, rng)
        batch = follow(build)
        stored, state = applied(world, stored, names, batch), build.state
        assert stored == world.recompute(sql, step), f"after batch {step}, by {batch and batch.slices}: {sql}"
        builds.append(build)
    return builds
