"""The sets of fields that a source table has had, and where in the order of its changes each was seen."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count, pairwise
from typing import Any, NamedTuple

MAX_SHAPES = 40
MAX_TURNS = 10


class TableShape(NamedTuple):
    """A table's fields, in their order, as one record tells them."""

    fields: tuple[str, ...]
    table: str = ""
    is_whole: bool = False
    """Whether a field that it lacks is one that the table did not have."""
    is_postgres: bool = False
    """Whether it is PostgreSQL's own account, in a schema block."""
    required: tuple[str, ...] = ()
    """The fields that cannot be null."""
    defaults: tuple[tuple[str, str], ...] = ()
    """Each field that has a default, with its part of the schema block as JSON."""


class ShapeSighting(NamedTuple):
    """Where one record of some shape stands among the changes."""

    position: str
    at: int
    place: str
    """0 for a row of a full load, or else 1; then the end of its `_order`, which is its place in its file."""
    file: str


class ShapeSpan(NamedTuple):
    """A shape, and the stretch of the changes in which it was seen."""

    shape: TableShape
    sightings: tuple[ShapeSighting, ...]
    """The first and last by position and by time, which differ where positions have started again. Of a shape that
    has come back, also those next to another shape's."""

    @classmethod
    def from_json(cls, stored: list[Any]) -> ShapeSpan:
        """Read a span from the nested lists that JSON makes of it."""
        shape, sightings = _frozen(stored)
        return cls(TableShape(*shape), tuple(ShapeSighting(*each) for each in sightings))


def merged_spans(spans: Iterable[ShapeSpan], *, keeps_turns: bool = False) -> list[ShapeSpan]:
    """Join the spans into one for each shape. A table with too many shapes keeps those that were seen last.

    `keeps_turns` is for joining a batch's spans to the log's. Within a batch, the result would depend on its chunks.
    """
    seen: dict[TableShape, list[ShapeSighting]] = {}
    for shape, sightings in spans:
        seen.setdefault(shape, []).extend(sightings)
    turns = _at_turns(seen if keeps_turns else {})
    merged = [
        ShapeSpan(shape, tuple(sorted(_ends(sightings) | turns[shape])))
        for shape, sightings in seen.items()
        if sightings
    ]
    merged.sort(key=lambda span: (max(map(_by_time, span.sightings)), span), reverse=True)
    counts = defaultdict[str, Iterator[int]](count)
    return [span for span in merged if next(counts[span.shape.table]) < MAX_SHAPES][::-1]


def _ends(sightings: list[ShapeSighting]) -> set[ShapeSighting]:
    return {end(sightings, key=way) for end in (min, max) for way in (_by_position, _by_time)}


def _at_turns(seen: dict[TableShape, list[ShapeSighting]]) -> defaultdict[TableShape, set[ShapeSighting]]:
    """The sightings on either side of each table's latest changes from one whole shape to another.

    Without them, a column that is dropped and another that is added later could look like one that is renamed.
    """
    by_table = defaultdict[str, list[tuple[TableShape, ShapeSighting]]](list)
    for shape, sightings in seen.items():
        by_table[shape.table] += [(shape, each) for each in sightings if shape.is_whole]
    kept = defaultdict[TableShape, set[ShapeSighting]](set)
    for listed in by_table.values():
        listed.sort(key=lambda each: (_by_time(each[1]), each))
        turns = [(one, other) for one, other in pairwise(listed) if one[0] != other[0]]
        for shape, sighting in (side for turn in turns[-MAX_TURNS:] for side in turn):
            kept[shape].add(sighting)
    return kept


def _by_position(sighting: ShapeSighting) -> tuple[str, str]:
    return sighting.position, sighting.place


def _by_time(sighting: ShapeSighting) -> tuple[int, str, str]:
    return sighting.at, sighting.position, sighting.place


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
