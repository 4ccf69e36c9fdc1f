"""A SELECT as a tree of operators. The rules turn such trees into others, and only `render` makes SQL of them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from firn.planner import limits
from firn.planner.contract import Keys, Relation
from firn.planner.expressions import (
    Column,
    ColumnSet,
    Condition,
    Expr,
    columns_of,
    doubt_of,
    equality,
    ordered,
    ref,
    scratch,
    tested,
)


@dataclass(frozen=True)
class Where:
    """Holds for the rows whose `values` are one of the tuples."""

    values: tuple[Expr, ...]
    keys: Keys

    @property
    def columns(self) -> ColumnSet:
        return columns_of(self.values)


@dataclass(frozen=True, eq=False)
class Node:
    def __post_init__(self) -> None:
        limits.spend(1 + len(self.columns))
        limits.require_at_most(self.size, limits.MOST_OPERATORS, "operators")

    @property
    def inputs(self) -> tuple["Node", ...]:
        return ()

    def over(self, inputs: Sequence["Node"]) -> "Node":
        """The same operator over other inputs."""
        return self

    def gives(self) -> Iterable[Column]:
        return (column for node in self.inputs for column in node.columns)

    def decides_by(self) -> Iterable[Column]:
        """The columns that say which rows it gives, or which rows it takes together."""
        return ()

    def computes(self) -> Iterable[Expr]:
        return ()

    @cached_property
    def size(self) -> int:
        """How many operators its SQL has. An input that stands in two places counts twice."""
        return 1 + sum(node.size for node in self.inputs)

    @cached_property
    def columns(self) -> ColumnSet:
        return frozenset(self.gives())

    @cached_property
    def reads(self) -> ColumnSet:
        """The columns in the operator's own expressions."""
        return columns_of(self.computes()) | frozenset(self.decides_by())

    @cached_property
    def doubt(self) -> str:
        """Why two runs over the same tables may give different rows, if they may."""
        return doubt_of(self.decides_by()) or next((node.doubt for node in self.inputs if node.doubt), "")

    @cached_property
    def scans(self) -> tuple["Scan", ...]:
        return (self,) if isinstance(self, Scan) else tuple(scan for node in self.inputs for scan in node.scans)

    def walk(self) -> Iterator["Node"]:
        limits.spend(1)
        yield self
        for node in self.inputs:
            yield from node.walk()

    def map(self, change: Callable[["Node"], "Node"]) -> "Node":
        return self.over([change(node) for node in self.inputs])


@dataclass(frozen=True, eq=False)
class Unary(Node):
    child: Node

    @property
    def inputs(self) -> tuple[Node, ...]:
        return (self.child,)

    def over(self, inputs: Sequence[Node]) -> Node:
        return replace(self, child=inputs[0])


@dataclass(frozen=True, eq=False)
class Nary(Node):
    children: tuple[Node, ...]

    @property
    def inputs(self) -> tuple[Node, ...]:
        return self.children

    def over(self, inputs: Sequence[Node]) -> Node:
        return replace(self, children=tuple(inputs))


@dataclass(frozen=True, eq=False)
class Scan(Node):
    table: str
    relation: Relation
    names: Mapping[Column, str]
    part: Literal["new", "old", "touched", "images", "written"] = "new"
    """Which of the runtime's views of the table it reads."""
    where: Where | None = None

    def gives(self) -> Iterable[Column]:
        return self.names

    @cached_property
    def key(self) -> tuple[Column, ...]:
        by_name = {name.lower(): column for column, name in self.names.items()}
        return tuple(by_name[name.lower()] for name in self.relation.key)


@dataclass(frozen=True, eq=False)
class Given(Node):
    """Rows that no input changes, or that are stored already."""

    sql: str
    names: Mapping[Column, str]

    def gives(self) -> Iterable[Column]:
        return self.names


@dataclass(frozen=True, eq=False)
class Project(Unary):
    values: Mapping[Column, Expr]

    def gives(self) -> Iterable[Column]:
        return self.values

    def computes(self) -> Iterable[Expr]:
        return self.values.values()

    def sources(self, columns: Iterable[Column]) -> ColumnSet:
        return columns_of(self.values[column] for column in columns)


@dataclass(frozen=True, eq=False)
class Filter(Unary):
    on: tuple[Condition, ...]

    def decides_by(self) -> Iterable[Column]:
        return tested(self.on)


@dataclass(frozen=True, eq=False)
class Within(Unary):
    where: Where


@dataclass(frozen=True, eq=False)
class Inner(Nary):
    on: tuple[Condition, ...]

    def decides_by(self) -> Iterable[Column]:
        return tested(self.on)


@dataclass(frozen=True, eq=False)
class Matching(Node):
    """What it gives for a row of `left` depends only on the rows of `right` that meet `on` with it."""

    left: Node
    right: Node
    on: tuple[Condition, ...]

    @property
    def inputs(self) -> tuple[Node, ...]:
        return self.left, self.right

    def over(self, inputs: Sequence[Node]) -> Node:
        return replace(self, left=inputs[0], right=inputs[1])


