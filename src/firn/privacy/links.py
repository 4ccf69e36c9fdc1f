"""The `erase_also` entries of a project: where one feed's key appears in another."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from firn.core.errors import FirnError
from firn.feeds.feed import Feed

Link = tuple[Feed, tuple[str, ...]]
"""A feed, and its columns that hold another feed's key."""


@dataclass(frozen=True)
class Links:
    """The project's `erase_also` entries."""

    feed_named: Callable[[str], Feed]
    declared: Mapping[str, Any]
    """Each feed's entries, by the id of its source."""

    def of(self, feed: Feed) -> list[Link]:
        """Where the feed's key appears in other feeds."""
        links = []
        for entry in self.declared.get(feed.source_id) or ():
            named = entry.get("columns") or [entry.get("column")] if isinstance(entry, dict) and "feed" in entry else []
            if not feed.key or len(named) != len(feed.key) or not all(named):
                raise FirnError(
                    f"Feed {feed.name}: each erase_also entry needs a `feed`, and the `column` (or `columns`) that "
                    "holds this feed's key there. Mend its declaration."
                )
            links.append((self.feed_named(entry["feed"]), tuple(named)))
        return links

    def leads_to(self, feed: Feed, columns: Sequence[str]) -> bool:
        """Whether these columns of a feed are declared to hold another feed's key."""
        wanted = (feed.source_id, sorted(name.lower() for name in columns))
        parents = (self.feed_named(id.split(".", 2)[2]) for id, entries in self.declared.items() if entries)
        links = (link for parent in parents for link in self.of(parent))
        return any((child.source_id, sorted(name.lower() for name in held)) == wanted for child, held in links)
