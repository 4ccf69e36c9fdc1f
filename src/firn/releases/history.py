"""The releases, and tables as readers saw them."""

from dataclasses import dataclass
from itertools import takewhile

from firn.core import times
from firn.core.errors import Failure
from firn.core.sql import table_sql
from firn.lake.ledger import Release
from firn.lake.tables import IcebergTable
from firn.models.graph import find
from firn.models.lakehouse import Lakehouse


@dataclass(frozen=True)
class ReleaseHistory:
    """The latest releases: of the whole project, or those that changed one table."""

    table: str | None
    releases: list[Release]
    """Newest first."""


@dataclass(frozen=True)
class ReleaseSides:
    """The SQL for a table's rows before and after a release."""

    table: str
    release: int
    key: tuple[str, ...]
    before: str
    after: str


def history(lake: Lakehouse, table: str | None = None, limit: int = 20) -> ReleaseHistory:
    """List the latest releases, or those that changed a table."""
    name = find(table, lake.graph.managed) if table else None
    return ReleaseHistory(name, lake.ledger.releases(of=name, limit=limit))


def row_counts(lake: Lakehouse, found: ReleaseHistory) -> dict[int, tuple[int, int]]:
    """The rows that each release wrote and removed. One whose snapshots have expired, or that went back, has none."""
    if not found.releases:
        return {}
    *_, oldest = found.releases
    earlier = {each.release: each.snapshots for each in lake.ledger.releases(since=oldest.release - 1)} | {0: {}}
    moved = {each.release: [found.table] if found.table else each.moved for each in found.releases}
    tables, counts = lake.catalog.inspect({name for names in moved.values() for name in names}), {}
    for each in (each for each in found.releases if each.release - 1 in earlier):
        parts = [_between(tables[n], earlier[each.release - 1].get(n), each.snapshots[n]) for n in moved[each.release]]
        if len(known := [part for part in parts if part]) == len(parts):
            counts[each.release] = (sum(part[0] for part in known), sum(part[1] for part in known))
    return counts


def _between(table: IcebergTable, before: int | None, after: int) -> tuple[int, int] | None:
    start, written, removed = table.commit_below(before), 0, 0
    if (before and start is None) or after not in table.snapshots or (start and start.at > table.snapshots[after].at):
        return None
    for commit in takewhile(lambda each: each is not start, table.ancestry(after)):
        if commit.state and commit.state.follows is None:
            return table.snapshots[after].figures.rows, start.figures.rows if start else 0
        if commit.operation != "replace":
            written, removed = written + commit.figures.added, removed + commit.figures.removed
    return written, removed


def sides_of(lake: Lakehouse, wanted: str, release: int | None) -> ReleaseSides:
    """Find a table's rows before and after a release: by default, the last one that changed it."""
    name, ledger = find(wanted, lake.graph.managed), lake.ledger
    after = next(iter(ledger.releases(of=name, limit=1)), None) if release is None else ledger.release(release)
    if after is None:
        raise Failure(f"{name}: no kept release has changed it.")
    before = ledger.release(after.release - 1).snapshots if after.release > 1 else {}
    table = lake.catalog.table(name)
    key = table.main.state.key if table.main.state else ()
    return ReleaseSides(
        name, after.release, key, *(_rows(lake, table, side.get(name)) for side in (before, after.snapshots))
    )


def as_of(lake: Lakehouse, name: str, timestamp: object, snapshot: object, release: object) -> str:
    """The SQL for a table's rows at the one of these that is given."""
    table = lake.catalog.table(name)
    if not table.exists:
        raise Failure(f"{name}: the table does not exist yet. Build it first.")
    if release is not None and (snapshot := lake.ledger.release(release).snapshots.get(name)) is None:
        raise Failure(f"{name}: it was first published after release {release}. Choose a later one.")
    if timestamp is not None:
        at = times.parse_time("firn.as_of", timestamp)
        snapshot, kept = _published_at(lake, name, at)
        if snapshot is None:
            raise Failure(f"{name}: {times.time_text(at)} UTC is before its oldest kept snapshot. {kept}")
    return _rows(lake, table, int(str(snapshot)) if str(snapshot).isdecimal() else 0)


def _rows(lake: Lakehouse, table: IcebergTable, snapshot: int | None) -> str:
    if snapshot is not None and snapshot not in table.snapshots:
        kept = _published_at(lake, table.name, 0)[1]
        raise Failure(f"{table.name}: it has no snapshot {snapshot}: that has expired, was erased or never was. {kept}")
    return table.rows_at(table.head_at(snapshot))


def _published_at(lake: Lakehouse, name: str, micros: int) -> tuple[int | None, str]:
    """The snapshot that readers saw then, and a sentence on how far the table's history reaches."""
    [found] = lake.connection.fetch(f"""
        select min(at) as oldest, max(at) as newest, max_by(snapshot_id, if(at <= {micros}, at, null)) as snapshot
        from (select snapshot_id, unix_micros(made_current_at) as at from {table_sql(name)}.history)""")
    if found["oldest"] is None:
        return None, "It has not been published yet."
    oldest, newest = (times.time_text(found[end]) for end in ("oldest", "newest"))
    return found["snapshot"], f"Its history runs from {oldest} to {newest} UTC."
