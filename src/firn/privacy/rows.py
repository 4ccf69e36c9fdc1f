"""Finds and deletes the subjects' rows in a table built from their feeds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING
from uuid import uuid4

from firn.core.errors import FirnError
from firn.core.sql import identifier, table_name
from firn.privacy.subjects import Trace, Values
from firn.project.context import Project

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


@dataclass(frozen=True)
class Match:
    table: str
    columns: tuple[str, ...]
    values: Values

    @property
    def _quoted(self) -> str:
        return table_name(*self.table.rsplit(".", 1))

    def count(self, project: Project) -> int:
        rows = project.spark.table(self._quoted)
        return rows.join(self._wanted(project), list(self.columns), "left_semi").count()

    def delete(self, project: Project) -> None:
        # The values reach Spark as data, so that no statement's text holds them.
        view = f"firn_erase_{uuid4().hex}"
        self._wanted(project).createOrReplaceTempView(view)
        same = " and ".join(f"stored.{identifier(name)} = wanted.{identifier(name)}" for name in self.columns)
        project.spark.sql(
            f"delete from {self._quoted} as stored where exists (select 1 from {view} as wanted where {same})"
        )
        project.spark.catalog.dropTempView(view)

    def _wanted(self, project: Project) -> DataFrame:
        types = {field.name.lower(): field.dataType for field in project.spark.table(self._quoted).schema.fields}
        texts = project.spark.createDataFrame(
            [[str(value) for value in subject] for subject in self.values],
            ", ".join(f"{identifier(name)} string" for name in self.columns),
        )
        return texts.select(
            *(texts[identifier(name)].try_cast(types[name.lower()]).alias(name) for name in self.columns)
        )


def matches_in(project: Project, table: str, origins: list[str], traces: list[Trace], *, must: bool) -> list[Match]:
    """How a table knows the subjects: as its `firn_subject` says, or by name where it has only one feed behind it.

    With `must`, a table that cannot be told is an error: nothing can recompute it, so its rows have to be found.
    """
    node = next(n for n in project.manifest.nodes.values() if n.is_relational and f"{n.schema}.{n.alias}" == table)
    declared = node.config.meta.get("firn_subject")
    if declared is False:
        return []
    present = {name.lower() for name in project.spark.table(table_name(node.schema, node.alias)).columns}
    relevant = [trace for trace in traces if trace.table in origins]
    matches, is_known = [], False
    for trace in relevant:
        for columns, values in trace.identities():
            by_name = len(origins) == 1
            here = [(declared or {}).get(f"{trace.feed.name}.{name}", name if by_name else "") for name in columns]
            if present.issuperset(name.lower() for name in here):
                is_known = True
                matches += [Match(table, tuple(here), values)] if values else []
    if must and not is_known:
        example = f"{relevant[0].feed.name}.{relevant[0].columns[0]}"
        raise FirnError(
            f"{node.name} keeps rows that no recompute removes, and Firn cannot tell which are the subject's. Nothing "
            f"was erased. Set its meta to firn_subject: {{{example}: ITS_COLUMN}}, or to false if it holds nobody's."
        )
    return matches
