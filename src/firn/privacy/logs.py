"""Erases subjects from one feed's log and rejected records, and records the keyed hashes that keep them out."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

from firn.core.errors import FirnError
from firn.core.types import Column
from firn.feeds.feed import Feed
from firn.feeds.host import Host
from firn.feeds.log import removal
from firn.feeds.log.columns import evolution
from firn.feeds.log.hiding import erased, masking
from firn.feeds.log.hiding.hidden_folders import HiddenFolders
from firn.feeds.log.hiding.secret_keys import SecretKey
from firn.feeds.log.state import ErasedValues
from firn.feeds.log.table import FeedLog, open_log
from firn.feeds.records.spec import ReadSpec
from firn.feeds.records.subjects import TELLING_LENGTH, canonical, keyed_hash
from firn.lake.session_connection import as_view
from firn.privacy import versions
from firn.privacy.request import SubjectValues

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_HASH = re.compile("[0-9a-f]{32}")


@dataclass(frozen=True)
class FoundInFeed:
    """What an erasure takes from one feed, or would take."""

    feed: str
    rows: int
    rejected: int
    """The rejected records that go, or that lose their text."""
    keys: tuple[tuple[Any, ...], ...]
    """The feed's keys that are the subjects' now."""
    hashes: tuple[str, ...]
    """The keyed hashes of `values`."""
    values: tuple[tuple[Any, ...], ...]
    """The subjects as the log holds them: typed, and hashed where the column is."""
    notices: tuple[str, ...] = ()


def erase_from_feed(
    host: Host,
    feed: Feed,
    columns: Sequence[str],
    subjects: SubjectValues,
    *,
    is_owner: bool = False,
    dry_run: bool = False,
    before_deleting: Callable[[Feed, DataFrame], None] = lambda *_: None,
) -> FoundInFeed:
    """Erases the changes whose columns equal one of the subjects, whose values may be given as text.

    The other changes of their keys go too, unless the columns name a row's owner. Earlier snapshots still hold the
    rows. After an interruption, the same call gives the clean result.
    """
    with host.lock("ingest"):
        log = open_log(host, feed)
        present = log.columns()
        if not dry_run:
            removal.finish(log)
            present = evolution.follow_declaration(log)
        elif log.head.batch and masking.settings_of(feed)["masks"] != log.head.masks:
            raise FirnError(f"Feed {feed.name}: its masks have changed. Run `firn run` first.")
        chosen = [_column(feed, present, name) for name in columns]
        values, wanted = _typed(log, chosen, subjects)
        theirs = versions.of_subjects(log, wanted, is_owner=is_owner)
        key = erased.erasure_key(log)
        planned = _to_record(log, key, theirs, values)

        # Earlier erasures count too: after an interruption their keys may be gone from the changes already.
        known = erased.subjects_in([*log.state.erasures, *planned], key, feed)
        layouts, tables = evolution.layouts_of(feed, log.head), tuple(feed.options.table or ())
        spec = ReadSpec(
            feed, evolution.wanted_columns(feed, present, {}), layouts, tables, known, masking.secret_of(log)
        )
        rejects = _rejects_of(log, spec, {canonical(each[0]) for each in values if len(each) == 1})
        if not dry_run:
            if theirs.count:
                before_deleting(feed, theirs.rows)
            _erase(log, present, planned, theirs, rejects)
        hashes, notices = tuple(planned[0].hashes), tuple(dict.fromkeys(log.take_notices()))
        return FoundInFeed(feed.name, theirs.count, len(rejects), tuple(theirs.keys), hashes, tuple(values), notices)


def _to_record(
    log: FeedLog, key: str, theirs: versions.SubjectVersions, values: list[tuple[Any, ...]]
) -> list[ErasedValues]:
    """The `erase` rows: one of the subjects' values, and one of their keys if those are other columns."""
    names, batch = tuple(theirs.wanted.columns), log.head.batch + 1
    check, folders = SecretKey.ERASURES.check_of(key), [keyed_hash(key, [folder]) for folder in theirs.folders()]
    hashes = [keyed_hash(key, each) for each in values]
    first = ErasedValues(names, hashes, check, theirs.is_by_owner, folders, batch=batch)
    if not log.feed.key or set(names) == set(log.feed.key):
        return [first]
    return [first, ErasedValues(log.feed.key, [keyed_hash(key, each) for each in theirs.keys], check, batch=batch)]


