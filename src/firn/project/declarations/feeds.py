"""Finds the feeds among a project's sources."""

from collections.abc import Iterable
from difflib import get_close_matches
from functools import partial

from firn.core.errors import FirnError
from firn.feeds.feed import NOT_OPTIONS, BrokenFeed, Feed
from firn.feeds.options import FeedOptions
from firn.feeds.traits import FORMATS
from firn.lake.feed_log import is_feed, transactions_of
from firn.privacy.links import Links
from firn.project.context import Project
from firn.project.declarations.rendered import RenderedSource, sources_of


def declarations_of(project: Project, wanted: Iterable[str] = ()) -> list[Feed | BrokenFeed]:
    """The project's feeds, or the wanted ones, each named as NAME or SOURCE.NAME."""
    sources = [source for source in sources_of(project) if is_feed(source.meta) or _lacks_its_path(source)]
    labels = {source.unique_id: {source.name, f"{source.group}.{source.name}"} for source in sources}
    wanted = set(wanted)
    if unknown := sorted(wanted.difference(*labels.values())):
        known = sorted(source.name for source in sources)
        close = get_close_matches(unknown[0], known, 1)
        hint = f"Did you mean {close[0]}?" if close else f"The feeds are: {', '.join(known) or 'none'}."
        raise FirnError(f"There is no feed {unknown[0]}. {hint} `firn add` declares one.")
    return [_declared(project, source) for source in sources if not wanted or wanted & labels[source.unique_id]]


def feeds_of(project: Project, wanted: Iterable[str] = ()) -> list[Feed]:
    """As `declarations_of`, but a feed whose declaration is broken is an error."""
    feeds = []
    for each in declarations_of(project, wanted):
        if isinstance(each, BrokenFeed):
            raise FirnError(each.error)
        feeds.append(each)
    return feeds


def label_of(source_id: str) -> str:
    """A dbt id without its kind and project: `source.shop.raw.orders` gives `raw.orders`."""
    return source_id.split(".", 2)[2]


def feed_named(project: Project, name: str) -> Feed:
    """The one feed that NAME or SOURCE.NAME stands for."""
    first, *others = feeds_of(project, [name])
    if others:
        raise FirnError(f"Several sources have a feed {name}. Name it as SOURCE.{name}.")
    return first


def erasure_links(project: Project) -> Links:
    """The `erase_also` entries of the project's feeds."""
    declared = {
        source.unique_id: source.meta.get("erase_also") for source in sources_of(project) if is_feed(source.meta)
    }
    return Links(partial(feed_named, project), declared)


def _lacks_its_path(source: RenderedSource) -> bool:
    """Whether it is meant as a feed: no other tool would give a source the format of a database's changes."""
    traits = FORMATS.get(str(source.meta.get("format")))
    return bool(traits and traits.before_images)


def _declared(project: Project, source: RenderedSource) -> Feed | BrokenFeed:
    # What a source shares with its tables applies only where it is an option of ours.
    shared = {k for k in source.group_meta if k not in FeedOptions.__annotations__ and k not in NOT_OPTIONS}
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
        return BrokenFeed(source.name, source.unique_id, f"{error} ({source.file})", transactions_of(source.meta))
