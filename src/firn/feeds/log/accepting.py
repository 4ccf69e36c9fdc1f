"""Closes doubts whose causes still stand: on a person's word, or once the table is seen to equal its source."""

from __future__ import annotations

import getpass
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING

from firn.core.errors import Failure
from firn.feeds.feed import Feed
from firn.feeds.log.state import ControlOp, ControlRow
from firn.feeds.log.table import FeedLog, open_log
from firn.lake.feed_doubts import Doubt, DoubtChanges, DoubtKind

if TYPE_CHECKING:
    from firn.feeds.host import Host

NAMES_KEPT = 100


def accept(host: Host, feed: Feed, wanted: Collection[str], show: Callable[[Doubt], object]) -> list[Doubt]:
    """`firn accept`: close all the feed's doubts, or those of the `wanted` kinds or names. Gives those left open."""
    with host.lock("ingest"):
        log = open_log(host, feed)
        doubts = log.open_doubts
        if unknown := sorted(set(wanted).difference(*((each.kind, each.name) for each in doubts))):
            known = ", ".join(each.name for each in doubts) or "none"
            raise Failure(f"{feed.name} has no doubt {unknown[0]}, so nothing was accepted. Its doubts: {known}.")
        if chosen := [each for each in doubts if not wanted or each.kind in wanted or each.name in wanted]:
            for doubt in chosen:
                show(doubt)
            close(log, chosen, "accept")
        return log.open_doubts


def close(log: FeedLog, doubts: Sequence[Doubt], command: str) -> None:
    """Commit a batch that closes these doubts, and records the command that did."""
    head, changes = log.head, DoubtChanges(ended=[(each.kind, each.subject) for each in doubts])
    excused = head.rejected if any(each.kind is DoubtKind.REJECTED for each in doubts) else head.excused
    accepted = list(dict.fromkeys([*head.accepted, *(each.name for each in doubts)]))[-NAMES_KEPT:]
    log.commit(
        log.next_head(doubts=log.doubts_after(changes), accepted=accepted, excused=excused), [record(doubts, command)]
    )


def record(doubts: Sequence[Doubt], command: str) -> ControlRow:
    """The log's row that says who closed them. Its `_landed_at` says when."""
    return ControlRow(
        ControlOp.ACCEPT, {"by": _user(), "command": command, "doubts": [each.to_dict() for each in doubts]}
    )


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "unknown"  # A container's user may have no name.
