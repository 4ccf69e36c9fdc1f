"""`firn remove`. The project's files go first, which leaves the tables stale; then those are dropped."""

import shutil
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import yaml

from firn.core.errors import FirnError
from firn.core.sql import table_sql
from firn.maintenance import stale
from firn.models.graph import DbtNode, Graph
from firn.project import files
from firn.project.adding.yaml_entry import rewritten
from firn.project.context import Project


@dataclass(frozen=True)
class Removal:
    tables: list[str]
    views: list[str] = field(default_factory=list)
    files: dict[Path, str | None] = field(default_factory=dict)
    """Each one's new text, or None if it goes."""


def plan_removal(project: Project, name: str) -> Removal:
    """Of a feed, or of a stale log or table, with all that is built from it."""
    with project.lakehouse() as lake:
        graph, catalog = lake.graph, lake.catalog
        feeds = [feed for feed in graph.feeds.values() if name in (feed.name, feed.id.split(".", 2)[2], feed.table)]
        found = [feed.table for feed in feeds] or [t for t in stale.tables(lake) if name in (t, t.rpartition(".")[2])]
        # A log comes before the mart of its name, and takes that along.
        found = found if feeds else [t for t in found if t not in lake.ledger.entry.snapshots] or found
        if not found:
            raise FirnError(f"There is no feed or stale table {name}. `firn status` lists both.")
        if len(found) > 1:
            raise FirnError(f"{name} could be {' or '.join(found)}. Name it in full.")
        if not feeds:
            return Removal(stale.with_descendants(lake, found))
        nodes = _descendants(graph, feeds[0])
        built = [node for node in nodes if node.kind in ("model", "snapshot") and node.materialized != "ephemeral"]
        views = [node.table for node in built if node.materialized == "view"]
        tables = [*found, *(node.table for node in built if node.table not in views)]
        tables = stale.with_descendants(lake, filter(catalog.exists, tables))
    return Removal(tables, views, _edits(project, feeds[0], nodes))


def remove(project: Project, removal: Removal) -> Path | None:
    """Gives the folder that keeps the files as they were."""
    kept = project.home / "removed" / f"{datetime.now(UTC):%Y%m%d-%H%M%S}"
    for path, text in removal.files.items():
        (copy := kept / path.relative_to(project.root)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
        path.unlink() if text is None else path.write_bytes(text.encode())
    with project.lakehouse() as lake:
        for view in filter(lake.catalog.view_sql, removal.views):
            lake.connection.run(f"drop view {table_sql(view)}")
        stale.drop(lake, removal.tables)
    return kept if removal.files else None


def _descendants(graph: Graph, feed: DbtNode) -> list[DbtNode]:
    reached, origins = {feed.id}, {node.id: {node.name} for node in graph.feeds.values()}
    for node in sorted(graph.nodes.values(), key=lambda node: graph.lineage(node).depth):
        origins.setdefault(node.id, set()).update(*(origins.get(parent, ()) for parent in node.parents))
        if reached.intersection(node.parents):
            reached.add(node.id)
            if node.kind in ("model", "snapshot") and (others := origins[node.id] - {feed.name}):
                raise FirnError(
                    f"{node.name} is built from {feed.name} and also from {min(others)}, so nothing was removed. "
                    f"Take {feed.name} out of that model, or delete the model."
                )
    return [node for node in graph.nodes.values() if node.id in reached and node is not feed]


def _edits(project: Project, feed: DbtNode, nodes: list[DbtNode]) -> dict[Path, str | None]:
    own, manifest = files.own(project.root), project.manifest
    paths = (project.root / manifest.nodes[node.id].original_file_path for node in nodes if node.id in manifest.nodes)
    edits: dict[Path, str | None] = {path: None for path in paths if path in own and path.suffix in (".sql", ".py")}
    source, names = feed.id.split(".")[2], {node.name for node in nodes}
    for path in (path for path in own if path.suffix in (".yml", ".yaml")):
        text = path.read_bytes().decode()
        before, after = yaml.safe_load(text), yaml.safe_load(text)
        _prune(after, source, feed.name, names)
        if after != before:
            is_empty = not after.keys() - {"version"}
            edits[path] = None if is_empty else rewritten(text, lambda whole: _prune(whole, source, feed.name, names))
    return edits


def _prune(document: Any, source: str, feed: str, nodes: Collection[str]) -> None:
    def drop(parent: Any, key: str, by: str, names: Collection[str]) -> bool:
        """Whether that left the list empty."""
        listed = parent.get(key) or []
        places = [at for at, each in enumerate(listed) if each.get(by) in names]
        for at in reversed(places):
            del listed[at]
        if is_emptied := bool(places and not listed):
            del parent[key]
        return is_emptied

    if not isinstance(document, dict):
        return
    for key, by in (("models", "name"), ("snapshots", "name"), ("unit_tests", "model"), ("data_tests", "name")):
        drop(document, key, by, nodes)
    for group in list(document.get("sources") or ()):
        for table in group.get("tables") or ():
            for holder in (table, table.get("config") or {}):
                drop(holder.get("meta") or {}, "erase_also", "feed", (feed, f"{source}.{feed}"))
        if group.get("name") == source and drop(group, "tables", "name", [feed]):
            document["sources"].remove(group)
            if not document["sources"]:
                del document["sources"]
