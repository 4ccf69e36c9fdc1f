"""Four tiny tables and random changes to them, kept in Python. The domains are small, so rows collide and move."""

import random
from dataclasses import dataclass

NUMBERS = ("id", "x", "y", "z")
TYPES = {**dict.fromkeys(NUMBERS, "int"), "ok": "boolean", "s": "string", "tags": "array<int>"}
KEYS = {"a": ("id",), "b": ("id",), "c": ("id", "x"), "d": ()}
"""Each table's unique key. The last has none, and holds duplicates."""
FEEDS = ("a", "b")
"""These arrive as changes, so their keys are never null."""


@dataclass(frozen=True)
class Step:
    rows: dict
    """Each table's rows after it."""
    changes: dict
    """For each table that it touched, the rows that it wrote or deleted, each after an I, a U or a D."""


def history(seed, batches):
    """The load, then each batch: inserts, deletes, updates of one column or none, and now and then an empty table."""
    rng = random.Random(seed)

    def new_row(name):
        key = rng.choice([*range(7), *range(7), *([] if name in FEEDS else [None])])
        numbers = (rng.choice([None, 0, 1, 1, 2, 2, 3, 4]) for _ in NUMBERS[1:])
        tags = rng.choice([None, (), (1,), (2, 2), (0, 3)])
        return key, *numbers, rng.choice([True, True, False, None]), rng.choice(["a", "A", "a ", "", None]), tags

    def changed(name, rows, count):
        rows, changes, width = list(rows), [], len(KEYS[name])
        for _ in range(count):
            row, action = new_row(name), rng.random()
            if rows and action < 0.75:
                before = rows.pop(rng.randrange(len(rows)))
                at = rng.choice([0, 1, 1, 2, 2, 3, 3, 4, 5, 6, None])
                row = tuple(row[n] if n == at else value for n, value in enumerate(before))
                if action < 0.15 or row[:width] != before[:width]:
                    changes.append(("D", *before))
                if action < 0.15:
                    continue
            others = [other for other in rows if not width or other[:width] != row[:width]]
            changes.append(("U" if action < 0.75 or others != rows else "I", *row))
            rows = others + [row] * (1 if width else rng.choice([1, 1, 2]))
        return rows, changes

    loaded = {name: [] for name in KEYS}
    for name in KEYS:
        while len(loaded[name]) < 6:
            loaded[name] = changed(name, loaded[name], 4)[0]
    steps = [Step(loaded, {name: [("I", *row) for row in rows] for name, rows in loaded.items()})]
    while len(steps) <= batches:
        rows, changes = dict(steps[-1].rows), {}
        for name in rng.sample(list(KEYS), rng.choice([2, 3, 4, 4])):
            if rows[name] and rng.random() < 0.03:
                rows[name], changes[name] = [], [("D", *row) for row in rows[name]]
            else:
                rows[name], changes[name] = changed(name, rows[name], rng.randint(2, 4 if rows[name] else 12))
        steps.append(Step(rows, changes))
    return steps


def as_select(rows):
    def written(value):
        if isinstance(value, tuple):
            return f"array({', '.join(map(str, value))})"
        return "null" if value is None else repr(value)

    listed = ", ".join(f"({', '.join(map(written, row))})" for row in rows or [(None,) * len(TYPES)])
    values = ", ".join(f"cast({name} as {type}) as {name}" for name, type in TYPES.items())
    return f"select {values} from values {listed} as listed ({', '.join(TYPES)}) where {bool(rows)}"
