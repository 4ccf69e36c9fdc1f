"""Removes the files that killed writes have left in a table's folder, where they are proved to be that table's.

Iceberg calls every file an orphan that the table does not use. If two tables share a folder, that is all of the other.
"""

import hashlib
import re
from pathlib import Path

from firn.core import times
from firn.core.sql import literal, table_sql
from firn.lake import procedures
from firn.lake.catalog import Catalog

_SCHEME = "^([a-z0-9]+:)?/*"
_IS_METADATA = "file_path like '%.metadata.json'"
_FILE_NAME = "substring_index({}, '/', -1)"


class TableFolder:
    """A listing of the folders `data` and `metadata` at a table's location. Nothing else there is ever touched."""

    def __init__(self, catalog: Catalog, name: str) -> None:
        self._connection, self._name = catalog.connection, name
        self.location = catalog.client.location(name)
        self._listing = f"firn_listing_{hashlib.sha256(name.encode()).hexdigest()[:16]}"
        options = f"recursiveFileLookup 'true', ignoreMissingFiles 'true', path {literal(self.location)}"
        self._connection.run(f"create or replace temporary view {self._listing} using binaryFile options ({options})")

    def is_shared(self) -> bool:
        """Whether it has the metadata of another table, which its `table-uuid` tells."""
        uuid = """regexp_extract(string(substring(content, 1, 300)), '"table-uuid" *: *"([^"]+)"', 1)"""
        others = f"""
            with found as (
                select {uuid} as uuid, own.file is not null as is_own
                from {self._files()} as listed
                left join {table_sql(self._name)}.metadata_log_entries as own
                    on {_FILE_NAME.format("own.file")} = {_FILE_NAME.format("file_path")}
                where {_IS_METADATA}
            )
            select 1 as one from found group by uuid
            having not bool_or(is_own) or (uuid = '' and not bool_and(is_own))"""
        return bool(self._connection.fetch(others))

    def has_orphans(self, before: int) -> bool:
        """Whether a file that was written before then is in no snapshot of the table."""
        table = table_sql(self._name)
        unused = f"""
            select 1 as one from {self._files(before)} as found
            left anti join (
                select file_path from {table}.all_files
                union all select path from {table}.all_manifests
                union all select manifest_list from {table}.snapshots
                union all select file from {table}.metadata_log_entries
            ) as used on {_FILE_NAME.format("found.file_path")} = {_FILE_NAME.format("used.file_path")}
            where found.file_path not like '%.stats' and found.file_path not like '%/version-hint.text'
            limit 1"""
        return bool(self._connection.fetch(unused))

    def removal_sql(self, before: int) -> str:
        """The statement that removes those files. Ask `is_shared` first.

        Iceberg spares files of the last three days, so it is handed the candidates with no age.
        """
        candidates = f"select file_path, timestamp_micros(0) as last_modified from {self._files(before)}"
        self._connection.run(f"create or replace temporary view {self._listing}_old as {candidates}")
        return procedures.call("remove_orphan_files", self._name, f"file_list_view => '{self._listing}_old'")

    def sweep(self, before: int) -> str | None:
        """Removes every orphan from before then. Gives why some may be left, if they may."""
        if self.has_orphans(before):
            if self.is_shared():
                return self.sharing
            self._connection.run(self.removal_sql(before))
            self._connection.run(f"refresh table {self._listing}")
            if self.has_orphans(before):
                return "still has a file that it does not use"
        return None

    @property
    def sharing(self) -> str:
        """What to tell the user of a shared folder."""
        return (
            f"shares the folder {self.location} with another table, so Firn cannot tell whose its unused files are. "
            "Drop one of the two with `purge` and build it again, which gives it a folder of its own; if the other "
            "is already dropped, delete its files"
        )

    def remove_empty_partitions(self) -> None:
        """On a local disk a partition's folder outlives its files, and its name is a value."""
        for folder in sorted(Path(self.location.removeprefix("file:"), "data").rglob("*=*"), reverse=True):
            if folder.is_dir() and not any(folder.iterdir()):
                folder.rmdir()

    def _files(self, before: int | None = None) -> str:
        """With the paths as Iceberg spells them, which may differ from the listing's in the scheme."""
        below = f"substring(regexp_replace(path, '{_SCHEME}', ''), {len(re.sub(_SCHEME, '', self.location)) + 1})"
        is_old = f"modificationTime < {times.timestamp_sql(before)}" if before else "true"
        return f"""(
            select {literal(self.location)} || {below} as file_path, content from {self._listing}
            where {below} rlike '^/(data|metadata)/' and {is_old})"""
