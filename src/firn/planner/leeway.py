"""Where two right answers to one SELECT may differ: in float sums, and where rows tie. An audit overlooks that."""

from collections.abc import Mapping
from dataclasses import dataclass

from firn.core.sql import Columns
from firn.core.types import BIGINT
from firn.planner import limits
from firn.planner.contract import Relation, Restriction, key_columns
from firn.planner.datatypes import named
from firn.planner.limits import Exhausted, Refused
from firn.planner.reading.queries import read
from firn.planner.rules.estimates import Rehearsal
from firn.planner.rules.pruning import pruned
from firn.planner.rules.slices import candidates
from firn.planner.rules.touched import ChangedInputs
from firn.planner.trees.expressions import ColumnSet, Condition, Expr, PlanColumn, formula, ref, scratch
from firn.planner.trees.operators import Aggregate, AggregateCall, Filter, Limit, Operator, Window, extend, union
from firn.planner.trees.render import Renderer


@dataclass(frozen=True)
class Leeway:
    """What an audit must overlook in a SELECT's result. Columns go by their position in the output."""

    rounded: frozenset[int] = frozenset()
    """Float sums, whose last digits depend on the order of their rows."""
    open: frozenset[int] = frozenset()
    """Those that may have any of several values, such as `first(x)` or a rounded float sum."""
    tied_slices: tuple[int, ...] = ()
    tied: str | None = None
    """Rows with the columns _key_0 and so on: the values of `tied_slices` where rows tie in a window."""
    has_open_rows: bool = False
    """Whether it is open which rows there are, in a way that the fields above do not describe."""


def leeway_of(sql: str, relations: Mapping[str, Relation], output: Columns, rows: Mapping[str, str]) -> Leeway:
    """Find the leeway of a SELECT, whose inputs have these `rows`.

    Of SQL that the planner cannot read, it is only known that its floats may be sums.
    """
    try:
        with limits.bounded():
            return _leeway_of(sql, relations, output, rows)
    except (Refused, Exhausted, RecursionError):
        return Leeway(rounded=frozenset(at for at, (_, type) in enumerate(output) if named(type).is_floating))


def _leeway_of(sql: str, relations: Mapping[str, Relation], output: Columns, rows: Mapping[str, str]) -> Leeway:
    root, outputs = _read(sql, relations, has_ties=True)
    if len(outputs) != len(output):
        raise Refused("the SELECT no longer has the columns of its table.")
    ties = _Ties()
    if ties.reach(root):
        for slices in [*candidates(root, outputs, [named(type) for _, type in output], ()), ()]:
            try:
                touched = ties.touched(root, frozenset(outputs[at] for at in slices))
            except Refused:
                continue
            items = [(ref(outputs[at]), name) for at, name in zip(slices, key_columns(len(slices)), strict=True)]
            tied = f"({Renderer(_WholeTables(rows)).select(touched, items)})"
            return _apart_from_ties(*_read(sql, relations, has_ties=False), slices, tied)
    return _apart_from_ties(root, outputs)


def _read(sql: str, relations: Mapping[str, Relation], *, has_ties: bool) -> tuple[Operator, list[PlanColumn]]:
    table = read(sql, relations, has_ties=has_ties)
    outputs = [one.column for one in table.fields]
    return pruned(table.node, frozenset(outputs)), outputs


def _apart_from_ties(
    root: Operator, outputs: list[PlanColumn], slices: tuple[int, ...] = (), tied: str | None = None
) -> Leeway:
    rounded = frozenset(at for at, column in enumerate(outputs) if column.is_rounded)
    unsure = frozenset(at for at, column in enumerate(outputs) if column.doubt) - rounded
    if isinstance(root, Limit) and root.ties and not root.child.doubt and not root.clause.doubt:
        # Rows may tie for the last place, but what they are sorted by is the same.
        others = frozenset(at for at, column in enumerate(outputs) if column not in root.order)
        return Leeway(frozenset(), others, slices, tied)
    return Leeway(rounded, frozenset() if root.doubt else unsure, slices, tied, has_open_rows=bool(root.doubt))


class _WholeTables(Rehearsal):
    """A runtime that gives each input's present rows, which is all that a search for ties reads."""

    def __init__(self, rows: Mapping[str, str]) -> None:
        super().__init__()
        self._rows = rows

    def scan(self, table: str, where: Restriction | None = None, *, old: bool = False) -> str:
        return self._rows[table]


class _Ties(ChangedInputs):
    """Takes each partition in which rows tie for a changed one. What that touches is what another run may alter."""

    def __init__(self) -> None:
        super().__init__(frozenset())

    def reach(self, node: Operator) -> bool:
        return any(isinstance(part, Window) and part.tied_by for part in node.walk())

    def old(self, node: Operator) -> Operator:
        return node

    def _window(self, node: Window, columns: ColumnSet) -> Operator:
        if not node.tied_by:
            return super()._window(node, columns)
        if not columns <= set(node.partition):
            raise Refused(node.ties)
        below = [self.touched(node.child, columns)] if self.reach(node.child) else []
        return union([*(_repeated(node, order) for order in node.tied_by), *below], columns)


def _repeated(node: Window, order: tuple[Expr, ...]) -> Operator:
    """The partitions in which two rows have the same values to sort by."""
    values, size = {scratch(one.label, one.type): one for one in order}, scratch("rows", BIGINT)
    groups = Aggregate(
        extend(node.child, values), (*node.partition, *values), {size: AggregateCall(Expr(("count(*)",)), "count")}
    )
    return Filter(groups, (Condition(formula("{} > 1", size)),))
