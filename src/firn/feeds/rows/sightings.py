"""Finds where a chunk's records stand: the first and last of each shape, and whether a binlog event has several."""

from __future__ import annotations

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from firn.feeds.records.chunks import RecordChunk
from firn.feeds.records.findings import ReadFindings
from firn.feeds.records.shapes import ShapeSighting, ShapeSpan, TableShape
from firn.feeds.records.spec import ReadSpec

FIRST_ROW = "A0,"
"""How the position of a MySQL change with row 0 ends."""
_STAMPS = ("_op", "_position", "_changed_at", "_firn_place", "_firn_number", "_source_file")
_ORDERS = (("_position", "_firn_place", "_firn_number"), ("_changed_at", "_position", "_firn_place", "_firn_number"))


def findings_of(chunk: RecordChunk, columns: dict[str, Any], spec: ReadSpec) -> ReadFindings:
    """Find where each of a chunk's shapes was first and last seen. `columns` has the operations and stamps."""
    traits, shapes = spec.feed.traits, chunk.shapes
    if not traits.is_json:
        # A delete may have only its key.
        places = pc.indices_nonzero(pc.is_in(columns["_op"], pa.array(["L", "I", "U"])))
        ends = [places[0].as_py(), places[-1].as_py()] if len(places) else []
        shapes = {TableShape(tuple(chunk.values), is_whole=bool(traits.before_images)): ends}
    if not shapes:
        return ReadFindings()
    positions = pa.array(columns.get("_position", pa.nulls(len(chunk.rows))), pa.string())
    stamps = pa.table({name: positions if name == "_position" else columns[name] for name in _STAMPS})
    is_binlog = any('"server"' in (each or "") for each in set(chunk.marks or ()))
    is_later = pc.and_(pc.ends_with(positions, ","), pc.invert(pc.ends_with(positions, FIRST_ROW)))
    return ReadFindings(
        shapes=[
            ShapeSpan(shape, _ends(stamps.take(pa.array(places, pa.uint64())))) for shape, places in shapes.items()
        ],
        has_later_rows=is_binlog and bool(pc.any(is_later).as_py()),
    )


def _ends(stamps: pa.Table) -> tuple[ShapeSighting, ...]:
    # An empty position is a stand-in, which tells nothing of the record's place.
    stamps = stamps.filter(pc.not_equal(stamps["_position"], "").fill_null(True))
    if not stamps.num_rows:
        return ()
    stamps = stamps.set_column(2, "_changed_at", stamps["_changed_at"].cast(pa.int64()).fill_null(0))
    stamps = stamps.set_column(1, "_position", stamps["_position"].fill_null(""))
    sorts = (pc.sort_indices(stamps, [(name, "ascending") for name in order]) for order in _ORDERS)
    found = stamps.take([each[end].as_py() for each in sorts for end in (0, -1)])
    return tuple(
        ShapeSighting(position, at, f"{int(op != 'L')}{place}!{number:010X}", file)
        for op, position, at, place, number, file in zip(*found.to_pydict().values(), strict=True)
    )
