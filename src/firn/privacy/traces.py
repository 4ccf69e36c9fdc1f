"""Follows the subjects from the feed that the user names, through each `erase_also`, into the other feeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from firn.core.errors import FirnError
from firn.feeds.feed import Feed
from firn.feeds.host import Host
from firn.privacy.links import Links
from firn.privacy.logs import FoundInFeed, erase_from_feed
from firn.privacy.request import ErasureRequest, SubjectValues


@dataclass(frozen=True)
class Trace:
    """The subjects in one feed."""

    feed: Feed
    columns: tuple[str, ...]
    subjects: SubjectValues
    is_owner: bool
    """Whether the columns say whose a row is, which can change, and not who it is."""
    found: FoundInFeed

    def identities(self) -> list[tuple[tuple[str, ...], SubjectValues]]:
        """The columns by which a table built from the feed may know them, best first, each with their values."""
        by_key = [(self.feed.key, self.found.keys)] if self.feed.key and self.feed.key != self.columns else []
        return [(self.columns, self.found.values), *by_key]


def follow(host: Host, links: Links, request: ErasureRequest) -> list[Trace]:
    """The subjects in the named feed, then in each feed that `erase_also` leads to. It changes no table."""
    traces: list[Trace] = []
    waiting = [(links.feed_named(request.feed), request.columns, request.subjects)]
    seen: dict[tuple[str, tuple[str, ...]], set[tuple[Any, ...]]] = {}
    while waiting:
        feed, columns, subjects = waiting.pop(0)
        # Two paths may meet in one column, each with its own values.
        known = seen.setdefault((feed.source_id, columns), set())
        if not (subjects := [each for each in subjects if tuple(each) not in known]):
            continue
        known.update(map(tuple, subjects))
        is_owner = links.leads_to(feed, columns)
        found = erase_from_feed(host, feed, columns, subjects, is_owner=is_owner, dry_run=True)
        traces.append(trace := Trace(feed, columns, subjects, is_owner, found))
        waiting += [(child, held, _keys_for(trace, child, held)) for child, held in links.of(feed)]
    return traces


def _keys_for(trace: Trace, child: Feed, held: Sequence[str]) -> SubjectValues:
    """The subjects' keys, for a feed that holds them. The log has only hashes of a masked key."""
    feed = trace.feed
    in_clear = [key for key, name in zip(feed.key, held, strict=True) if key in feed.masks and name not in child.masks]
    if not in_clear:
        return trace.found.keys
    if trace.columns != feed.key:
        raise FirnError(
            f"Feed {feed.name} has only hashes of {in_clear[0]}, which {child.name} holds in clear, so nothing was "
            f"erased. Erase by the key's clear value, or mask it in {child.name} too."
        )
    return trace.subjects
