"""Gives exactly an operator's rows for some keys, and reads little else: one rule for each operator.

Keys go down as far as they can. Across a join, the side that has been cut gives its join values to the other.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from firn.planner import limits
from firn.planner.contract import Keys, key_columns
from firn.planner.datatypes import UNKNOWN
from firn.planner.rules.repeats import Repeats
from firn.planner.trees.equalities import JoinLink, equals, pairs
from firn.planner.trees.expressions import (
    ColumnSet,
    Condition,
    Expr,
    PlanColumn,
    columns_of,
    formula,
    has_typed_null,
    ref,
    scratch,
)
from firn.planner.trees.operators import (
    Aggregate,
    Explode,
    Filter,
    GivenRows,
    InnerJoin,
    Join,
    KeyFilter,
    Matching,
    Operator,
    Projection,
    Scan,
    SetOperation,
    Window,
    Within,
    filtered,
)
from firn.planner.trees.render import Renderer


class Restrictor:
    """Pushes keys down a tree towards its scans, and has the runtime compute each new set of keys once."""

    def __init__(self, renderer: Renderer, small: int, repeats: Repeats) -> None:
        """An input of fewer than `small` bytes is not worth a job to find its keys."""
        self.renderer, self.small, self._repeats = renderer, small, repeats
        self._keys: dict[str, Keys] = {}
        self._sizes: dict[str, int] = {}
        """For each set of keys, by its SQL: the operators that compute it."""

    def keys(self, node: Operator, values: Sequence[Expr]) -> Keys:
        """Compute the set of these values in an operator that is restricted already."""
        node, values = self._repeats.without_repeats(node, values)
        if (identity := self._repeats.identity(node, values)) not in self._keys:
            size = self.checked_size(node)
            sql = self.renderer.select(node, list(zip(values, key_columns(len(values)), strict=True)))
            self._keys[identity] = self.renderer.runtime.keys(f"({sql})", len(values))
            self._sizes[self._keys[identity].sql] = size
        return self._keys[identity]

    def checked_size(self, node: Operator) -> int:
        """Count the operators that Spark must analyse for a tree, and refuse too many.

        Spark writes out the query of a set of keys wherever that is used.
        """
        parts = list(node.walk())
        used = [part.where.keys.sql for part in parts if isinstance(part, Scan | Within) and part.where]
        used += [part.sql for part in parts if isinstance(part, GivenRows)]
        size = node.size + sum(self._sizes.get(sql, 0) for sql in used)
        limits.require_at_most(size, limits.MOST_OPERATORS, "operators")
        return size

    def restrict(self, node: Operator, where: KeyFilter | None = None) -> Operator:
        """An operator with exactly the rows that meet `where`, which reads as little else as it can.

        For some orders joined to their customers, the orders are filtered first, and their customer ids then filter the
        customers. Without `where` it gives all the rows, and only passes join values on from the changes inside.
        """
        match node:
            case _ if where and not where.columns:
                return Within(self.restrict(node), where)
            case InnerJoin():
                return self._inner(node, where)
            case Matching():
                return self._matching(node, where)
            case _ if where is None:
                return node.map(self.restrict)
            case Scan() if node.part in ("new", "old"):
                return replace(node, where=where)
            case Projection():
                values = tuple(value.substitute(node.values) for value in where.values)
                return node.over([self.restrict(node.child, KeyFilter(values, where.keys))])
            case Filter(child=Scan()):
                return node.over([self.restrict(node.child, _guarded(where, node.on))])
            case Filter():
                return self._beneath(node, where, node.columns)
            case SetOperation():
                return self._beneath(node, where, _alike_in_branches(node, where))
            case Aggregate() if node.keys:
                return self._beneath(node, where, frozenset(node.keys))
            case Explode():
                return self._beneath(node, where, node.child.columns)
            case Window():
                return self._window(node, where)
        return Within(node.map(self.restrict), where)

    def _beneath(self, node: Operator, where: KeyFilter, passing: ColumnSet) -> Operator:
        """For an operator that treats the rows of each value of the `passing` columns apart."""
        part = self._part(where, node, lambda value: value if value.columns <= passing else None)
        return _finished(node.map(lambda child: self.restrict(child, part)), where, part)

    def _window(self, node: Window, where: KeyFilter) -> Operator:
        """Restrict a window. Other keys than its partition's are widened to whole partitions."""
        partition = frozenset(column for column in node.partition if not column.type.is_floating and not column.doubt)
        if where.columns <= partition or not partition or self._is_small(node):
            return self._beneath(node, where, partition)
        part = self._part(where, node, lambda value: value if value.columns <= node.child.columns else None)
        if part is None or part.columns <= partition:
            return _finished(node.over([self.restrict(node.child, part)]), where, None)
        values = tuple(ref(column) for column in node.partition if column in partition)
        whole = KeyFilter(values, self.keys(_source(self.restrict(node.child, part), partition), values))
        return Within(node.over([self.restrict(node.child, whole)]), where)

    def _matching(self, node: Matching, where: KeyFilter | None) -> Operator:
        links = pairs(node.on, node.left.columns, node.right.columns)
        part = where and self._part(where, node, lambda value: _on_the_left(node, links, value))
        if part is None and isinstance(node, Join) and node.kind == "semi" and is_cut(node.right):
            return _finished(self._led_by_right(node), where, None)
        left = self.restrict(node.left, part)
        across = part and _moved(part, node.on, node.right)
        if not across and links and is_cut(left) and not is_cut(node.right) and not self._is_small(node.right):
            across = self._join_values(left, links)
        return _finished(node.over([left, self.restrict(node.right, across)]), where, part)

    def _led_by_right(self, node: Join) -> Operator:
        right = self.restrict(node.right)
        links = pairs(node.on, node.right.columns, node.left.columns)
        if not links or is_cut(node.left) or self._is_small(node.left):
            return node.over([self.restrict(node.left), right])
        left = self.restrict(node.left, self._join_values(right, links, is_exact=True))
        is_done = len(links) == len(node.on) and all(link.here.type == link.there.type for link in links)
        return left if is_done else node.over([left, right])

    def _inner(self, node: InnerJoin, where: KeyFilter | None) -> Operator:
        part = where and self._best_part(node, where)
        done: dict[Operator, Operator] = {}
        sources: dict[Operator, Operator] = {}
        """For each input that has been cut, where its join values come from."""

        def spread(known: KeyFilter) -> None:
            for child in node.children:
                if child not in done and (moved := _moved(known, node.on, child)):
                    done[child] = sources[child] = self.restrict(child, moved)

        if part:
            spread(part)
        for child in node.children:
            if child not in done and is_cut(child):
                done[child] = sources[child] = self.restrict(child)
        while step := _next_step(node, sources):
            source, child, links = step
            if self._is_small(child):
                done[child] = self.restrict(child)
                sources[child] = Join(done[child], source, tuple(link.condition for link in links), "semi")
            else:
                values = self._join_values(source, links)
                done[child] = sources[child] = self.restrict(child, values)
                spread(values)
        return _finished(node.map(lambda child: done.get(child) or self.restrict(child)), where, part)

    def _best_part(self, node: InnerJoin, where: KeyFilter) -> KeyFilter | None:
        """As much of the keys as one input holds, in that input's columns."""

        def held(child: Operator) -> Callable[[Expr], Expr | None]:
            same = _same_values(node.on, child)
            return lambda value: value.substitute(same) if value.columns <= same.keys() else None

        def selectivity(move: Callable[[Expr], Expr | None]) -> tuple[bool, float]:
            moved = [move(value) for value in where.values]
            return all(moved), sum(value.distinct for value in moved if value and value.columns)

        return self._part(where, node, max(map(held, node.children), key=selectivity))

    def _part(self, where: KeyFilter, node: Operator, move: Callable[[Expr], Expr | None]) -> KeyFilter | None:
        """The keys in those of their columns that can move down."""
        moved = [move(value) for value in where.values]
        if all(moved):
            return KeyFilter(tuple(filter(None, moved)), where.keys)
        kept = {at: value for at, value in enumerate(moved) if value and value.columns}
        if not kept or self._is_small(node):
            return None
        names = key_columns(len(moved))
        columns = {replace(scratch("", UNKNOWN), name=names[at]): names[at] for at in kept}
        return KeyFilter(tuple(kept.values()), self.keys(GivenRows(where.keys.sql, columns), [*map(ref, columns)]))

    def _join_values(self, node: Operator, links: Sequence[JoinLink], *, is_exact: bool = False) -> KeyFilter:
        values = [link.passed for link in links]
        present = [
            Condition(formula("{} is not null", link.passed)) for link in links if not link.condition.is_null_safe
        ]
        source = node if is_exact else _source(node, columns_of(values))
        return KeyFilter(tuple(link.there for link in links), self.keys(filtered(source, present), values))

    def _is_small(self, node: Operator) -> bool:
        scans = [scan for scan in node.scans if scan.part in ("new", "old")]
        return not scans or max(scan.relation.bytes for scan in scans) < self.small


