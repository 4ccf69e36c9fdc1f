"""Compacts, expires and tidies the tables that need it. Nothing here changes a row or a table's version."""

from collections.abc import Iterator

from firn.core import bars, times
from firn.core.errors import Failure
from firn.core.names import TRANSACTIONS
from firn.core.sql import table_sql
from firn.lake.feed_log import REJECTED_SUFFIX
from firn.lake.ledger import Maintained
from firn.lake.tables import IcebergTable
from firn.maintenance import plans
from firn.maintenance.orphans import TableFolder
from firn.maintenance.plans import MaintenanceStep, Retention
from firn.models.lakehouse import Lakehouse
from firn.releases.moves import open_ledger

ORPHAN_DAYS = 3
"""A younger file may be one that a write in progress is about to commit."""


def maintain(
    lake: Lakehouse,
    retain_days: float | None = None,
    retain_releases: int | None = None,
    orphans: bool | None = None,
    dry_run: bool = False,
) -> list[MaintenanceStep]:
    """`firn maintain`: plan the steps that the tables need, and run them unless it is a dry run.

    An argument that is None takes its default: the project's setting, or for `orphans`, once a week.
    """
    days = lake.settings.retain_days if retain_days is None else retain_days
    most = lake.settings.retain_releases if retain_releases is None else retain_releases
    if not isinstance(days, int | float) or not isinstance(most, int) or days < 0 or most < 1:
        raise Failure("maintain: retain_days must be a number from 0, and retain_releases a whole number from 1.")
    if not isinstance(lake.settings.most_deleted, int | float) or not 0 < lake.settings.most_deleted <= 1:
        raise Failure("maintain: the var firn_most_deleted must be a number above 0 and up to 1, such as 0.05.")

    entry, now = lake.ledger.read() if dry_run else open_ledger(lake), times.now()
    retained = plans.retention(lake.ledger.releases(limit=most + 1), int(now - days * times.DAY), most)
    swept = lake.ledger.maintained.swept if lake.ledger.maintained else 0
    sweeps = 0 < swept < now - 7 * times.DAY if orphans is None else orphans
    steps = list(_steps(lake, retained, now, sweeps))
    lake.catalog.use_published()
    for step in bars.over("Maintenance", steps):
        lake.say(f"{step.table}: {'would ' if dry_run else ''}{step.what}")
        if not dry_run:
            lake.catalog.commit(step.table, step.sql)
    if not steps:
        lake.say("No table needs maintenance.")
    if entry.number and not dry_run:
        lake.ledger.mark_maintained(Maintained(entry.last_release, now, now if sweeps or not swept else swept))
    return steps


def is_due(lake: Lakehouse) -> bool:
    """Whether enough releases have been made since the last maintenance, or some have and a day has passed."""
    last = lake.ledger.maintained or Maintained(0, times.now(), 0)
    releases = lake.ledger.entry.last_release - last.release
    return releases >= lake.settings.maintain_every or (releases > 0 and times.now() - last.at > times.DAY)


def _steps(lake: Lakehouse, retained: Retention, now: int, sweeps: bool) -> Iterator[MaintenanceStep]:
    graph, catalog = lake.graph, lake.catalog
    tables = catalog.inspect([*graph.managed, *graph.feeds])
    for name, table in tables.items():
        floor = plans.floor(table, tables.values(), retained)
        if table.draft.version == table.main.version:
            yield from _compaction(lake, table)
        yield from (expiry := plans.expiry(table, floor))
        if name in graph.managed:
            kept = plans.states_kept(table, floor)
            yield from plans.side_trims(kept, lake.log_of(name), lake.side_tables_of(name) if expiry else ())
            yield from plans.sql_trim(name, kept, catalog.properties(name))
    yield from plans.ledger_trim(lake.ledger.name, retained)

    # Nobody reads the history of these.
    logs = [side for name in graph.managed for side in lake.side_tables_of(name)]
    state = lake.ledger.schema
    ends = [f"{state}.{name}" for name in sorted(catalog.tables_in(state)) if name.startswith(TRANSACTIONS)]
    side_tables = catalog.inspect([lake.ledger.name, *(name + REJECTED_SUFFIX for name in graph.feeds), *ends, *logs])
    for name, table in side_tables.items():
        if len(table.snapshots) > plans.MOST_SMALL_FILES:
            yield from _compaction(lake, table) if name not in logs else ()
            yield from plans.expiry(table, now)
    for name, table in (tables | side_tables).items() if sweeps else ():
        yield from _sweep(lake, name, now - ORPHAN_DAYS * times.DAY) if table.exists else ()


def _sweep(lake: Lakehouse, name: str, before: int) -> Iterator[MaintenanceStep]:
    folder = TableFolder(lake.catalog, name)
    if folder.has_orphans(before):
        if folder.is_shared():
            lake.warn(f"{name} {folder.sharing}.")
        else:
            yield MaintenanceStep(
                name, f"remove orphan files older than {ORPHAN_DAYS} days", folder.removal_sql(before)
            )


def _compaction(lake: Lakehouse, table: IcebergTable) -> list[MaintenanceStep]:
    state, feed = table.main.state, table.main.commit.feed if table.main.commit else None
    key = state.grain if state else feed.key if feed else ()
    return plans.compaction(table, key, _small_files(lake, table), lake.settings.most_deleted)


def _small_files(lake: Lakehouse, table: IcebergTable) -> int:
    """The most that any one partition has."""
    if not table.files or table.files.data_files < plans.MOST_SMALL_FILES:
        return 0
    files = f"{table_sql(table.name)}.data_files"
    partition = "partition" if "partition" in dict(lake.connection.columns_of(f"select * from {files}")) else "spec_id"
    [found] = lake.connection.fetch(f"""
        select coalesce(max(n), 0) as n from (
            select count(*) as n from {files} version as of {table.main.snapshot}
            where file_size_in_bytes < {plans.SMALL_FILE_BYTES} group by {partition}
        )""")
    return int(found["n"])
