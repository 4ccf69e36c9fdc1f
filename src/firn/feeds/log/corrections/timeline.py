"""Finds where a source's positions stop telling its order, and raises the changes that follow.

A blocking snapshot of PostgreSQL can carry the LSN of an earlier one, and a MySQL replica that takes over has a binlog
counter of its own. Each starts an era. Time decides only where such a break lies; within an era, positions do.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from firn.core.sql import literal
from firn.feeds.log.facts import Era, SourceFacts
from firn.feeds.log.history import IS_DERIVED, ChangeHistory
from firn.feeds.log.order import BINLOG_EVENT, MICROS, era_sql, mark_sql, timeline_sql
from firn.feeds.records.findings import SourceSnapshot
from firn.feeds.rows.sightings import FIRST_ROW

CLOCK_SLACK = 60 * 10**6
"""Microseconds by which two clocks, or a statement's start and its commit, may differ and mean nothing."""
MAX_ROUNDS = 10


class BinlogPoint(NamedTuple):
    """A binlog event."""

    era: str
    position: str
    at: int
    server: str | None
    """None if it landed before Firn kept this, and `snapshot` for a snapshot's row."""
    series: str | None
    number: int | None


def stale_snapshots(history: ChangeHistory, snapshots: list[SourceSnapshot]) -> set[Era]:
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


def _signs_of_staleness(snapshot: SourceSnapshot) -> tuple[str, str, str]:
    position, is_older = literal(snapshot.position), f"{MICROS} < {snapshot.at - CLOCK_SLACK}"
    is_overtaken = f"_op != 'L' and _position > {position} and {is_older}"
    began_before = f"try_cast({mark_sql('tx')} as bigint) < try_cast({literal(snapshot.name)} as bigint)"
    return f"_op = 'L' and _position = {position} and {is_older}", is_overtaken, f"{is_overtaken} and {began_before}"


def with_failovers(history: ChangeHistory, facts: SourceFacts, near: str) -> tuple[SourceFacts, bool]:
    """The eras that the changes `near` the new ones call for, and whether a break is left that nothing proves."""
    from pyspark.sql.functions import expr

    marks = (mark_sql("server"), mark_sql("series"), f"cast({mark_sql('number')} as bigint)")
    # A change that gave no time has its landing time, which tells nothing.
    is_timed = f"_changed_at is not null and ({mark_sql('untimed')} is null or {marks[1]} is not null)"
    events = history.changes.where(f"({near}) and _position > '' and {is_timed} and not {IS_DERIVED}")
    for _ in range(MAX_ROUNDS):
        point = f"struct({era_sql(facts)}, _position, {MICROS}, {', '.join(marks)})"
        ways = ("_position", f"struct(_changed_at, {marks[2]}, _position)")
        extremes = ", ".join(f"{end}_by({point}, {way})" for end in ("min", "max") for way in ways)
        groups = (f"concat({era_sql(facts)})", "left(_position, ascii(_position) - 63)", *marks[:2])
        found = events.groupBy(*map(expr, groups)).agg(expr(f"array({extremes}) as points")).select("points").collect()
        points = {BinlogPoint(*each) for row in found for each in row[0]}
        new, is_in_doubt = breaks(points)
        if (eras := with_eras(facts.eras, new, points)) == facts.eras:
            break
        facts = replace(facts, eras=eras)
    return facts, is_in_doubt


def with_eras(known: Iterable[Era], new: Iterable[Era], points: Collection[BinlogPoint]) -> list[Era]:
    """The known eras and the new ones, in order. One that only starts the next era earlier extends that instead.

    A change has the time at which its statement began, so time cannot order the changes of one server. Two eras of it
    in a row would do just that. They stay apart only where GTIDs bound them, or another server wrote in between.
    """
    eras = set(known)
    for era in sorted(set(new) - eras, reverse=True):
        later = min((each for each in eras if each.at >= era.at), default=None)
        if later and era.server and (later.server, later.series, era.series) == (era.server, "", ""):
            between = (point for point in points if era.at + CLOCK_SLACK < point.at < later.at)
            if all(point.server == era.server for point in between):
                eras = eras - {later} | {later._replace(lead=max(later.lead, later.at - era.at))}
                continue
        eras.add(era)
    return sorted(eras)


def breaks(points: Iterable[BinlogPoint]) -> tuple[set[Era], bool]:
    """The new eras that these events prove, and whether a break is left in doubt.

    In each era, a new one starts at the first event that came after another with a higher position.
    """
    eras, is_in_doubt = set(), False
    for _, group in groupby(sorted(points, key=lambda point: point.era), key=lambda point: point.era):
        listed = _without_first_snapshot(list(group))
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


def _without_first_snapshot(points: list[BinlogPoint]) -> list[BinlogPoint]:
    """A snapshot's position is from when it began, but its time is from when it reached the table, or in another zone.

    So one whose position comes just before all the changes is the start of the history, whatever its time.
    """
    first = min(point.position for point in points)
    rest = [point for point in points if (point.position, point.server) != (first, "snapshot")]
    if not rest or any(point.server == "snapshot" for point in rest):
        return points
    return rest if _file_of(min(point.position for point in rest)) - _file_of(first) <= 1 else points


def _file_of(position: str) -> int:
    return int(position[1 : ord(position[0]) - 63], 16)


def with_compression(history: ChangeHistory, facts: SourceFacts, low: str) -> SourceFacts:
    """Looks for a compressed transaction among the changes from the binlog event of the order `low` on.

    All its changes have one position, and `row` starts again with each statement: two different ones have row 0.
    """
    from pyspark.sql.functions import expr

    since = re.sub("([A-P][0-9a-f]+,|~)$", "", low.partition("!")[0])
    if "" < facts.compressed_from <= since[4:]:
        return facts
    is_first = f"endswith(_position, '{FIRST_ROW}')"
    first = f"if({is_first}, concat(_op, {history.values_sql}), null)"
    [(found,)] = (
        history.changes.where(f"_order >= {literal(since)} and _op != 'L' and _position > '' and not {IS_DERIVED}")
        .groupBy(expr(f"concat({era_sql(facts)}, {BINLOG_EVENT}) as _firn_event"))
        .agg(expr(f"min({first}) < max({first}) and bool_or(not {is_first}) as _firn_starts_again"))
        .selectExpr("min(if(_firn_starts_again, _firn_event, null))")
        .collect()
    )
    return replace(facts, compressed_from=min(filter(None, (facts.compressed_from, found)), default=""))


def _is_after(point: BinlogPoint, other: BinlogPoint) -> bool:
    if point.series and point.series == other.series:
        return (point.number or 0) > (other.number or 0)
    # A snapshot's time can be hours off, where the connector takes it in its own zone.
    if point.server in (None, "snapshot"):
        return False
    if other.server in (None, "snapshot"):
        return point.at > other.at + CLOCK_SLACK
    return (point.server, point.series) != (other.server, other.series) and point.at > other.at


def ordered(history: ChangeHistory, facts: SourceFacts, before: SourceFacts) -> ChangeHistory:
    """The history with the new rows in their places, and a copy of each landed one whose place has risen."""
    new, old = timeline_sql(facts), timeline_sql(before)
    history = replace(history, new=history.shaped(history.new, {"_order": new}))
    risen = history.landed.where(f"not {IS_DERIVED} and _order = {old} and {new} > _order")
    return history.plus(history.shaped(risen, {"_order": new}))