@dataclass(frozen=True, eq=False)
class Join(Matching):
    kind: Literal["left", "semi", "anti"]

    def gives(self) -> Iterable[Column]:
        return super().gives() if self.kind == "left" else self.left.columns

    def decides_by(self) -> Iterable[Column]:
        return tested(self.on)


@dataclass(frozen=True, eq=False)
class Lookup(Matching):
    """A subquery as a value: `prefix (select results from steps(right where on))`."""

    steps: tuple[Unary, ...]
    """The operators above the correlation, lowest first."""
    results: tuple[Column, ...]
    prefix: Expr
    value: Column
    hints: tuple[Condition, ...] = ()
    """Further conditions without which a row of `right` cannot alter the value."""

    def gives(self) -> Iterable[Column]:
        return (*self.left.columns, self.value)

    def computes(self) -> Iterable[Expr]:
        above = (column for step in self.steps for column in step.reads)
        return (self.prefix, *(one.test for one in self.on), *map(ref, (*self.results, *above)))


@dataclass(frozen=True)
class Call:
    """An aggregate. One that can be added to also has its `addend`, which is null for a row that it leaves out."""

    text: Expr
    function: str
    addend: Expr | None = None


@dataclass(frozen=True, eq=False)
class Aggregate(Unary):
    keys: tuple[Column, ...]
    calls: Mapping[Column, Call]
    is_kept: bool = False
    """Whether its groups are stored, and brought up to date by signed deltas."""

    def gives(self) -> Iterable[Column]:
        return (*self.keys, *self.calls)

    def computes(self) -> Iterable[Expr]:
        return (call.text for call in self.calls.values())

    def decides_by(self) -> Iterable[Column]:
        return self.keys


@dataclass(frozen=True, eq=False)
class Stored(Node):
    """A kept aggregate that is up to date. `old` is None where the last build left nothing."""

    aggregate: Aggregate
    new: Node
    old: Node | None

    def gives(self) -> Iterable[Column]:
        return self.aggregate.columns


@dataclass(frozen=True, eq=False)
class Window(Unary):
    partition: tuple[Column, ...]
    calls: Mapping[Column, Expr]
    label: str
    ties: str = ""
    """Why the rows of a partition must be computed together, if rows that tie may swap their values."""
    tied_by: tuple[tuple[Expr, ...], ...] = ()
    """The `order by` of each call in which rows may tie."""

    def gives(self) -> Iterable[Column]:
        return (*self.child.columns, *self.calls)

    def computes(self) -> Iterable[Expr]:
        return self.calls.values()

    def decides_by(self) -> Iterable[Column]:
        return self.partition


@dataclass(frozen=True, eq=False)
class Explode(Unary):
    call: Expr
    results: tuple[Column, ...]
    is_outer: bool = False

    def gives(self) -> Iterable[Column]:
        return (*self.child.columns, *self.results)

    def decides_by(self) -> Iterable[Column]:
        return self.call.columns


@dataclass(frozen=True, eq=False)
class Limit(Unary):
    clause: Expr
    shown: ColumnSet
    ties: str = ""
    order: tuple[Column, ...] = ()

    def gives(self) -> Iterable[Column]:
        return self.shown

    def computes(self) -> Iterable[Expr]:
        return (self.clause,)

    @cached_property
    def doubt(self) -> str:
        return self.ties or self.clause.doubt or self.child.doubt


@dataclass(frozen=True, eq=False)
class SetOperation(Nary):
    """Every branch has the operation's own columns, with its types."""

    shared: ColumnSet
    operator: str = "union all"

    def gives(self) -> Iterable[Column]:
        return self.shared

    def decides_by(self) -> Iterable[Column]:
        return () if self.operator == "union all" else self.shared


def extend(node: Node, values: Mapping[Column, Expr]) -> Node:
    """With more columns. They join the projection beneath where they can, which keeps the SQL shallow."""
    if isinstance(node, Project) and all(
        column in node.values and node.values[column].bare for column in columns_of(values.values())
    ):
        added = {column: value.substitute(node.values) for column, value in values.items()}
        return Project(node.child, {**node.values, **added})
    return Project(node, {**{column: ref(column) for column in node.columns}, **values})


def filtered(node: Node, on: Iterable[Condition]) -> Node:
    conditions = tuple(on)
    return Filter(node, conditions) if conditions else node


def union(branches: Iterable[Node], columns: ColumnSet) -> Node:
    nodes = tuple(branches)
    return nodes[0] if len(nodes) == 1 else SetOperation(nodes, columns)


def among(node: Node, others: Node, columns: Iterable[Column]) -> Node:
    """The rows of `node` that agree in these columns with a row of `others`."""
    copies = {column: scratch(column.label, column.type, column.distinct) for column in ordered(columns)}
    renamed = Project(others, {copy: ref(column) for column, copy in copies.items()})
    on = tuple(equality(ref(column), ref(copy), is_null_safe=True) for column, copy in copies.items())
    return Join(node, renamed, on, "semi")
