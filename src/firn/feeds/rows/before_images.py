"""An update that changes what identifies its row becomes a delete and an insert. With no key, that is every update."""

from __future__ import annotations

import json
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from firn.feeds.faults import no_before_image
from firn.feeds.records.chunks import RecordChunk
from firn.feeds.records.spec import ReadSpec
from firn.feeds.values.conversion import convert
from firn.feeds.values.style import ValueStyle


def earlier_values(
    chunk: RecordChunk,
    ops: pa.Array,
    typed: dict[str, pa.Array],
    spec: ReadSpec,
    style: ValueStyle,
    faults: dict[int, str],
) -> dict[str, pa.Array]:
    """The values that identified each record's row before the change, as far as its before image tells.

    They are the key's, or with no key all the row's. A value that does not fit its column is added to `faults`.
    """
    feed, is_update, old = spec.feed, pc.equal(ops, "U"), {}
    for name, values in chunk.before.items():
        column = spec.column_for(name)
        if column and (feed.counts_rows or (column.name in feed.key and column.name in typed)):
            earlier, reasons = convert(values, column, style)
            new = typed.get(column.name, pa.nulls(len(ops), earlier.type))
            old[column.name] = pc.if_else(is_update, pc.coalesce(earlier, new) if feed.key else earlier, new)
            for place, reason in reasons.items():
                faults.setdefault(place, f"the before image of {reason}")
    if feed.counts_rows:
        _require_images(chunk, ops, old, spec)
    return old


def split(
    columns: dict[str, Any], old: dict[str, pa.Array], spec: ReadSpec
) -> tuple[Any, dict[str, Any], dict[str, Any]]:
    """Split each update that changes what identifies its row into a delete and an insert.

    Returns which records are split, the columns of their deletes, and the columns of all records after the split.
    """
    feed, ops = spec.feed, columns["_op"]
    marks = columns.get("_detail") or [None] * len(ops)
    if feed.key:
        # A truncate has no key.
        is_split = reduce(pc.or_, (pc.not_equal(each, columns[name]) for name, each in old.items())).fill_null(False)
        for place in pc.indices_nonzero(is_split).to_pylist():
            marks[place] = json.dumps({**json.loads(marks[place] or "{}"), "moved": True}, separators=(",", ":"))
    else:
        is_split = pc.equal(ops, "U").fill_null(False)
    own = {column.name for column in spec.columns} - {*feed.key, *feed.order_by}
    deletes = {name: values for name, values in columns.items() if name not in own and name != "_unchanged"}
    deletes |= {**old, "_op": pa.repeat("D", len(ops)), "_detail": marks}
    deletes["_firn_number"] = pc.subtract(columns["_firn_number"], 1)
    return is_split, deletes, {**columns, "_op": pc.if_else(is_split, "I", ops), "_detail": marks}


def _require_images(chunk: RecordChunk, ops: pa.Array, old: dict[str, pa.Array], spec: ReadSpec) -> None:
    """Stop the feed if an update lacks a whole before image: a field for every column, or a message's one image."""
    updates = pc.indices_nonzero(pc.equal(ops, "U")).to_pylist()
    if chunk.has_before is not None:
        lacking = [place for place in updates if not chunk.has_before[place]]
    else:
        columns = (spec.column_for(name) for name in chunk.values if not name.startswith(spec.options.before_prefix))
        lacking = updates if any(column and column.name not in old for column in columns) else []
    if lacking:
        raise no_before_image(spec.feed, f"line {chunk.rows[lacking[0]]} updates a row")
