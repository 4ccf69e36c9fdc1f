"""Signed deltas: rows with a weight that, added to an operator's old rows, give exactly its new ones."""

from dataclasses import replace

from firn.core.types import BIGINT
from firn.planner.contract import WEIGHT
from firn.planner.rules.touched import ChangedInputs, steady_keys
from firn.planner.trees.expressions import Expr, PlanColumn, ref, scratch
from firn.planner.trees.operators import (
    Aggregate,
    Explode,
    Filter,
    InnerJoin,
    Matching,
    Operator,
    Projection,
    Scan,
    SetOperation,
    StoredAggregate,
    Window,
    among,
    extend,
    union,
)


def new_weight() -> PlanColumn:
    """A new column for the weights of deltas."""
    return scratch("weight", BIGINT)


def delta(changes: ChangedInputs, node: Operator, weight: PlanColumn) -> Operator:
    """The signed rows by which an operator's result has changed.

    An update of an amount from 5 to 7 gives the old row with the weight -1 and the new one with 1. The changes must
    reach the operator, and it must give the same rows on every run.
    """
    match node:
        case Scan():
            return replace(node, part="images", names={**node.names, weight: WEIGHT})
        case Projection():
            return Projection(delta(changes, node.child, weight), {**node.values, weight: ref(weight)})
        case Filter() | Explode():
            return node.over([delta(changes, node.child, weight)])
        case SetOperation(operator="union all"):
            terms = [delta(changes, branch, weight) for branch in node.children if changes.reach(branch)]
        case InnerJoin():
            terms = _inner(changes, node, weight)
        case Matching():
            terms = _matching(changes, node, weight)
        case _:
            terms = _sliced(changes, node, weight)
    return union(terms, node.columns | {weight})


def _signed(node: Operator, weight: PlanColumn, sign: int) -> Operator:
    return extend(node, {weight: Expr((f"cast({sign} as bigint)",), BIGINT)})


def _inner(changes: ChangedInputs, node: InnerJoin, weight: PlanColumn) -> list[Operator]:
    """The inputs change one at a time. The largest goes first, so that it is never read as it was."""
    order = sorted(node.children, key=lambda child: -sum(scan.relation.bytes for scan in child.scans))
    return [
        InnerJoin((delta(changes, child, weight), *order[:at], *map(changes.old, order[at + 1 :])), node.on)
        for at, child in enumerate(order)
        if changes.reach(child)
    ]


def _matching(changes: ChangedInputs, node: Matching, weight: PlanColumn) -> list[Operator]:
    """The left changes against the old right. Then its rows that the right's change concerns are replaced."""
    old_right = changes.old(node.right)
    terms = [node.over([delta(changes, node.left, weight), old_right])] if changes.reach(node.left) else []
    if changes.reach(node.right):
        concerned = changes.matches(node, node.left)
        terms.append(_signed(node.over([concerned, node.right]), weight, 1))
        terms.append(_signed(node.over([concerned, old_right]), weight, -1))
    return terms


def _sliced(changes: ChangedInputs, node: Operator, weight: PlanColumn) -> list[Operator]:
    """The touched slices as they are, less the same slices as they were."""
    grouped = node.aggregate if isinstance(node, StoredAggregate) else node
    columns = grouped.keys if isinstance(grouped, Aggregate) else node.partition if isinstance(node, Window) else None
    anchor = steady_keys(node.columns if columns is None else frozenset(columns))
    touched = changes.touched(node, anchor)
    return [
        _signed(among(state, touched, anchor), weight, sign) for state, sign in ((node, 1), (changes.old(node), -1))
    ]
