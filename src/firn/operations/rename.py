"""`firn rename`. The log is copied, the project's files are edited, and only then is the old log dropped."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ruamel.yaml.comments import CommentedMap

from firn.core.errors import FirnError
from firn.feeds.feed import Feed
from firn.feeds.landing import repair
from firn.feeds.log.table import Log, tables_in
from firn.lake.feed_log import REJECTED_SUFFIX
from firn.maintenance import stale
from firn.maintenance.inventory import projects_of
from firn.project import files
from firn.project.add import write_files
from firn.project.adding.declarations import SourceEntry, declarations_in
from firn.project.adding.models import PLAIN_NAME
from firn.project.adding.yaml_entry import edited
from firn.project.context import Project
from firn.project.feeds import feed_named
from firn.releases import moves


def rename(project: Project, given: str, new: str, say: Callable[[str], None]) -> None:
    """The YAML may already have the new name."""
    if not PLAIN_NAME.fullmatch(new) or new.endswith(REJECTED_SUFFIX):
        raise FirnError(f"{new!r} cannot name a feed. Use lower-case letters, digits and _, a letter first.")
    (source, _, old), declared = given.rpartition("."), declarations_in(project.root)
    found = [each for each in declared if each.is_feed and each.name in (old, new) and source in ("", each.source)]
    own = next((each for each in found if each.name == old), None) or next(iter(found), None)
    if own is None:
        raise FirnError(f"There is no feed {old}. `firn status` lists the feeds.")
    if own.name == old and any(each.is_named(own.source, new) and each is not own for each in declared):
        raise FirnError(f"The source {own.source} already has a table {new}. Choose another name.")
    with project.lock_all():
        texts = _references(project, own.source, old, new)
        if own.name == new:
            # dbt cannot read a project that refers to the old name.
            write_files(texts)
        feed = feed_named(project, f"{own.source}.{new}" if own.name == new else given)
        before, after = (feed if "identifier" in own.entry else replace(feed, name=n, table=n) for n in (old, new))
        tables = tables_in(project.spark, feed.schema, create=False)
        log, has_log = Log(project, before), before.table.lower() in tables
        if not has_log and own.name == new and after.table not in tables:
            raise FirnError(f"There is no feed {old}, and no log {before.full_name}.")
        if has_log:
            log.peek()
        is_moved = has_log and before.table != after.table
        if is_moved and (others := projects_of(log.properties(log.name)) - {feed.source_id.split(".")[1]}):
            raise FirnError(
                f"{before.full_name} is also declared by the project {min(others)}, which would lose it. Give the "
                f"feed its new name in the YAML, with `identifier: {before.table}`."
            )
        if is_moved:
            repair.copy_log(log, Log(project, after), tables)
        text = texts.get(own.file) or own.file.read_bytes().decode()
        texts[own.file] = _renamed(text, own, new, _source_table(before, log.head.table))
        write_files(texts)
        if is_moved:
            with project.lakehouse() as lake:
                if before.full_name in (entry := moves.open_ledger(lake)).holds:
                    moves.record(lake, replace(entry, holds=(*entry.holds, after.full_name)), "rename")
                stale.drop(lake, [before.full_name])
    for path in texts:
        say(f"Changed {path.relative_to(project.root)}")
    say(f"The log is {after.full_name}. Models keep their names. Next: `firn run`.")


def _source_table(feed: Feed, seen: str | None) -> str | None:
    """The option `table`, where the old name stood in for it."""
    if feed.options.table or "table" not in feed.traits.options:
        return None
    return seen or (feed.name if feed.traits.has_loads else None)


def _renamed(text: str, own: SourceEntry, new: str, table: str | None) -> str:
    def change(entry: CommentedMap) -> None:
        entry["name"] = new
        if table:
            holder = entry if entry.get("meta") else entry.setdefault("config", CommentedMap())
            holder.setdefault("meta", CommentedMap())["table"] = table

    try:
        return edited(text, own.at, change)
    except ValueError as error:
        raise FirnError(f"{own.name}: its entry in {own.file.name} {error}") from None


def _references(project: Project, source: str, old: str, new: str) -> dict[Path, str]:
    """The new text of each file that names the feed in source(), erase_also or firn_subject."""
    name, quote = re.escape(old), "[\"']"
    patterns = (
        rf"(\bsource\(\s*{quote}{re.escape(source)}{quote}\s*,\s*{quote}){name}(?={quote})",
        rf"(\bfeed{quote}?:\s*{quote}?(?:{re.escape(source)}\.)?){name}(?![\w.])",
        rf"(\bfirn_subject{quote}?[:=](?:\s*\{{[^}}]*?|\s+))\b{name}(?=\.)",
    )
    texts: dict[Path, str] = {}
    for path in files.own(project.root):
        text = before = path.read_bytes().decode() if path.suffix in (".sql", ".yml", ".yaml", ".py") else ""
        for pattern in patterns:
            text = re.sub(pattern, rf"\g<1>{new}", text)
        texts |= {path: text} if text != before else {}
    return texts
