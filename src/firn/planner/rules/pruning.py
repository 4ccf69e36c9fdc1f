"""Drops the operators that the result does not depend on, so that changes to their inputs cost nothing."""

from dataclasses import replace

from firn.planner.trees.equalities import matches_once
from firn.planner.trees.expressions import ColumnSet
from firn.planner.trees.operators import Aggregate, Join, Limit, Lookup, Operator, Projection, SetOperation, Window


def pruned(node: Operator, wanted: ColumnSet) -> Operator:
    """The operator without what its `wanted` columns do not need, such as a left join to a key that nothing reads."""
    wanted &= node.columns
    match node:
        case Join(kind="left") if wanted <= node.left.columns and matches_once(node):
            return pruned(node.left, wanted)
        case Lookup() if node.value not in wanted:
            return pruned(node.left, wanted)
        case Window() if wanted <= node.child.columns:
            return pruned(node.child, wanted)
        case Projection():
            # Plain copies stay, because they may be what makes the rows unique.
            values = {column: value for column, value in node.values.items() if column in wanted or value.bare}
            child = pruned(node.child, node.sources(wanted))
            kept = {one: value for one, value in values.items() if one in wanted or value.columns <= child.columns}
            return Projection(child, kept)
        case Aggregate():
            node = replace(node, calls={column: call for column, call in node.calls.items() if column in wanted})
        case Limit():
            wanted = node.shown
        case SetOperation(operator="union all"):
            node = replace(node, shared=wanted)
    needed = wanted | node.reads
    return node.map(lambda child: pruned(child, needed))
