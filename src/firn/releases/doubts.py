"""Holds what is built from a feed that has a doubt."""

from collections.abc import Iterable, Mapping

from firn.lake.feed_doubts import Doubt
from firn.lake.tables import TableHead
from firn.models.inputs.pinned import pin_feed
from firn.models.lakehouse import Lakehouse


def open_doubts(lake: Lakehouse, names: Iterable[str]) -> dict[str, list[Doubt]]:
    """The open doubts of each feed among these tables that has any."""
    feeds = lake.graph.feeds
    logs = lake.catalog.inspect(name for name in names if name in feeds)
    found = {
        name: pin_feed(lake, log).head.open_doubts(feeds[name].name, feeds[name].meta)
        for name, log in logs.items()
        if log.main.snapshot
    }
    return {name: doubts for name, doubts in found.items() if doubts}


def of_run(lake: Lakehouse) -> dict[str, list[Doubt]]:
    """The open doubts of the feeds that this run has read, or that its tables are built from."""
    read = list(lake.catalog.inspected)
    origins = (feed for name in read if name in lake.graph.managed for feed in lake.graph.origins_of(name))
    return open_doubts(lake, sorted({*read, *origins}))


def held_by(lake: Lakehouse, doubts: Mapping[str, list[Doubt]]) -> dict[str, str]:
    """Every table that is built from those feeds, with the reason."""
    return {
        table: f"{feed} is in doubt ({', '.join(dict.fromkeys(each.kind for each in own))})"
        for feed, own in doubts.items()
        for table in lake.graph.built_from([feed])
    }


def described(lake: Lakehouse, doubts: Mapping[str, list[Doubt]]) -> str:
    """The doubts as lines for the user."""
    lines = (
        f"{feed} is in doubt: {each.describe(lake.graph.feeds[feed].name)}" for feed in doubts for each in doubts[feed]
    )
    return "\n".join(lines)


def vetoes(lake: Lakehouse, offers: Mapping[str, TableHead]) -> dict[str, str]:
    """The tables that doubts hold, each with the reason.

    A draft that read a feed while that had a doubt is held too: the end of the doubt does not mend the draft.
    """
    feeds = {feed for name in offers for feed in lake.graph.origins_of(name)}
    found = held_by(lake, open_doubts(lake, sorted(feeds)))
    for name, head in offers.items():
        for feed, position in head.state.inputs.items() if head.state and name not in found else ():
            if feed in lake.graph.feeds and position and position.batch and not _was_sound(lake, feed, position.batch):
                found[name] = f"it was built while {feed} was in doubt, so it must be built again"
    return found


def _was_sound(lake: Lakehouse, feed: str, batch: int) -> bool:
    log, node = pin_feed(lake, lake.catalog.table(feed)), lake.graph.feeds[feed]
    if then := log.batches[batch].feed if batch in log.batches else None:
        return not then.open_doubts(node.name, node.meta)
    return batch == log.head.batch or batch > max(log.head.doubted_until, log.head.rejected_until)
