"""How a model follows changes, or what prevents that. It writes nothing."""

from dataclasses import dataclass, field

from firn.core.errors import Failure
from firn.models.graph import DbtNode
from firn.models.inputs.pinned import OpaqueInput, pin
from firn.models.inputs.query import read_query
from firn.models.lakehouse import Lakehouse
from firn.models.recompute import PinnedSelect, key_in
from firn.models.spec import Refresh, check_settings, spec_of
from firn.models.tables.reshape import as_stored
from firn.planner.contract import Unprovable
from firn.planner.sql.spans import spans_in

_WAYS = {
    Refresh.AUTO: "it follows changes when that is cheaper than a recompute",
    Refresh.INCREMENTAL: "it follows changes",
    Refresh.LOGGED: "it follows changes",
    Refresh.FULL: "it could follow changes, but firn_refresh is full",
}


@dataclass(frozen=True)
class Explanation:
    """What `firn explain` says of one model."""

    model: str
    incremental: bool
    """Whether a plan exists."""
    reason: str
    slices: list[str] = field(default_factory=list)
    filtered: bool = False
    """Whether every scan is filtered by key, or replaced by deltas."""
    plan: list[str] = field(default_factory=list)


def explain(lake: Lakehouse, node: DbtNode, sql: str) -> Explanation:
    """Plan a model's compiled SQL over its inputs as they stand, and describe the plan or why there is none."""
    if node.passes_through:
        return Explanation(node.name, False, f"it is {node.materialized}, and becomes part of the tables that read it")
    if node.table not in lake.graph.managed:
        return Explanation(
            node.name, False, "dbt-spark builds it. For Firn to, make it Iceberg, with firn_publish: true"
        )
    try:
        return _explain(lake, node, sql)
    except Failure as error:
        return Explanation(node.name, False, str(error))


def _explain(lake: Lakehouse, node: DbtNode, sql: str) -> Explanation:
    check_settings(node)
    spec, query = spec_of(node, spans_in(sql), full_refresh=False), read_query(lake, node, sql)
    if spec is None or (query.reads_itself and node.materialized == "incremental"):
        advice = "For Firn to, give it the merge strategy, firn_refresh: auto and no is_incremental() block"
        return Explanation(node.name, False, f"it keeps dbt's own incremental semantics. {advice}")
    select = PinnedSelect(query, pin(lake, query.tables))
    for each in select.inputs.values():
        if isinstance(each, OpaqueInput):
            return Explanation(node.name, False, each.reason)
    scans = select.scans(lake)
    described = lake.connection.columns_of(query.over(lambda use: scans[use.name].rows()))
    columns = as_stored(described)
    plan = select.plan(scans, columns, key_in(spec, columns), lake.catalog.table(node.table).draft.figures.rows)
    if isinstance(plan, Unprovable):
        return Explanation(node.name, False, plan.reason)
    return Explanation(node.name, True, _WAYS[spec.refresh], list(plan.slices), plan.is_filtered, plan.describe())
