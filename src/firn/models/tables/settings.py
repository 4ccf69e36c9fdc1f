"""Creates a table, and keeps its partitioning, properties and comments as its model asks. None of it rewrites data."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from uuid import uuid4

from firn.core import times
from firn.core.errors import Failure
from firn.core.names import as_list
from firn.core.sql import Columns, identifier, literal, properties_sql, table_sql
from firn.core.types import spark_type
from firn.lake.catalog import Catalog
from firn.lake.layouts import TableLayout
from firn.lake.properties import HOUSEKEEPING, QUICK_PARQUET, project_mark
from firn.models.spec import ModelSpec, Refresh
from firn.planner.sql import text

DRAFTING = "write.wap.enabled"
GLUE_DESCRIPTION, GLUE_COMMENT = 2048, 255
"""The most characters that Glue takes of a table and of a column."""
_MERGED = {"write.merge.mode": "merge-on-read", **QUICK_PARQUET}


@dataclass(frozen=True)
class TableSettings:
    """The properties, column comments and partitions that a model asks for."""

    properties: dict[str, object]
    comments: dict[str, str]
    partitions: list[str]

    @property
    def hash(self) -> str:
        """A digest of them, by which a build knows that they are applied already."""
        return hashlib.md5(json.dumps(asdict(self), sort_keys=True).encode(), usedforsecurity=False).hexdigest()


def wanted_by(spec: ModelSpec) -> TableSettings:
    """Read the settings from a model's config and descriptions."""
    node, config = spec.node, spec.node.config
    merged = {} if spec.refresh is Refresh.FULL else _MERGED
    properties: dict[str, object] = {**HOUSEKEEPING, **merged, **(config.get("tblproperties") or {}), DRAFTING: "true"}
    properties |= project_mark(node.id)
    if str(properties["format-version"]) != "2":
        raise Failure(f"{node.name}: Athena reads only Iceberg format 2. Remove format-version from its tblproperties.")
    docs = config.get("persist_docs") or {}
    if docs.get("relation") and node.description:
        properties["comment"] = _cut(node.description, GLUE_DESCRIPTION)
    comments = {name.lower(): _as_comment(said) for name, said in node.columns.items() if said and docs.get("columns")}
    partitions = [field for listed in as_list(config.get("partition_by")) for field in text.items_of(listed)]
    if config.get("buckets"):
        partitions += [f"bucket({config['buckets']}, {column})" for column in as_list(config.get("clustered_by"))]
    return TableSettings(properties, comments, partitions)


def _as_comment(description: str) -> str:
    """Put a description on one short line, since Glue refuses a column's comment that has a line break."""
    return _cut(" ".join(description.split()), GLUE_COMMENT)


def _cut(text: str, most: int) -> str:
    """Cut a text to so many characters as Glue counts them: in UTF-16, where an emoji is two."""
    units = text.encode("utf-16-le")
    return text if len(units) <= 2 * most else units[: 2 * (most - 3)].decode("utf-16-le", "ignore") + "..."


def create(catalog: Catalog, spec: ModelSpec, columns: Columns, also: dict[str, str]) -> None:
    """Create a model's table, `also` with these properties. Readers see it empty until its first release."""
    wanted = wanted_by(spec)
    layout = TableLayout(times.now(), columns, wanted.hash, tuple(wanted.partitions))
    properties = {**wanted.properties, **layout.as_property(), **also}
    comment, root = properties.pop("comment", None), spec.node.config.get("location_root")
    listed = (
        f"{identifier(name)} {spark_type(kind).sql}"
        + (f" comment {literal(wanted.comments[name.lower()])}" if name.lower() in wanted.comments else "")
        for name, kind in columns
    )
    clauses = [
        f"({', '.join(listed)}) using iceberg",
        f"partitioned by ({', '.join(wanted.partitions)})" if wanted.partitions else "",
        f"location {literal(_own_folder(root, spec.table))}" if root else "",
        f"comment {literal(str(comment))}" if comment else "",
        f"tblproperties ({properties_sql(properties)})",
    ]
    catalog.create(spec.table, "\n".join(filter(None, clauses)))


def _own_folder(root: str, name: str) -> str:
    """Two targets may have the same root, and in two catalogs even the same schema."""
    return f"{root.rstrip('/')}/{name.replace('.', '/')}-{uuid4().hex[:8]}"


def apply(catalog: Catalog, spec: ModelSpec, retyped: Sequence[str] = ()) -> TableLayout:
    """Alter a table to have its model's settings, and give its layout.

    What concerns a `retyped` column waits for the first build after its release.
    """
    name, wanted, layout = spec.table, wanted_by(spec), catalog.layout(spec.table)
    if waiting := {column.lower() for column in retyped}:
        partitions = [field for field in wanted.partitions if waiting.isdisjoint(text.words_of(field))]
        wanted = replace(wanted, partitions=partitions, comments=wanted.comments | dict.fromkeys(waiting, ""))
    if wanted.hash == layout.settings and catalog.properties(name).get(DRAFTING) == "true":
        return layout
    asked, present = _by_spelling(wanted.partitions), _by_spelling(partitions_of(catalog, name))
    for field in (present[spelling] for spelling in present if spelling not in asked):
        catalog.alter(name, f"drop partition field {field}")
    for field in (asked[spelling] for spelling in asked if spelling not in present):
        catalog.alter(name, f"add partition field {field}")
    comments = [(column, wanted.comments.get(column.lower())) for column, _ in layout.columns]
    if clauses := [f"{identifier(column)} comment {literal(said)}" for column, said in comments if said]:
        catalog.alter(name, f"alter column {', '.join(clauses)}")
    every_partition = tuple(dict.fromkeys([*layout.partitions, *present.values(), *wanted.partitions]))
    layout = replace(layout, settings=wanted.hash, partitions=every_partition)
    catalog.set_properties(name, {**wanted.properties, **layout.as_property()})
    return layout


def partitions_of(catalog: Catalog, name: str) -> list[str]:
    """The fields that a table is partitioned by now."""
    fields, section = [], ""
    for label, value, *_ in catalog.connection.show(f"describe table {table_sql(name)}"):
        if label.startswith("# "):
            section = section if label == "# col_name" else label
        elif label and section in ("# Partitioning", "# Partition Information"):
            fields.append(value if section == "# Partitioning" else label)
    return fields


def _by_spelling(fields: Iterable[str]) -> dict[tuple[str, ...], str]:
    """Index partition fields by a spelling in which day(at) is days(`at`), and truncate(4, v) is truncate(v, 4)."""
    spelt = {}
    for field in fields:
        first, *arguments = text.words_of(field)
        spelt[(first.removesuffix("s") if arguments else first, *sorted(arguments))] = field
    return spelt
