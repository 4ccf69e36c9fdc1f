"""Gives a table the columns of its SELECT.

Readers of `main` see each change at once, so a column that is no longer wanted stays, obsolete, until the release.
So does one whose type changes, and the draft has its new values in a staged column beside it.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from firn.core import times
from firn.core.errors import Failure
from firn.core.sql import Columns, column_list, identifier, table_sql
from firn.core.types import spark_type
from firn.lake.catalog import Catalog
from firn.lake.layouts import TableLayout
from firn.lake.states import staged
from firn.models.graph import DbtNode
from firn.models.lakehouse import Say
from firn.planner.sql import text


@dataclass(frozen=True)
class Reshaped:
    """How a SELECT's rows fit its altered table, and which columns its release must drop or replace."""

    values: list[str]
    """For all the table's columns, in order, an expression over the SELECT's."""
    obsolete: tuple[str, ...] = ()
    retyped: tuple[str, ...] = ()


def storable(node: DbtNode, described: Columns, warn: Say) -> Columns:
    """Check that Iceberg can hold a SELECT's columns and Athena can read them, and give them as stored."""
    seen = set()
    for name, kind in described:
        if not spark_type(kind).athena_reads:
            raise Failure(
                f'{node.name}: the column "{name}" has the type {kind}, which Athena cannot read from Iceberg. '
                "Cast it to another."
            )
        if name.lower() in seen:
            raise Failure(f'{node.name}: the output has two columns named "{name}". Rename one.')
        seen.add(name.lower())
    for name in (node.table.rpartition(".")[2], *(name for name, _ in described)):
        if not re.fullmatch(r"[a-z0-9_]{1,255}", name):
            warn(f'{node.name}: Athena reads only names of lower-case letters, digits and _. Rename "{name}".')
    return as_stored(described)


def as_stored(described: Columns) -> Columns:
    """The same columns, with the types that Iceberg stores them as."""
    return tuple((name, spark_type(kind).stored.described) for name, kind in described)


def cast_columns(columns: Columns) -> str:
    """A select list that casts each column to its type."""
    return ", ".join(
        f"cast({identifier(name)} as {spark_type(kind).sql}) as {identifier(name)}" for name, kind in columns
    )


def plan(present: Columns, wanted: Columns) -> tuple[list[str], tuple[str, ...]]:
    """Work out the clauses of `alter table` that give the wanted columns, and which of those must be staged."""
    by_name = {name.lower(): (name, kind) for name, kind in present}
    clauses, retyped = [], []
    for name, kind in wanted:
        old_name, old_kind = by_name.get(name.lower(), (name, None))
        column = identifier(name)
        if old_name != name:
            clauses.append(f"rename column {identifier(old_name)} to {column}")
        if old_kind is None:
            clauses.append(f"add column {column} {spark_type(kind).sql}")
        elif spark_type(old_kind).widens_in_place(spark_type(kind)):
            clauses.append(f"alter column {column} type {kind}")
        elif old_kind != kind:
            retyped.append(name)
            earlier, beside = by_name.get(staged(name).lower()), identifier(staged(name))
            if earlier != (staged(name), kind):
                clauses += [f"drop column {beside}"] * bool(earlier) + [f"add column {beside} {spark_type(kind).sql}"]
    return clauses, tuple(retyped)


def reshape(catalog: Catalog, name: str, columns: Columns) -> Reshaped:
    """Alter a table so that its draft can take rows with these columns."""
    layout, wanted = catalog.layout(name), [column for column, _ in columns]
    present = _columns_of(catalog, name)
    clauses, retyped = plan(tuple(present.items()), columns)
    if clauses or columns != layout.columns:
        catalog.set_properties(name, replace(layout, shape=times.now(), columns=columns, settings=None).as_property())
    for clause in clauses:
        catalog.alter(name, clause)

    present = _columns_of(catalog, name) if clauses else present
    physical, others = list(present), [column for column in present if column not in wanted]
    if [column for column in physical if column in wanted] != wanted:
        for before, column in zip([None, *wanted], wanted, strict=False):
            catalog.alter(
                name, f"alter column {identifier(column)} {f'after {identifier(before)}' if before else 'first'}"
            )
        physical = wanted + others
    values = {column: identifier(column) for column in wanted}
    for column in retyped:
        # Readers see the old column of the new rows for the moment that a release takes.
        old = "null" if "<" in present[column] else f"try_cast(string({values[column]}) as {present[column]})"
        values |= {column: old, staged(column): values[column]}
    obsolete = _droppable(layout, [column for column in others if column not in values])
    return Reshaped([values.get(column, "null") for column in physical], obsolete, retyped)


def take_new_types(catalog: Catalog, name: str, retyped: Sequence[str], stamp: int) -> None:
    """Puts each staged column in the place of its old one. After an interruption, it does the rest."""
    present, aside = _columns_of(catalog, name), {column: f"{column}__before_{stamp}" for column in retyped}
    for column in (column for column in retyped if staged(column) in present):
        old, new = identifier(column), identifier(staged(column))
        if column in present:
            catalog.alter(name, f"alter column {new} after {old}")
            catalog.alter(name, f"rename column {old} to {identifier(aside[column])}")
        catalog.alter(name, f"rename column {new} to {old}")
    if spent := _droppable(catalog.layout(name), retyped):
        catalog.alter(name, f"drop columns if exists ({column_list(aside[column] for column in spent)})")


def _columns_of(catalog: Catalog, name: str) -> dict[str, str]:
    return dict(catalog.connection.columns_of(f"select * from {table_sql(name)}"))


def _droppable(layout: TableLayout, columns: Sequence[str]) -> tuple[str, ...]:
    """Those of the columns that the table was never partitioned by. Iceberg's old manifests need the others."""
    partitioned_by = text.words_of(", ".join(layout.partitions))
    return tuple(column for column in columns if re.sub(r"__before_\d+$", "", column).lower() not in partitioned_by)
