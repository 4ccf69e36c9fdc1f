"""Keeps hidden values out of the file names that a log stores.

Spark writes a partition's value into its folder's name. If `email` is masked or ignored, or that person is erased,
the file `email=ann@example.org/part-0.parquet` is known as `email=hidden-KEYEDHASH/part-0.parquet`.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any
from urllib.parse import unquote

from firn.core.errors import Failure
from firn.feeds import file_names
from firn.feeds.feed import fold
from firn.feeds.log.hiding import erased, masking
from firn.feeds.log.table import FeedLog
from firn.feeds.records.subjects import Subjects, keyed_hash
from firn.feeds.transports.interfaces import FileEntry

_HIDDEN = "hidden-"
_AS_LETTERS = str.maketrans("0123456789", "ghijklmnop")
"""Digits in a name are padded where it is sorted, and a hash must be spelled one way."""
_COUNTER_OR_TIME = re.compile(r"[A-Za-z]{0,5}[\d\W_TZ]+")
_NAMING_COLUMNS = ("_source_file", "_order", "_detail")


class HiddenFolders:
    """The names under which a log knows files."""

    def __init__(self, log: FeedLog) -> None:
        self._log, self._feed = log, log.feed
        self._masked = {fold(name): mask for name, mask in log.feed.masks.items()}
        self._ignored = {fold(name) for name in log.feed.options.ignore_columns or ()}
        self._erased_folders = {each for erasure in log.state.erasures for each in erasure.folders}
        self._stored: dict[str, str] = {}

    def name_of(self, path: str) -> str:
        """The name that is stored for a file at this path below the feed's own."""
        if "=" not in path or not (self._feed.hides_columns or self._log.state.erasures):
            return path
        *folders, base = path.split("/")
        return "/".join([*map(self._folder, folders), base])

    def listed(self, entries: Iterable[FileEntry]) -> list[FileEntry]:
        """A listing under its stored names."""
        return [replace(each, name=self.name_of(each.name), real_name=each.name) for each in entries]

    def hide_in_log(self, *, marks_unclean: bool) -> None:
        """Renames the files that landed before their folders were hidden, which would otherwise land again."""
        log = self._log
        clear = {folder for name in log.state.files if self.name_of(name) != name for folder in name.split("/")[:-1]}
        if not (renames := {folder: self._folder(folder) for folder in clear if self._folder(folder) != folder}):
            return
        from firn.feeds.executors import shipped

        if marks_unclean:
            log.commit(log.next_head(unclean_before=log.head.batch + 1, values_removed_at=log.server_time()), [])
        log.refresh()
        files = log.spark.createDataFrame(
            [(n,) for n in log.state.files if self.name_of(n) != n], "_source_file string"
        )
        has_changes = not log.table().where("_kind = 'change'").join(files, "_source_file", "left_semi").isEmpty()
        condition = "true" if has_changes else "_kind != 'change'"
        rows = log.table().where(condition)
        log.overwrite(rows.mapInArrow(shipped(partial(_renamed, _spellings(renames))), rows.schema), condition)
        [(high,)] = log.table().selectExpr("max(_order)").collect()
        rejected = log.head.with_rejected(log.head.rejected) if log.head.rejected_until else {}
        log.commit(log.next_head(epoch=log.head.batch + 1, high=high, **rejected), [])
        log.copy_rejected()

    def _may_order_changes(self, folder: str) -> bool:
        """Whether a key's changes may be in order only by folders like this one, so that hashing would shuffle them."""
        feed = self._feed
        is_by_name = bool(feed.key) and not (feed.order_by or feed.traits.has_positions or feed.traits.has_loads)
        return is_by_name and is_counter_or_time(folder)

    @cached_property
    def _subjects(self) -> Subjects | None:
        return erased.subjects_of(self._log)

    def _folder(self, folder: str) -> str:
        if folder not in self._stored:
            column, _, value = folder.partition("=")
            key = self._key_that_hides(folder) if value and not value.startswith(_HIDDEN) else None
            digest = keyed_hash(key, [folder]).translate(_AS_LETTERS) if key else None
            self._stored[folder] = f"{column}={_HIDDEN}{digest}" if digest else folder
        return self._stored[folder]

    def _key_that_hides(self, folder: str) -> str | None:
        column, value = map(unquote, folder.split("=", 1))
        mask = self._masked.get(fold(column))
        if mask and self._may_order_changes(folder) and mask.source.type.name.startswith(("date", "timestamp")):
            raise Failure(f"its folders are in order by {column}, which is masked. Declare order_by, or unmask it.")
        if mask or (fold(column) in self._ignored and not self._may_order_changes(folder)):
            return masking.mask_key(self._log)
        if subjects := self._subjects:
            values = {name: [value] for name in subjects.columns if fold(name) == fold(column)}
            is_subject = subjects.among(subjects.identities, values) or subjects.among(subjects.owners, values)
            if is_subject or keyed_hash(subjects.secret, [folder]) in self._erased_folders:
                return subjects.secret
        return None


def is_counter_or_time(folder: str) -> bool:
    """Whether a folder's value is like those that put files in order, as in `day=2031-03-07` or `run=r0042`."""
    return bool(_COUNTER_OR_TIME.fullmatch(unquote(folder.partition("=")[2])))


def _spellings(renames: Mapping[str, str]) -> dict[str, str]:
    """Each folder as a name, as part of an order, and as either inside JSON, which may itself be inside JSON."""

    def of(folder: str) -> list[str]:
        plain = [folder, file_names.place_of(f"{folder}/").removeprefix("!"), file_names.counted_folder(f"{folder}/0")]
        quoted = [json.dumps(each)[1:-1] for each in plain]
        return [*plain, *quoted, *(json.dumps(each)[1:-1] for each in quoted)]

    return {old: new for clear, hidden in renames.items() for old, new in zip(of(clear), of(hidden), strict=True)}


def _renamed(spellings: Mapping[str, str], batches: Iterator[Any]) -> Iterator[Any]:
    import pyarrow as pa

    any_of = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
    # In an order, a quote and two hex digits stand for a space or the like, and do not end the folder's name.
    whole_folder = re.compile(rf'(?<![\w=])(?:{any_of})(?=[/!]|\\*"(?![0-9a-f]{{2}})|$)')
    for batch in batches:
        for name in _NAMING_COLUMNS:
            texts = [
                text and whole_folder.sub(lambda found: spellings[found[0]], text) for text in batch[name].to_pylist()
            ]
            batch = batch.set_column(batch.schema.get_field_index(name), name, pa.array(texts, pa.string()))
        yield batch
