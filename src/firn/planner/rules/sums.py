"""Keeps the groups of counts, sums and averages from one build to the next, and adds each build's deltas to them.

A group holds its row count and, for each argument, the count of its values and their sum.
"""

import hashlib
import re
from dataclasses import replace

from firn.core.types import BIGINT, DOUBLE, INT, SMALLINT, TINYINT, SqlType
from firn.planner import sizes
from firn.planner.datatypes import UNKNOWN, averaged, digits, summed
from firn.planner.rules.deltas import delta, new_weight
from firn.planner.rules.estimates import Rehearsal, combinations
from firn.planner.rules.restrict import Restrictor
from firn.planner.rules.touched import ChangedInputs
from firn.planner.sql.tokens import spelling_of
from firn.planner.trees.expressions import Condition, Expr, PlanColumn, cast, formula, ref, scratch
from firn.planner.trees.operators import (
    Aggregate,
    AggregateCall,
    Filter,
    GivenRows,
    Operator,
    Projection,
    StoredAggregate,
    Window,
    extend,
    union,
)
from firn.planner.trees.render import Renderer

_ONE = Expr(("1",), INT)


def with_sums(node: Operator, *, everywhere: bool, groups: int | None = None) -> Operator:
    """Marks the aggregates to keep: those that allow it and, unless `everywhere`, seem to have large groups.

    `groups` is how many rows the node last gave, where that is known.
    """
    below = groups if isinstance(node, Projection) else None
    node = node.map(lambda child: with_sums(child, everywhere=everywhere, groups=below))
    if isinstance(node, Aggregate) and _is_additive(node) and (everywhere or _has_large_groups(node, groups)):
        return replace(node, is_kept=True)
    return node


def _has_large_groups(node: Aggregate, groups: int | None) -> bool:
    """Small groups cost less to read again, the touched ones, than to rewrite, all of them."""
    rows = max(scan.relation.rows for scan in node.scans)
    is_summary = any(isinstance(part, Aggregate) and part.is_kept for part in node.child.walk())
    if groups and not is_summary and rows >= sizes.LARGE_GROUP * groups:
        return True
    finest = max((key.distinct for key in node.keys), default=0)
    is_keyed = any(set(scan.key) <= set(node.keys) for scan in node.scans if scan.key)
    return not is_summary and not is_keyed and finest <= max(rows**0.5, rows / 1000) and combinations(node.keys) <= rows


def _is_additive(node: Aggregate) -> bool:
    has_ties = any(isinstance(part, Window) and part.ties for part in node.walk())
    if not node.scans or node.doubt or has_ties or not all(key.type.is_key for key in node.keys):
        return False
    return all(
        call.addend and not call.text.doubt and _is_exact(call.function, call.addend) for call in node.calls.values()
    )


def _is_exact(function: str, addend: Expr) -> bool:
    """Past these sizes, Spark's decimal arithmetic would drop digits from a weighted value or a quotient."""
    if function == "count" or not addend.type.is_exact_number:
        return function == "count"
    precision, scale = digits(addend.type)
    return (scale <= 6 or precision <= 17) and (function == "sum" or (precision <= 22 and scale <= 12))


class SumKeeper:
    """Brings each kept aggregate up to date, once however often the SELECT repeats it."""

    def __init__(self, changes: ChangedInputs, restrictor: Restrictor) -> None:
        self.changes, self.restrictor = changes, restrictor
        self.renderer = restrictor.renderer
        self.states: dict[str, tuple[str, str | None]] = {}

    def update(self, node: Operator) -> Operator:
        """Store the new groups of each kept aggregate in a tree, and give the tree that reads them from there."""
        if not isinstance(node, Aggregate) or not node.is_kept:
            return node.map(self.update)
        state = _KeptGroups(node)
        aggregate = replace(node, child=self.update(node.child), is_kept=False)
        if state.name not in self.states:
            old = self.renderer.runtime.kept(state.name)
            is_current = old is not None and not self.changes.reach(aggregate)
            self.states[state.name] = (old if old and is_current else self._keep(state, aggregate, old)), old
        new, old = self.states[state.name]
        return StoredAggregate(aggregate, state.results(new), state.results(old) if old else None)

    def _keep(self, state: "_KeptGroups", node: Aggregate, old: str | None) -> str:
        weight = new_weight()
        if old is None:
            rows = state.terms(extend(node.child, {weight: cast(_ONE, BIGINT)}), weight)
        else:
            added = state.terms(self.restrictor.restrict(delta(self.changes, node.child, weight)), weight)
            rows = union([state.stored(old), added], added.columns)
        items = [(ref(column), name) for column, name in state.names.items()]
        return self.renderer.runtime.keep(state.name, self.renderer.select(state.totals(rows), items))


