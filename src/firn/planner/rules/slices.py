"""The sets of output columns that are worth trying as slices. Any set is correct; the choice decides only the cost."""

from collections.abc import Iterator, Sequence
from math import prod

from firn.core.types import SqlType
from firn.planner.trees.expressions import PlanColumn, ordered
from firn.planner.trees.operators import Aggregate, InnerJoin, Matching, Operator, Projection, Scan, Window

Slices = tuple[int, ...]
"""Positions in the output."""
MOST_CANDIDATES = 8


def candidates(root: Operator, outputs: Sequence[PlanColumn], types: Sequence[SqlType], key: Slices) -> list[Slices]:
    """The slices to try: the model's key, the columns that its operators group or join by, and a few single ones."""
    usable = [at for at, column in enumerate(outputs) if types[at].is_key and not column.doubt]
    nodes = list(dict.fromkeys(root.walk()))
    leaders = _leaders(nodes)
    by_leader: dict[PlanColumn, int] = {}
    for at in usable:
        by_leader.setdefault(leaders.get(outputs[at], outputs[at]), at)

    def reaching(columns: Sequence[PlanColumn]) -> Slices:
        direct = {outputs[at]: at for at in usable}
        found = (direct.get(column, by_leader.get(leaders.get(column, column))) for column in columns)
        return tuple(sorted({at for at in found if at is not None}))

    def fineness(slices: Slices) -> tuple[bool, float, int]:
        return any(outputs[at].is_derived for at in slices), -slice_count(outputs, slices), len(slices)

    natural = {reaching(columns) for node in nodes for columns in _natural(node)}
    natural.add(reaching([column for scan in root.scans for column in scan.key]))
    singles = sorted(((at,) for at in usable), key=fineness)
    chosen = [key] if key and set(key) <= set(usable) else []
    chosen += sorted(sorted(natural - {()}), key=fineness)[: MOST_CANDIDATES - 2]
    chosen += [single for single in singles if single not in chosen][: max(2, 4 - len(chosen))]
    return list({frozenset(slices): slices for slices in reversed(chosen)}.values())[::-1]


def slice_count(outputs: Sequence[PlanColumn], slices: Slices) -> float:
    """A guess at how many slices a result has."""
    return prod(outputs[at].distinct for at in slices)


def _natural(node: Operator) -> Iterator[Sequence[PlanColumn]]:
    match node:
        case Scan():
            yield node.key
        case Aggregate():
            yield node.keys
        case Window():
            yield node.partition
        case InnerJoin() | Matching():
            for side in node.inputs:
                yield ordered({column for one in node.on if one.sides for column in one.test.columns & side.columns})
            yield from (ordered(one.test.columns)[:1] for one in node.on if one.sides)


def _leaders(nodes: Sequence[Operator]) -> dict[PlanColumn, PlanColumn]:
    """One column for each set of those that are copied from, or joined to, one another."""
    groups: dict[PlanColumn, list[PlanColumn]] = {}

    def tie(one: PlanColumn | None, other: PlanColumn | None) -> None:
        if one and other and groups.setdefault(one, [one]) is not groups.setdefault(other, [other]):
            merged = groups[one] + groups[other]
            groups.update(dict.fromkeys(merged, merged))

    for node in nodes:
        if isinstance(node, Projection):
            for column, value in node.values.items():
                if value.bare is not column:
                    tie(column, value.bare)
        elif isinstance(node, InnerJoin | Matching):
            for condition in node.on:
                if condition.sides:
                    tie(condition.sides[0].bare, condition.sides[1].bare)
    return {column: group[0] for column, group in groups.items()}
