"""Who is to be erased, and in which feeds and columns they appear."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from firn.core.errors import FirnError
from firn.feeds.feed import Feed
from firn.feeds.log.erased import Erased, erase_from_feed
from firn.feeds.tabular import read_small_table
from firn.project.context import Project
from firn.project.feeds import feed_named

Values = Sequence[Sequence[Any]]


@dataclass(frozen=True)
class Trace:
    """The subjects in one feed."""

    feed: Feed
    columns: tuple[str, ...]
    values: Values
    found: Erased

    @property
    def table(self) -> str:
        return f"{self.feed.schema}.{self.feed.table}"

    def identities(self) -> list[tuple[tuple[str, ...], Values]]:
        """The columns by which a table built from the feed may know them, with their values."""
        by_key = [(self.feed.key, self.found.keys)] if self.feed.key and self.feed.key != self.columns else []
        return [(self.columns, self.found.values), *by_key]


def read_subjects(pairs: Sequence[str], file: Path | None) -> tuple[tuple[str, ...], Values]:
    """The columns and values of `--key k=v ...`, or of a CSV file whose header names the columns."""
    if bool(pairs) == (file is not None):
        raise FirnError("Say whom to erase, with either --key COLUMN=VALUE or --keys-file FILE.")
    if file is None:
        if not all("=" in pair for pair in pairs):
            raise FirnError("Write each --key as COLUMN=VALUE.")
        columns, values = zip(*(pair.split("=", 1) for pair in pairs), strict=True)
        if len(set(columns)) < len(columns):
            raise FirnError("--key names one subject, with each column once. For several, use --keys-file.")
        return columns, [values]

    header, subjects = read_small_table(file)
    return tuple(header), subjects


def follow(project: Project, name: str, columns: Sequence[str], values: Values) -> list[Trace]:
    """The subjects in the named feed, then in each feed that `erase_also` leads to. Changes nothing."""
    traces: list[Trace] = []
    waiting = [(feed_named(project, name), tuple(columns), values)]
    seen: dict[tuple[str, tuple[str, ...]], set[tuple[Any, ...]]] = {}
    while waiting:
        feed, by, subjects = waiting.pop(0)
        # Two paths may meet in one column, each with its own values.
        known = seen.setdefault((feed.source_id, by), set())
        if not (subjects := [each for each in subjects if tuple(each) not in known]):
            continue
        known.update(map(tuple, subjects))
        trace = Trace(feed, by, subjects, erase_from_feed(project, feed, by, subjects, dry_run=True))
        traces.append(trace)
        waiting += [(other, holds_key, trace.found.keys) for other, holds_key in links_of(project, feed)]
    return traces


def links_of(project: Project, feed: Feed) -> list[tuple[Feed, tuple[str, ...]]]:
    source = project.manifest.sources[feed.source_id]
    links = []
    for link in {**source.meta, **(source.config.meta or {})}.get("erase_also", []):
        named = link.get("columns") or [link.get("column")] if isinstance(link, dict) and "feed" in link else []
        if not feed.key or len(named) != len(feed.key) or not all(named):
            raise FirnError(
                f"Feed {feed.name}: each erase_also entry needs a `feed`, and the `column` (or `columns`) that holds "
                f"this feed's key there. Mend {source.original_file_path}."
            )
        links.append((feed_named(project, link["feed"]), tuple(named)))
    return links
