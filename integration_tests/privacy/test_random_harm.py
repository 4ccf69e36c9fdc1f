"""Random changes, renamed models, a late mask, erasures, maintenance and kills, over two targets.

After every step no file of a target has a value that it has erased or masked, and each table of both equals a model
that only Python has kept.
"""

import hmac
import itertools
import json
import os
import random
from dataclasses import dataclass, field

import pytest
from faults import OneDeath
from shop import land
from warehouse_scan import files_holding

SECRET = "a secret for this test"
FIRST, LAST = map(int, os.environ.get("FIRN_HARM_SEEDS", "1-2").split("-"))
STEPS = ["run", "rename", "mask", "erase", "erase", "erase", "maintain"]
MODELS = {
    "people": "select * from {{ source('shop', 'people') }}",
    "orders": "select * from {{ source('shop', 'orders') }}",
    "spend": "select p.note, count(*) as n from {{ ref('orders') }} o join {{ ref('people') }} p on p.id = o.buyer "
    "group by 1",
    "below": "select note from {{ ref('outside') }}",
}
SNAPSHOT = """
snapshots:
  - name: versions
    relation: ref('people')
    config: {schema: marts, unique_key: id, strategy: check, check_cols: all}
"""


@dataclass
class Target:
    """What one target should hold."""

    schema: str
    people: dict = field(default_factory=dict)
    orders: dict = field(default_factory=dict)
    versions: set = field(default_factory=set)
    copies: dict = field(default_factory=dict)
    """The orders in each table that the renamed model has had, as of its last build."""
    erased: set = field(default_factory=set)
    is_masked: bool = False


class Shop:
    def __init__(self, lake, seed, patch):
        self.lake, self.rng, self.patch = lake, random.Random(seed), patch
        self.targets = [Target(lake.prefix), Target(f"{lake.prefix}_dev")]
        self.people, self.orders, self.values = {}, {}, {person: [] for person in range(1, 7)}
        self.numbers, self.copy, self.is_masked, self.deaths = itertools.count(1), "copy_0", False, 0
        patch.setenv("FIRN_MASK_SECRET", SECRET)
        self.declare()
        for name, sql in MODELS.items():
            lake.model(name, sql, location_root=str(lake.root / "shared"), meta={"firn_refresh": "incremental"})
        lake.model("outside", "select * from {{ ref('people') }}", meta={"firn_publish": False})
        lake.model(self.copy, "select * from {{ ref('orders') }}")
        lake.write("snapshots/versions.yml", SNAPSHOT)

    def declare(self):
        own = {"erase_also": [{"feed": "orders", "column": "buyer"}]}
        own |= {"mask": {"email": "hash"}} if self.is_masked else {}
        feeds = {"people": (("email", "string"), own), "orders": (("buyer", "int"), {})}
        tables = [
            {
                "name": name,
                "columns": [{"name": n, "data_type": t} for n, t in (("id", "int"), column, ("note", "string"))],
                "config": {"meta": {"format": "dms_csv", "path": f"landing/{name}", "key": ["id"], **meta}},
            }
            for name, (column, meta) in feeds.items()
        ]
        source = {"name": "shop", "schema": "{{ target.schema }}_raw", "tables": tables}
        self.lake.write("models/sources.yml", json.dumps({"sources": [source]}))

    def value_of(self, person, kind):
        self.values[person].append(f"zz {kind} {next(self.numbers):04}.")
        return self.values[person][-1]

    def change(self):
        rng, people, orders = self.rng, [], []
        for person in rng.sample(list(self.values), 3) if self.people else self.values:
            self.people[person] = (self.value_of(person, "mail"), self.value_of(person, "note"))
            people.append(("U", person, *self.people[person]))
        for order in rng.choices(range(10), k=6 if self.orders else 14):
            if order in self.orders and rng.random() < 0.2:
                del self.orders[order]
                orders.append(("D", order, None, None))
            else:
                buyer = rng.choice(list(self.values))
                self.orders[order] = (buyer, self.value_of(buyer, "note"))
                orders.append(("U", order, *self.orders[order]))
        land(self.lake, "people", *people)
        land(self.lake, "orders", *orders)

    def firn(self, target, command, commits):
        """The command first dies after one of so many commits, if it makes that many."""
        self.patch.setenv("FIRN_SCHEMA", target.schema)
        self.deaths += OneDeath(self.rng.randint(1, commits)).until_done(self.lake, command)

    def run(self, target):
        self.change()
        self.firn(target, "run", 120 if self.is_masked != target.is_masked else 30)
        target.people, target.orders, target.is_masked = dict(self.people), dict(self.orders), self.is_masked
        target.versions |= {(person, *row) for person, row in self.people.items()}
        target.copies[self.copy] = target.orders

    def rename(self, target):
        old, self.copy = self.copy, f"copy_{next(self.numbers)}"
        (self.lake.root / f"models/marts/{old}.sql").rename(self.lake.root / f"models/marts/{self.copy}.sql")
        self.run(target)

    def mask(self, _):
        self.is_masked = True
        self.declare()
        for target in self.targets:
            self.run(target)

    def erase(self, target):
        person = self.rng.choice(sorted(self.values.keys() - target.erased))
        self.firn(target, f"erase people --key id={person} --yes", 110)
        target.erased.add(person)

    def maintain(self, target):
        self.firn(target, "maintain --orphans", 4)

    def check(self, target):
        def stored(email):
            return hmac.digest(SECRET.encode(), email.encode(), "sha256")[:16].hex() if target.is_masked else email

        def of_others(orders):
            return [(id, buyer, note) for id, (buyer, note) in orders.items() if buyer not in target.erased]

        versions = [(id, stored(email), note) for id, email, note in target.versions if id not in target.erased]
        people = [row for row in versions if target.people[row[0]][1] == row[2]]
        bought = [buyer for _, buyer, _ in of_others(target.orders)]
        expected = {
            "people": people,
            "outside": people,
            "below": [(note,) for _, _, note in people],
            "orders": of_others(target.orders),
            "spend": [(note, bought.count(id)) for id, _, note in people if id in bought],
            **{name: of_others(orders) for name, orders in target.copies.items()},
        }
        for name, rows in expected.items():
            assert self.lake.rows(f"select * from {target.schema}_marts.{name}") == sorted(rows, key=repr), name
        assert self.lake.rows(f"select id, email, note from {target.schema}_marts.versions") == sorted(
            versions, key=repr
        )

        gone = [value for person in target.erased for value in self.values[person]]
        gone += [*map(stored, gone), *(["zz mail"] if target.is_masked else [])]
        folders = [self.lake.warehouse / f"{target.schema}_{zone}" for zone in ("raw", "marts", "firn_state")]
        assert files_holding(gone, *folders, self.lake.root / "shared" / f"{target.schema}_marts") == []


@pytest.mark.long
@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_nothing_erased_is_left_and_nothing_else_is_taken(project, monkeypatch, seed):
    shop = Shop(project, seed, monkeypatch)
    for target in shop.targets:
        shop.run(target)
    for step in [*shop.rng.sample(STEPS, len(STEPS)), "run"]:
        target = shop.rng.choice(shop.targets)
        print(step, target.schema)
        getattr(shop, step)(target)
        for each in shop.targets:
            shop.check(each)
    print(f"{shop.deaths} deaths")
    assert shop.deaths
