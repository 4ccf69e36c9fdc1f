"""The key of a warehouse's hashes, and masks that come after rows have landed."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from functools import partial
from threading import Lock
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from firn.core import names
from firn.core.errors import Failure
from firn.core.sql import properties_sql
from firn.feeds.feed import Feed, fold
from firn.feeds.log.hiding.secret_keys import SecretKey, notice_of_stored_key
from firn.feeds.log.table import FeedLog
from firn.feeds.records.subjects import keyed_hash

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

CHECK_TABLE, CHECK = "masking", "firn.check"
"""The table in the state schema, and its property, that hold the check of the masks' key."""
STORED_KEY = "firn.key"
"""Its property that may hold the key itself, until `firn move-keys` takes that out."""
PROPERTY = "firn.masks"
"""Commits with a rewrite of the log, so that no crash has a value hashed twice."""
_STORED: WeakKeyDictionary[FeedLog, dict[str, str]] = WeakKeyDictionary()
_CREATING = Lock()


def secret_of(log: FeedLog) -> str | None:
    """The key of the feed's hashes, or None if it hashes no column."""
    return mask_key(log) if any(mask.how == "hash" for mask in log.feed.masks.values()) else None


def mask_key(log: FeedLog) -> str:
    """The one key of all a warehouse's masks, so that hashes join. The first feed that needs one settles which."""
    if log not in _STORED:
        schema = names.state_schema(log.host.target["schema"])
        table = f"{schema}.{CHECK_TABLE}"
        with _CREATING:
            if CHECK_TABLE not in log.catalog.prepare_schema(schema):
                check = properties_sql({CHECK: SecretKey.MASKS.check_of(SecretKey.MASKS.for_first_use(log))})
                log.catalog.create(table, f"(nothing int) using iceberg tblproperties ({check})")
        _STORED[log] = log.catalog.properties(table)
    stored = _STORED[log]
    if stored.get(STORED_KEY):
        log.notices.append(notice_of_stored_key(f"the table {CHECK_TABLE}"))
        return stored[STORED_KEY]
    return SecretKey.MASKS.matching(log.host.home, stored[CHECK])


def settings_of(feed: Feed) -> dict[str, Any]:
    """The feed's masks and ignored columns, as the log's head stores them."""
    ignored = sorted({fold(name) for name in feed.options.ignore_columns or ()})
    return {"masks": {name: mask.how for name, mask in feed.masks.items()}, "ignored": ignored}


def not_applied(log: FeedLog, present: Mapping[str, str]) -> dict[str, str]:
    """The masks that the log's rows lack. `present` gives each column's declared name by the name that it has there."""
    feed, head = log.feed, log.head
    wanted = settings_of(feed)
    if wanted["masks"] == head.masks and wanted["ignored"] == (head.ignored or []):
        return {}
    applied = head.masks | json.loads(log.properties().get(PROPERTY, "{}"))
    applied = {present.get(name, name): how for name, how in applied.items()}
    blanked = {column.name: "redact" for column in feed.columns if fold(column.name) in wanted["ignored"]}
    masks = wanted["masks"] | blanked
    for name in {name for name, how in applied.items() if how == "hash"} - masks.keys():
        if fold(name) not in wanted["ignored"]:
            raise Failure(f"its mask of {name} was removed, but the log has only hashes of it. Put the mask back.")
    return {old: masks[new] for old, new in present.items() if new in masks and masks[new] != applied.get(new)}


def applied(log: FeedLog, rows: DataFrame, masks: Mapping[str, str]) -> DataFrame:
    """The rows, with each of these columns hashed or redacted as its mask says."""
    from pyspark.sql.functions import lit
    from pyspark.sql.types import StringType, StructField, StructType

    from firn.feeds.executors import shipped

    fields = rows.schema.fields
    for field in (field for field in fields if masks.get(field.name) == "redact"):
        rows = rows.withColumn(field.name, lit(None).cast(field.dataType))
    if not (columns := [name for name, how in masks.items() if how == "hash"]):
        return rows
    schema = StructType([StructField(f.name, StringType()) if f.name in columns else f for f in fields])
    return rows.mapInArrow(shipped(partial(_hashed, secret_of(log) or "", columns)), schema)


def _hashed(secret: str, columns: list[str], batches: Iterator[Any]) -> Iterator[Any]:
    import pyarrow as pa

    for batch in batches:
        for name in columns:
            values = [None if value is None else keyed_hash(secret, [value]) for value in batch[name].to_pylist()]
            batch = batch.set_column(batch.schema.get_field_index(name), name, pa.array(values, pa.string()))
        yield batch
