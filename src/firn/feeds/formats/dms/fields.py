"""The fields that DMS adds to a table's own: the operation, a timestamp and before images."""

from __future__ import annotations

from collections.abc import Container

import pyarrow as pa
import pyarrow.compute as pc

from firn.feeds.faults import StopFeed
from firn.feeds.feed import Feed, fold
from firn.feeds.records.chunks import Pieces, RecordChunk
from firn.feeds.records.spec import ReadSpec
from firn.feeds.values.conversion import Values
from firn.lake.feed_doubts import Doubt, DoubtKind

OP_FIELD = "Op"


def is_op_field(name: str, spec: ReadSpec) -> bool:
    """Whether a field holds the operation. A table may have a column `op`, but DMS spells its field `Op`."""
    return name == OP_FIELD or (name.lower() == "op" and not spec.column_for(name))


def before_image_of(name: str, fields: Container[str], spec: ReadSpec) -> str | None:
    """The field whose earlier value this field holds, such as `id` for `BI_id`, or None.

    DMS writes the prefix as it was given, so a name in another case is the table's own.
    """
    own = name.removeprefix(spec.options.before_prefix)
    return own if own != name and (own in fields or spec.column_for(own)) else None


def not_a_before_image(name: str) -> StopFeed:
    """The fault of a field that is named as a before image, but that a new row fills."""
    return StopFeed(
        f"{name} is named like a before image, but a new row has a value of its own in it. If it is a column of the "
        "table, set the option before_prefix to the prefix that DMS uses, or to '' for none."
    )


def with_dms_fields(pieces: Pieces, spec: ReadSpec) -> Pieces:
    """Move DMS's own fields out of each chunk's values, into its operations, times and before images."""
    for piece in pieces:
        if isinstance(piece, RecordChunk):
            _take_op(piece, spec)
            _take_fields(piece, spec)
        yield piece


def _take_op(chunk: RecordChunk, spec: ReadSpec) -> None:
    chunk.types = {name: type for name, type in chunk.types.items() if not is_op_field(name, spec)}
    for name in [name for name in chunk.values if is_op_field(name, spec)]:
        given = pa.array(chunk.values.pop(name)).cast(pa.string())
        is_load_row = pc.and_(pc.equal(chunk.ops, "L"), pc.equal(given.fill_null("I"), "I"))
        is_ours = pc.is_in(given, pa.array(["L", "truncate"]))
        chunk.ops = pc.if_else(is_load_row, "L", pc.if_else(is_ours, pc.utf8_swapcase(given), given))


def _take_fields(chunk: RecordChunk, spec: ReadSpec) -> None:
    fields, prefix = dict(chunk.values), spec.options.before_prefix
    chunk.types = {name: type for name, type in chunk.types.items() if not before_image_of(name, chunk.types, spec)}
    for name, values in fields.items():
        if column := before_image_of(name, fields, spec):
            if any(old != new for old, new in _in_new_rows(chunk, values, fields.get(column, values))):
                raise not_a_before_image(name)
            chunk.before[column] = values
        elif fold(name) == fold(spec.options.timestamp_column or ""):
            chunk.changed_at = values
        else:
            if prefix and name.lower().startswith(prefix.lower()) and name[len(prefix) :].lower() in spec.key:
                _doubt_other_prefix(chunk, name, name[: len(prefix)], spec.feed)
            _mark_unchanged(chunk, name, spec.options.unchanged_value)
            continue
        if not spec.column_for(name):
            del chunk.values[name]


def _in_new_rows(chunk: RecordChunk, values: Values, beside: Values) -> list[tuple[object, object]]:
    """The values that loaded and inserted rows have in a field, each with its neighbour in another."""
    if isinstance(values, list):
        return []  # A record that is tried again was checked with its file.
    has_value = pc.and_(pc.is_in(chunk.ops, pa.array(["L", "I"])), pc.is_valid(values))
    return list(zip(values.filter(has_value).to_pylist(), beside.filter(has_value).to_pylist(), strict=True))


def _doubt_other_prefix(chunk: RecordChunk, name: str, prefix: str, feed: Feed) -> None:
    """Raise a doubt about a field that looks like a before image whose prefix is in another case.

    The batch drops this doubt if a new row of any other file has a value there.
    """
    values = chunk.values[name]
    if isinstance(values, list) or "before_prefix" in feed.meta:
        return
    if values.null_count < len(values) and not _in_new_rows(chunk, values, values):
        cause = f"{name} is taken as a column of the table, but only updates and deletes fill it, like a before image."
        fix = (
            f"If it is one, set before_prefix to {prefix} and run `firn reload {feed.name} --all-loads`. If it is a "
            f"column, set before_prefix to {feed.options.before_prefix}."
        )
        chunk.found.doubts.add(Doubt(DoubtKind.BEFORE_IMAGE, cause, fix, name))


def _mark_unchanged(chunk: RecordChunk, name: str, marker: str | None) -> None:
    if marker is not None:
        is_marked = pc.equal(chunk.values[name], marker).fill_null(False)
        if places := pc.indices_nonzero(is_marked).to_pylist():
            chunk.unchanged[name] = places
            chunk.values[name] = pc.if_else(is_marked, pa.scalar(None, pa.string()), chunk.values[name])
