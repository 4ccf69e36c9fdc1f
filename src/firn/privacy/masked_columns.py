"""Applies a late mask to the rows that a table has accumulated, which no recompute would change.

It comes before the table's next build. A dbt snapshot would otherwise take every hashed value for a change, and a
merge by a hashed key would add each row a second time.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from firn.core.errors import Failure
from firn.core.sql import identifier, table_sql
from firn.feeds.log.hiding import masking
from firn.feeds.log.table import FeedLog
from firn.lake.catalog import Catalog
from firn.lake.session_connection import SessionConnection, as_view
from firn.lake.states import BuildState
from firn.models.graph import DbtNode, Graph
from firn.models.lakehouse import Lakehouse
from firn.models.tables import drafts
from firn.privacy.mask_marks import is_masked, mark_masked
from firn.privacy.reach import Holder
from firn.releases import moves
from firn.releases.discard import discard_drafts

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_CLAUSE = re.compile(r"\b(select|from|join|where|having|qualify|(?<=group )by|(?<=order )by)\b")


def mask_rows(lake: Lakehouse, holder: Holder, log: FeedLog) -> None:
    """Rewrites a table with the feed's newly hidden columns masked. Raises Failure if it cannot tell them."""
    catalog, name, spark = lake.catalog, holder.name, log.spark
    if holder.is_managed:
        discard_drafts(lake, [name])
    rows = stored = spark.table(table_sql(name))
    is_again = is_masked(catalog, name, log.feed.full_name, log.head)
    for source, how in log.head.newly_hidden.items():
        for column in _columns_of(lake, holder, log, source, stored.columns):
            rows = _masked(log, rows, column, source, how, is_again=is_again)
    if rows is not stored and catalog.table(name).main.snapshot:
        if holder.is_managed:
            _publish(lake, holder.node, log, rows)
        elif dict(rows.dtypes) != dict(stored.dtypes):
            raise Failure("it is outside the gate, and a hash would change a column's type. Use --full-refresh on it")
        else:
            with as_view(spark, rows) as view:
                spark.sql(f"insert into {table_sql(name)} replace where true select * from {view}")
        catalog.forget(name)
    mark_masked(catalog, name, log.feed.full_name, log.head)


def _columns_of(lake: Lakehouse, holder: Holder, log: FeedLog, source: str, present: Sequence[str]) -> list[str]:
    """The table's columns that hold a feed's column: those that `firn_subject` names, or else its namesake."""
    declared, label = holder.declared_columns, f"{log.feed.name}.{source}"
    spelt = {name.lower(): name for name in present}
    if declared is None:
        return []
    if label in declared:
        named = declared[label]
        if unknown := [name for name in named if name.lower() not in spelt]:
            raise Failure(f"its firn_subject names {unknown[0]}, which it lacks. Mend that")
        return [spelt[name.lower()] for name in named]

    namesake = [spelt[source.lower()]] if source.lower() in spelt else []
    others = (each for each in holder.origins if each != log.feed.full_name)
    is_ambiguous = namesake and any(_has_column(lake, each, source) for each in others)
    is_unknown = not namesake if holder.is_stale else may_be_renamed(lake.graph, holder.node, source)
    if is_ambiguous or is_unknown:
        fix = f"Set its meta to firn_subject: {{{label}: [ITS_COLUMNS]}}, or to an empty list there if none does"
        fix = f"`firn remove {holder.name}` drops it" if holder.is_stale else fix
        raise Failure(f"Firn cannot tell which of its columns hold {label}. {fix}")
    return namesake


def _has_column(lake: Lakehouse, log: str, name: str) -> bool:
    return any(column.lower() == name.lower() for column, _ in lake.connection.columns_of(f"table {table_sql(log)}"))


def may_be_renamed(graph: Graph, node: DbtNode, column: str) -> bool:
    """Whether a model on the way to this one selects the column other than under its own name."""
    parents = (graph.nodes[id] for id in node.parents if id in graph.nodes)
    return any(_uses_in_select(node.code.lower(), column.lower())) or any(
        may_be_renamed(graph, parent, column) for parent in parents
    )


def _uses_in_select(code: str, column: str) -> Iterator[int]:
    """The places where a select list has the column in an expression, or gives it another name.

    The code still has its Jinja, so this goes by its words, and errs towards finding a use.
    """
    name = rf"`?\b{re.escape(column)}\b`?"
    for found in re.finditer(name, code):
        clauses = list(_CLAUSE.finditer(code, 0, found.start()))
        before, after = code[clauses[-1].end() : found.start()] if clauses else "", code[found.end() :]
        is_in_call = before.count("(") > before.count(")")
        is_bare = re.search(r"(^|,|\bdistinct|\bas)\s*(\w+\.)?$", before) and re.match(r"\s*(,|from\b|$)", after)
        keeps_name = re.match(rf"[^,]*\bas\s+{name}", after)
        if clauses and clauses[-1][1] == "select" and not keeps_name and (is_in_call or not is_bare):
            yield found.start()


def _masked(log: FeedLog, rows: DataFrame, column: str, source: str, how: str, *, is_again: bool) -> DataFrame:
    """A value that is hashed already stays: one that the log has, or after a first pass any that looks like a hash."""
    from pyspark.sql.functions import col, expr

    masks: Mapping[str, str] = {column: how}
    if how != "hash" or dict(rows.dtypes)[column] != "string":
        return masking.applied(log, rows, masks)
    hashes = log.table().selectExpr(f"{identifier(source)} as _firn_hash").distinct()
    joined = rows.join(hashes, col(identifier(column)) == col("_firn_hash"), "left")
    looks_hashed = f"coalesce({identifier(column)} rlike '^[0-9a-f]{{32}}$', false)" if is_again else "false"
    is_hashed = expr(f"_firn_hash is not null or {looks_hashed}")
    hashed, clear = (joined.where(each).drop("_firn_hash") for each in (is_hashed, ~is_hashed))
    return masking.applied(log, clear, masks).union(hashed)


def _publish(lake: Lakehouse, node: DbtNode, log: FeedLog, rows: DataFrame) -> None:
    """The rows are known only to the log's session, so that writes the draft."""
    before = lake.catalog.table(node.table)
    catalog = Catalog(SessionConnection(log.spark), lake.catalog.draft_branch)
    try:
        with as_view(log.spark, rows) as view:
            head = drafts.copy(catalog, node, view, BuildState())
    finally:
        catalog.use_published()
    lake.catalog.forget(node.table)
    moves.record(lake, moves.open_ledger(lake), "erase", [moves.move_to(before, head)])
