"""Makes `source()` give a feed's present rows, where the feed has `read: current`."""

from dataclasses import dataclass
from typing import Any

from dbt.adapters.spark.relation import SparkRelation

CURRENT_MARK = '"kind": "current"'


def meta_of(node: Any) -> dict[str, Any]:
    return {
        **getattr(node, "source_meta", {}),
        **(getattr(node, "meta", None) or {}),
        **(node.config.get("meta") or {}),
    }


@dataclass(frozen=True, eq=False, repr=False)
class FeedAwareRelation(SparkRelation):
    current_rows: str | None = None

    @classmethod
    def create_from(cls, quoting: Any, relation_config: Any, **options: Any) -> Any:
        # Of dbt's callers, only source() gives a limit. The others want the table's name.
        is_read = "limit" in options and getattr(relation_config, "resource_type", None) == "source"
        if is_read and meta_of(relation_config).get("read") == "current":
            from dbt.adapters.factory import FACTORY

            [adapter] = (each for each in FACTORY.adapters.values() if hasattr(each, "firn"))
            options["current_rows"] = adapter.firn().current_rows(relation_config.unique_id)
        return super().create_from(quoting, relation_config, **options)

    def render(self) -> str:
        return self.current_rows or super().render()
