"""A node's compiled SELECT, with the tables that it reads found and ready to be pinned."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from firn.core.sql import table_sql
from firn.models.graph import DbtNode
from firn.models.inputs.pinned import Input
from firn.models.lakehouse import Lakehouse
from firn.planner import limits
from firn.planner.contract import Unprovable
from firn.planner.sql import spans, text
from firn.planner.sql.spans import MacroSpan
from firn.planner.sql.text import ParsedSql, TableReference


@dataclass(frozen=True)
class TableUse:
    """One way in which a SELECT reads a table."""

    table: str
    kind: Literal["table", "latest", "versions"] = "table"
    """Its rows as they are stored; or, of a feed, its current rows or every version of them."""
    key: tuple[str, ...] = ()

    @classmethod
    def of(cls, request: Mapping[str, Any]) -> "TableUse":
        """The use that a span of a feed asks for."""
        return cls(request["table"], "versions" if request["kind"] == "versions" else "latest", tuple(request["key"]))

    @property
    def name(self) -> str:
        """The name by which plans know it, in two parts, such as `raw.sale (latest)`."""
        schema, _, table = self.table.lower().rpartition(".")
        return f"{schema.replace('.', '_')}.{table}{'' if self.kind == 'table' else f' ({self.kind})'}"


@dataclass(frozen=True)
class ModelQuery:
    """A node's SELECT, with the tables that it reads."""

    sql: str
    """With its views written out. This is what is stored with a table."""
    uses: Mapping[str, TableUse]
    """By the name in `template`, in lower case."""
    template: ParsedSql | str
    """`sql`, with a name in the place of each span of a feed. Only its text, if it cannot be parsed."""
    others: tuple[str, ...] = ()
    """Inputs that dbt knows of, and that are not found in the SQL or are read as of a version."""
    obstacle: str | None = None
    """Why the result may differ though no input has changed."""
    reads_itself: bool = False

    @property
    def tables(self) -> list[str]:
        """The names of all its inputs."""
        return list(dict.fromkeys([*(use.table for use in self.uses.values()), *self.others]))

    def over(self, rows: Callable[[TableUse], str | None]) -> str:
        """The SELECT with these rows for its inputs. None leaves a table's name as it is."""
        if isinstance(self.template, str):
            sql = self.template
            for use in self.uses.values():
                sql = sql.replace(table_sql(use.name), rows(use) or "")
            return sql

        def rows_of(reference: TableReference) -> str | None:
            use = self.uses.get(reference.name.lower())
            return None if use is None else rows(use)

        return self.template.replaced(rows_of, lambda each: self.uses[each.name.lower()].table.rpartition(".")[2])


def as_given(sql: str) -> ModelQuery:
    """Make a query of SQL that Firn wrote and that reads no table, such as a seed's."""
    return ModelQuery(sql, {}, sql)


def read_query(lake: Lakehouse, node: DbtNode, sql: str) -> ModelQuery:
    """Write out the views in a node's compiled SQL, and find its inputs and any clock that it reads."""
    uses: dict[str, TableUse] = {}

    def named(span: MacroSpan) -> str | None:
        if span.kind not in spans.FEED_KINDS:
            return None
        use = TableUse.of(span.request)
        uses[use.name] = use
        return spans.shown(span.request, table_sql(use.name))

    template = spans.swapped(sql, named)
    reading = text.read(template)
    declared = [name for name in lake.graph.lineage(node).inputs if lake.catalog.exists(name)]
    if isinstance(reading, Unprovable):
        return ModelQuery(sql, uses, template, tuple(declared), reading.reason)
    views = {each.name.lower(): view for each in reading.references if (view := _view_at(lake, each))}
    length_with_views = len(sql) + sum(len(views.get(each.name.lower(), "")) for each in reading.references)
    if length_with_views > limits.MOST_CHARACTERS:
        return ModelQuery(sql, uses, template, tuple(declared), text.TOO_LONG.reason)
    if views:
        return read_query(lake, node, written_out(sql, views))

    obstacle = reading.volatile and f"its SQL uses {reading.volatile}, which can differ each time"
    for each in reading.references:
        found = lake.node_at(each.name)
        if found is node or len(each.parts) == 1:
            obstacle = obstacle or f"its SQL reads {each.name}, whose changes Firn cannot see"
        elif not each.is_pinned:
            uses.setdefault(each.name.lower(), TableUse(found.table if found else each.name))
    others = [name for name in declared if all(use.table != name for use in uses.values())]
    reads_itself = any(lake.node_at(each.name) is node for each in reading.references)
    return ModelQuery(sql, uses, reading, tuple(others), obstacle, reads_itself)


def written_out(sql: str, selects: Mapping[str, str]) -> str:
    """Put a SELECT in the place of each of these tables, which are named in lower case."""
    reading = text.read(sql)
    if isinstance(reading, Unprovable):
        raise ValueError(reading.reason)
    return reading.replaced(lambda each: (select := selects.get(each.name.lower())) and f"(\n{select}\n)")


def over_inputs(query: ModelQuery, inputs: Mapping[str, Input]) -> str | None:
    """The query's SQL, made to read these versions of the tables that it names. None if it cannot be parsed.

    By its name alone, Spark reads a draft as it stands at that moment, and with the columns that readers still have.
    """
    rows = {name.lower(): f"select * from {each.rows}" for name, each in inputs.items() if each.position}
    return None if isinstance(query.template, str) else written_out(query.sql, rows)


def _view_at(lake: Lakehouse, reference: TableReference) -> str | None:
    """The SELECT of the view that a reference names, as the server holds it: with the vars of its last build."""
    node = lake.node_at(reference.name)
    is_view = node is not None and node.materialized == "view" and not reference.is_pinned
    return lake.catalog.view_sql(node.table) if node and is_view else None
