"""Follows random queries through random changes, and compares each step with DuckDB's recompute."""

import random

from unit.plans.duck import World, follow_all
from unit.plans.queries import COLUMNS, KEYS, Queries, history

from firn.engine.analysis.contract import Relation
from firn.engine.analysis.expressions import Refused
from firn.engine.analysis.following import Following, Query
from firn.engine.analysis.planner import Plan, derive
from firn.engine.analysis.pruning import pruned
from firn.engine.analysis.reading import read
from firn.engine.analysis.sums import with_sums

STEPS = 6
TABLES = {name: Relation(tuple((column, "int") for column in COLUMNS), key, bool(key)) for name, key in KEYS.items()}
SHAPES = sorted(set(Queries.SHAPES))


def by_any_slices(sql, relations, names, rng):
    """Any slices are correct, with sums kept or not, so try those that no plan would choose too."""
    table = read(sql, relations)
    outputs = tuple(one.column for one in table.fields)
    root = pruned(table.node, frozenset(outputs)) if rng.random() < 0.5 else table.node
    root = with_sums(root, everywhere=True) if rng.random() < 0.4 else root
    query = Query(root, outputs, names)

    def follow(build):
        changed = {scan.table for scan in root.scans if build.has_changed(scan.table)}
        slices = tuple(rng.sample(range(len(names)), rng.randint(1, min(2, len(names)))))
        try:
            return Following(query, build, changed).by_slices(slices) if changed else None
        except Refused:
            return Following(query, build, changed).by_slices(())

    return follow


def check(world, seed, shape, depth):
    rng = random.Random(seed)
    select = Queries(seed, lambda name: f"`s`.`{name}`").select(depth, shape)
    relations = world.relations(rows=rng.choice([10, 10**6]), size=rng.choice([1, 1 << 30, 1 << 30]))
    if rng.random() < 0.3:
        small = f"s.{rng.choice(list(KEYS))}"
        relations[small] = world.relations(size=1)[small]
    if seed % 2:
        follow = by_any_slices(select.sql, relations, select.columns, rng)
    else:
        plan = derive(select.sql, relations, tuple((name, "bigint") for name in select.columns))
        assert isinstance(plan, Plan), f"{plan}: {select.sql}"
        follow = plan.follow
    follow_all(world, select.sql, select.columns, follow, seed)


def check_many(shape, seeds, depths):
    world = World(TABLES, history(f"{shape} {seeds}", STEPS + 1))
    for seed in seeds:
        check(
            world, seed * len(SHAPES) * 2 + SHAPES.index(shape) * 2 + seed % 2, shape, depths[seed // 2 % len(depths)]
        )
