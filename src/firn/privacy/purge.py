"""Removes a table's history: it is left with its current snapshot, and that snapshot's files."""

from collections.abc import Collection, Sequence

from firn.core import bars, times
from firn.core.errors import SparkError
from firn.core.sql import identifier, table_sql
from firn.lake import commits, feed_log, lineage, procedures
from firn.lake.catalog import Catalog
from firn.lake.properties import HOUSEKEEPING
from firn.lake.tables import IcebergTable
from firn.maintenance import stale
from firn.maintenance.orphans import TableFolder
from firn.models.inputs.pinned import pin_feed
from firn.models.lakehouse import Lakehouse
from firn.privacy.patching import MERGING
from firn.privacy.reach import Cleaning, Reach
from firn.releases.moves import open_ledger

_KEPT_METADATA = "write.metadata.previous-versions-max"


def tables_of(lake: Lakehouse, reach: Reach) -> list[str]:
    """The logs and their rejected records, the holders that stay, and those tables' own logs and sums."""
    rejected = (feed + feed_log.REJECTED_SUFFIX for feed in reach.feeds)
    side = (side for name in reach.kept for side in lake.side_tables_of(name))
    return [name for name in (*reach.feeds, *reach.kept, *rejected, *side) if lake.catalog.exists(name)]


def dropped_by_hand(lake: Lakehouse) -> list[str]:
    """The published tables that are gone from the catalog, though not by `firn remove`."""
    return [name for name in lake.ledger.entry.snapshots if not lake.catalog.exists(name)]


def prepare(lake: Lakehouse, reach: Reach) -> None:
    """Comes before any row is deleted. Merged manifests would keep the column bounds of deleted files."""
    open_ledger(lake)
    for name in tables_of(lake, reach):
        lake.catalog.set_properties(name, {MERGING: False})
    for holder in (each for each in reach.holders if each.cleaning is Cleaning.EDIT):
        # The snapshots that say what it was built from are about to go.
        read = (each.state.inputs for each in lake.catalog.table(holder.name).snapshots.values() if each.state)
        inputs = [*lake.graph.lineage(holder.node).inputs, *(name for each in read for name in each)]
        lineage.record(lake.catalog, holder.name, holder.node.id, inputs)


def purge(
    lake: Lakehouse, reach: Reach, began_at: int, failed: Collection[str] = ()
) -> tuple[list[str], dict[str, str]]:
    """Purges all in reach but the tables that could not be rebuilt. Gives those purged, and what any still has."""
    lake.say("Removing older snapshots and their files")
    leftovers = (side for name in dropped_by_hand(lake) for side in lake.side_tables_of(name))
    for name in (*reach.named(Cleaning.DROP), *leftovers):
        stale.drop_with_files(lake.catalog, name)
    names = [name for name in tables_of(lake, reach) if name not in failed]
    return names, purge_tables(lake, names, began_at)


def purge_tables(lake: Lakehouse, names: Sequence[str], began_at: int) -> dict[str, str]:
    """Gives what any of them still has that it should not.

    A killed write can leave a file with the subject in it, and one that began before `began_at` can no longer commit.
    """
    catalog, faults = lake.catalog, {}
    catalog.use_published()
    for name, table in bars.over("Removing history", catalog.inspect(names).items()):
        try:
            _expire(lake, table)
        except SparkError as error:
            if "gc.enabled" not in catalog.properties(name):
                raise
            faults[name] = f"keeps its history: {error}"
            continue
        catalog.unset_properties(name, [MERGING])
        folder = TableFolder(catalog, name)
        if fault := folder.sweep(began_at) or _history_left(catalog, name):
            faults[name] = fault
        folder.remove_empty_partitions()
    return faults


def forget_old_metadata(catalog: Catalog, name: str) -> None:
    """Has Iceberg delete the earlier metadata files, which hold old properties and the summaries of old snapshots."""
    catalog.set_properties(name, {"write.metadata.delete-after-commit.enabled": True, _KEPT_METADATA: 1})
    catalog.set_properties(name, {"firn.purged-at": times.now()})
    catalog.set_properties(name, {_KEPT_METADATA: HOUSEKEEPING[_KEPT_METADATA]})


def _expire(lake: Lakehouse, table: IcebergTable) -> None:
    catalog, name = lake.catalog, table.name
    for ref in lake.connection.fetch(f"select name, type from {table_sql(name)}.refs"):
        if ref["name"] not in ("main", catalog.draft_branch):
            catalog.alter(name, f"drop {ref['type']} {identifier(ref['name'])}")
    if table.snapshots:
        _leave_manifests_behind(lake, table)
        catalog.commit(name, procedures.expire(name, times.now() + times.DAY))
    if name in lake.graph.feeds:
        forget_old_metadata(catalog, name)


def _leave_manifests_behind(lake: Lakehouse, table: IcebergTable) -> None:
    """Commits once more, since a commit's manifests list the files that it removed. A rebuild has done so already."""
    catalog, name = lake.catalog, table.name
    if name in lake.graph.feeds:
        head = pin_feed(lake, table).head
        catalog.commit(name, procedures.call("rewrite_manifests", name))
        commits.nothing(catalog, name, {feed_log.PROPERTY: head.to_json()})
    elif name not in lake.graph.managed:
        if name.startswith(f"{lake.ledger.schema}.") and not name.endswith(feed_log.REJECTED_SUFFIX):
            catalog.commit(name, f"delete from {table_sql(name)}")
        commits.nothing(catalog, name, {})


def _history_left(catalog: Catalog, name: str) -> str | None:
    table = table_sql(name)
    found = catalog.connection.fetch(f"""
        select 'still has an older snapshot' as what from {table}.snapshots having count(*) > 1
        union all
        select 'still lists a removed file in a manifest' from {table}.manifests
        having sum(deleted_data_files_count) > 0""")
    return found[0]["what"] if found else None
