"""Makes `source()` give a feed's present rows, unless the feed has `read: log`."""

from dataclasses import dataclass
from typing import Any

from dbt.adapters.spark.relation import SparkRelation

from firn.lake.feed_log import gives_current_rows

CURRENT_MARK = '"kind": "current"'


def meta_of(node: Any) -> dict[str, Any]:
    """A node's `meta` from every place where dbt allows it, the most specific last."""
    return {
        **getattr(node, "source_meta", {}),
        **(getattr(node, "meta", None) or {}),
        **(node.config.get("meta") or {}),
    }


@dataclass(frozen=True, eq=False, repr=False)
class FeedAwareRelation(SparkRelation):
    """dbt-spark's relation, which for a feed's `source()` renders as the feed's current rows."""

    feed_id: str | None = None
    """Of the source whose present rows it stands for."""

    @classmethod
    def create_from(cls, quoting: Any, relation_config: Any, **options: Any) -> Any:
        """Make a node's relation, and mark it if it is a feed that `source()` reads."""
        # Of dbt's callers, only source() gives a limit. The others want the table's name.
        is_read = "limit" in options and getattr(relation_config, "resource_type", None) == "source"
        if is_read and gives_current_rows(meta_of(relation_config)):
            options["feed_id"] = relation_config.unique_id
        return super().create_from(quoting, relation_config, **options)

    @property
    def current_rows(self) -> str | None:
        """SQL for the feed's current rows, or None. It reads the log, so it waits until it is asked for."""
        if self.feed_id is None:
            return None
        from dbt.adapters.factory import FACTORY

        [adapter] = (each for each in FACTORY.adapters.values() if hasattr(each, "firn"))
        rows: str | None = adapter.firn().current_rows(self.feed_id)
        return rows

    def render(self) -> str:
        """The SQL that stands for it in a model."""
        return self.current_rows or super().render()
