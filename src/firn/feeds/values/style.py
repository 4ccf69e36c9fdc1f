"""How one file spells its values."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from firn.core.types import SqlType
from firn.feeds.feed import Feed
from firn.feeds.options import FeedOptions
from firn.feeds.values.epochs import EpochUnits

_DAY_FIRST = r"^\s*(1[3-9]|2\d|3[01])[/-](0?[1-9]|1[0-2])[/-]\d{4}"
_MONTH_FIRST = r"^\s*(0?[1-9]|1[0-2])[/-](1[3-9]|2\d|3[01])[/-]\d{4}"
# Numbers in which the mark M can only be the decimal one, given that the other mark is O.
_DECIMAL_MARK = r"M(\d{1,2}|\d{4,})(\D*$|[eE])|O\d{3}M|^\D*0M|\d{4}M|O\d{3}O\d{3}"


@dataclass
class ValueStyle:
    """How one file spells its dates and numbers: as its format and options say, or else as its own values show."""

    options: FeedOptions
    is_by_hand: bool = False
    is_text: bool = False
    is_connect: bool = False
    """These three are as in `FormatTraits`."""
    is_point_usual: bool = True
    """Whether a point is the decimal mark where nothing else tells. It is not in a file that semicolons delimit."""
    day_first: int = 0
    """The dates seen that can only be day first, less those that can only be month first."""
    comma: int = 0
    """Likewise for a decimal comma against a decimal point."""
    epochs: EpochUnits = field(default_factory=EpochUnits)

    @classmethod
    def of(cls, feed: Feed) -> ValueStyle:
        """The style that a feed's file starts with."""
        return cls(feed.options, feed.traits.is_by_hand, feed.traits.is_text, feed.traits.is_connect)

    @property
    def date_order(self) -> str | None:
        """`dmy` or `mdy`, or None while nothing tells."""
        return self.options.date_order or (None if not self.day_first else "dmy" if self.day_first > 0 else "mdy")

    @property
    def decimal_mark(self) -> str | None:
        """A point or a comma, or None while nothing tells."""
        return self.options.decimal_mark or (None if not self.comma else "," if self.comma > 0 else ".")

    def learn_from(self, values: Any, type: SqlType) -> None:
        """Count what the texts among one field's values show: `27/03/2029` is day first, and `2,50` has a comma."""
        if not self.is_by_hand or type.name == "string":
            return
        if isinstance(values, list):
            values = pa.array([value for value in values if isinstance(value, str) and value.isascii()], pa.string())
        if not pa.types.is_string(values.type):
            return
        if type.name == "date" or type.is_timestamp:
            self.day_first += _count(values, _DAY_FIRST) - _count(values, _MONTH_FIRST)
        elif type.is_number:
            self.comma += _count(values, _DECIMAL_MARK.replace("M", ",").replace("O", r"\."))
            self.comma -= _count(values, _DECIMAL_MARK.replace("M", r"\.").replace("O", ","))


def _count(texts: pa.Array, pattern: str) -> int:
    return int(pc.sum(pc.match_substring_regex(texts, pattern)).as_py() or 0)
