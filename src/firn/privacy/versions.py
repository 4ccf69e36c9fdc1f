"""Finds the versions in a feed's log that are the subjects', and takes them out.

By its identity, such as a customer's id or address, a subject has every version of its keys. As an owner it has only
those that name it. With buyer 1 erased from these orders, 11 goes whole, and 10 stays from where it became buyer 2's:

    I 10 buyer 1   ->   D 10
    I 11 buyer 1
    U 10 buyer 2   ->   U 10 buyer 2
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from firn.core.errors import FirnError
from firn.core.sql import column_list, identifier, identifiers
from firn.feeds.executors import checkpointed
from firn.feeds.log.hiding.hidden_folders import is_counter_or_time
from firn.feeds.log.table import FeedLog
from firn.lake import feed_rows
from firn.lake.feed_log import ERASED_MARK
from firn.lake.session_connection import as_view

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

MAX_KEYS = 1_000_000
_IS_DELETE = "_op in ('D', '?D')"


@dataclass(frozen=True)
class SubjectVersions:
    """The subjects' changes in one log, those that wait for their transactions included."""

    log: FeedLog
    wanted: DataFrame
    """The subjects' values, under the names of the log's columns."""
    keys: list[tuple[Any, ...]]
    rows: DataFrame
    whole: DataFrame | None = None
    """Values of some columns, every change of which goes."""
    judged: DataFrame | None = None
    """By owner: each version of the keys concerned, with `_firn_theirs`, and `_firn_whole` if all of its key's are."""
    is_by_owner: bool = False

    @cached_property
    def count(self) -> int:
        """How many there are."""
        return self.rows.count()

    def folders(self) -> list[str]:
        """The folders such as `email=ann@example.org` from which only their rows came."""
        if not (self.count and any("=" in name for name in self.log.state.files)):
            return []
        all_rows = self.log.table().where("_kind != 'control'")
        theirs, everyone = (_rows_by_folder(rows) for rows in (self.rows, all_rows))
        return sorted(each for each, rows in theirs.items() if rows == everyone[each] and not is_counter_or_time(each))

    def delete(self) -> None:
        """Takes them out of the log, whose head must say that a removal is under way."""
        log = self.log
        if self.judged is not None:
            with as_view(log.spark, self.judged) as view:
                log.spark.sql(_merge_sql(log, view))
        elif self.whole is not None:
            same = " and ".join(f"log.{name} = doomed.{name}" for name in identifiers(self.whole.columns))
            with as_view(log.spark, self.whole) as view:
                is_theirs = f"exists (select 1 from {view} as doomed where {same})"
                log.spark.sql(f"delete from {log.name} as log where _kind = 'change' and {is_theirs}")
                log.blank_waiting(is_theirs)


def of_subjects(log: FeedLog, wanted: DataFrame, *, is_owner: bool) -> SubjectVersions:
    """The versions of the subjects whose values are `wanted`."""
    key, names, changes = list(log.feed.key), wanted.columns, log.table().where("_kind != 'control'")
    if not key or set(names) == set(key):
        keys = _collected(log, wanted.select(*identifiers(key))) if key else []
        rows = changes.join(wanted, names, "left_semi")
        return SubjectVersions(log, wanted, keys, rows, whole=wanted, is_by_owner=is_owner and not key)
    concerned = changes.join(wanted, names, "left_semi").select(*identifiers(key)).distinct()
    concerned = checkpointed(log.spark, concerned)
    rows = changes.join(concerned, key, "left_semi")
    if not is_owner:
        return SubjectVersions(log, wanted, _collected(log, concerned), rows, whole=concerned)
    judged = _judged(log, rows, wanted)
    keys = _collected(log, judged.where("_firn_latest").select(*identifiers(key)).distinct())
    return SubjectVersions(log, wanted, keys, judged.where("_firn_theirs or _firn_whole"), None, judged, True)


def _judged(log: FeedLog, rows: DataFrame, wanted: DataFrame) -> DataFrame:
    """A column that a change left out takes its last value first, as the version that holds that may be about to go."""
    by_key = f"over (partition by {column_list(log.feed.key)})"
    same = " and ".join(f"version.{name} = wanted.{name}" for name in identifiers(wanted.columns))
    with as_view(log.spark, rows) as versions, as_view(log.spark, wanted) as subjects:
        judged = log.spark.sql(f"""
            select *,
                bool_and(_firn_theirs or {_IS_DELETE}) {by_key} as _firn_whole,
                max_by(_firn_theirs, if({_IS_DELETE} and not _firn_theirs, '', _order)) {by_key} as _firn_latest
            from (
                select version.*, wanted._firn_one is not null as _firn_theirs
                from {feed_rows.filled(versions, feed_rows.LogShape.of(log.head, log.feed.key))} as version
                left join (select *, 1 as _firn_one from {subjects}) as wanted on {same}
            )""")
        return checkpointed(log.spark, judged)


def _merge_sql(log: FeedLog, judged: str) -> str:
    feed, columns = log.feed, [name for name, _ in log.head.columns]
    same = " and ".join(f"log.{name} = found.{name}" for name in identifiers((*feed.key, "_kind", "_order")))
    nothing = "".join(f", {identifier(name)} = null" for name in columns)
    only_key = "".join(f", {identifier(name)} = null" for name in columns if name not in (*feed.key, *feed.order_by))
    last_values = "".join(f", {name} = found.{name}" for name in identifiers(log.head.unchanged))
    other_marks = "if(coalesce(log._detail, '{}') = '{}', '}', ',' || substr(log._detail, 2))"
    is_marked = f"get_json_object(log._detail, '$.{ERASED_MARK}') is not null"
    marked = f"""if({is_marked}, log._detail, '{{"{ERASED_MARK}":true' || {other_marks})"""
    return f"""
        merge into {log.name} as log using {judged} as found on {same}
        when matched and found._firn_whole and log._kind = 'change' then delete
        when matched and found._firn_whole then update set _op = '?'{nothing}
        when matched and (found._firn_theirs or log.{_IS_DELETE}) then
            update set _op = if(log._kind = 'change', 'D', '?D'), _unchanged = null, _detail = {marked}{only_key}
        when matched and log._unchanged is not null then update set _unchanged = null{last_values}"""


def _collected(log: FeedLog, keys: DataFrame) -> list[tuple[Any, ...]]:
    table = keys.limit(MAX_KEYS + 1).toArrow()
    if table.num_rows > MAX_KEYS:
        raise FirnError(f"Feed {log.feed.name}: over {MAX_KEYS:,} keys have these values. Erase fewer at a time.")
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def _rows_by_folder(rows: DataFrame) -> dict[str, int]:
    folders = rows.selectExpr("explode(regexp_extract_all(_source_file, '([^/]+=[^/]*)/')) as folder")
    return {row["folder"]: row["count"] for row in folders.groupBy("folder").count().collect()}
