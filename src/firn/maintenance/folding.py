"""How far a feed's log may be folded, as its models see it."""

from firn.lake.feed_log import gives_current_rows
from firn.models.graph import Graph
from firn.models.lakehouse import Lakehouse


def refusal(graph: Graph, name: str) -> str | None:
    """Why a feed's log may not be folded, if a model that reads every change would lose rows."""
    feed = graph.feeds[name]
    for node in graph.nodes.values():
        is_bare = not gives_current_rows(feed.meta) and not node.calls_feed_macro
        if (
            node.kind in ("model", "snapshot")
            and feed.id in node.parents
            and (is_bare or "firn.versions" in node.macros)
        ):
            return (
                f"{feed.name}: its option retain is refused, and nothing is folded, since {node.name} reads every "
                "change in the log. Remove the option, or keep that history in a dbt snapshot."
            )
    return None


def read_by_all(lake: Lakehouse, name: str) -> int | None:
    """The batch that every table has reached, both as published and in its draft. None if no table reads the log."""
    readers = lake.catalog.inspect(each for each in lake.graph.managed if name in lake.graph.inputs_of(each))
    states = (head.state for table in readers.values() for head in (table.main, table.draft) if head.state)
    return min((position.batch or 0 for state in states if (position := state.inputs.get(name))), default=None)
