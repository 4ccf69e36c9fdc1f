"""Random graphs, test outcomes and commands, with the promise of tested data checked after each by a plain model."""

from dataclasses import dataclass, field, replace

import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

from firn.lake.ledger import LedgerEntry, Release
from firn.lake.states import BuildState, Position
from firn.lake.tables import Figures, IcebergSnapshot, IcebergTable
from firn.releases import evidence, gate
from firn.releases.rollback import plan_widened

FEED = "raw.feed"


@dataclass
class Content:
    """What a snapshot holds, as the test knows it: what it was built from, and what it was built on top of."""

    read: dict
    below: frozenset


@dataclass
class World:
    parents: dict
    tests: dict
    tables: dict = field(default_factory=dict)
    contents: dict = field(default_factory=dict)
    passes: dict = field(default_factory=dict)
    seen_true: set = field(default_factory=set)
    releases: list = field(default_factory=list)
    batch: int = 1

    def __post_init__(self):
        self.tables = {name: IcebergTable(name, True) for name in self.parents}

    def at(self, name, branch):
        refs = self.tables[name].refs
        return self.batch if name == FEED else refs.get(branch, refs.get("main"))

    def build(self, name):
        table, id = self.tables[name], len(self.contents) + 1
        read = {each: self.batch if each == FEED else self.at(each, "draft") for each in self.parents[name]}
        if None in read.values():
            return
        parent = self.at(name, "draft")
        self.contents[id] = Content(read, frozenset({id, *(self.contents[parent].below if parent else ())}))
        inputs = {each: Position(batch=at) if each == FEED else Position(version=at) for each, at in read.items()}
        state = BuildState(version=id, inputs=inputs).to_json()
        snapshot = IcebergSnapshot(name, id, parent, at=id, state_json=state, figures=Figures(records=1))
        self.tables[name] = replace(
            table, refs={**table.refs, "draft": id}, snapshots={**table.snapshots, id: snapshot}
        )

    def run_test(self, id, passed):
        test = self.tests[id]
        versions = {name: self.tables[name].draft.version for name in test.reads} or {FEED: f"batch {self.batch}"}
        self.passes = evidence.passes_after(self.passes, self.tests, {id: passed}, {id: versions})
        if passed:
            self.seen_true.add((id, tuple(self.at(name, "draft") for name in test.reads) or self.batch))

    def move(self, heads, branches):
        for name, head in heads.items():
            refs = {ref: id for ref, id in self.tables[name].refs.items() if ref not in branches}
            self.tables[name] = replace(
                self.tables[name], refs=refs | (dict.fromkeys(branches, head.snapshot) if head.snapshot else {})
            )
        if heads:
            snapshots = {name: id for name in self.tables if (id := self.at(name, "main"))}
            self.releases.append(Release(0, len(self.releases) + 1, 0, "", snapshots, list(heads)))

    def publish(self):
        offers = {name: table.draft for name, table in self.tables.items() if table.is_unpublished}
        verdict = gate.admit(offers, self.tables, gate.Evidence(list(self.tests.values()), self.passes))
        self.move({name: offers[name] for name in verdict.admitted}, ["main"])
        return verdict

    def built_from(self, names):
        reached = set(names)
        for name, parents in self.parents.items():
            reached |= {name} if reached & set(parents) else set()
        return [name for name in self.parents if name in reached - set(names)]

    def roll_back(self, name, back):
        if self.releases:
            entry = LedgerEntry(snapshots=self.releases[-1].snapshots)
            goal, scope = self.releases[-1 - back % len(self.releases)], [name, *self.built_from([name])]
            plan = plan_widened(goal, scope, self.tables, list(self.tests.values()), self.built_from, entry)
            event(f"a rollback took {len(plan.joined)} more tables")
            self.move(plan.heads, ["main", "draft"])

    def check_promise(self):
        seen = {name: self.at(name, "main") for name in self.tables}
        for name, id in seen.items():
            for parent, read in self.contents[id].read.items() if id else ():
                if parent != FEED:
                    assert seen[parent] and read in self.contents[seen[parent]].below, f"{name} is ahead of {parent}"
        for id, test in self.tests.items():
            if test.reads and any(seen[name] for name in test.reads):
                assert (id, tuple(seen[name] for name in test.reads)) in self.seen_true, f"{id} never passed on these"
            for name in (name for name in test.guards if seen[name]):
                assert (id, self.contents[seen[name]].read[FEED]) in self.seen_true, f"{id} never passed on that batch"


@st.composite
def worlds(draw):
    names = [f"marts.t{number}" for number in range(draw(st.integers(1, 5)))]
    parents = {
        name: draw(st.lists(st.sampled_from([FEED, *names[:at]]), min_size=1, max_size=2, unique=True))
        for at, name in enumerate(names)
    }
    tests = {}
    for number, reads in enumerate(
        draw(st.lists(st.lists(st.sampled_from(names), max_size=3, unique=True), max_size=4))
    ):
        guards = () if reads else tuple(name for name in names if FEED in parents[name])
        tests[f"test{number}"] = gate.GateTest(f"test{number}", f"test{number}", tuple(reads), guards)
    return World(parents, tests)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(worlds(), st.randoms(use_true_random=True))
def test_readers_only_ever_see_tested_tables_and_none_ahead_of_its_inputs(world, random):
    names = list(world.parents)
    for _ in range(25):
        command = random.choice(["ingest", "run", "test", "build", "build", "build", "rollback"])
        skips = random.choice([0, 0, 0.3])
        world.batch += command == "ingest"
        for name in names if command in ("run", "build") else ():
            if random.random() >= skips:
                world.build(name)
        for id in world.tests if command in ("test", "build") else ():
            if random.random() >= skips:
                world.run_test(id, passed=random.random() > 0.15)
        if command == "rollback":
            world.roll_back(random.choice(names), random.randrange(4))
        else:
            world.publish()
        world.check_promise()

    # And the gate is no wall: one clean build publishes everything.
    for name in names:
        world.build(name)
    for id in world.tests:
        world.run_test(id, passed=True)
    assert world.publish() == gate.GateVerdict(names, {})


def pair(**test):
    world = World({"m.dim": [FEED], "m.fact": [FEED]}, {"small": gate.GateTest("small", "small", ("m.dim",))})
    world.tests["refers"] = gate.GateTest("refers", "refers", ("m.dim", "m.fact"), **test)
    for name in world.parents:
        world.build(name)
    world.run_test("small", passed=False)
    world.run_test("refers", passed=True)
    return world.publish()


def test_a_table_waits_for_the_one_that_it_was_tested_with():
    assert pair().held["m.fact"] == gate.Hold(
        "the test refers passed with a version of m.dim that is not published", "m.dim"
    )


def test_a_test_that_only_warns_ties_no_tables_together():
    assert pair(can_fail=False).admitted == ["m.fact"]


@pytest.mark.parametrize(
    ("recorded", "results", "all_units", "is_due"),
    [
        ((), {}, True, True),
        ((), {}, False, False),
        ((), {"unit_test.u": False}, False, True),
        (("unit_test.u",), {}, False, True),
        (("unit_test.u",), {"unit_test.u": True}, False, False),
    ],
)
def test_a_unit_test_that_was_left_out_holds_nothing_unless_it_has_failed(recorded, results, all_units, is_due):
    tests = {"unit_test.u": gate.GateTest("u", "u", guards=("m.t",))}
    failed = evidence.failed_unit_tests(recorded, tests, results)
    assert bool(evidence.due(tests, failed, all_units=all_units)) == is_due
