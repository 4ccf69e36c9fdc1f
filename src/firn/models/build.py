"""Makes a table equal its SELECT, by the least work that is sure to be right."""

import time
from collections.abc import Mapping
from dataclasses import replace

from firn.core import bars
from firn.core.errors import SparkError
from firn.lake import layouts
from firn.lake.audits import AuditRecord
from firn.lake.tables import IcebergTable
from firn.models.audit import auditing
from firn.models.audit.auditing import Auditor
from firn.models.choose import costs, reasons
from firn.models.choose.reasons import Recompute
from firn.models.follow.batches import BatchMerge
from firn.models.follow.runtime import SparkRuntime, TooCostly
from firn.models.inputs.changes import Change, Landed, Merged, Replaced, change_of
from firn.models.inputs.pinned import Input, TableInput, pin, positions_of
from firn.models.inputs.query import ModelQuery
from firn.models.inputs.scans import InputScan
from firn.models.lakehouse import Lakehouse
from firn.models.recompute import PinnedSelect, recompute
from firn.models.scratch import Scratch
from firn.models.spec import ModelSpec, Refresh
from firn.models.tables import drafts, settings
from firn.models.tables.drafts import BuildOutcome
from firn.models.tables.reshape import as_stored
from firn.planner import sizes
from firn.planner.contract import WEIGHT, Unprovable
from firn.planner.limits import Exhausted, Refused
from firn.planner.planner import FollowPlan
from firn.planner.sql import text

MOST_WASTED = 0.2
"""Of a recompute's cost, what `auto` may spend on comparing inputs before it knows whether that pays."""
MOST_KEYS = 0.25
"""Of the largest input's rows, the touched keys at which `auto` gives up."""


def build(lake: Lakehouse, spec: ModelSpec, query: ModelQuery) -> BuildOutcome:
    """Bring a model's draft up to date: leave it, follow its inputs' changes and audit that, or recompute it."""
    started = time.monotonic()
    select = PinnedSelect(query, pin(lake, query.tables, also=[spec.table]))
    table = drafts.on_compacted(lake.catalog, lake.catalog.table(spec.table))
    fingerprint = _fingerprint(lake, spec, query, table)
    with Scratch(lake.connection) as scratch:
        way = reasons.check_table(spec, table, lake.catalog.layout(spec.table), fingerprint)
        auditor = Auditor(lake, scratch, spec.table, select)
        outcome = way or _build_on(lake, scratch, spec, select, table)
        if isinstance(outcome, BuildOutcome):
            if outcome is not drafts.UNCHANGED:
                auditor.after_following(time.monotonic() - started)
            outcome = auditor.run_if_due() or outcome
        if isinstance(outcome, BuildOutcome):
            return outcome
        with bars.bar(f"Recomputing {spec.table}"):
            after = recompute(lake, scratch, spec, select, fingerprint)
        lake.audits.recomputed(spec.table)
        return drafts.replaced(f"full ({outcome.reason})", table.draft, after)


def _fingerprint(lake: Lakehouse, spec: ModelSpec, query: ModelQuery, table: IcebergTable) -> str:
    """The fingerprint of the model's SQL. The stored one stands if the SQL that is stored under it means the same."""
    own, state = text.fingerprint(query.sql, spec.key, is_data=spec.node.kind == "seed"), table.draft.state
    if state and state.fingerprint and state.fingerprint != own:
        stored = layouts.stored_sql(lake.catalog.properties(spec.table), state)
        if stored is not None and text.fingerprint(stored, state.key) == own:
            return state.fingerprint
    return own


def _build_on(
    lake: Lakehouse, scratch: Scratch, spec: ModelSpec, select: PinnedSelect, table: IcebergTable
) -> BuildOutcome | Recompute:
    """Follow what has changed since the last build, or give the reason to recompute."""
    earlier = table.draft.state
    assert earlier is not None
    found = {name: change_of(name, now, earlier.inputs.get(name)) for name, now in select.inputs.items()}
    changes = {name: change for name, change in found.items() if change}
    scans = select.scans(lake, changes)
    if obstacle := select.obstacle(scans):
        return Recompute(obstacle)
    real = {name: change for name, change in changes.items() if _has_rows(change, name, select, scans)}
    if way := reasons.check_changes(spec, table, real):
        return way
    layout = settings.apply(lake.catalog, spec)
    if not changes:
        return drafts.UNCHANGED
    compared = earlier.compared or any(_is_compared(select.inputs[name], change) for name, change in real.items())
    state = drafts.next_state(table, replace(earlier, inputs=positions_of(select.inputs), compared=compared), adds=True)
    merge = BatchMerge(lake, spec, table, layout, state)
    if not real:
        return merge.commit_position()
    if others := real.keys() & set(select.query.others):
        return Recompute(f"{min(others)} changed, which it depends on without reading")
    trust = AuditRecord.of(lake.catalog.properties(spec.table))
    if trust.failed == auditing.id_of(state):
        return auditing.DISTRUSTED
    plan = select.plan(scans, layout.columns, state.key, table.draft.figures.rows)
    if isinstance(plan, Unprovable):
        return Recompute(plan.reason)
    runtime = SparkRuntime(lake, scratch, scans, spec.table, earlier, state.version)
    with lake.connection.set_to("spark.sql.join.preferSortMergeJoin", "false"):
        return _follow(merge, plan, runtime, trust)


