"""Lays out the graph from feeds to reports, in columns from left to right. It runs nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import mean

from firn.operations.report.contents import FeedEntry, ModelEntry, ShownState

MOST_IN_A_COLUMN = 10
BOX_WIDTH, BOX_HEIGHT = 168, 42
_COLUMN_GAP, _BOX_GAP, _LANE_HEIGHT, _MARGIN = 48, 10, 4, 3
_LABEL_LENGTH = 22


@dataclass(frozen=True)
class GraphBox:
    """One feed or table; or, in a crowded column, all that have one state."""

    names: tuple[str, ...]
    state: ShownState
    column: int

    @property
    def label(self) -> str:
        """What is written in it."""
        if len(self.names) > 1:
            return f"{len(self.names):,} {'tables' if self.column else 'sources'}"
        name = self.names[0].rpartition(".")[2]
        return name if len(name) <= _LABEL_LENGTH else f"{name[:12]}…{name[13 - _LABEL_LENGTH :]}"


@dataclass(frozen=True)
class _Lane:
    """The room in a column for the lines of an earlier box, so that they pass behind none."""

    origin: GraphBox
    column: int


_Slot = GraphBox | _Lane


@dataclass(frozen=True)
class GraphDrawing:
    """The boxes at their top left corners, and the lines as SVG paths."""

    width: int
    height: int
    boxes: Mapping[GraphBox, tuple[int, int]]
    lines: Sequence[tuple[str, bool]]
    """Each with whether trouble spreads along it."""


def draw(feeds: Sequence[FeedEntry], models: Sequence[ModelEntry]) -> GraphDrawing:
    """Lay out the feeds and tables, each to the right of all that it reads."""
    states = {each.log: each.state for each in feeds} | {each.status.name: each.state for each in models}
    depths = {each.log: 0 for each in feeds}
    for model in models:
        depths[model.status.name] = max((depths[name] + 1 for name in model.inputs if name in depths), default=0)
    columns: list[list[_Slot]] = [[] for _ in range(max(depths.values(), default=-1) + 1)]
    box_of: dict[str, GraphBox] = {}
    for number, column in enumerate(columns):
        boxes = _boxes({name: states[name] for name, depth in depths.items() if depth == number}, number)
        box_of |= {name: box for box in boxes for name in box.names}
        column += boxes

    steps: dict[tuple[_Slot, _Slot], bool] = {}
    for model in models:
        for name in (each for each in model.inputs if each in box_of):
            start, end = box_of[name], box_of[model.status.name]
            lanes = [_Lane(start, number) for number in range(start.column + 1, end.column)]
            for lane in (each for each in lanes if each not in columns[each.column]):
                columns[lane.column].append(lane)
            for step in pairwise(list[_Slot]([start, *lanes, end])):
                steps[step] = steps.get(step, False) or ShownState.FRESH not in (start.state, end.state)

    middles = _middles(columns, list(steps))
    corners = {box: (_left(box), round(middles[box] - BOX_HEIGHT / 2)) for box in box_of.values()}
    lines = [(_path(*step, middles), is_troubled) for step, is_troubled in sorted(steps.items(), key=lambda s: s[1])]
    height = max((middles[slot] + _height(slot) / 2 for slot in middles), default=0)
    width = max(len(columns) * (BOX_WIDTH + _COLUMN_GAP) - _COLUMN_GAP, 0)
    return GraphDrawing(width + 2 * _MARGIN, round(height) + _MARGIN, corners, lines)


def _boxes(states: Mapping[str, ShownState], column: int) -> list[GraphBox]:
    """A box for each. Where those would be too many, the tables of the best states are gathered first."""
    by_state = {state: [name for name in states if states[name] is state] for state in ShownState}
    count, boxes = len(states), list[GraphBox]()
    for state, names in reversed(by_state.items()):
        if count > MOST_IN_A_COLUMN and names:
            count -= len(names) - 1
            boxes.insert(0, GraphBox(tuple(names), state, column))
        else:
            boxes[:0] = (GraphBox((name,), state, column) for name in names)
    return boxes


def _middles(columns: Sequence[list[_Slot]], steps: Sequence[tuple[_Slot, _Slot]]) -> dict[_Slot, float]:
    """Each slot's height on the page. A few sweeps to and fro put it near those that it is joined to."""
    before, after = defaultdict(list), defaultdict(list)
    for start, end in steps:
        after[start].append(end)
        before[end].append(start)
    tallest = max((sum(_height(slot) + _BOX_GAP for slot in column) for column in columns), default=0)
    middles: dict[_Slot, float] = {}
    for joined, order in ((before, columns), (after, columns[::-1])) * 2 + ((before, columns),):
        for column in order:
            near = {slot: mean([middles[n] for n in joined[slot]] or [middles.get(slot, 0)]) for slot in column}
            column.sort(key=near.__getitem__)
            top = _MARGIN + (tallest - sum(_height(slot) + _BOX_GAP for slot in column)) / 2
            for slot in column:
                middles[slot] = top + _height(slot) / 2
                top += _height(slot) + _BOX_GAP
    return middles


def _height(slot: _Slot) -> int:
    return BOX_HEIGHT if isinstance(slot, GraphBox) else _LANE_HEIGHT


def _left(slot: _Slot) -> int:
    return _MARGIN + slot.column * (BOX_WIDTH + _COLUMN_GAP)


def _path(start: _Slot, end: _Slot, middles: Mapping[_Slot, float]) -> str:
    left, high, low = _left(start) + BOX_WIDTH, round(middles[start]), round(middles[end])
    bend, onward = left + _COLUMN_GAP // 2, f"h{BOX_WIDTH}" * isinstance(end, _Lane)
    return f"M{left} {high}C{bend} {high} {bend} {low} {_left(end)} {low}{onward}"
