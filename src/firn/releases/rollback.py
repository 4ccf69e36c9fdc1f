"""Takes tables back to a release, and keeps builds from undoing that until they are resumed."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace

from firn.core import times
from firn.core.errors import Failure
from firn.lake.ledger import LedgerEntry, Release
from firn.lake.tables import IcebergTable, TableHead
from firn.models.graph import find
from firn.models.lakehouse import Lakehouse
from firn.releases import evidence, gate, moves
from firn.releases.discard import discard_drafts, restorable
from firn.releases.gate import CutRange, Evidence, GateTest
from firn.releases.moments import Moments


@dataclass(frozen=True)
class RollbackRequest:
    """What a user asked to roll back to.

    That is the release with this number, the one current at `timestamp`, the one in which `table` had `snapshot`, or
    else the one before the last change. `feed` or `table` limits it to what is built from them.
    """

    release: int | None = None
    timestamp: str | None = None
    table: str | None = None
    snapshot: int | None = None
    feed: str | None = None


@dataclass(frozen=True)
class RollbackPlan:
    """The version that each table goes to in a rollback, and what is paused afterwards."""

    heads: dict[str, TableHead]
    """Tables that go back move children first, and those that go forward parents first, so no child is ever ahead."""
    holds: tuple[str, ...]
    """Every table that moves, and each feed whose batches that undoes."""
    scope: list[str]
    """Those whose drafts go, whether they move or not."""
    joined: Mapping[str, str] = field(default_factory=dict)
    """The tables that were not asked for, each with the one that it must go with."""


def rollback(lake: Lakehouse, request: RollbackRequest, *, dry_run: bool = False) -> None:
    """Publish the tables as an earlier release had them, as a new release, and pause what that undoes."""
    ways = [way for way in (request.release, request.timestamp, request.snapshot) if way is not None]
    if len(ways) > 1 or (request.snapshot is not None and request.table is None):
        raise Failure("rollback: give one of release, timestamp, or table with snapshot.")
    entry = lake.ledger.read()
    is_repeated = not dry_run and moves.is_interrupted(lake, entry) and entry.request == asdict(request)
    entry = entry if dry_run else moves.open_ledger(lake)
    if is_repeated:
        return _report(lake, entry)

    scope = _scope(lake, request)
    goal = _goal(lake, request, scope)
    tables, tests = lake.catalog.inspect(lake.graph.managed), list(evidence.tests_of(lake.graph).values())
    plan = plan_widened(goal, scope, tables, tests, lake.graph.built_from, entry, Moments(lake).of)
    for other, name in plan.joined.items():
        lake.say(f"{other} goes with {name}, which readers have only seen beside that version of it.")
    for name, head in plan.heads.items():
        rows = f"snapshot {head.snapshot}" if head.snapshot else "no rows"
        lake.say(f"{'Would take' if dry_run else 'Taking'} {name} back to {rows}, as in release {goal.release}")
    if dry_run or not plan.heads:
        already = "" if plan.heads else f": the tables are already as in release {goal.release}"
        return lake.say(f"Nothing was changed{already}.")

    discard_drafts(lake, (name for name in plan.scope if name not in plan.heads))
    made = [moves.move_to(tables[n], restorable(lake, n, head), resets_draft=True) for n, head in plan.heads.items()]
    entry = replace(lake.ledger.entry, holds=plan.holds)
    return _report(lake, moves.record(lake, entry, "rollback", made, asdict(request)))


def resume(lake: Lakehouse, names: Sequence[str] = ()) -> list[str]:
    """Lifts the holds of everything, or of the named feeds and tables with all built from them."""
    entry, graph = moves.open_ledger(lake), lake.graph
    named = [find(name, graph.feeds | graph.managed, "feed or table") for name in names]
    lifted = [name for name in entry.holds if not named or name in (*named, *graph.built_from(named))]
    if lifted:
        moves.record(lake, replace(entry, holds=tuple(name for name in entry.holds if name not in lifted)), "resume")
    lake.say(f"The next build applies again: {', '.join(lifted)}" if lifted else "Nothing of that is on hold.")
    return lifted


def _plan(goal: Release, tables: Mapping[str, IcebergTable], entry: LedgerEntry) -> RollbackPlan:
    """Plan to take just these tables to a release. They are listed parents first."""
    back: dict[str, TableHead] = {}
    forward: dict[str, TableHead] = {}
    holds = set(entry.holds)
    for name, table in tables.items():
        snapshot, main = goal.snapshots.get(name), table.main
        if main.snapshot is None:
            continue
        if snapshot and snapshot not in table.snapshots:
            raise Failure(
                f"{name}: its snapshot of release {goal.release} has expired or was erased, so nothing was changed. "
                "Choose a later release."
            )
        head = table.head_at(snapshot)
        is_empty_already = snapshot is None and (name not in entry.snapshots or main.figures.records == 0)
        if head.version == main.version or is_empty_already:
            continue
        is_later = snapshot and table.snapshots[snapshot].at > (main.commit.at if main.commit else 0)
        (forward if is_later else back)[name] = head
        holds.add(name)
        for feed, position in main.state.inputs.items() if main.state else ():
            if position and position.batch is not None and (not head.state or head.state.inputs.get(feed) != position):
                holds.add(feed)
    return RollbackPlan(dict(reversed(back.items())) | forward, tuple(sorted(holds)), list(tables))


def plan_widened(
    goal: Release,
    scope: Collection[str],
    tables: Mapping[str, IcebergTable],
    tests: Sequence[GateTest],
    built_from: Callable[[Collection[str]], list[str]],
    entry: LedgerEntry,
    moments: Callable[[str, TableHead], Mapping[str, CutRange]] = lambda *_: {},
) -> RollbackPlan:
    """Plan a rollback, widened to the tables that share a test or a source with one that moves, or feed it."""
    then = {name: table.head_at(goal.snapshots.get(name)).version for name, table in tables.items()}
    moment = Evidence.of_moment([test for test in tests if len(test.reads) > 1], then)
    moment = replace(moment, moments=moments)
    joined: dict[str, str] = {}
    while True:
        plan = _plan(goal, {name: table for name, table in tables.items() if name in scope}, entry)
        held = gate.admit(plan.heads, tables, moment).held
        more = {hold.waits_for: name for name, hold in held.items() if hold.waits_for and hold.waits_for not in scope}
        if not more:
            return replace(plan, joined=joined)
        joined |= more
        scope = {*scope, *more, *built_from(more)}


def _report(lake: Lakehouse, entry: LedgerEntry) -> None:
    number = entry.last_release
    lake.say(f"Rolled back, as release {number}. To undo this, roll back to release {number - 1}.")
    lake.say(f"On hold until `firn resume`: {', '.join(entry.holds)}")


def _scope(lake: Lakehouse, request: RollbackRequest) -> list[str]:
    graph = lake.graph
    table = [find(request.table, graph.managed)] if request.table else []
    if request.feed:
        return table + graph.built_from([find(request.feed, graph.feeds, "feed")])
    return table + graph.built_from(graph.origins_of(table[0])) if table else list(graph.managed)


def _goal(lake: Lakehouse, request: RollbackRequest, scope: Collection[str]) -> Release:
    ledger = lake.ledger
    if request.timestamp is not None:
        return ledger.release_at(times.parse_time("rollback", request.timestamp))
    if request.release is not None:
        return ledger.release(request.release)
    if request.snapshot is None:
        for latest in ledger.releases():
            if set(latest.moved).intersection(scope):
                return ledger.release(latest.release - 1)
        raise Failure("rollback: no kept release changed those tables, so there is nothing to undo.")

    # A compaction of a released snapshot names that release too.
    table = lake.catalog.table(find(request.table or "", lake.graph.managed))
    commit = table.commit_below(int(request.snapshot) if str(request.snapshot).isdecimal() else None)
    for found in ledger.releases() if commit else ():
        if table.commit_below(found.snapshots.get(table.name)) is commit:
            return found
    raise Failure(
        f"{table.name}: no kept release published the snapshot {request.snapshot}. "
        f"`firn history {table.name}` lists those that did."
    )