def is_cut(node: Operator) -> bool:
    """Whether an operator's rows are bounded by the changes, or by keys."""
    match node:
        case Scan():
            return node.where is not None or node.part not in ("new", "old")
        case Within() if node.where.columns or not node.scans:
            return True
        case InnerJoin() | Join(kind="semi"):
            return any(map(is_cut, node.inputs))
        case Matching():
            return is_cut(node.left)
        case SetOperation(operator="except all") if not node.scans:
            return True
    return bool(node.inputs) and all(map(is_cut, node.inputs))


def _alike_in_branches(node: SetOperation, where: KeyFilter) -> ColumnSet:
    """The columns through which keys may pass into the branches of a set operation.

    The branch for a full join's unmatched rows may hold a null with no type. A function of that would fail, as
    `filter(tags, ...)` does, or give another value, as `string(coalesce(price, 1))` gives '1' for '1.0'.
    """
    computed_from = columns_of(value for value in where.values if not value.bare)
    return node.columns - {column for column in computed_from if not has_typed_null(column)}


def _finished(node: Operator, where: KeyFilter | None, part: KeyFilter | None) -> Operator:
    """Filter by all the keys above an operator, if only a part of them could be pushed into it."""
    return node if where is None or (part and part.keys is where.keys) else Within(node, where)


