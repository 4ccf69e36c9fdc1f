"""Erases subjects from a feed's log and rejected records, and keeps them out. Only keyed hashes of them stay."""

from __future__ import annotations

import os
import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from firn.core.errors import Failure, FirnError
from firn.core.sql import identifier
from firn.core.types import Column
from firn.feeds.feed import Feed
from firn.feeds.log import evolution, masking, removal
from firn.feeds.log.state import Control, State
from firn.feeds.log.table import Log, open_log
from firn.feeds.records.spec import ReadSpec
from firn.feeds.records.subjects import TELLING_LENGTH, Subjects, canonical, keyed_hash

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from firn.feeds.host import Host

SECRET_VARIABLE = "FIRN_ERASE_SECRET"
MAX_KEYS = 1_000_000
_HASH = "[0-9a-f]{32}"


@dataclass(frozen=True)
class Erased:
    feed: str
    rows: int
    rejected: int
    keys: tuple[tuple[Any, ...], ...]
    """The feed's keys that were concerned."""
    hashes: tuple[str, ...]
    """One for each subject, in the order given."""
    values: tuple[tuple[Any, ...], ...]
    """The subjects as the log holds them: typed, and hashed where the column is."""


def erase_from_feed(
    host: Host, feed: Feed, columns: Sequence[str], subjects: Sequence[Sequence[Any]], *, dry_run: bool = False
) -> Erased:
    """Erases the changes whose columns equal one of the subjects, all other changes of their keys, and the rejected
    records that mention any of these. A subject's values may be text. Earlier snapshots still hold the rows.

    After an interruption, the same call gives the clean result.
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
        names = [column.name for column in chosen]
        changes = log.table().where("_kind != 'control'")
        doomed, by = wanted, names
        if feed.key and set(names) != set(feed.key):
            by = list(feed.key)
            found = changes.join(wanted, names, "left_semi").select(*map(identifier, by)).distinct()
            keys = found.limit(MAX_KEYS + 1).toArrow()
            if keys.num_rows > MAX_KEYS:
                raise FirnError(f"Feed {feed.name}: over {MAX_KEYS:,} keys have these values. Erase fewer at a time.")
            doomed = log.spark.createDataFrame(keys, found.schema)
        secret, kept = _secret(log.state)
        groups = {tuple(names): values}
        key_values = _tuples(doomed.select(*map(identifier, feed.key)).toArrow()) if feed.key else []
        if by != names:
            groups[tuple(by)] = key_values
        hashes = {group: [keyed_hash(secret, each) for each in listed] for group, listed in groups.items()}
        controls = [Control("erase", {"columns": group, "hashes": each, **kept}) for group, each in hashes.items()]
        # Earlier erasures count too: after an interruption their keys may be gone from the changes already.
        known = _subjects([*log.state.erasures, *(control.detail for control in controls)], feed)
        rows = changes.join(doomed, by, "left_semi").count()
        layouts, tables = evolution.layouts_of(feed, log.head), tuple(feed.options.table or ())
        spec = ReadSpec(
            feed, evolution.wanted_columns(feed, present, {}), layouts, tables, known, masking.secret_of(log)
        )
        rejects = _mentioning(log, spec, {canonical(value) for each in values for value in each if len(each) == 1})
        if not dry_run:
            _erase(log, present, controls, doomed if rows else None, by, rejects)
        return Erased(feed.name, rows, len(rejects), tuple(key_values), tuple(hashes[tuple(names)]), tuple(values))


def subjects_of(state: State, feed: Feed) -> Subjects | None:
    return _subjects(state.erasures, feed) if state.erasures else None


def _erase(
    log: Log,
    columns: tuple[Column, ...],
    controls: list[Control],
    doomed: DataFrame | None,
    by: list[str],
    rejects: list[str],
) -> None:
    feed, recorded = log.feed, {each for erasure in log.state.erasures for each in erasure["hashes"]}
    fresh = [control for control in controls if not recorded.issuperset(control.detail["hashes"])]
    if not fresh and doomed is None and not rejects:
        return
    shape = {"columns": evolution.listed(columns), "key": list(feed.key), "order_by": list(feed.order_by)}
    log.commit(log.next_head(is_removing=True, **shape), fresh)
    if doomed is not None:
        same = " and ".join(f"log.{identifier(name)} = doomed.{identifier(name)}" for name in by)
        with _as_view(log, doomed) as view:
            is_theirs = f"exists (select 1 from {view} as doomed where {same})"
            log.spark.sql(f"delete from {log.name} as log where _kind = 'change' and {is_theirs}")
            log.blank_waiting(is_theirs)
    if rejects:
        digests = log.spark.createDataFrame([(digest,) for digest in rejects], "digest string")
        with _as_view(log, digests) as view:
            is_theirs = f"_op = 'reject' and md5(_detail) in (select digest from {view})"
            log.spark.sql(f"delete from {log.name} where _kind = 'control' and {is_theirs}")
    removal.close(log)
    log.copy_rejected()


@contextmanager
def _as_view(log: Log, listed: DataFrame) -> Iterator[str]:
    """The values reach Spark as data, so that no statement's text holds them."""
    view = f"firn_erase_{secrets.token_hex(8)}"
    listed.createOrReplaceTempView(view)
    try:
        yield view
    finally:
        log.spark.catalog.dropTempView(view)


