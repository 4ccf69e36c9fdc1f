"""Commits that carry a state, each on condition that the table is still what was read.

A killed client's statement can still commit on the server, so a lock is not enough.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from firn.core.errors import Failure, SparkError
from firn.core.sql import literal, properties_sql, table_sql
from firn.lake import states
from firn.lake.catalog import Catalog
from firn.lake.properties import unless_written_since
from firn.lake.states import BuildState
from firn.lake.tables import IcebergTable

_MOVED = "another run changed this table during the build"
_CONFLICTS = (_MOVED, "conflicting files", "conflicting delete", "Found new conflicting", "Cannot commit")
# What means something to Spark's `set`, as JSON may also write it.
_ESCAPES = {";": "\\u003b", "$": "\\u0024", "`": "\\u0060", "/": "\\u002f", "--": "-\\u002d"}


class Overtaken(Failure):
    """Another writer committed first."""


def replace_sql(name: str, read: int | None, select: str, where: str, options: Mapping[str, str]) -> str:
    """The statement that replaces the rows that meet a condition, unless someone has touched them since `read`."""
    written = properties_sql({**options, **unless_written_since(read)})
    return f"insert into {table_sql(name)} with ({written})\nreplace where {where}\n{select}"


def still_at(table: IcebergTable) -> str:
    """A condition that fails the statement it is part of unless the draft is still the snapshot that was read."""
    return f"""(
        select cast(raise_error({literal(_MOVED + ", and it is now at ")} || snapshot_id) as string)
        from {table_sql(table.name)}.refs
        where name = {literal(table.draft_branch)} and cast(snapshot_id as string) <> '{table.draft.snapshot}'
    ) is null"""


def overwrite(
    catalog: Catalog, table: IcebergTable, select: str, state: BuildState, options: Mapping[str, str]
) -> IcebergTable:
    """Replace all the draft's rows with a SELECT's, and record a state. Raises Overtaken if the draft has moved."""
    options = {**options, f"snapshot-property.{states.PROPERTY}": state.to_json()}
    with _conditional(catalog, table, state):
        catalog.commit(table.name, replace_sql(table.name, table.draft.snapshot, select, "true", options))
    return catalog.table(table.name)


def add(catalog: Catalog, table: IcebergTable, statement: str, state: BuildState) -> IcebergTable:
    """Run a statement that takes no write options, such as a MERGE, and record a state. It should hold `still_at`."""
    text = state.to_json()
    for plain, escaped in _ESCAPES.items():
        text = text.replace(plain, escaped)
    setting = f"spark.sql.iceberg.snapshot-property.{states.PROPERTY}"
    with _conditional(catalog, table, state), catalog.connection.set_to(setting, text):
        catalog.commit(table.name, statement)
    return catalog.table(table.name)


def note(catalog: Catalog, table: IcebergTable, state: BuildState) -> IcebergTable:
    """Records a state, and changes no row."""
    with _conditional(catalog, table, state):
        nothing(catalog, table.name, {states.PROPERTY: state.to_json()})
    return catalog.table(table.name)


def nothing(catalog: Catalog, name: str, summary: Mapping[str, str]) -> None:
    """Commit no rows, to carry a summary or to leave the manifests of the last commit behind."""
    options = {f"snapshot-property.{key}": value for key, value in summary.items()}
    written = f" with ({properties_sql(options)})" if options else ""
    catalog.commit(name, f"insert into {table_sql(name)}{written} select * from {table_sql(name)} where false")


def drop_stale(catalog: Catalog, table: IcebergTable) -> IcebergTable:
    """Takes the commits that landed on something other than what they read off the top of the draft."""
    head = table.draft
    while head.is_stale and head.commit and head.version != table.main.version:
        head = table.head_at(head.commit.parent)
    if head is not table.draft:
        catalog.move_branch(table.name, table.draft_branch, head.snapshot)
    return catalog.table(table.name)


def is_conflict(error: SparkError) -> bool:
    """Whether a statement failed because another writer committed first."""
    return any(sign in str(error) for sign in _CONFLICTS)


@contextmanager
def _conditional(catalog: Catalog, table: IcebergTable, state: BuildState) -> Iterator[None]:
    """Raise Overtaken if the commit inside met another writer's.

    Iceberg checks an append against nothing, so what a commit landed on is also looked at afterwards.
    """
    overtaken = Overtaken(f"{table.name}: {_MOVED}, so this one's rows were not kept. Build again.")
    try:
        yield
    except SparkError as error:
        if is_conflict(error):
            raise overtaken from error
        raise
    after = catalog.table(table.name)
    if after.draft.is_stale:
        drop_stale(catalog, after)
        raise overtaken
    if after.draft.version not in (state.version, table.draft.version):
        raise overtaken