def _erase(
    log: FeedLog,
    columns: tuple[Column, ...],
    planned: list[ErasedValues],
    theirs: versions.SubjectVersions,
    rejects: list[tuple[str, str | None]],
) -> None:
    def facts(erasure: ErasedValues) -> set[tuple[Any, ...]]:
        return {(tuple(erasure.columns), erasure.is_owner, each) for each in (*erasure.hashes, *erasure.folders)}

    recorded = set().union(*map(facts, log.state.erasures))
    is_new = any(facts(each) - recorded for each in planned)
    if is_new or theirs.count or rejects:
        shape = {"columns": evolution.listed(columns), "key": list(log.feed.key), "order_by": list(log.feed.order_by)}
        removed_at = log.server_time() if theirs.count else log.head.values_removed_at
        controls = [each.control for each in planned if is_new]
        log.commit(log.next_head(is_removing=True, values_removed_at=removed_at, **shape), controls)
        if theirs.count:
            theirs.delete()
        if rejects:
            with as_view(log.spark, log.spark.createDataFrame(rejects, "digest string, detail string")) as view:
                log.spark.sql(f"""
                    merge into {log.name} as log using {view} as found
                    on log._kind = 'control' and log._op = 'reject' and md5(log._detail) = found.digest
                    when matched and found.detail is null then delete
                    when matched then update set _detail = found.detail""")
        removal.close(log)
        log.copy_rejected()
    HiddenFolders(log).hide_in_log(marks_unclean=False)


def _column(feed: Feed, present: tuple[Column, ...], name: str) -> Column:
    for column in present:
        if column.name.lower() == name.lower() and not column.type.fields:
            return column
    simple = ", ".join(column.name for column in present if not column.type.fields)
    raise FirnError(f"Feed {feed.name} has no column {name} to erase by. It has {simple}.")


def _typed(log: FeedLog, columns: list[Column], subjects: SubjectValues) -> tuple[list[tuple[Any, ...]], DataFrame]:
    """The subjects as the log would hold them, as values and as rows."""
    import pyarrow as pa

    from firn.feeds.values.arrow_types import to_arrow

    spellings = [_as_stored(log, column, [each[at] for each in subjects]) for at, column in enumerate(columns)]
    values = list(dict.fromkeys(each for subject in zip(*spellings, strict=True) for each in product(*subject)))
    table = pa.table(
        {c.name: pa.array([each[at] for each in values], to_arrow(c.type)) for at, c in enumerate(columns)}
    )
    return values, log.spark.createDataFrame(table, ", ".join(f"{c.sql} {c.type}" for c in columns))


def _as_stored(log: FeedLog, column: Column, given: list[Any]) -> list[list[Any]]:
    """What the column may hold for each given value. In a hashed one, a text may be the value or its hash."""
    from firn.feeds.values.conversion import convert
    from firn.feeds.values.style import ValueStyle

    mask = log.feed.masks.get(column.name)
    if mask and mask.how == "redact":
        raise FirnError(f"Feed {log.feed.name}: {column.name} is redacted, so it finds nobody. Erase by the key.")
    source = mask.source if mask else column
    # Bytes are typed as hex, as text files have them, or as base64, as JSON does.
    styles = [ValueStyle(log.feed.options, is_text=each) for each in sorted({False, source.type.name == "binary"})]
    readings = [convert(given, source, style) for style in styles]
    faults, spellings = readings[-1][1], []
    for place, (text, *values) in enumerate(zip(given, *(typed.to_pylist() for typed, _ in readings), strict=True)):
        stored = [keyed_hash(masking.mask_key(log), [each]) if mask else each for each in values if each is not None]
        stored += [text] if mask and _HASH.fullmatch(str(text)) else []
        if not stored:
            fault = faults.get(place, f"{column.name}: a value is null")
            raise FirnError(f"Feed {log.feed.name}: cannot erase by {fault}.")
        spellings.append(stored)
    return spellings


def _rejects_of(log: FeedLog, spec: ReadSpec, texts: set[str]) -> list[tuple[str, str | None]]:
    """The digest and new detail of each `reject` row that is concerned, those of retried records included."""
    if not log.head.rejected_until:
        return []
    from firn.feeds.executors import shipped
    from firn.feeds.formats.registry import reader_of
    from firn.feeds.rows.tasks import find_erased

    rejects = log.table().where("_kind = 'control' and _op = 'reject'")
    records = rejects.selectExpr("md5(_detail) as digest", "_source_file", "_row", "_detail")
    search = shipped(
        partial(find_erased, reader_of(spec.feed), spec, [text for text in texts if len(text) >= TELLING_LENGTH])
    )
    found = records.mapInArrow(search, "digest string, detail string").collect()
    return list({row.digest: row.detail for row in found}.items())
