"""Makes a large table equal its SELECT after an erasure, by rewriting only the files that may hold a trace.

Those are the files with a row that the SELECT no longer gives, and those with a deleted row that may be the subject's.
"""

from collections.abc import Collection
from dataclasses import replace

from firn.core.sql import Columns, column_list, identifiers, literal, properties_sql, row_text, same_values, table_sql
from firn.lake import procedures, states
from firn.lake.connection import BRANCH_SETTING
from firn.lake.feed_log import ERASED_MARK
from firn.lake.states import BuildState
from firn.lake.tables import IcebergTable
from firn.models.inputs.pinned import TableInput
from firn.models.inputs.query import TableUse
from firn.models.lakehouse import Lakehouse
from firn.models.recompute import PinnedSelect, as_built, checked
from firn.models.scratch import Scratch
from firn.models.spec import ModelSpec
from firn.models.tables import drafts
from firn.planner.contract import UNION_BARRIER, Unprovable

BRANCH = "firn_erasing"
"""Where the work is done, since no release may find it half done on the draft."""
LEAST_ROWS = 100_000
MOST_REWRITTEN = 0.5
MERGING = "commit.manifest-merge.enabled"
_MERGE_FROM = "commit.manifest.min-count-to-merge"


def patch(lake: Lakehouse, scratch: Scratch, spec: ModelSpec, select: PinnedSelect, reached: Collection[str]) -> bool:
    """Gives false, with the draft as it was, where a recompute is cheaper or is the only sure way."""
    catalog, connection, name = lake.catalog, lake.connection, spec.table
    table, layout = catalog.table(name), catalog.layout(name)
    stored, figures = table.main.state, table.main.figures
    if (
        select.query.obstacle
        or figures.rows < LEAST_ROWS
        or figures.data_files < 2
        or not (stored and stored.fingerprint)
    ):
        return False
    sql, columns, state = checked(lake, scratch, spec, select, stored.fingerprint)
    if stored.shape != layout.shape or columns != connection.columns_of(f"select * from {table_sql(name)}"):
        return False

    digest, old = f"unhex(md5({row_text(stored.columns)}))", f"{table_sql(name)} version as of {table.main.snapshot}"
    recomputed = f"(\n{sql}\n) as recomputed {UNION_BARRIER}"
    differing = scratch.cached(f"""(
        select _firn_digest, sum(_firn_weight) as _firn_weight
        from (
            select {digest} as _firn_digest, 1 as _firn_weight from {recomputed}
            union all select {digest}, -1 from {old}
        )
        group by 1 having sum(_firn_weight) <> 0)""")
    differs = f"{digest} in (select _firn_digest from {differing})"
    tainted = scratch.cached(f"""(
        select _file as file_path from {old} where {differs}
        union select _file from (select _file, _deleted, * from {old}) as hidden
        where _deleted and {_may_be_theirs(lake, select, layout.columns, stored, reached)})""")
    [found] = connection.fetch(f"""
        select coalesce(sum(file_size_in_bytes), 0) as bytes,
            (select coalesce(sum(_firn_weight), 0) from {differing}) + (select count(*) from {old}) as total
        from {table_sql(name)}.data_files version as of {table.main.snapshot}
        left semi join {tainted} using (file_path)""")
    if found["bytes"] > MOST_REWRITTEN * figures.bytes:
        return False

    state = replace(drafts.next_state(table, state), shape=layout.shape, columns=stored.columns)
    is_tainted = f"_file in (select file_path from {tainted})"
    names = column_list(stored.columns)
    rows = f"""select {names} from {old} where {is_tainted} and not {differs}
        union all select {names} from {recomputed} where {differs}"""
    snapshot = _replace_files(lake, table, is_tainted, rows, state)
    if is_clean := not connection.fetch(_faults_sql(name, snapshot, tainted, found["total"])):
        catalog.move_branch(name, table.draft_branch, snapshot)
    catalog.move_branch(name, BRANCH, None)
    return is_clean


