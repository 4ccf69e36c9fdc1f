"""Finds the offsets of a topic that none of a Kafka sink's files has. A file's name gives its first offset."""

from __future__ import annotations

from collections.abc import Container
from typing import NamedTuple

from firn.feeds.file_names import sink_file
from firn.lake.feed_doubts import Doubt, DoubtKind

SUBJECT = "offsets"
MOST_GAPS = 100

Reached = dict[str, list[int]]
"""For each partition: where its last file starts, how far all its files reach, and where the first starts."""


class OffsetGap(NamedTuple):
    """The offsets from `start` up to `end` in one partition."""

    partition: str
    """As TOPIC+NUMBER."""
    start: int
    end: int


_UNLISTED = OffsetGap("", 0, 1)
"""Stands for those beyond `MOST_GAPS`. No file fills it."""


def with_files(
    reached: Reached, gaps: list[OffsetGap], counts: dict[str, int], landed: Container[str] = ()
) -> tuple[Reached, list[OffsetGap]]:
    """How far each partition reaches, and which gaps are left, once some new files have landed.

    `counts` has the most offsets that each new file stands for. Those that had `landed` have since grown.
    """
    reached, gaps = dict(reached), list(gaps)
    for (topic, number, start), name in sorted((parts, name) for name in counts if (parts := sink_file(name))):
        place, count = f"{topic}+{number}", counts[name]
        last, end, lowest = reached.get(place, (-1, start, start))
        if start > last:
            gaps += [OffsetGap(place, end, start)] if start > end else []
            # A sink that files by time has several open at once, so their offsets can interleave.
            last, end = start, max(start, end) + count
        elif start < lowest:
            gaps += [OffsetGap(place, start + count, lowest)] if start + count < lowest else []
            lowest = start
        else:
            gaps = _filled(gaps, OffsetGap(place, start, start + count), may_interleave=name not in landed)
            end = max(end, start + count)
        reached[place] = [last, end, lowest]
    gaps.sort()
    return reached, gaps if len(gaps) <= MOST_GAPS else [_UNLISTED, *gaps[: MOST_GAPS - 1]]


def _filled(gaps: list[OffsetGap], file: OffsetGap, *, may_interleave: bool) -> list[OffsetGap]:
    """A late file that starts among the offsets of others counts towards the next gap."""
    later = sorted(gap for gap in gaps if gap.partition == file.partition and gap.end > file.start)
    if not later:
        return gaps
    gap = later[0]
    end = file.end + max(gap.start - file.start, 0) * may_interleave
    left = (gap._replace(end=file.start), gap._replace(start=max(end, gap.start)))
    return [*(each for each in gaps if each != gap), *(each for each in left if each.start < each.end)]


def doubt_of(feed: str, gaps: list[OffsetGap]) -> Doubt:
    """The doubt about these gaps, which names the first."""
    first = next((gap for gap in gaps if gap != _UNLISTED), None)
    topic, _, number = first.partition.rpartition("+") if first else ("", "", "")
    which = f"offsets {first.start} to {first.end - 1} of {topic}, partition {number}" if first else "some offsets"
    return Doubt(
        DoubtKind.GAP,
        f"No file has {which}{', and there are other gaps' * (len(gaps) > 1)}.",
        f"This ends when the file lands. If it is lost, run `firn verify {feed} --repair`. If the topic is compacted, "
        "or the sink skips offsets for another reason, set the option compacted.",
        SUBJECT,
    )
