"""The steps of `firn erase` that concern models. `feeds` are the logs that it erases from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from firn.core import bars
from firn.core.errors import Failure
from firn.lake import commits, layouts, states
from firn.lake.states import BuildState, Position, Version
from firn.lake.tables import IcebergTable, TableHead
from firn.models.graph import DbtNode
from firn.models.inputs.pinned import pin
from firn.models.inputs.query import read_query, written_out
from firn.models.lakehouse import Lakehouse
from firn.models.recompute import PinnedSelect, recompute
from firn.models.scratch import Scratch
from firn.models.tables import drafts
from firn.planner.sql import text
from firn.privacy import patching
from firn.releases import moves
from firn.releases.discard import discard_drafts
from firn.releases.gate import Evidence


@dataclass(frozen=True)
class Reach:
    """What an erasure would reach and cost."""

    origins: dict[str, list[str]]
    """For each table built from the feeds, all the feeds that it is built from."""
    accumulating: list[str]
    unmanaged: list[str]
    stored_failures: list[str]
    refs: list[str]
    lost_releases: list[int]


@dataclass(frozen=True)
class Recipe:
    sql: str
    inputs: Mapping[str, Position | None]


def reach_of(lake: Lakehouse, feeds: Sequence[str]) -> Reach:
    graph, catalog = lake.graph, lake.catalog
    names = graph.built_from(feeds)
    tables = catalog.inspect([*feeds, *names])
    built = [name for name in names if tables[name].exists]
    outside = [
        node
        for node in graph.nodes.values()
        if node.table and node.table not in graph.managed and not node.passes_through
        if graph.lineage(node).inputs.keys() & tables.keys() and catalog.exists(node.table)
    ]
    kept = ("main", catalog.draft_branch)
    return Reach(
        origins={name: graph.origins_of(name) for name in built},
        accumulating=[name for name in built if _accumulates(graph.managed[name], tables[name])],
        unmanaged=[node.table for node in outside if node.kind != "test"],
        stored_failures=[node.table for node in outside if node.kind == "test"],
        refs=[f"{name} {ref}" for name, table in tables.items() for ref in table.refs if ref not in kept],
        lost_releases=sorted(each.release for each in lake.ledger.releases() if each.snapshots.keys() & set(names)),
    )


def rebuild(lake: Lakehouse, feeds: Sequence[str]) -> int | None:
    """Builds each published table again from the SQL and the batches that it was built from, less the erased rows.

    So an erasure neither waits for a failing test nor lets anything untested through. Gives the release.
    """
    graph, catalog, names = lake.graph, lake.catalog, lake.graph.built_from(feeds)
    read = {parent for name in names for parent in graph.inputs_of(name)}
    discard_drafts(lake, (name for name in graph.managed if name in names or name in read))
    before = catalog.inspect(names)
    catalog.use_drafts()
    offers = {}
    for name, table in bars.over("Rebuilding tables", before.items()):
        if table.main.snapshot:
            _rebuild(lake, graph.managed[name], before, feeds)
            # A commit's manifests still list the files that it removed. The next commit's do not.
            state = catalog.table(name).draft.state or BuildState()
            commits.nothing(catalog, name, {states.PROPERTY: state.to_json()})
            offers[name] = catalog.table(name).draft
            lake.say(f"Rebuilt {name}")

    entry = moves.open_ledger(lake)
    for name, hold in moves.judge(lake, offers, Evidence()).held.items():
        raise Failure(f"{name} cannot be published: {hold.reason}. Run `dbt build`, then erase again.")
    made = [moves.move_to(before[name], head) for name, head in offers.items()]
    return moves.record(lake, entry, "erase", made).last_release if made else None


def _rebuild(lake: Lakehouse, node: DbtNode, before: Mapping[str, IcebergTable], feeds: Sequence[str]) -> None:
    table = before[node.table]
    if _accumulates(node, table):
        drafts.copy(lake.catalog, node, table.rows_at(table.main), BuildState())
        return
    state = _last_built(table).state
    if state is None:
        raise Failure(f"{node.table}: Firn has not built it yet. Run `dbt build`, then erase again.")
    recipe = _recipe(lake, node, state, before)
    if recipe is None:
        lake.say(f"{node.table} is empty until its next release: what it was built from cannot be made again.")
        rows = f"(select * from {table.rows_at(table.main)} where false)"
        drafts.copy(lake.catalog, node, rows, BuildState(fingerprint="emptied", key=state.key))
        return

    query = read_query(lake, node, recipe.sql)
    inputs = pin(lake, query.tables)
    for name, position in recipe.inputs.items():
        if name in inputs and name not in before and position:
            inputs[name] = inputs[name].at(position) or inputs[name]
    is_own = recipe.sql == layouts.stored_sql(lake.catalog.properties(node.table), state)
    fingerprint = state.fingerprint if is_own and state.fingerprint else text.fingerprint(recipe.sql, state.key)
    nullable = frozenset(name.lower() for name in state.nullable)
    spec = replace(drafts.as_stored(lake.catalog, node), key=state.key, nullable=nullable)
    with Scratch(lake.connection) as scratch:
        select, is_same = PinnedSelect(query, inputs), is_own and state == table.main.state
        if not (is_same and patching.patch(lake, scratch, spec, select, {*feeds, *before})):
            recompute(lake, scratch, spec, select, fingerprint)


def _recipe(lake: Lakehouse, node: DbtNode, state: BuildState, before: Mapping[str, IcebergTable]) -> Recipe | None:
    """A version's SQL. Where it read an older version of a parent than readers see, that one's SQL is put in.

    The parent's present rows would bring in what this table was held for, and its old ones hold the subject.
    """
    sql = layouts.stored_sql(lake.catalog.properties(node.table), state)
    if sql is None:
        return None
    inputs, selects = dict(state.inputs), {}
    for name, position in state.inputs.items():
        if name not in before or (position and _is_level(before[name], position.version)):
            continue
        head = before[name].head_of(position.version) if position else None
        parent = lake.graph.managed[name]
        above = _recipe(lake, parent, head.state, before) if head and head.state else None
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


def _accumulates(node: DbtNode, table: IcebergTable) -> bool:
    return node.kind == "snapshot" or (node.materialized == "incremental" and _last_built(table).state is None)


def _last_built(table: IcebergTable) -> TableHead:
    """The published version, or after someone else's write the last one, that Firn built from a SELECT."""
    last = max((each for each in table.snapshots.values() if each.state), key=lambda each: each.at, default=None)
    heads = (table.main, table.draft, table.head_at(last.id if last else None))
    return next((head for head in heads if head.state and head.state.fingerprint), TableHead())
