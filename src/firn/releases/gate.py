"""The gate: which tables may move together, so that readers see only tested data and no table ahead of its inputs.

Every path that gives `main` other rows asks it. It runs nothing.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from firn.core.names import counted
from firn.lake.ledger import Passes
from firn.lake.states import Position, Version
from firn.lake.tables import IcebergTable, TableHead

CutRange = tuple[float, float]
"""The cuts of a source from one number, and before another."""


@dataclass(frozen=True)
class GateTest:
    """A data test or a unit test, with the tables that must wait for it."""

    id: str
    name: str
    reads: tuple[str, ...] = ()
    """The managed tables that it reads."""
    guards: tuple[str, ...] = ()
    """Where it reads none, as a source's test or a unit test does: those built from what it checks."""
    can_fail: bool = True
    """One that only warns must have run, but promises nothing of the tables together."""


@dataclass(frozen=True)
class Evidence:
    """What is known of the tests, and of where each table stands in its sources."""

    tests: Sequence[GateTest] = ()
    passes: Passes = field(default_factory=dict)
    failed: Collection[str] = ()
    """The ids of tests known to have failed, which only changes the reason given."""
    moments: Callable[[str, TableHead], Mapping[str, CutRange]] = lambda *_: {}
    """For a table at a version: where it stands in each source that has transactions."""

    @classmethod
    def of_moment(cls, tests: Sequence[GateTest], versions: Mapping[str, Version | None]) -> "Evidence":
        """Evidence that every test holds of these versions together, as it did when readers saw them."""
        return cls(tests, {test.id: {name: versions.get(name) for name in test.reads} for test in tests})


@dataclass(frozen=True)
class Hold:
    """Why a table may not be published."""

    reason: str
    waits_for: str | None = None
    """The table that would have to move with it."""


@dataclass(frozen=True)
class GateVerdict:
    """The tables that may be published, and why each of the others is held."""

    admitted: list[str]
    """In the order of the offers."""
    held: dict[str, Hold]


def admit(
    offers: Mapping[str, TableHead],
    tables: Mapping[str, IcebergTable],
    evidence: Evidence,
    vetoes: Mapping[str, str] | None = None,
) -> GateVerdict:
    """Find the most offered versions that can be published together. `tables` has those that `involved` names."""
    tests: dict[str, list[GateTest]] = {name: [] for name in offers}
    for test in evidence.tests:
        for name in {*test.reads, *test.guards} & tests.keys():
            tests[name].append(test)

    held = {}
    for name, head in offers.items():
        if reason := _untested(name, head, tests[name], evidence) or (vetoes or {}).get(name):
            held[name] = Hold(reason)
    # Holding one table changes what readers will see beside the others, so look again until nothing more is held.
    while True:
        seen = {
            name: offers[name] if name in offers and name not in held else each.main for name, each in tables.items()
        }
        spans = {name: found for name, head in seen.items() if (found := evidence.moments(name, head))}
        waiting = {
            name: hold
            for name, head in offers.items()
            if name not in held
            if (hold := _ahead(head, tables, seen) or _apart(tests[name], evidence.passes, seen) or _torn(name, spans))
        }
        if not waiting:
            return GateVerdict([name for name in offers if name not in held], {n: held[n] for n in offers if n in held})
        held |= waiting


def involved(offers: Mapping[str, TableHead], tests: Sequence[GateTest]) -> set[str]:
    """The tables on which the verdict may depend."""
    inputs = {name for head in offers.values() if head.state for name in head.state.inputs}
    return {*offers, *inputs, *(name for test in tests if offers.keys() & set(test.reads) for name in test.reads)}


def _untested(name: str, head: TableHead, tests: Sequence[GateTest], evidence: Evidence) -> str | None:
    """Why a version is held by itself: it is stale, or one of its tests has not passed on it."""
    if head.is_stale:
        return "two runs wrote to it at once, so it must be built again"
    lacking = [test for test in tests if not _has_passed(test, name, head, evidence.passes)]
    if failed := [test.name for test in lacking if test.id in evidence.failed]:
        return f"the test {', '.join(failed)} failed"
    others = f" and {counted(len(lacking) - 1, 'other')}" if len(lacking) > 1 else ""
    return f"the test {lacking[0].name}{others} must pass on its draft first" if lacking else None


def _has_passed(test: GateTest, name: str, head: TableHead, passes: Passes) -> bool:
    if test.id not in passes:
        return False
    if name in test.reads:
        return passes[test.id].get(name, "none") == head.version
    read = head.state.inputs if head.state else {}
    return all((read[each] or Position()).mark == mark for each, mark in passes[test.id].items() if each in read)


def _ahead(head: TableHead, tables: Mapping[str, IcebergTable], seen: Mapping[str, TableHead]) -> Hold | None:
    """Hold a version that was built from more of an input than readers will see."""
    for name, position in head.state.inputs.items() if head.state else ():
        if name in seen and position and not tables[name].descends_from(seen[name], position.version):
            return Hold(f"it was built from a version of {name} that is not published", name)
    return None


def _apart(tests: Sequence[GateTest], passes: Passes, seen: Mapping[str, TableHead]) -> Hold | None:
    """Hold a version whose test passed beside another version of a table than readers will see."""
    for test in tests:
        for name in test.reads if test.can_fail else ():
            if passes[test.id].get(name) != seen[name].version:
                return Hold(f"the test {test.name} passed with a version of {name} that is not published", name)
    return None


def _torn(name: str, spans: Mapping[str, Mapping[str, CutRange]]) -> Hold | None:
    """Hold a table that readers would see beside one that stands at another transaction of their source."""
    for source, (low, high) in spans.get(name, {}).items():
        for other, theirs in spans.items():
            if other != name and source in theirs and (theirs[source][1] <= low or high <= theirs[source][0]):
                return Hold(f"readers would see it beside {other} at another transaction of their source", other)
    return None
