"""The unit of a column whose times are bare numbers. A column has one, which its first values settle if they can."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal

IN_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
UNSETTLED = ""
_FROM_1900_TO_1966 = range(-2_208_988_800, -100_000_000)
_START_OF_1979 = 283_996_800
"""A time of the 1970s is also one of the year 9999 or before in the next coarser unit."""
_SECONDS_AHEAD = 15 * 365 * 86_400


@dataclass
class EpochUnits:
    """Tells the unit of each column of bare times during one task, and notes what unsettled columns' values show."""

    settled: Mapping[str, str] = field(default_factory=dict)
    shown: dict[str, set[str]] = field(default_factory=dict)
    """For each other column, the units that its values show, and UNSETTLED if one shows none."""
    latest: int = field(default_factory=lambda: int(time.time()) + _SECONDS_AHEAD)

    def unit_of(self, column: str, count: int | Decimal, is_connect: bool) -> str:
        """The unit of one value: its column's, or else the one in which it is a likely time.

        So 1,900,000,000 counts seconds, and 1,900,000,000,000 milliseconds. Raises ValueError if nothing tells, or if
        the value looks like another unit than its column's. Kafka Connect never counts seconds, and never mixes units.
        """
        own, unit = self._shown_by(int(count), is_connect), self.settled.get(column)
        if unit is None:
            self.shown.setdefault(column, set()).add(unit := own)
        if unit == UNSETTLED:
            raise ValueError("is a number, and its unit is not known: write dates out, or set the option epoch_unit")
        if own not in (unit, UNSETTLED) and (IN_A_SECOND[own] > IN_A_SECOND[unit] or not is_connect):
            raise ValueError(
                f"looks like a count of {own}, but the column's earlier values were taken as {unit}: set the option "
                f"epoch_unit, and reload the feed if it is not {unit}"
            )
        return unit

    def _shown_by(self, count: int, is_connect: bool) -> str:
        for unit, size in IN_A_SECOND.items():
            seconds = count // size
            if _START_OF_1979 <= seconds < self.latest or seconds in _FROM_1900_TO_1966:
                return UNSETTLED if unit == "s" and is_connect else unit
        return UNSETTLED


def units_among(shown: Mapping[str, list[str]], is_connect: bool) -> dict[str, str]:
    """The unit of each column, from those that its values show.

    Where they show two, only the finer can hold them all, and the others fall in January 1970. That is likely in a
    database's column, but elsewhere it is as likely that two writers disagree.
    """
    units = {}
    for column, each in shown.items():
        told = sorted(set(each) - {UNSETTLED}, key=IN_A_SECOND.__getitem__)
        units[column] = told[-1] if len(told) == 1 or (told and is_connect) else UNSETTLED
    return units
