"""Which keys a change touches: one rule for each operator.

`touched(node, columns)` holds at least the values, in those columns, of each row that the node gives more or less
often than before. So the old rows lie within the new rows and the touched ones.
"""

from collections.abc import Set
from dataclasses import replace

from firn.core.types import DOUBLE
from firn.planner.limits import Refused
from firn.planner.rules.supersets import connecting, explode_reads, exploded, links, padded, possible, require_steady
from firn.planner.trees.equalities import equals
from firn.planner.trees.expressions import ColumnSet, Expr, PlanColumn, columns_of, ref, tested
from firn.planner.trees.operators import (
    Aggregate,
    Explode,
    Filter,
    InnerJoin,
    Join,
    Limit,
    Lookup,
    Matching,
    Operator,
    Projection,
    Scan,
    SetOperation,
    StoredAggregate,
    Window,
    among,
    filtered,
    union,
)


class ChangedInputs:
    """The inputs that have changed, and what that touches in each operator above them."""

    def __init__(self, tables: Set[str]) -> None:
        self.tables = tables
        self._found: dict[tuple[Operator, ColumnSet], Operator] = {}

    def reach(self, node: Operator) -> bool:
        """Whether an operator reads a changed input."""
        if isinstance(node, Scan):
            return node.table in self.tables
        return any(map(self.reach, [node.aggregate] if isinstance(node, StoredAggregate) else node.inputs))

    def old(self, node: Operator) -> Operator:
        """The node as it was at the last build."""
        if not self.reach(node):
            return node
        if isinstance(node, StoredAggregate):
            return node.old or self.old(node.aggregate)
        return replace(node, part="old") if isinstance(node, Scan) else node.map(self.old)

    def touched(self, node: Operator, columns: ColumnSet) -> Operator:
        """An operator with at least these columns' values in every row that the node gained or lost.

        If a sale moves from store 1 to store 2, a total by store has both stores touched. The changes must reach the
        node.
        """
        if (node, columns) not in self._found:
            require_steady(columns)
            self._found[node, columns] = self._rule(node, columns)
        return self._found[node, columns]

    def _rule(self, node: Operator, columns: ColumnSet) -> Operator:
        match node:
            case Scan():
                return replace(node, part="touched")
            case Projection():
                child = self.touched(node.child, node.sources(columns))
                return Projection(child, {column: node.values[column] for column in columns})
            case Filter():
                return self._filter(node, columns)
            case InnerJoin():
                return self._inner(node, columns)
            case Matching() if columns <= node.left.columns:
                return self._preserved(node, columns)
            case Join():
                return self._padding(node, columns)
            case Lookup():
                return self._both_states(node, (columns | tested(node.on)) & node.left.columns, columns)
            case Aggregate() if columns <= set(node.keys):
                return self.touched(node.child, columns)
            case Aggregate():
                return self._both_states(node, frozenset(node.keys), columns)
            case StoredAggregate():
                return (
                    self._compared(node, node.columns, columns) if node.old else self.touched(node.aggregate, columns)
                )
            case Window():
                return self._window(node, columns)
            case Explode():
                return exploded(node, self.touched(node.child, explode_reads(node, columns)), columns)
            case Limit():
                return self._compared(node, node.shown, columns)
            case SetOperation():
                return union((self.touched(one, columns) for one in node.children if self.reach(one)), columns)
        raise TypeError(node)

    def _filter(self, node: Filter, columns: ColumnSet) -> Operator:
        """Drop the touched rows that fail the filter both before and after their change.

        With `where paid`, an update to an order that stays unpaid touches nothing. A condition is left out when testing
        it would need a read of old rows, since too many touched rows cost only time.
        """
        is_read = isinstance(node.child, Scan) and not columns <= set(node.child.key)
        on = [one for one in node.on if is_read or one.test.columns <= columns]
        return filtered(self.touched(node.child, columns | tested(on)), on)

    def _inner(self, node: InnerJoin, columns: ColumnSet) -> Operator:
        """Join each changed input's touched rows to the others, and unite the results.

        A changed row of the join has a first input whose row is touched, so the inputs before that one need only their
        new rows.
        """
        order = sorted(node.children, key=lambda child: not child.columns & columns)
        terms = (
            self._term(node, child, order[at + 1 :], columns) for at, child in enumerate(order) if self.reach(child)
        )
        return union(terms, columns)

    def _term(self, node: InnerJoin, start: Operator, later: list[Operator], columns: ColumnSet) -> Operator:
        near = equals(node.on, start.columns)
        values = {column: _cheaper(column, near.get(column)) for column in columns}
        reads = columns_of(values.values())
        children = connecting(node, start, [child for child in node.children if child.columns & reads])
        on = links(node.on, children)
        sides = []
        for child in children:
            needed = (reads | tested(on)) & child.columns
            states = [self.touched(child, needed)] if child is start or (child in later and self.reach(child)) else []
            sides.append(union(states if child is start else [possible(child, needed), *states], needed))
        # An input that only leads to the next one becomes a semi join, which repeats no row.
        while len(sides) > 1 and not children[0].columns & reads:
            own = tuple(one for one in on if one.test.columns & children[0].columns)
            if not tested(own) <= children[0].columns | children[1].columns:
                break
            on = tuple(one for one in on if one not in own)
            children, sides = children[1:], [Join(sides[1], sides[0], own, "semi"), *sides[2:]]
        return Projection(InnerJoin(tuple(sides), on) if len(sides) > 1 else sides[0], values)

    def _preserved(self, node: Matching, columns: ColumnSet) -> Operator:
        """The left's touched rows, and those that match a touched row of the right."""
        terms = [self.touched(node.left, columns)] if self.reach(node.left) else []
        if self.reach(node.right):
            across = equals(node.on, node.right.columns)
            if all(column in across and not across[column].is_derived for column in columns):
                values = {column: across[column] for column in columns}
                terms.append(Projection(self.touched(node.right, columns_of(values.values())), values))
            else:
                terms.append(self.matches(node, possible(node.left, columns | self.matched_by(node))))
        return union(terms, columns)

    def matched_by(self, node: Matching) -> ColumnSet:
        """The left's columns by which its rows are matched with the right's."""
        hints = node.hints if isinstance(node, Lookup) else ()
        return tested(links(node.on + hints, node.inputs)) & node.left.columns

    def matches(self, node: Matching, left: Operator) -> Operator:
        """The rows of `left` that a change to the node's right may concern."""
        on = links(node.on + (node.hints if isinstance(node, Lookup) else ()), node.inputs)
        if isinstance(node, Lookup) and not node.on and not node.steps and not node.value.doubt and not on:
            results = frozenset(node.results)
            return Join(left, self._compared(node.right, results, results), (), "semi")
        return Join(left, self.touched(node.right, tested(on) & node.right.columns), on, "semi")

    def _padding(self, node: Join, columns: ColumnSet) -> Operator:
        """What a left join's changes touch: as for an inner join, and each left row that may have gained or lost its
        padding.
        """
        matched = self._inner(InnerJoin(node.inputs, node.on), columns)
        own = columns & node.left.columns
        unmatched = Projection(self._preserved(node, own), {column: ref(column) for column in own})
        return union([matched, padded(unmatched, columns)], columns)

    def _window(self, node: Window, columns: ColumnSet) -> Operator:
        """What a window's changes touch: every row of a partition in which one row has changed."""
        partition = frozenset(node.partition)
        if columns <= partition:
            return self.touched(node.child, columns)
        if node.ties:
            raise Refused(node.ties)
        if not columns <= node.child.columns:
            return self._both_states(node, partition, columns)
        anchor = steady_keys(partition)
        others = among(possible(node.child, columns | anchor), self.touched(node.child, anchor), anchor)
        return union([self.touched(node.child, columns), others], columns)

    def _both_states(self, node: Operator, anchor: ColumnSet, columns: ColumnSet) -> Operator:
        """Values that depend on other rows: compute them as they were and as they are, where the anchor is touched."""
        if node.doubt:
            raise Refused(node.doubt)
        anchor = steady_keys(anchor)
        return among(union([node, self.old(node)], columns | anchor), self.touched(node, anchor), anchor)

    def _compared(self, node: Operator, shared: ColumnSet, columns: ColumnSet) -> Operator:
        """The exact difference in the `shared` columns, for a node with few rows."""
        if node.doubt:
            raise Refused(node.doubt)
        if any(column.doubt or not (column.type.is_key or column.type == DOUBLE) for column in shared):
            return union([node, self.old(node)], columns)
        states = (node, self.old(node))
        return union([SetOperation(order, shared, "except all") for order in (states, states[::-1])], columns)


def steady_keys(columns: ColumnSet) -> ColumnSet:
    """Those of the columns that can serve as keys: their type allows it, and every run gives them the same values."""
    return frozenset(column for column in columns if column.type.is_key and not column.doubt)


def _cheaper(column: PlanColumn, equal: Expr | None) -> Expr:
    return equal if equal and (column.is_derived or not equal.is_derived) else ref(column)
