"""The stored format of a feed's log, which ingest writes and the engine reads."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from firn.catalog.stored import FORMAT, known_fields, require_known

PROPERTY = "firn.feed"
REJECTED_SUFFIX = "__rejected"
RECORD_ID = "_record_id"
LOG_COLUMNS = {
    "_record_id": "string",
    "_kind": "string",
    "_op": "string",
    "_batch": "bigint",
    "_order": "string",
    "_position": "string",
    "_changed_at": "timestamp",
    "_unchanged": "array<string>",
    "_source_file": "string",
    "_row": "bigint",
    "_landed_at": "timestamp",
    "_detail": "string",
}


def is_feed(meta: Mapping[str, Any]) -> bool:
    """Whether a dbt source with this meta is a feed. Other tools also put a `format` there."""
    return "format" in meta and "path" in meta


@dataclass(frozen=True)
class Head:
    """The JSON of a `batch` row and of the snapshot property `firn.feed`."""

    format: int = FORMAT
    batch: int = 0
    epoch: int = 0
    rows: int = 0
    low: str | None = None
    high: str | None = None
    columns: list[list[str]] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    truncated: bool = False
    has_removals: bool = False
    """Whether, with no key, a record's id can have later changes: a delete of its row, or a correction."""

    commit: str = ""
    landed_at: int | None = None
    newest_change: int | None = None
    key: list[str] = field(default_factory=list)
    order_by: list[str] = field(default_factory=list)
    layouts: list[list[str]] = field(default_factory=list)
    table: str | None = None
    """The one source table that a feed without the option `table` has been taking."""
    generation: int = 0
    """The number of reloads."""
    reloaded_after: str = ""
    """The place of the last change file that the latest reload superseded."""
    has_unplaced_deletes: bool = False
    has_heirs: bool = False
    source: dict[str, Any] = field(default_factory=dict)
    """What ingest has learned of the source, as `firn.ingest.log.facts.Facts`."""
    rejected: int = 0
    rejected_from: int = 0
    """`reject` rows of earlier batches have been retried or discarded."""
    rejected_until: int = 0
    """The last batch that changed the rejected records."""
    is_removing: bool = False
    """Whether a retraction or an erasure has begun and not ended."""

    def to_json(self) -> str:
        return json.dumps(asdict(self), separators=(",", ":"))

    @classmethod
    def from_dict(cls, stored: dict[str, Any], name: str = "its log") -> Head:
        require_known(name, stored)
        return cls(**known_fields(cls, stored))
