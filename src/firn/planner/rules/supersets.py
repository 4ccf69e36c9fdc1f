"""Cheap supersets of what an operator gives now. Touched keys need no more, and duplicates do them no harm."""

from collections.abc import Iterable, Sequence

from firn.planner.limits import Refused
from firn.planner.trees.equalities import pairs
from firn.planner.trees.expressions import ColumnSet, Condition, doubt_of, null_like, tested
from firn.planner.trees.operators import (
    Aggregate,
    Explode,
    Filter,
    InnerJoin,
    Join,
    Limit,
    Matching,
    Operator,
    Projection,
    SetOperation,
    Window,
    extend,
    filtered,
    union,
)


def possible(node: Operator, columns: ColumnSet) -> Operator:
    """An operator with at least the values of these columns in the node's rows, however its ties and roundings fall."""
    match node:
        case Projection():
            return Projection(possible(node.child, node.sources(columns)), {one: node.values[one] for one in columns})
        case Filter():
            on = [one for one in node.on if _is_cheap(one) and (not node.child.inputs or one.test.columns <= columns)]
            return filtered(possible(node.child, columns | tested(on)), on)
        case InnerJoin():
            holders = [child for child in node.children if child.columns & columns] or [node.children[0]]
            children = connecting(node, holders[0], holders)
            joined = links(node.on, children)
            sides = tuple(possible(child, (columns | tested(joined)) & child.columns) for child in children)
            return InnerJoin(sides, joined) if len(sides) > 1 else sides[0]
        case Matching() if columns <= node.left.columns:
            return possible(node.left, columns)
        case Join():
            matched = possible(InnerJoin(node.inputs, node.on), columns)
            return union([matched, padded(possible(node.left, columns & node.left.columns), columns)], columns)
        case Aggregate() if node.keys and not node.is_kept and columns <= set(node.keys):
            return possible(node.child, columns)
        case Window() if columns <= node.child.columns:
            return possible(node.child, columns)
        case Limit() if node.doubt:
            return possible(node.child, columns)
        case Explode():
            return exploded(node, possible(node.child, explode_reads(node, columns)), columns)
        case SetOperation():
            branches = node.children if node.operator == "union all" else node.children[:1]
            return union((possible(branch, columns) for branch in branches), columns)
    require_steady(columns)
    if columns and node.doubt:
        raise Refused(node.doubt)
    return node


def require_steady(columns: ColumnSet) -> None:
    """Refuse columns whose values may differ from run to run."""
    if doubt := doubt_of(columns):
        raise Refused(doubt)


def padded(node: Operator, columns: ColumnSet) -> Operator:
    """The operator with null for each of these columns that it lacks."""
    return extend(node, {column: null_like(column) for column in columns - node.columns})


def explode_reads(node: Explode, columns: ColumnSet) -> ColumnSet:
    """The child's columns that are needed for these columns of a generator's result."""
    return columns if columns <= node.child.columns else (columns | node.call.columns) & node.child.columns


def exploded(node: Explode, child: Operator, columns: ColumnSet) -> Operator:
    """The generator over another child, or only that child if none of the generator's own columns is wanted."""
    return child if columns <= node.child.columns else node.over([child])


def _is_cheap(condition: Condition) -> bool:
    return not condition.test.doubt and not condition.test.is_derived


def links(on: Iterable[Condition], nodes: Sequence[Operator]) -> tuple[Condition, ...]:
    """The conditions worth testing between these inputs: between any two, their plain equalities if they have some."""
    known = frozenset(column for node in nodes for column in node.columns)
    between: dict[frozenset[Operator], list[Condition]] = {}
    for condition in on:
        if condition.test.columns <= known and not condition.test.doubt:
            ends = frozenset(node for node in nodes if node.columns & condition.test.columns)
            between.setdefault(ends, []).append(condition)
    chosen: list[Condition] = []
    for ends, conditions in between.items():
        equal = [one for one in conditions if one.sides]
        cheap = [one for one in conditions if _is_cheap(one)]
        if len(ends) == 2:
            chosen += [one for one in equal if one in cheap] or equal or cheap
    return tuple(chosen)


def connecting(node: InnerJoin, start: Operator, targets: Sequence[Operator]) -> list[Operator]:
    """The inputs on the shortest paths of equalities from the start to the targets, nearest first."""
    reached: dict[Operator, Operator | None] = {start: None}
    queue = [start]
    for here in queue:
        for there in node.children:
            if there not in reached and pairs(node.on, here.columns, there.columns):
                reached[there] = here
                queue.append(there)
    needed = {start}
    for target in targets:
        step: Operator | None = target
        while step is not None:
            needed.add(step)
            step = reached.get(step)
    return [child for child in dict.fromkeys([*queue, *targets]) if child in needed]
