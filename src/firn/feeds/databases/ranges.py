"""Cuts a table into ranges of its key, and hashes each where it lies. Only those that differ are read."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby

from firn.feeds.databases.dialects import ColumnPair, Dialect

COUNT = 4096
MOST_LISTED = 1000


@dataclass(frozen=True)
class KeyRanges:
    """A division of a table into numbered ranges, which a database and Spark work out alike."""

    key: Sequence[ColumnPair]
    width: int | None = None
    """Of a range of the key's first column, where that is an integer. Otherwise a range is of the key's hashes."""

    def number(self, dialect: Dialect) -> str:
        """SQL for the number of a row's range."""
        if self.width:
            return f"({dialect.quoted(self.key[0])} {dialect.divide} {self.width})"
        return f"mod({dialect.hashed(self.key)}, {COUNT})"

    def hashes(self, dialect: Dialect, rows: str, pairs: Sequence[ColumnPair]) -> str:
        """Each range's number, and its rows' count and sum of hashes, as text."""
        text = dialect.text_type
        return (
            f"select cast(firn_range as {text}) as c0, cast(count(*) as {text}) as c1, "
            f"cast(sum(firn_hash) as {text}) as c2 "
            f"from (select {self.number(dialect)} as firn_range, {dialect.hashed(pairs)} as firn_hash from {rows}) "
            "as firn_hashes group by firn_range"
        )

    def holding(self, dialect: Dialect, numbers: Collection[int] | None) -> str:
        """The condition for the rows of these ranges, or of all. An index on the key can serve it."""
        if numbers is None or len(numbers) > MOST_LISTED:
            return "1 = 1"
        if not self.width:
            return f"{self.number(dialect)} in ({', '.join(map(str, numbers))})"
        runs = ([n for _, n in run] for _, run in groupby(enumerate(sorted(numbers)), lambda each: each[1] - each[0]))
        # Division rounds towards zero, so range 0 reaches to both sides.
        spare, column = self.width - 1, dialect.quoted(self.key[0])
        return " or ".join(
            f"{column} between {run[0] * self.width - spare * (run[0] <= 0)} "
            f"and {run[-1] * self.width + spare * (run[-1] >= 0)}"
            for run in runs
        )
