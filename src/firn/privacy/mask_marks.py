"""Records which late masks an accumulating table has had applied, and keeps builds off it until then."""

from firn.core.errors import Failure
from firn.lake import feed_log
from firn.lake.catalog import Catalog
from firn.models.graph import DbtNode
from firn.models.inputs.pinned import pin_feed
from firn.models.lakehouse import Lakehouse

_PREFIX = "firn.masked."


def is_masked(catalog: Catalog, name: str, log: str, head: feed_log.LogHead) -> bool:
    """Whether a table's rows have the masks of a log with that head."""
    return not head.newly_hidden or catalog.properties(name).get(_PREFIX + log) == str(head.unclean_before)


def mark_masked(catalog: Catalog, name: str, log: str, head: feed_log.LogHead) -> None:
    """Records that they have."""
    catalog.set_properties(name, {_PREFIX + log: head.unclean_before})


def require_masked(lake: Lakehouse, node: DbtNode) -> None:
    """Refuses to add masked rows to a table whose own rows are still in clear."""
    for log in lake.catalog.inspect(lake.graph.feeds_behind(node)).values():
        if log.exists and not is_masked(lake.catalog, node.table, log.name, pin_feed(lake, log).head):
            raise Failure(
                f"{node.name} keeps its last rows: they still have what {log.name} now hides. Run `firn run`."
            )