def _column(feed: Feed, present: tuple[Column, ...], name: str) -> Column:
    for column in present:
        if column.name.lower() == name.lower() and not column.type.fields:
            return column
    simple = ", ".join(column.name for column in present if not column.type.fields)
    raise FirnError(f"Feed {feed.name} has no column {name} to erase by. It has {simple}.")


def _typed(
    log: Log, columns: list[Column], subjects: Sequence[Sequence[Any]]
) -> tuple[list[tuple[Any, ...]], DataFrame]:
    import pyarrow as pa

    from firn.feeds.rows.masks import hashed
    from firn.feeds.values.conversion import convert
    from firn.feeds.values.style import ValueStyle

    arrays = {}
    for place, column in enumerate(columns):
        given, mask = [each[place] for each in subjects], log.feed.masks.get(column.name)
        if mask and mask.how == "redact":
            raise FirnError(f"Feed {log.feed.name}: {column.name} is redacted, so it finds nobody. Erase by the key.")
        # A hash may be given in place of its value, as the tables show it.
        is_clear = mask and column.name in log.head.masks and not all(re.fullmatch(_HASH, str(v)) for v in given)
        arrays[column.name], faults = convert(
            given, mask.source if mask and is_clear else column, ValueStyle(log.feed.options)
        )
        if is_clear:
            arrays[column.name] = pa.array(
                hashed(masking.secret_of(log) or "", arrays[column.name].to_pylist()), pa.string()
            )
        if faults or arrays[column.name].null_count:
            fault = next(iter(faults.values()), f"{column.name}: a value is null")
            raise FirnError(f"Feed {log.feed.name}: cannot erase by {fault}.")
    table = pa.table(arrays)
    return _tuples(table), log.spark.createDataFrame(table, ", ".join(f"{c.sql} {c.type}" for c in columns))


def _tuples(table: Any) -> list[tuple[Any, ...]]:
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def _mentioning(log: Log, spec: ReadSpec, texts: set[str]) -> list[str]:
    """The digests of the `reject` rows to erase, those of retried records included."""
    if not log.head.rejected_until:
        return []
    from firn.feeds.executors import shipped
    from firn.feeds.formats.registry import reader_of
    from firn.feeds.rows.tasks import find_erased

    rejects = log.table().where("_kind = 'control' and _op = 'reject'")
    records = rejects.selectExpr("md5(_detail) as digest", "_source_file", "_row", "_detail")
    long = [text for text in texts if len(text) >= TELLING_LENGTH]
    return [
        row.digest
        for row in records.mapInArrow(
            shipped(partial(find_erased, reader_of(spec.feed), spec, long)), "digest string"
        ).collect()
    ]


def _secret(state: State) -> tuple[str, dict[str, str]]:
    """The feed's secret, and what an `erase` row keeps of it. The first erasure settles which it is."""
    first = state.erasures[0] if state.erasures else {}
    secret = first.get("secret") or os.environ.get(SECRET_VARIABLE)
    if not first and not secret:
        secret = secrets.token_hex(32)
        return secret, {"secret": secret}
    check = keyed_hash(secret or "", [SECRET_VARIABLE])
    if not secret or first.get("check", check) != check:
        raise Failure(f"subjects were erased with another {SECRET_VARIABLE}. Set it as it was, or they could return.")
    return secret, {"check": check}


def _subjects(erasures: list[dict[str, Any]], feed: Feed) -> Subjects:
    renamed: Mapping[str, str] = feed.options.renamed or {}
    hashes: dict[tuple[str, ...], set[str]] = {}
    for erasure in erasures:
        hashes.setdefault(tuple(renamed.get(name, name) for name in erasure["columns"]), set()).update(
            erasure["hashes"]
        )
    return Subjects(_secret(State(erasures=erasures))[0], {group: frozenset(each) for group, each in hashes.items()})
