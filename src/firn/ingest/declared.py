"""Finds the feeds among a project's sources."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

from firn.core.errors import FirnError
from firn.ingest.feed import NOT_OPTIONS, Feed
from firn.ingest.options import FORMATS, Options
from firn.project.context import Project
from firn.project.sources import Source, sources_of


@dataclass(frozen=True)
class BrokenFeed:
    """A source that is meant as a feed, and what is wrong with it."""

    name: str
    source_id: str
    error: str


def declarations_of(project: Project, wanted: Iterable[str] = ()) -> list[Feed | BrokenFeed]:
    """The project's feeds, or the wanted ones, each named as NAME or SOURCE.NAME."""
    sources = [source for source in sources_of(project) if _is_feed(source)]
    labels = {source.unique_id: {source.name, f"{source.group}.{source.name}"} for source in sources}
    wanted = set(wanted)
    if unknown := sorted(wanted.difference(*labels.values())):
        known = sorted(source.name for source in sources)
        close = get_close_matches(unknown[0], known, 1)
        hint = f"Did you mean {close[0]}?" if close else f"The feeds are: {', '.join(known) or 'none'}."
        raise FirnError(f"There is no feed {unknown[0]}. {hint} `firn add` declares one.")
    return [_declared(project, source) for source in sources if not wanted or wanted & labels[source.unique_id]]


def feeds_of(project: Project, wanted: Iterable[str] = ()) -> list[Feed]:
    feeds = []
    for each in declarations_of(project, wanted):
        if isinstance(each, BrokenFeed):
            raise FirnError(each.error)
        feeds.append(each)
    return feeds


def feed_named(project: Project, name: str) -> Feed:
    first, *others = feeds_of(project, [name])
    if others:
        raise FirnError(f"Several sources have a feed {name}. Name it as SOURCE.{name}.")
    return first


def _is_feed(source: Source) -> bool:
    # Other tools also put a `format` in meta.
    return "format" in source.meta and ("path" in source.meta or source.meta["format"] in FORMATS[:4])


def _declared(project: Project, source: Source) -> Feed | BrokenFeed:
    # What a source shares with its tables applies only where it is an option of ours.
    shared = {k for k in source.group_meta if k not in Options.__annotations__ and k not in NOT_OPTIONS}
    try:
        return Feed.declare(
            source.name,
            {k: v for k, v in source.meta.items() if k not in shared},
            source.columns,
            schema=source.schema,
            root=project.root,
            table=source.table,
            source_id=source.unique_id,
        )
    except FirnError as error:
        return BrokenFeed(source.name, source.unique_id, f"{error} ({source.file})")
