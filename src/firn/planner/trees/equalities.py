"""What a join's equalities say: which values pass from one side to the other, and which rows are unique."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from firn.planner import limits
from firn.planner.datatypes import are_comparable
from firn.planner.trees.expressions import ColumnSet, Condition, Expr, PlanColumn, cast, ref
from firn.planner.trees.operators import (
    Aggregate,
    Filter,
    InnerJoin,
    Join,
    Limit,
    Matching,
    Operator,
    Projection,
    Scan,
    Window,
)


@dataclass(frozen=True)
class JoinLink:
    """One equality of a join, read in one direction: a value `here` that fixes one `there`."""

    here: Expr
    there: Expr
    condition: Condition

    @property
    def passed(self) -> Expr:
        """The value that `there` must have. One that does not fit its type matches nothing, and becomes null."""
        return cast(self.here, self.there.type, "try_cast")


@lru_cache(maxsize=256)
def _both_ways(on: tuple[Condition, ...]) -> list[JoinLink]:
    return [
        JoinLink(here, there, condition)
        for condition in on
        if condition.sides and are_comparable(condition.sides[0].type, condition.sides[1].type)
        for here, there in (condition.sides, condition.sides[::-1])
        if here.columns and there.columns and not condition.test.doubt
    ]


def pairs(on: Sequence[Condition], here: ColumnSet, there: ColumnSet) -> list[JoinLink]:
    """The equalities that lead from an expression over the columns `here` to one over those `there`."""
    return [pair for pair in _both_ways(tuple(on)) if pair.here.columns <= here and pair.there.columns <= there]


def equals(on: Sequence[Condition], target: ColumnSet) -> Mapping[PlanColumn, Expr]:
    """For each column that the conditions tie to the target's, its value in terms of those."""
    return _equals(tuple(on), target)


@lru_cache(maxsize=1024)
def _equals(on: tuple[Condition, ...], target: ColumnSet) -> Mapping[PlanColumn, Expr]:
    found = {column: ref(column) for column in target}
    links = _both_ways(on)
    for _ in links:
        before = len(found)
        for pair in links:
            if pair.there.bare and pair.there.bare not in found and pair.here.columns <= found.keys():
                found[pair.there.bare] = pair.passed.substitute(found)
        if len(found) == before:
            break
    return found


def is_unique(node: Operator, columns: ColumnSet) -> bool:
    """Whether no two of the node's rows can agree in these columns."""
    limits.spend(1)
    match node:
        case Scan():
            return node.relation.is_unique and bool(node.key) and columns >= set(node.key)
        case Projection():
            sources = (node.values[column].bare for column in columns & node.columns)
            return is_unique(node.child, frozenset(source for source in sources if source))
        case Aggregate():
            return columns >= set(node.keys) or is_unique(node.child, columns & set(node.keys))
        case Filter():
            return is_unique(node.child, columns | _constants(node.on))
        case Window():
            numbers = {column for column, call in node.calls.items() if call.signature.startswith("row_number (")}
            return (bool(numbers & columns) and columns >= set(node.partition)) or is_unique(node.child, columns)
        case Limit():
            return is_unique(node.child, columns)
        case InnerJoin():
            return _are_fixed(node.children, node.on, columns)
        case Join(kind="left"):
            return is_unique(node.left, columns) and matches_once(node, columns)
        case Matching():
            return is_unique(node.left, columns)
    return False


def _constants(on: Sequence[Condition]) -> ColumnSet:
    sides = (two for one in on if one.sides for two in (one.sides, one.sides[::-1]))
    fixed = (here.bare for here, there in sides if not there.columns and are_comparable(here.type, there.type))
    return frozenset(filter(None, fixed))


def matches_once(node: Join, columns: ColumnSet = frozenset()) -> bool:
    """Whether a row of the left, and these columns, leave at most one row of the right."""
    return _are_fixed([node.right], node.on, columns | node.left.columns)


def _are_fixed(nodes: Sequence[Operator], on: Sequence[Condition], columns: ColumnSet) -> bool:
    """Fixing one row of an input fixes all its columns, and so what they equal."""
    known = frozenset(equals(on, columns))
    fixed = next((node for node in nodes if is_unique(node, known & node.columns)), None)
    if fixed is None:
        return not nodes
    return _are_fixed([node for node in nodes if node is not fixed], on, known | fixed.columns)


def input_keys(node: Operator) -> ColumnSet:
    """The columns that hold a unique input's key as it is, never padded with null."""
    match node:
        case Scan():
            return frozenset(node.key if node.relation.is_unique else ())
        case Matching():
            return input_keys(node.left)
        case Projection() | Filter() | Window() | Limit() | InnerJoin() | Aggregate():
            return node.columns & {column for child in node.inputs for column in input_keys(child)}
    return frozenset()
