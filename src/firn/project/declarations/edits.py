"""Works out the new text of a project's files when a feed is renamed or removed. It writes nothing."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import yaml
from ruamel.yaml.comments import CommentedMap

from firn.core.errors import FirnError
from firn.project.declarations.written import SourceEntry
from firn.project.declarations.yaml_entry import edited, rewritten
from firn.project.files import ProjectFile


def with_entry_renamed(text: str, own: SourceEntry, new: str, table: str | None) -> str:
    """A YAML file's text with a new name for one entry. With `table`, the entry also gets that option."""

    def change(entry: CommentedMap) -> None:
        entry["name"] = new
        if table:
            holder = entry if entry.get("meta") else entry.setdefault("config", CommentedMap())
            holder.setdefault("meta", CommentedMap())["table"] = table

    try:
        return edited(text, own.at, change)
    except ValueError as error:
        raise FirnError(f"{own.name}: its entry in {own.file.name} {error}") from None


def with_references_renamed(root: Path, source: str, old: str, new: str) -> dict[Path, str]:
    """The new text of each file that names the feed in source(), erase_also or firn_subject."""
    name, quote = re.escape(old), "[\"']"
    patterns = (
        rf"(\bsource\(\s*{quote}{re.escape(source)}{quote}\s*,\s*{quote}){name}(?={quote})",
        rf"(\bfeed{quote}?:\s*{quote}?(?:{re.escape(source)}\.)?){name}(?![\w.])",
        rf"(\bfirn_subject{quote}?[:=](?:\s*\{{[^}}]*?|\s+))\b{name}(?=\.)",
    )
    texts: dict[Path, str] = {}
    for path in ProjectFile(root).own_files():
        text = before = path.read_bytes().decode() if path.suffix in (".sql", ".yml", ".yaml", ".py") else ""
        for pattern in patterns:
            text = re.sub(pattern, rf"\g<1>{new}", text)
        texts |= {path: text} if text != before else {}
    return texts


def yaml_without(files: Iterable[Path], source: str, feed: str, nodes: Collection[str]) -> dict[Path, str | None]:
    """The new text of each YAML file that has an entry for the feed or the named nodes. None if nothing is left."""
    edits: dict[Path, str | None] = {}
    for path in (path for path in files if path.suffix in (".yml", ".yaml")):
        text = path.read_bytes().decode()
        before, after = yaml.safe_load(text), yaml.safe_load(text)
        _prune(after, source, feed, nodes)
        if after != before:
            is_empty = not after.keys() - {"version"}
            edits[path] = None if is_empty else rewritten(text, lambda whole: _prune(whole, source, feed, nodes))
    return edits


def _prune(document: Any, source: str, feed: str, nodes: Collection[str]) -> None:
    """Take the feed, the named nodes and the `erase_also` links to the feed out of a YAML document."""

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
