"""Finds where a source's positions stop telling its order, and raises the changes that follow.

A blocking snapshot of PostgreSQL can carry the LSN of an earlier one, and a MySQL replica that takes over has a binlog
counter of its own. Each starts an era. Time decides only where such a break lies; within an era, positions do.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from firn.core.sql import literal
from firn.ingest.log.facts import Era, Facts
from firn.ingest.log.history import IS_DERIVED, History
from firn.ingest.log.order import MICROS, era_sql, mark_sql, timeline_sql
from firn.ingest.reading.findings import Snapshot

CLOCK_SLACK = 60 * 10**6
"""Microseconds by which two clocks, or a statement's start and its commit, may differ and mean nothing."""
MAX_ROUNDS = 10


class Point(NamedTuple):
    """A binlog event."""

    era: str
    position: str
    at: int
    server: str | None
    """None if it landed before Firn kept this, and `snapshot` for a snapshot's row."""
    series: str | None
    number: int | None


def stale_snapshots(history: History, snapshots: list[Snapshot]) -> set[Era]:
    """An era for each snapshot that was taken long after its position."""
    timed = [each for each in snapshots if each.is_by_time]
    stale = [one for one in timed if any(one[:2] == other[:2] and other.at < one.at and one.name for other in timed)]
    if open_ := [each for each in timed if each not in stale]:
        tests = [f"bool_or({test})" for each in open_ for test in _signs_of_staleness(each)]
        found = iter(history.changes.selectExpr(*tests).collect()[0])
        for each, is_second, is_overtaken, has_proof in zip(open_, found, found, found, strict=True):
            if has_proof or (is_second and (each.name or is_overtaken)):
                stale.append(each)
    return {Era(each.at) for each in stale}


def _signs_of_staleness(snapshot: Snapshot) -> tuple[str, str, str]:
    position, is_older = literal(snapshot.position), f"{MICROS} < {snapshot.at - CLOCK_SLACK}"
    is_overtaken = f"_op != 'L' and _position > {position} and {is_older}"
    began_before = f"try_cast({mark_sql('tx')} as bigint) < try_cast({literal(snapshot.name)} as bigint)"
    return f"_op = 'L' and _position = {position} and {is_older}", is_overtaken, f"{is_overtaken} and {began_before}"


def with_failovers(history: History, facts: Facts, near: str) -> tuple[Facts, bool]:
    """The eras that the changes `near` the new ones call for, and whether a break is left that nothing proves."""
    from pyspark.sql.functions import expr

    marks = (mark_sql("server"), mark_sql("series"), f"cast({mark_sql('number')} as bigint)")
    events = history.changes.where(f"({near}) and _position > '' and _changed_at is not null and not {IS_DERIVED}")
    for _ in range(MAX_ROUNDS):
        point = f"struct({era_sql(facts)}, _position, {MICROS}, {', '.join(marks)})"
        ways = ("_position", f"struct(_changed_at, {marks[2]}, _position)")
        extremes = ", ".join(f"{end}_by({point}, {way})" for end in ("min", "max") for way in ways)
        groups = (f"concat({era_sql(facts)})", "left(_position, ascii(_position) - 63)", *marks[:2])
        found = events.groupBy(*map(expr, groups)).agg(expr(f"array({extremes}) as points")).select("points").collect()
        eras, is_in_doubt = breaks({Point(*each) for row in found for each in row[0]})
        if eras <= set(facts.eras):
            break
        facts = replace(facts, eras=sorted({*facts.eras, *eras}))
    return facts, is_in_doubt


def breaks(points: Iterable[Point]) -> tuple[set[Era], bool]:
    """In each era, the first event that came after another with a higher position."""
    eras, is_in_doubt = set(), False
    for _, group in groupby(sorted(points, key=lambda point: point.era), key=lambda point: point.era):
        listed = list(group)
        is_one_series = len({point.series for point in listed}) == 1 and listed[0].series
        listed.sort(key=lambda point: (0 if is_one_series else point.at, point.number or 0, point.position))
        top = listed[0]
        for point in listed:
            if point.position >= top.position:
                top = point
            elif _is_after(point, top):
                eras.add(Era(point.at, point.server or "", point.series or "", point.number or 0))
                break
            elif point.at > top.at + CLOCK_SLACK and not (point.series and point.series == top.series):
                is_in_doubt = True
    return eras, is_in_doubt


def _is_after(point: Point, other: Point) -> bool:
    if point.series and point.series == other.series:
        return (point.number or 0) > (other.number or 0)
    # A snapshot's time can be hours off, where the connector takes it in its own zone.
    if point.server in (None, "snapshot"):
        return False
    if other.server in (None, "snapshot"):
        return point.at > other.at + CLOCK_SLACK
    return (point.server, point.series) != (other.server, other.series) and point.at > other.at


def ordered(history: History, facts: Facts, before: Facts) -> History:
    """With the new rows in their places, and a copy of each landed one whose place has risen."""
    new, old = timeline_sql(facts), timeline_sql(before)
    history = replace(history, new=history.shaped(history.new, {"_order": new}))
    risen = history.landed.where(f"not {IS_DERIVED} and _order = {old} and {new} > _order")
    return history.plus(history.shaped(risen, {"_order": new}))