def _is_compared(now: Input, change: Change) -> bool:
    state = now.head.state if isinstance(now, TableInput) else None
    return state is not None and (state.compared or isinstance(change, Replaced))


def _has_rows(change: Change, table: str, select: PinnedSelect, scans: Mapping[str, InputScan]) -> bool:
    counts = [scans[use.name].size for use in select.query.uses.values() if use.table == table]
    return any(size != 0 for size in counts or [change.size if isinstance(change, Merged | Landed) else None])


def _follow(merge: BatchMerge, plan: FollowPlan, runtime: SparkRuntime, trust: AuditRecord) -> BuildOutcome | Recompute:
    """Weigh a plan against a recompute, run it, and commit its batch."""
    try:
        weighed = _weigh(merge, plan, runtime)
        if isinstance(weighed, Recompute):
            return weighed
        # Making kept sums and adding to them take different rules.
        adds = " onto sums" * bool(merge.state.kept)
        state = auditing.with_ways(merge.state, (way + adds for way in plan.ways(runtime)))
        if not trust.covers(state) and not _has_its_columns(merge, plan, runtime):
            return Recompute("Spark gives its plan other columns than its SELECT")
        runtime.read_once = plan.reads_once(runtime)
        batch = plan.follow(runtime, is_dense=_is_dense(merge, runtime))
        merge = replace(merge, state=replace(state, kept=runtime.sums), proves_key=plan.proves_key)
        staged = merge.stage(batch, runtime) if batch and batch.slices else None
    except (TooCostly, Refused, Exhausted) as reason:
        return Recompute(str(reason))
    except SparkError as error:
        # A plan evaluates expressions on rows that the SELECT would have filtered out, so let a recompute decide.
        return Recompute(f"following its changes failed: {str(error).splitlines()[0][:200]}")
    outcome = merge.commit(staged) if staged else merge.commit_whole(batch) if batch else merge.commit_position()
    return replace(outcome, message=f"{outcome.message}; {weighed}") if weighed else outcome


def _has_its_columns(merge: BatchMerge, plan: FollowPlan, runtime: SparkRuntime) -> bool:
    """Whether Spark gives the plan the table's columns.

    A plan that Spark reads otherwise than Firn meant it often shows in its types, before any row does.
    """
    described = merge.lake.connection.columns_of(plan.unrestricted(runtime))
    return as_stored(described) == merge.layout.columns


def _is_dense(merge: BatchMerge, runtime: SparkRuntime) -> bool:
    """Whether a large batch has more changes than the table has rows, and no model needs the table's log."""
    changes = sum(scan.size or 0 for scan in runtime.scans.values())
    is_large = changes >= max(merge.table.draft.figures.rows, sizes.DENSE_BATCH)
    return is_large and not merge.lake.graph.built_from([merge.table.name])


def _weigh(merge: BatchMerge, plan: FollowPlan, runtime: SparkRuntime) -> Recompute | costs.Costs | None:
    """Decide by cost whether to follow. Gives the costs where they decided for it, and None where they do not count."""
    refresh, scans, figures = merge.spec.refresh, runtime.scans, merge.table.draft.figures
    replaced = {name: scan.change for name, scan in scans.items() if isinstance(scan.change, Replaced)}
    for name in replaced:
        if scans[name].describe(old=True) != scans[name].describe():
            return Recompute(f"the columns of {name} changed")
    if refresh is Refresh.INCREMENTAL or (refresh is Refresh.LOGGED and not replaced):
        return None

    changed = {name: scan.size or 0 for name, scan in scans.items() if scan.size != 0}
    checks_key = bool(merge.state.key) and not plan.proves_key
    budget = MOST_WASTED * costs.recompute_cost(plan.estimate(changed).recompute_bytes, figures, checks_key=checks_key)
    for name, change in replaced.items():
        budget -= costs.comparison_cost(scans[name].figures)
        if budget < 0:
            return Recompute(change.cause)
    for name in replaced:
        images = runtime.images(name, (), [column for column, _ in scans[name].columns])
        changed[name] = int(
            merge.lake.connection.fetch(f"select coalesce(sum(abs({WEIGHT})), 0) as n from {images}")[0]["n"]
        )
    found = costs.costs_of(plan.estimate(changed), figures, checks_key=checks_key)
    runtime.most_keys = max(10_000, int(MOST_KEYS * max(scan.figures.rows for scan in scans.values())))
    return found if found.favour_following else Recompute(str(found))
