"""Gives a table the columns of its SELECT.

Readers of `main` see each change at once, so a column that is no longer wanted stays, obsolete, until the release.
"""

import re
from dataclasses import dataclass, replace

from firn.catalog.catalog import Catalog
from firn.core import times
from firn.core.errors import Failure
from firn.core.sql import Columns, identifier, row_text, table_sql
from firn.core.types import as_stored, athena_reads, is_widening, type_sql
from firn.engine.analysis import text
from firn.engine.graph import Node
from firn.engine.lakehouse import Say


@dataclass(frozen=True)
class Step:
    clause: str
    hides_values: bool = False


@dataclass(frozen=True)
class Reshaped:
    physical: list[str]
    """All the table's columns, in order."""
    obsolete: tuple[str, ...] = ()


def storable(node: Node, described: Columns, warn: Say) -> Columns:
    """The columns of a SELECT as Iceberg will hold them."""
    seen = set()
    for name, kind in described:
        if not athena_reads(kind):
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
    return tuple((name, as_stored(kind)) for name, kind in described)


def plan(present: Columns, wanted: Columns, stamp: int) -> list[Step]:
    by_name = {name.lower(): (name, kind) for name, kind in present}
    steps = []
    for name, kind in wanted:
        old_name, old_kind = by_name.get(name.lower(), (name, None))
        column = identifier(name)
        if old_name != name:
            steps.append(Step(f"rename column {identifier(old_name)} to {column}"))
        if old_kind is not None and is_widening(old_kind, kind):
            steps.append(Step(f"alter column {column} type {kind}"))
        elif old_kind != kind:
            aside = Step(f"rename column {column} to {identifier(f'{name}__before_{stamp}')}", hides_values=True)
            steps += [aside] * (old_kind is not None) + [Step(f"add column {column} {type_sql(kind)}")]
    return steps


def reshape(catalog: Catalog, name: str, columns: Columns, select: str) -> Reshaped:
    connection, layout, wanted = catalog.connection, catalog.layout(name), [column for column, _ in columns]
    present = connection.columns_of(f"select * from {table_sql(name)}")
    steps = plan(present, columns, times.now())
    if any(step.hides_values for step in steps):
        # A SELECT that fails must do so before the old values go out of sight.
        connection.fetch(f"select count({row_text(wanted)}) as n from (\n{select}\n)")
    if steps or columns != layout.columns:
        catalog.set_properties(name, replace(layout, shape=times.now(), columns=columns, settings=None).as_property())
    for step in steps:
        catalog.alter(name, step.clause)

    physical = [
        column for column, _ in (connection.columns_of(f"select * from {table_sql(name)}") if steps else present)
    ]
    unwanted = [column for column in physical if column not in wanted]
    if [column for column in physical if column in wanted] != wanted:
        for before, column in zip([None, *wanted], wanted, strict=False):
            catalog.alter(
                name, f"alter column {identifier(column)} {f'after {identifier(before)}' if before else 'first'}"
            )
        physical = wanted + unwanted
    # Iceberg cannot read old manifests once a column that they were partitioned by is gone.
    partitioned_by = text.words_of(", ".join(layout.partitions))
    return Reshaped(physical, tuple(column for column in unwanted if column.lower() not in partitioned_by))