class _KeptGroups:
    """The stored columns of one kept aggregate, and the operators that add to them and read results from them."""

    def __init__(self, node: Aggregate) -> None:
        self.node = node
        self.parts: dict[tuple[str, str], tuple[PlanColumn, Expr]] = {}
        self.size = self._part("count", _ONE)
        self.values = {column: self._result(call.function, call.addend or _ONE) for column, call in node.calls.items()}
        columns = [*node.keys, *(column for column, _ in self.parts.values())]
        self.names = {
            column: f"{'group' if column in node.keys else 'total'}_{at}" for at, column in enumerate(columns)
        }
        self.name = self._name()

    def _name(self) -> str:
        """A digest of what the columns mean, whatever numbers this plan gave them."""
        calls = [formula(f"{function}({{}})", value) for (function, _), (_, value) in self.parts.items()]
        values = [*map(ref, self.node.keys), *calls]
        sql = Renderer(Rehearsal()).select(self.node.child, [(value, "value") for value in values])
        numbers: dict[str, int] = {}
        text = [
            numbers.setdefault(one, len(numbers)) if re.fullmatch(r"_c\d+", one) else one for one in spelling_of(sql)
        ]
        return hashlib.sha256(f"{text} {[str(column.type) for column in self.names]}".encode()).hexdigest()[:16]

    def _part(self, function: str, value: Expr) -> PlanColumn:
        type = BIGINT if function == "count" else summed(value.type)
        return self.parts.setdefault((function, value.signature), (scratch(function, type), value))[0]

    def _result(self, function: str, value: Expr) -> Expr:
        count = self._part("count", value)
        if function == "count":
            return ref(count)
        total = self._part("sum", value)
        result = ref(total) if function == "sum" else _average(total, count, value.type)
        return formula("case when {} > 0 then {} end", count, result, type=result.type)

    def terms(self, rows: Operator, weight: PlanColumn) -> Operator:
        values = {key: ref(key) for key in self.node.keys}
        for (function, _), (column, value) in self.parts.items():
            template = "case when {} is not null then {} end" if function == "count" else "{} * {}"
            values[column] = cast(formula(template, value, weight), column.type)
        return Projection(rows, values)

    def totals(self, rows: Operator) -> Operator:
        sums = {scratch("sum", UNKNOWN): column for column, _ in self.parts.values()}
        calls = {total: AggregateCall(formula("sum({})", column), "sum") for total, column in sums.items()}
        values = {column: cast(formula("coalesce({}, 0)", total), column.type) for total, column in sums.items()}
        groups = extend(Aggregate(rows, self.node.keys, calls), values)
        # A group with no rows is gone, but an aggregate of everything always has its one row.
        return Filter(groups, (Condition(formula("{} <> 0", self.size)),)) if self.node.keys else groups

    def stored(self, rows: str) -> Operator:
        """Iceberg has widened the smallest integers."""
        narrow = [key for key in self.node.keys if key.type in (TINYINT, SMALLINT)]
        return extend(GivenRows(rows, self.names), {key: cast(Expr((key,), INT), key.type) for key in narrow})

    def results(self, rows: str) -> Operator:
        return Projection(self.stored(rows), {**{key: ref(key) for key in self.node.keys}, **self.values})


def _average(total: PlanColumn, count: PlanColumn, type: SqlType) -> Expr:
    """By the same steps as Spark's own average, so that it rounds alike."""
    if type.is_integer:
        return formula("cast({} as double) / {}", total, count, type=DOUBLE)
    precision, scale = digits(type)
    if precision + 4 <= 15:
        # Spark averages the unscaled values of short decimals as doubles.
        quotient = formula(f"cast({{}} * {10**scale} as double) / {{}} / {10**scale}", total, count)
    else:
        # Cut off one digit past the result's, so that the only rounding is the cast's.
        quotient = formula(f"({{}} - {{}} % ({{}} * 0.{'0' * (scale + 4)}1)) / {{}}", total, total, count, count)
    return cast(quotient, averaged(type))
