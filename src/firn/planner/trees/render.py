"""Writes operators as Spark SQL, with only the columns that are needed, and notes each read of a table.

Spark reserves few words: it reads `(select ...) where (active)` as a table named `where`, with a column `active`. So
all rows after `from` or `join` get an alias, and the user's text stands only in parentheses or before an `as`.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from firn.core.sql import identifier
from firn.planner import limits
from firn.planner.contract import UNION_BARRIER, Restriction, Runtime
from firn.planner.trees.expressions import ColumnSet, Condition, Expr, PlanColumn, columns_of, ordered, tested
from firn.planner.trees.operators import (
    Aggregate,
    Explode,
    Filter,
    GivenRows,
    InnerJoin,
    Join,
    KeyFilter,
    Limit,
    Lookup,
    Operator,
    Projection,
    Scan,
    SetOperation,
    StoredAggregate,
    Window,
    Within,
    filtered,
)

_JOINS = {"left": "left join", "semi": "left semi join", "anti": "left anti join"}


@dataclass(frozen=True)
class TableRead:
    """One read of a table in a plan's SQL, with the columns that are `wanted` of it."""

    scan: Scan
    wanted: ColumnSet
    columns: ColumnSet
    """Those too that it filters by, or compares."""


class Renderer:
    """Writes operators as SQL over the rows that a runtime gives."""

    def __init__(self, runtime: Runtime, used: ColumnSet = frozenset()) -> None:
        """`used` are the inputs' columns that the whole SELECT reads."""
        self.runtime, self.used = runtime, used
        self.reads: list[TableRead] = []

    def select(self, node: Operator, items: Sequence[tuple[Expr, str]], prefix: str = "") -> str:
        """A SELECT of these values, each with its name, from an operator's rows."""
        listed = ", ".join(f"{value.sql} as {name}" for value, name in items) or "1 as _one"
        return f"select {prefix}{listed} from {self._source(node, columns_of(value for value, _ in items))}"

    def rows(self, node: Operator, wanted: ColumnSet) -> str:
        """Rows with at least those of the wanted columns that the node has."""
        wanted &= node.columns
        limits.spend(1 + len(wanted))
        match node:
            case Scan():
                return _select(wanted, self._scan(node, wanted), _quoted(node.names, wanted))
            case GivenRows():
                return _select(wanted, node.sql, _quoted(node.names, wanted))
            case StoredAggregate():
                return self.rows(node.new, wanted)
            case Projection():
                is_copy = wanted and all(node.values[column].bare is column for column in wanted)
                return self.rows(node.child, wanted) if is_copy else self._exactly(node, wanted)
            case Filter() | InnerJoin() | Join():
                return self._exactly(node, wanted)
            case Within():
                rows = self.rows(node.child, wanted | node.where.columns)
                return self.runtime.within(rows, _restriction(node.where, {}))
            case Lookup():
                return self._lookup(node, wanted)
            case Aggregate():
                return self._aggregate(node, wanted)
            case Window():
                calls = {column: call for column, call in node.calls.items() if column in wanted}
                source = self._source(node.child, wanted | columns_of(calls.values()))
                return _select(wanted, source, {column: call.sql for column, call in calls.items()})
            case Explode():
                view = f"lateral view {'outer ' * node.is_outer}{node.call.sql} exploded as {_names(node.results)}"
                return _select(wanted, f"{self._table(node.child, wanted | node.call.columns)} {view}")
            case Limit():
                return _select(wanted, f"{self._table(node.child, wanted | node.clause.columns)} {node.clause.sql}")
            case SetOperation():
                wanted = wanted if node.operator == "union all" else node.shared
                branches = (self._exactly(branch, wanted)[1:-1] for branch in node.children)
                return f"({f' {node.operator} '.join(branches)})"
        raise TypeError(node)

    def _exactly(self, node: Operator, wanted: ColumnSet) -> str:
        """With only the wanted columns, and always in the same order."""
        if isinstance(node, Projection):
            values = {one: node.values[one].sql for one in wanted if node.values[one].bare is not one}
            return _select(wanted, self._source(node.child, node.sources(wanted)), values)
        return _select(wanted, self._source(node, wanted))

    def _source(self, node: Operator, wanted: ColumnSet) -> str:
        """What follows `from`. Spark takes time over each level of nesting, so joins and filters get none."""
        if isinstance(node, Filter):
            return f"{self._joined(node.child, wanted | tested(node.on))} where {_all(node.on)}"
        return self._joined(node, wanted)

    def _joined(self, node: Operator, wanted: ColumnSet) -> str:
        if isinstance(node, Join):
            needed = wanted | tested(node.on)
            left = self._joined(node.left, needed)
            return f"{left} {_JOINS[node.kind]} {self._table(node.right, needed)} on {_all(node.on)}"
        return self._inner(node, wanted) if isinstance(node, InnerJoin) else self._table(node, wanted)

    def _table(self, node: Operator, wanted: ColumnSet) -> str:
        return f"{self.rows(node, wanted)} as _rows"

    def _scan(self, node: Scan, wanted: ColumnSet) -> str:
        compared = self.used & node.columns if node.part in ("touched", "images") else frozenset()
        self.reads.append(TableRead(node, wanted, wanted | (node.where.columns if node.where else compared)))
        own = {name for name, _ in node.relation.columns}
        names = [name for column, name in node.names.items() if column in wanted and name in own]
        # The runtime is always asked for a column, since a SELECT needs one.
        names = names or list(node.relation.key[:1]) or [node.relation.columns[0][0]]
        if node.part in ("touched", "images"):
            read = [name for column, name in node.names.items() if column in self.used or name in names]
            return (self.runtime.touched if node.part == "touched" else self.runtime.images)(node.table, names, read)
        if node.part == "written":
            return str(self.runtime.written(node.table))
        where = _restriction(node.where, _quoted(node.names, node.where.columns)) if node.where else None
        return self.runtime.scan(node.table, where, old=node.part == "old")

    def _inner(self, node: InnerJoin, wanted: ColumnSet) -> str:
        """Each input comes after one that it has a condition with, where there is such an order."""
        needed = wanted | tested(node.on)
        first, *waiting = node.children
        text, known, on = self._table(first, needed), first.columns, list(node.on)
        while waiting:
            linked = (one for one in waiting for c in on if c.sides and c.test.columns <= known | one.columns)
            child = next(linked, waiting[0])
            waiting.remove(child)
            known |= child.columns
            ready = [condition for condition in on if condition.test.columns <= known or not waiting]
            on = [condition for condition in on if condition not in ready]
            rows = self._table(child, needed)
            text += f" join {rows} on {_all(ready)}" if ready else f" cross join {rows}"
        return text

    def _lookup(self, node: Lookup, wanted: ColumnSet) -> str:
        if node.value not in wanted:
            return self.rows(node.left, wanted)
        subquery = filtered(node.right, node.on)
        for step in node.steps:
            subquery = step.over([subquery])
        value = f"{node.prefix.sql}(select {_names(node.results)} from {self.rows(subquery, frozenset(node.results))})"
        source = self._table(node.left, wanted | node.reads)
        return _select(wanted, f"{source} {UNION_BARRIER}" if node.on else source, {node.value: value})

    def _aggregate(self, node: Aggregate, wanted: ColumnSet) -> str:
        calls = {column: call.text for column, call in node.calls.items() if column in wanted}
        rows = self._source(node.child, columns_of(calls.values()) | set(node.keys))
        if not node.keys and not calls:
            return "(select 1 as _one)"
        groups = f" group by {_names(node.keys)}" if node.keys else ""
        return _select(wanted, rows + groups, {column: call.sql for column, call in calls.items()})


def _select(columns: ColumnSet, source: str, values: Mapping[PlanColumn, str] | None = None) -> str:
    items = (f"{values[one]} as {one.name}" if values and one in values else one.name for one in ordered(columns))
    return f"(select {', '.join(items) or '1 as _one'} from {source})"


def _names(columns: Iterable[PlanColumn]) -> str:
    return ", ".join(column.name for column in columns)


def _quoted(names: Mapping[PlanColumn, str], columns: ColumnSet) -> dict[PlanColumn, str]:
    return {column: identifier(names[column]) for column in columns}


def _all(conditions: Sequence[Condition]) -> str:
    return " and ".join(f"({condition.test.sql})" for condition in conditions) or "true"


def _restriction(where: KeyFilter, names: Mapping[PlanColumn, str]) -> Restriction:
    texts = (
        "".join(part if isinstance(part, str) else names.get(part, part.name) for part in value.parts)
        for value in where.values
    )
    return Restriction(tuple(texts), where.keys)
