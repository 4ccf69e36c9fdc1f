"""Compares a table's rows with a recompute of its SELECT, in Spark."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from firn.core.sql import Columns, column_list, identifier, row_text, same_values
from firn.core.types import spark_type
from firn.models.audit.ranges import KeyRange
from firn.models.lakehouse import Lakehouse
from firn.models.recompute import PinnedSelect
from firn.models.scratch import Scratch
from firn.models.tables.reshape import cast_columns
from firn.planner.contract import UNION_BARRIER, WEIGHT, key_columns
from firn.planner.leeway import Leeway, leeway_of

SHOWN = 6
RELATIVE, ABSOLUTE = 1e-9, 1e-3
"""How far two float sums may be apart. Large terms that cancel leave an error that their total does not show."""


@dataclass(frozen=True)
class DifferingRow:
    """A row in which a table and its recompute differ."""

    times: int
    """How many more times the table has it than the recompute. It is 0 where only a float sum differs."""
    values: str
    """As JSON."""


@dataclass(frozen=True)
class Difference:
    """How many rows differ, and the first few of them."""

    rows: int
    shown: tuple[DifferingRow, ...]
    is_certain: bool
    """False where the SELECT leaves it open which rows there are, so that both may be right."""


def compare(
    lake: Lakehouse, scratch: Scratch, stored: str, select: PinnedSelect, columns: Columns, part: KeyRange | None = None
) -> Difference | None:
    """Compare the `stored` rows, or those in a range, with the SELECT's.

    None if they agree. `columns` are the table's.
    """
    connection, leeway = lake.connection, _leeway(lake, select, columns)
    recomputed = select.whole(lake, scratch, part.column if part else None)
    both = _both_sides(stored, recomputed, columns, part.condition if part else "true")
    # Adding up hashes takes no shuffle, and nearly always shows that there is nothing to look for.
    if not leeway.rounded and not any(connection.fetch(_checksums(both, _exact(columns, leeway)))[0].values()):
        return None
    differing = scratch.cached(_differing(both, columns, leeway))
    if not (count := connection.count(differing)):
        return None
    shown = connection.fetch(f"select * from {differing} order by `values` limit {SHOWN}")
    return Difference(count, tuple(DifferingRow(**row) for row in shown), not leeway.has_open_rows)


def differing_rows(
    lake: Lakehouse, scratch: Scratch, stored: str, select: PinnedSelect, columns: Columns, ignored: Collection[str]
) -> str:
    """The same comparison as SQL, for a data test to run. The `ignored` columns are named in lower case."""
    leeway = _leeway(lake, select, columns)
    left_out = {at for at, (name, _) in enumerate(columns) if name.lower() in ignored}
    leeway = replace(leeway, rounded=leeway.rounded - left_out, open=leeway.open | left_out)
    # By name, since a feed may have gained a column since the build.
    recomputed = f"select {column_list(name for name, _ in columns)} from (\n{select.whole(lake, scratch)}\n)"
    return _differing(_both_sides(stored, recomputed, columns, "true"), columns, leeway)


def _leeway(lake: Lakehouse, select: PinnedSelect, columns: Columns) -> Leeway:
    scans = select.scans(lake)
    return leeway_of(*select.as_planned(scans), columns, {name: scan.rows() for name, scan in scans.items()})


def _both_sides(stored: str, select: str, columns: Columns, where: str) -> str:
    """The table's rows with a weight of 1 and the SELECT's with -1, as far as they meet the condition."""
    names = column_list(name for name, _ in columns)
    recomputed = f"(select {cast_columns(columns)} from (\n{select}\n) as recomputed ({names}))"
    sides = (
        f"select {names}, 1 as {WEIGHT} from {stored} as side",
        f"select {names}, -1 as {WEIGHT} from {recomputed} as side {UNION_BARRIER}",
    )
    return f"(select * from ({' union all '.join(sides)}) as both_sides where {where})"


def _exact(columns: Columns, leeway: Leeway) -> list[tuple[str, str]]:
    return [column for at, column in enumerate(columns) if at not in leeway.rounded | leeway.open]


def _comparable(name: str, kind: str) -> str:
    """The expression to group a column by. Spark takes -0.0 for 0.0, which is right here: `max` may give either."""
    return identifier(name) if spark_type(kind).groups_exactly or kind in ("float", "double") else row_text([name])


def _checksums(rows: str, exact: Sequence[tuple[str, str]]) -> str:
    # A hash passes over a null, so (null, 1) would equal (1, null).
    values = (
        row_text([name]) if "<" in kind else f"{identifier(name)}, {identifier(name)} is null" for name, kind in exact
    )
    return f"""
        select sum({WEIGHT}) as size, sum({WEIGHT} * shiftright(_firn_hash, 32)) as high,
            sum({WEIGHT} * (_firn_hash % 2147483648)) as low
        from (select {WEIGHT}, xxhash64({", ".join(values) or 0}) as _firn_hash from {rows})"""


def _outside_ties(rows: str, columns: Columns, leeway: Leeway) -> str:
    if leeway.tied is None:
        return rows
    own = [f"own.{identifier(columns[at][0])}" for at in leeway.tied_slices]
    same = same_values(own, key_columns(len(own), "tied."))
    return f"(select * from {rows} as own left anti join {leeway.tied} as tied on {same})"


def _differing(rows: str, columns: Columns, leeway: Leeway) -> str:
    """SQL for the rows that differ.

    Rows that agree in the exact columns form a group, which must be as large and add up alike on both sides.
    """
    rows, exact = _outside_ties(rows, columns, leeway), _exact(columns, leeway)
    values = [f"first({identifier(name)}) as {identifier(name)}" for name, _ in exact]
    shown, faults = [name for name, _ in exact], [f"{WEIGHT} <> 0"]
    for name in (columns[at][0] for at in sorted(leeway.rounded)):
        shown += (totals := [f"{name} in the table", f"{name} recomputed"])
        ours, theirs = map(identifier, totals)
        for total, sign in ((ours, 1), (theirs, -1)):
            values.append(f"sum(if({WEIGHT} = {sign}, {identifier(name)}, null)) as {total}")
        is_close = f"abs({ours} - {theirs}) < {ABSOLUTE} + {RELATIVE} * abs({theirs})"
        faults.append(f"({ours} <=> {theirs} or {is_close}) is not true")
    groups = f"group by {', '.join(_comparable(*column) for column in exact)}" if exact else ""
    return f"""(
        select {WEIGHT} as times, {row_text(shown) if shown else "'{}'"} as `values`
        from (select {", ".join([*values, f"coalesce(sum({WEIGHT}), 0) as {WEIGHT}"])} from {rows} {groups}) as totals
        where {" or ".join(faults)}
    )"""