def _guarded(where: KeyFilter, on: Sequence[Condition]) -> KeyFilter:
    """Compute a key only for the rows that pass a filter, since it may fail on the others."""
    template = f"case when {' and '.join('{}' for _ in on)} then {{}} end"
    tests = [condition.test for condition in on]
    values = (one if one.bare else formula(template, *tests, one, type=one.type) for one in where.values)
    return KeyFilter(tuple(values), where.keys)


def _same_values(on: Sequence[Condition], node: Operator) -> Mapping[PlanColumn, Expr]:
    same_type = [one for one in on if one.sides and one.sides[0].type == one.sides[1].type]
    return equals(same_type, node.columns)


def _moved(where: KeyFilter, on: Sequence[Condition], node: Operator) -> KeyFilter | None:
    """The same keys, on the columns of the node that equal theirs."""
    same = _same_values(on, node)
    if not where.columns or not where.columns <= same.keys():
        return None
    return KeyFilter(tuple(value.substitute(same) for value in where.values), where.keys)


def _on_the_left(node: Matching, links: Sequence[JoinLink], value: Expr) -> Expr | None:
    """The value in the left's columns. The first non-null of two joined columns is always the left one."""
    if value.columns <= node.left.columns:
        return value
    for link in links:
        for one, other in ((link.here, link.there), (link.there, link.here)):
            spellings = [formula(f"{name}({{}}, {{}})", one, other) for name in ("coalesce", "nvl", "ifnull")]
            spellings.append(formula("case when {} is not null then {} else {} end", one, one, other))
            if one.type == other.type and value.signature in {spelling.signature for spelling in spellings}:
                return link.here
    return None


def _next_step(node: InnerJoin, sources: dict[Operator, Operator]) -> tuple[Operator, Operator, list[JoinLink]] | None:
    """The most selective way from an input that has been cut to one that has not."""
    steps = [
        (source, child, links)
        for known, source in sources.items()
        for child in node.children
        if child not in sources and (links := pairs(node.on, known.columns, child.columns))
    ]
    return max(steps, key=lambda step: max(link.there.distinct for link in step[2]), default=None)


def _source(node: Operator, columns: ColumnSet) -> Operator:
    """The least part of a cut node that is still cut and has all its values of these columns."""
    match node:
        case Projection() if all(node.values[column].bare is column for column in columns):
            holders = [node.child]
        case InnerJoin() | Window():
            holders = list(node.inputs)
        case Matching():
            holders = [node.left]
        case _:
            holders = []
    return next((_source(one, columns) for one in holders if columns <= one.columns and is_cut(one)), node)
