"""Finds and deletes the subjects' rows in a table that cannot be recomputed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from firn.core.sql import identifier, identifiers, table_sql
from firn.lake.session_connection import as_view
from firn.privacy.reach import Holder
from firn.privacy.request import SubjectValues
from firn.privacy.traces import Trace

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession


@dataclass(frozen=True)
class SubjectRows:
    """The rows of a table that have the subjects' values in some columns."""

    table: str
    columns: tuple[str, ...]
    values: SubjectValues

    def exist(self, spark: SparkSession) -> bool:
        """Whether readers see any."""
        return (
            not spark.table(table_sql(self.table)).join(self._wanted(spark), list(self.columns), "left_semi").isEmpty()
        )

    def delete(self, spark: SparkSession) -> None:
        """From what readers see."""
        same = " and ".join(f"stored.{name} = wanted.{name}" for name in identifiers(self.columns))
        with as_view(spark, self._wanted(spark)) as view:
            is_theirs = f"exists (select 1 from {view} as wanted where {same})"
            spark.sql(f"delete from {table_sql(self.table)} as stored where {is_theirs}")

    def _wanted(self, spark: SparkSession) -> DataFrame:
        """The values with the table's types. Where those are not the feed's, they are converted through their text."""
        import pyarrow as pa

        types = {field.name.lower(): field.dataType for field in spark.table(table_sql(self.table)).schema.fields}
        given = spark.createDataFrame(pa.table(list(map(list, zip(*self.values, strict=True))), list(self.columns)))
        typed = []
        for field in given.schema.fields:
            value, wanted = given[identifier(field.name)], types[field.name.lower()]
            typed.append(
                (value if field.dataType == wanted else value.cast("string").try_cast(wanted)).alias(field.name)
            )
        return given.select(*typed)


def rows_in(spark: SparkSession, holder: Holder, traces: Sequence[Trace]) -> list[SubjectRows] | None:
    """How a table knows the subjects: as its `firn_subject` says, or by name where it has only one feed behind it.

    None if that cannot be told.
    """
    declared = holder.declared_columns
    if declared is None:
        return []
    present = {name.lower() for name in spark.table(table_sql(holder.name)).columns}
    found, is_told = [], False
    for trace in (each for each in traces if each.feed.full_name in holder.origins):
        for columns, values in trace.identities():
            usual = columns if len(holder.origins) == 1 else [""] * len(columns)
            named = (declared.get(f"{trace.feed.name}.{n}", [own]) for n, own in zip(columns, usual, strict=True))
            here = tuple(next(iter(each), "") for each in named)
            if present.issuperset(name.lower() for name in here):
                is_told = True
                found += [SubjectRows(holder.name, here, values)] if values else []
                if trace.is_owner:
                    break  # By its key, a row would take along the versions that were another's.
    return found if is_told else None
