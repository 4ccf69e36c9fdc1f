"""Builds the tables that an erasure or a late mask reaches again, from logs that no longer have the values.

Each is built from the SQL and the batches that readers' version was built from. So an erasure neither waits for a
failing test nor lets anything untested through.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from firn.core import bars
from firn.core.errors import Failure
from firn.core.sql import column_list, table_sql
from firn.lake import commits, layouts, states
from firn.lake.lineage import BuiltFrom
from firn.lake.states import BuildState, Position, Version
from firn.lake.tables import IcebergTable
from firn.models.graph import DbtNode
from firn.models.inputs.pinned import Input, TableInput, pin
from firn.models.inputs.query import ModelQuery, read_query, written_out
from firn.models.lakehouse import Lakehouse
from firn.models.recompute import PinnedSelect, recompute
from firn.models.scratch import Scratch
from firn.models.tables import drafts
from firn.planner.sql import text
from firn.privacy import patching
from firn.privacy.reach import Cleaning, Holder, Reach, last_built
from firn.releases import doubts, moves
from firn.releases.discard import discard_drafts
from firn.releases.gate import Evidence


@dataclass(frozen=True)
class Rebuilt:
    """What came of rebuilding."""

    release: int | None
    failed: dict[str, str] = field(default_factory=dict)
    """The stale tables, and those outside the gate, that are as they were. Each has why, and what to do."""


@dataclass(frozen=True)
class Recipe:
    """A SELECT, and how far to read each of its inputs."""

    sql: str
    inputs: Mapping[str, Position | None]


def rebuild(lake: Lakehouse, reach: Reach) -> Rebuilt:
    """Rebuilds every holder, and publishes the managed ones in one release."""
    catalog, managed = lake.catalog, [each.name for each in reach.holders if each.is_managed]
    entry = moves.open_ledger(lake)
    discard_drafts(lake, managed)
    builder = _Builder(lake, reach, catalog.inspect(managed), {*entry.held, *entry.holds})
    catalog.use_drafts()
    offers, failed = {}, {}
    for holder in bars.over("Rebuilding tables", reach.holders):
        name = holder.name
        if holder.cleaning not in (Cleaning.RECOMPUTE, Cleaning.EDIT) or not catalog.table(name).main.snapshot:
            continue
        try:
            builder.build(holder)
        except Failure as failure:
            if holder.is_managed and not holder.is_stale:
                raise
            fix = f"`firn remove {name}` drops it" if holder.is_stale else "Build it with `firn run`"
            failed[name] = f"cannot be built again ({str(failure).rstrip('.')}). {fix}"
            continue
        if holder.is_managed:
            # A commit's manifests still list the files that it removed. The next commit's do not.
            state = catalog.table(name).draft.state or BuildState()
            commits.nothing(catalog, name, {states.PROPERTY: state.to_json()})
            offers[name] = catalog.table(name).draft
        lake.say(f"Rebuilt {name}")

    entry = moves.open_ledger(lake)
    for name, hold in moves.judge(lake, offers, Evidence()).held.items():
        raise Failure(f"{name} cannot be published: {hold.reason}. Run `dbt build`, then erase again.")
    made = [moves.move_to(builder.before[name], head) for name, head in offers.items()]
    return Rebuilt(moves.record(lake, entry, "erase", made).last_release if made else None, failed)


@dataclass(frozen=True)
class _Builder:
    lake: Lakehouse
    reach: Reach
    before: Mapping[str, IcebergTable]
    """The managed holders as they were."""
    held: set[str]

    def build(self, holder: Holder) -> None:
        if not holder.is_managed:
            self._overwrite(holder)
        elif holder.cleaning is Cleaning.EDIT:
            # Its rows are right by now, but its files may still hold the deleted ones.
            table = self.before[holder.name]
            drafts.copy(self.lake.catalog, holder.node, table.rows_at(table.main), BuildState())
        else:
            self._recompute(holder)

    def _overwrite(self, holder: Holder) -> None:
        """A table outside the gate has no draft."""
        lake, table = self.lake, table_sql(holder.name)
        record = BuiltFrom.of(lake.catalog.properties(holder.name))
        columns = column_list(name for name, _ in lake.connection.columns_of(f"select * from {table}"))
        with Scratch(lake.connection) as scratch:
            rows = table
            if holder.cleaning is Cleaning.RECOMPUTE and record and record.sql:
                query = read_query(lake, holder.node, record.sql)
                logs = [name for name in query.tables if name in lake.graph.feeds]
                if doubts.open_doubts(lake, logs) or self.held.intersection(logs):
                    raise Failure("it reads a feed that is in doubt or paused")
                rows = f"(\n{PinnedSelect(query, self._pinned(query, {})).whole(lake, scratch)}\n)"
            lake.catalog.commit(holder.name, f"insert into {table} replace where true select {columns} from {rows}")

    def _recompute(self, holder: Holder) -> None:
        lake, node, table = self.lake, holder.node, self.before[holder.name]
        state = last_built(table).state or BuildState()
        recipe = self._recipe(node, state, is_behind=holder.is_stale or holder.name in self.held)
        if recipe is None and holder.is_stale:
            raise Failure("what it was built from is gone")
        if recipe is None:
            lake.say(f"{node.table} is empty until its next release: what it was built from cannot be made again.")
            rows = f"(select * from {table.rows_at(table.main)} where false)"
            drafts.copy(lake.catalog, node, rows, BuildState(fingerprint="emptied", key=state.key))
            return

        query = read_query(lake, node, recipe.sql)
        is_own = recipe.sql == layouts.stored_sql(lake.catalog.properties(node.table), state)
        fingerprint = state.fingerprint if is_own and state.fingerprint else text.fingerprint(recipe.sql, state.key)
        nullable = frozenset(name.lower() for name in state.nullable)
        spec = replace(drafts.as_stored(lake.catalog, node), key=state.key, nullable=nullable)
        with Scratch(lake.connection) as scratch:
            select, is_same = (
                PinnedSelect(query, self._pinned(query, recipe.inputs)),
                is_own and state == table.main.state,
            )
            if not (is_same and patching.patch(lake, scratch, spec, select, {*self.reach.feeds, *self.reach.kept})):
                recompute(lake, scratch, spec, select, fingerprint)

    def _pinned(self, query: ModelQuery, positions: Mapping[str, Position | None]) -> dict[str, Input]:
        """A rebuilt input as it is now. Any other as it was at its position, or else as readers see it."""
        inputs = pin(self.lake, query.tables)
        for name, now in inputs.items():
            if name not in self.reach.kept:
                published = replace(now, head=now.table.main) if isinstance(now, TableInput) else now
                inputs[name] = ((position := positions.get(name)) and now.at(position)) or published
        return inputs

    def _recipe(self, node: DbtNode, state: BuildState, *, is_behind: bool) -> Recipe | None:
        """A version's SQL. Where it read an older version of a parent than readers see, that one's SQL is put in.

        The parent's present rows would bring in what this table was held for, and its old ones hold the subject.
        """
        lake, before = self.lake, self.before
        sql = layouts.stored_sql(lake.catalog.properties(node.table), state)
        outside = set(self.reach.kept) - before.keys()
        if sql is None or (is_behind and outside & state.inputs.keys()):
            return None
        inputs, selects = dict(state.inputs), {}
        for name, position in state.inputs.items():
            if name not in before or (position and _is_level(before[name], position.version)):
                continue
            head = before[name].head_of(position.version) if position else None
            parent = lake.graph.managed[name]
            above = self._recipe(parent, head.state, is_behind=True) if head and head.state else None
            if above is None:
                return None
            del inputs[name]
            selects[name.lower()] = read_query(lake, parent, above.sql).sql
            inputs |= {each: _older(at, inputs.get(each)) for each, at in above.inputs.items()}
        if not selects:
            return Recipe(sql, inputs)
        query = read_query(lake, node, sql)
        return None if isinstance(query.template, str) else Recipe(written_out(query.sql, selects), inputs)


def _is_level(parent: IcebergTable, version: Version | None) -> bool:
    """Whether that is the version that readers see, but for writes by others, such as the erasure's own deletes."""
    ours = next((each.state for each in parent.ancestry(parent.main.snapshot) if each.state), None)
    return version == parent.main.version or (ours is not None and ours.version == version)


def _older(one: Position | None, other: Position | None) -> Position | None:
    def age(position: Position) -> int:
        return position.version if isinstance(position.version, int) else position.batch or 0

    return min(one, other, key=age) if one and other else one or other
