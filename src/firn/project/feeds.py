"""Finds the feeds among a project's sources, and lands or sums up those that are named."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from functools import partial

from firn.core.errors import FirnError
from firn.feeds.feed import NOT_OPTIONS, BrokenFeed, Feed
from firn.feeds.landing.land import Progress
from firn.feeds.options import FeedOptions
from firn.feeds.report import FeedReport
from firn.feeds.run import ingest_feeds
from firn.feeds.summary import FeedSummary, summarize_feeds
from firn.feeds.traits import FORMATS
from firn.lake.feed_log import is_feed, transactions_of
from firn.privacy.links import Links
from firn.project.adding.discover import server_of, topics_under
from firn.project.context import Project
from firn.project.orphans import refuse_if_renamed
from firn.project.sources import Source, sources_of


def ingest(project: Project, names: Iterable[str] = (), on_progress: Progress | None = None) -> tuple[FeedReport, ...]:
    """Lands what is new in the named feeds and those that share their transactions, or in all."""
    every, named = declarations_of(project), declarations_of(project, names)
    ids, sources = {feed.source_id for feed in named}, {feed.transactions for feed in named} - {None}
    wanted = [feed for feed in every if feed.source_id in ids or feed.transactions in sources]
    return land(project, wanted, on_progress)


def land(project: Project, feeds: list[Feed | BrokenFeed], on_progress: Progress | None) -> tuple[FeedReport, ...]:
    return ingest_feeds(project, feeds, on_progress, partial(refuse_if_renamed, project))


def new_topics(declared: list[Feed | BrokenFeed]) -> list[str]:
    """Notices of the tables' topics that have appeared under a prefix since `firn add --all` declared it."""
    feeds = [feed for feed in declared if isinstance(feed, Feed)]
    read = {path for feed in feeds for path in (feed.location, feed.transactions)}
    prefixes = {
        f"{server_of(feed.location)}/{feed.options.topic_prefix}": feed
        for feed in feeds
        if feed.options.topic_prefix is not None
    }
    notices = []
    for prefix, feed in prefixes.items():
        # The feed's own ingest reports a broker that cannot be reached.
        with suppress(FirnError):
            places = (
                p
                for p in topics_under(replace(feed, location=prefix))
                if p.is_table_topic or not feed.traits.is_connect
            )
            if new := [place.folder.name for place in places if f"{server_of(prefix)}/{place.folder}" not in read]:
                notices.append(
                    f"No feed reads {', '.join(new[:10])}. `firn add --all --format {feed.format} --path {prefix}` "
                    "declares new topics."
                )
    return notices


def summarize(project: Project, names: Iterable[str] = ()) -> tuple[FeedSummary, ...]:
    return summarize_feeds(project, declarations_of(project, names))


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
    feeds = []
    for each in declarations_of(project, wanted):
        if isinstance(each, BrokenFeed):
            raise FirnError(each.error)
        feeds.append(each)
    return feeds


def label_of(source_id: str) -> str:
    """SOURCE.NAME."""
    return source_id.split(".", 2)[2]


def feed_named(project: Project, name: str) -> Feed:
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


def _lacks_its_path(source: Source) -> bool:
    """No other tool would give a source the format of a database's changes."""
    traits = FORMATS.get(str(source.meta.get("format")))
    return bool(traits and traits.before_images)


def _declared(project: Project, source: Source) -> Feed | BrokenFeed:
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
