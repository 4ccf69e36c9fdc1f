"""Leaves each table that an erasure reached with its current snapshot, and that snapshot's files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from firn.core import bars, times
from firn.core.sql import identifier, literal, table_sql
from firn.lake import commits, feed_log, procedures
from firn.lake.tables import IcebergTable
from firn.models.inputs.pinned import pin_feed
from firn.models.lakehouse import Lakehouse
from firn.privacy.erasure import reach_of
from firn.privacy.patching import MERGING
from firn.releases.moves import open_ledger

_SCHEME = "^([a-z0-9]+:)?/*"


@dataclass(frozen=True)
class Purged:
    tables: list[str]
    leftovers: list[str]
    """What a table still has that it should not."""


def prepare(lake: Lakehouse, feeds: Sequence[str]) -> None:
    """Merged manifests would keep the column bounds of deleted files beside those of live ones."""
    open_ledger(lake)
    for name in _tables(lake, feeds):
        lake.catalog.set_properties(name, {MERGING: False})


def purge(lake: Lakehouse, feeds: Sequence[str], began_at: int) -> Purged:
    catalog, names, leftovers = lake.catalog, _tables(lake, feeds), []
    catalog.use_published()
    for name in reach_of(lake, feeds).stored_failures:
        lake.connection.run(f"drop table {table_sql(name)} purge")
    for name, table in bars.over("Removing history", catalog.inspect(names).items()):
        for ref in lake.connection.fetch(f"select name, type from {table_sql(name)}.refs"):
            if ref["name"] not in ("main", catalog.draft_branch):
                catalog.alter(name, f"drop {ref['type']} {identifier(ref['name'])}")
        if table.snapshots:
            _leave_manifests_behind(lake, table)
            catalog.commit(name, procedures.expire(name, times.now() + times.DAY))
        leftovers += _remove_orphans_before(lake, name, began_at)
        catalog.unset_properties(name, [MERGING])
    return Purged(names, leftovers)


def _tables(lake: Lakehouse, feeds: Sequence[str]) -> list[str]:
    built = lake.graph.built_from(feeds)
    rejected = (feed + feed_log.REJECTED_SUFFIX for feed in feeds)
    side = (side for name in built for side in lake.side_tables_of(name))
    return [name for name in (*feeds, *built, *rejected, *side) if lake.catalog.exists(name)]


def _leave_manifests_behind(lake: Lakehouse, table: IcebergTable) -> None:
    catalog, name = lake.catalog, table.name
    if name in lake.graph.feeds:
        head = pin_feed(lake, table).head
        catalog.commit(name, procedures.call("rewrite_manifests", name))
        commits.nothing(catalog, name, {feed_log.PROPERTY: head.to_json()})
    elif name not in lake.graph.managed:
        if name.startswith(f"{lake.ledger.schema}.") and not name.endswith(feed_log.REJECTED_SUFFIX):
            catalog.commit(name, f"delete from {table_sql(name)}")
        commits.nothing(catalog, name, {})


def _remove_orphans_before(lake: Lakehouse, name: str, began_at: int) -> list[str]:
    """A killed write can leave a file with the subject in it.

    Iceberg spares young orphans, in case a write in progress is about to commit them; but one that began before the
    erasure can no longer commit. So Iceberg is handed the files from before then, as candidates whatever their age.
    """
    connection, location = lake.connection, (lake.catalog.detail(name, "Location") or "").rstrip("/")
    connection.run(
        "create or replace temporary view firn_files using binaryFile "
        f"options (recursiveFileLookup 'true', path {literal(location)})"
    )
    # As Iceberg spells the paths, which may differ from the listing's in the scheme.
    below = f"substring(regexp_replace(path, '{_SCHEME}', ''), {len(re.sub(_SCHEME, '', location)) + 1})"
    connection.run(f"""
        create or replace temporary view firn_candidates as
        select {literal(location)} || {below} as file_path, timestamp_micros(0) as last_modified
        from firn_files where modificationTime < {times.timestamp_sql(began_at)}""")
    if not connection.fetch(_leftovers_sql(name)):
        return []
    connection.run(procedures.call("remove_orphan_files", name, "file_list_view => 'firn_candidates'"))
    connection.run("refresh table firn_files")
    return [f"{name} {row['what']}" for row in connection.fetch(_leftovers_sql(name))]


def _leftovers_sql(name: str) -> str:
    table = table_sql(name)
    return f"""
        select 'still has an older snapshot' as what from {table}.snapshots having count(*) > 1
        union all
        select 'still lists a removed file in a manifest' from {table}.manifests
        having sum(deleted_data_files_count) > 0
        union all
        select 'still has a file that it does not use'
        from firn_candidates as found
        left anti join (
            select file_path from {table}.files
            union all select path from {table}.manifests
            union all select manifest_list from {table}.snapshots
        ) as used on substring_index(found.file_path, '/', -1) = substring_index(used.file_path, '/', -1)
        where found.file_path not like '%.metadata.json'
        having count(*) > 0"""
