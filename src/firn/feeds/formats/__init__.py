"""One module for each format. Its `FORMAT` holds all in which the format differs from the others."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    import pyarrow as pa

    from firn.feeds.feed import Feed
    from firn.feeds.reading.findings import Loads, Times
    from firn.feeds.reading.json_records import Interpret
    from firn.feeds.reading.model import Chunk, Pieces, Source, Spec
    from firn.feeds.reading.style import Style
    from firn.feeds.transports import Entry

FORMATS = ("dms_csv", "dms_parquet", "dms_json", "debezium", "csv", "json", "parquet")


class Naming:
    """What the names of a format's files tell. By default, nothing."""

    has_loads = False
    """Whether some files are a full load, and the others are named by their time."""

    def is_load(self, name: str) -> bool:
        return False

    def made_at(self, name: str) -> int | None:
        return None

    def of_feed(self, entries: list[Entry], feed: Feed) -> list[Entry]:
        return entries

    def disorder(self, entries: list[Entry], new: set[str]) -> str | None:
        """Why the names of the new ones among the listed files may not give their order."""
        return None


@dataclass(frozen=True)
class Format:
    """It travels to Spark's executors, where the readers run."""

    read: Callable[[Source, Spec, Style], Pieces]
    """Every record of the source, in a chunk or rejected. Raises `Unreadable` if none may land."""
    read_again: Callable[[str, dict[str, Any], Spec], Pieces]
    """A record that was rejected, from its text and context."""
    options: tuple[str, ...]
    """Besides those of every format."""
    interpret: Interpret | None = None
    """For JSON: the meaning of one value. Such a format can come on a stream."""
    interpret_usual: Callable[[pa.Array, Spec], Chunk | None] | None = None
    """The same for many texts at once. It numbers those that it takes by their places, and leaves the others."""
    naming: Naming = Naming()  # noqa: RUF009
    is_op_field: Callable[[str, Spec], bool] | None = None
    """For Parquet, which Spark's own reader may take: whether a field holds the operation."""
    is_by_hand: bool = False
    """Whether people and spreadsheets write it, so that its spelling of dates and numbers varies."""
    is_text: bool = False
    """Whether every value is text, as in CSV."""
    is_connect: bool = False
    """Whether values are spelled as Kafka Connect does: dates in days, decimals in base64."""
    has_positions: bool = False
    """Whether records say where they stand in the source's log."""
    splits_moves: bool = False
    """Whether a key change is a delete and an insert at one position, in either order."""
    before_images: str = ""
    """For a database's changes: how to make the source send each row as it was before."""
    loads_of: Callable[[Feed, Times, Times], Loads] | None = None
    """From the `times` that the reader found in earlier batches, and in this one."""

    @property
    def is_parquet(self) -> bool:
        return self.is_op_field is not None


def format_named(name: str) -> Format:
    return cast(Format, import_module(f"{__name__}.{name}").FORMAT)
