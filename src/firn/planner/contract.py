"""What a plan knows of its inputs, and what it asks of whoever runs it. All SQL here is Spark's.

"Rows" are SQL that can stand after `from`: a name or a query in parentheses, with no alias.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from firn.core.sql import Columns

UNION_BARRIER = "lateral view explode(array(1)) barrier as _firn_barrier"
"""Follows a table, and changes no row. Spark fails where it pushes a correlated subquery into a union beneath it, as it
does to merge two unions. It pushes filters through this, but no select list."""
WEIGHT = "_firn_weight"


@dataclass(frozen=True)
class Relation:
    """What a plan knows of a table that its SELECT reads."""

    columns: Columns
    key: tuple[str, ...] = ()
    """The columns by which its changes are logged. Their touched values are known without reading old rows."""
    is_unique: bool = False
    """Whether no two rows share the key."""
    rows: int = 0
    bytes: int = 0


@dataclass(frozen=True)
class Unprovable:
    """Why a SELECT cannot follow changes: the part of its SQL, and what would help."""

    reason: str

    def describe(self) -> list[str]:
        """The reason, as a line where a plan's description would stand."""
        return [f"no plan: {self.reason}"]


class Keys(Protocol):
    """A set of tuples, computed once. Null is a value like any other."""

    @property
    def sql(self) -> str:
        """Rows with the columns _key_0, _key_1 and so on, each tuple once."""

    @property
    def size(self) -> int:
        """How many tuples there are."""


@dataclass(frozen=True)
class Restriction:
    """A filter that keeps the rows whose `expressions`, over their own unqualified columns, are one of the `keys`."""

    expressions: tuple[str, ...]
    keys: Keys


class Runtime(Protocol):
    """What runs a plan: it gives SQL for the inputs as they are now and at the last build ("old").

    Only `keys` and `keep` cost a statement; each is a Spark job.
    """

    def has_changed(self, table: str) -> bool:
        """Whether the input may differ from what the last build read."""

    def scan(self, table: str, where: Restriction | None = None, *, old: bool = False) -> str:
        """The table's rows, with all its columns."""

    def touched(self, table: str, columns: Sequence[str], read: Sequence[str]) -> str:
        """Rows with `columns`, which may repeat: at least the values of each row that came or went.

        `read` are all the columns that the SELECT reads there; a change to any other need not count.
        """

    def images(self, table: str, columns: Sequence[str], read: Sequence[str]) -> str:
        """Rows with `columns` and WEIGHT, a bigint. Added to the old rows, they give exactly the new.

        A row before and after an update cancel only if they agree in all of `read`. So one statement can ask for the
        join keys alone, and still finds the key of each row that another statement adds up.
        """

    def written(self, table: str) -> str | None:
        """The present rows of exactly the keys that `touched` gives for the relation's key, with every column read.

        They come from a log and not from the table. None where there is no such log.
        """

    def may_alter(self, table: str, read: Sequence[str]) -> bool:
        """Whether the change may have altered these columns.

        False only if every key has in them the values that it had.
        """

    def keys(self, rows: str, width: int) -> Keys:
        """The distinct tuples of rows whose columns are _key_0 and so on. May raise, to give up for a recompute."""

    def within(self, rows: str, where: Restriction) -> str:
        """Those of the rows that meet a restriction, with the same columns.

        Its expressions are cast to the keys' types.
        """

    def kept(self, name: str) -> str | None:
        """What the last build gave to `keep` under that name; None if it gave nothing, or that is gone.

        Rows that a build asks for here, and does not replace, count as given by that build too.
        """

    def keep(self, name: str, select: str) -> str:
        """Stores the whole result for the next build, and gives its rows. The name is of [a-z0-9], and changes with
        the meaning of the columns."""


@dataclass(frozen=True)
class SliceBatch:
    """What a plan gives for one build: the slices to replace, and their new rows.

    Deleting the stored rows whose slice columns are in `touched`, and inserting `rows`, gives the new result.
    """

    slices: tuple[str, ...]
    """Columns of the output. With none, the whole table is one slice, and `touched` is not read."""
    touched: str
    """Rows with the columns _key_0 and so on, each tuple once."""
    rows: str
    """With the SELECT's own columns, in its order."""
    keys: Keys | None = None
    """`touched`, where the plan had to compute it."""
    copied_from: str | None = None
    """The input whose logged keys `touched` is, column for column, where the plan needed only `written`."""
    is_row_for_row: bool = False
    """Whether each row of that input's `written` gives exactly one of `rows`."""
    is_copy: bool = False
    """Whether, besides, each column is that input's of the same name."""


def key_columns(width: int, prefix: str = "") -> list[str]:
    """The names of a set of keys' columns: _key_0, _key_1 and so on."""
    return [f"{prefix}_key_{at}" for at in range(width)]


def as_keys(expressions: Sequence[str]) -> str:
    """A select list that gives these expressions the names of key columns."""
    return ", ".join(f"{expression} as _key_{at}" for at, expression in enumerate(expressions))
