"""One build's way from the changes to a batch."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import cached_property

from firn.core.sql import identifier
from firn.planner.contract import Batch, Runtime, key_columns
from firn.planner.estimates import Rehearsal
from firn.planner.expressions import Column, ColumnSet, ref
from firn.planner.linear import logged_keys, over_written
from firn.planner.operators import Aggregate, Node, Project, Scan, Where, among
from firn.planner.render import Read, Renderer
from firn.planner.restrict import Restrictor
from firn.planner.slices import Slices
from firn.planner.sums import Keeper
from firn.planner.touched import Changes


@dataclass(frozen=True)
class Query:
    root: Node
    outputs: tuple[Column, ...]
    names: tuple[str, ...]

    @cached_property
    def reads(self) -> list[Read]:
        """Those of the plain SELECT."""
        renderer = Renderer(Rehearsal())
        renderer.rows(self.root, frozenset(self.outputs))
        return renderer.reads

    @cached_property
    def used(self) -> ColumnSet:
        """The inputs' columns in which a change counts. Kept groups are stored whole, whatever is read of them."""
        renderer = Renderer(Rehearsal())
        for node in self.root.walk():
            if isinstance(node, Aggregate) and node.is_kept:
                renderer.rows(node, node.columns)
        return frozenset(column for read in (*self.reads, *renderer.reads) for column in read.columns)

    def linear(self, changed: Set[str]) -> "Linear | None":
        scans = [scan for scan in self.root.scans if scan.table in changed]
        found = over_written(self.root, scans[0]) if len(scans) == 1 and scans[0].key else None
        if found is None or not set(found[1]) <= set(self.outputs):
            return None
        return Linear(scans[0], found[0], tuple(self.outputs.index(column) for column in found[1]))


@dataclass(frozen=True)
class Linear:
    scan: Scan
    rows: Node
    slices: Slices


class Following:
    def __init__(self, query: Query, runtime: Runtime, changed: Set[str], small: int) -> None:
        self.query, self.changes = query, Changes(changed)
        self.renderer = Renderer(runtime, query.used)
        self.restrictor = Restrictor(self.renderer, small)

    def by_log(self, linear: Linear) -> Batch:
        scan = linear.scan
        self.renderer.used = self.query.used | scan.columns
        touched = self._distinct(logged_keys(scan, scan.key), scan.key)
        rows = self._rows(self.restrictor.restrict(linear.rows))
        is_row_for_row = all(isinstance(node, Project | Scan) for node in linear.rows.walk())
        return Batch(self._names(linear.slices), touched, rows, copied_from=scan.table, is_row_for_row=is_row_for_row)

    def by_slices(self, slices: Slices, *, is_dense: bool = False) -> Batch | None:
        keeper = Keeper(self.changes, self.restrictor)
        root = keeper.update(self.query.root)
        is_first = any(old is None for _, old in keeper.states.values())
        if not slices or ((is_first or is_dense) and not root.scans):
            return Batch((), "(select 1 as _key_0)", self._rows(root))
        columns = [self.query.outputs[at] for at in slices]
        touched = self.restrictor.restrict(self.changes.touched(root, frozenset(columns)))
        if not root.scans and not touched.scans:
            # Only stored groups are read, so no job is spent on finding the keys first.
            return Batch(
                self._names(slices), self._distinct(touched, columns), self._rows(among(root, touched, columns))
            )
        values = tuple(map(ref, columns))
        keys = self.restrictor.keys(touched, values)
        if not keys.size and not keeper.states:
            return None
        return Batch(
            self._names(slices), keys.sql, self._rows(self.restrictor.restrict(root, Where(values, keys))), keys
        )

    def unrestricted(self) -> str:
        """All the rows, written as a plan writes them."""
        return self._rows(self.query.root)

    def _names(self, slices: Slices) -> tuple[str, ...]:
        return tuple(self.query.names[at] for at in slices)

    def _distinct(self, node: Node, columns: Sequence[Column]) -> str:
        items = list(zip(map(ref, columns), key_columns(len(columns)), strict=True))
        return f"({self.renderer.select(node, items, 'distinct ')})"

    def _rows(self, node: Node) -> str:
        self.restrictor.checked_size(node)
        items = list(zip(map(ref, self.query.outputs), map(identifier, self.query.names), strict=True))
        return f"({self.renderer.select(node, items)})"