def _may_be_theirs(
    lake: Lakehouse, select: PinnedSelect, columns: Columns, state: BuildState, reached: Collection[str]
) -> str:
    """Of a deleted row. One that came from a single key of a feed is another's if the log has all of that key."""
    origin = _origin(lake, select, columns, state, reached)
    if origin is None:
        return "true"
    feed, held = origin
    same = same_values(identifiers(held, "hidden."), identifiers(feed.key, "log."))
    of_key = f"select 1 from {table_sql(feed.table)} as log where log._kind = 'change' and {same}"
    is_erased_version = f"log._op = 'D' and get_json_object(log._detail, '$.{ERASED_MARK}') is not null"
    return f"(not exists ({of_key}) or exists ({of_key} and {is_erased_version}))"


def _origin(
    lake: Lakehouse, select: PinnedSelect, columns: Columns, state: BuildState, reached: Collection[str]
) -> tuple[TableUse, tuple[str, ...]] | None:
    """If each row comes from one key of one erased feed, at any depth: that feed, and the columns that hold the key."""
    uses = [use for use in select.query.uses.values() if use.table in reached]
    if len(uses) != 1 or state.compared or state.hooked:
        return None
    [use], scans = uses, select.scans(lake)
    plan = select.plan(scans, columns, state.key)
    if isinstance(plan, Unprovable) or not (held := plan.copies_key_of(use.name)):
        return None
    if use.kind == "latest":
        return (use, held) if use.key else None

    parent, node = select.inputs[use.table], lake.node_at(use.table)
    if not (node and isinstance(parent, TableInput) and parent.head.state):
        return None
    built = as_built(lake, node, parent.head)
    origin = built and _origin(lake, built, lake.catalog.layout(use.table).columns, parent.head.state, reached)
    copies = dict(zip(scans[use.name].key, held, strict=True))
    if not origin or not copies.keys() >= set(origin[1]):
        return None
    return origin[0], tuple(copies[column] for column in origin[1])


def _replace_files(lake: Lakehouse, table: IcebergTable, is_tainted: str, rows: str, state: BuildState) -> int:
    catalog, name = lake.catalog, table.name
    merge_from = catalog.properties(name).get(_MERGE_FROM, 100)
    catalog.move_branch(name, BRANCH, table.main.snapshot)
    with lake.connection.set_to(BRANCH_SETTING, BRANCH):
        catalog.commit(name, f"delete from {table_sql(name)} where {is_tainted}")
    if table.main.figures.deletes:
        # A delete does not see a file whose rows are all deleted.
        dead = {"delete-ratio-threshold": 1.0, "min-file-size-bytes": 0, "max-file-size-bytes": procedures.ANY_SIZE}
        catalog.commit(name, procedures.rewrite(name, (), dead, f"branch => {literal(BRANCH)}"))
    # An append that merges the manifests leaves out the entries, and so the column bounds, of removed files.
    catalog.set_properties(name, {MERGING: True, _MERGE_FROM: 1})
    with lake.connection.set_to(BRANCH_SETTING, BRANCH):
        summary = properties_sql({f"snapshot-property.{states.PROPERTY}": state.to_json()})
        catalog.commit(name, f"insert into {table_sql(name)} with ({summary})\n{rows}")
    catalog.set_properties(name, {MERGING: False, _MERGE_FROM: merge_from})
    catalog.use_drafts()
    return catalog.table(name).refs[BRANCH]


def _faults_sql(name: str, snapshot: int, tainted: str, rows: int) -> str:
    """A delete file outlives its data file, in a folder that may be named after the subject."""
    table, at = table_sql(name), f"version as of {snapshot}"
    return f"""
        select 'rows' as fault from {table} {at} having count(*) <> {rows}
        union all select 'file' from {table}.data_files {at} left semi join {tainted} using (file_path)
        union all select 'entry' from {table}.manifests {at}
        where deleted_data_files_count + deleted_delete_files_count > 0
        union all select 'folder' from {table}.files {at}
        group by regexp_replace(file_path, '[^/]*$', '') having min(content) > 0 and any_value(file_path) like '%=%'
        limit 1"""
