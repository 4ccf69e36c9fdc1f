"""What the user should know of a batch: what became of files that had landed before."""

from __future__ import annotations

from firn.feeds.feed import Feed
from firn.feeds.landing.arrivals import Arrival

MAX_FILES_NAMED = 10


def of_files(feed: Feed, landed: list[Arrival]) -> list[str]:
    notices = []
    for arrival in landed:
        name = arrival.entry.name
        if arrival.status == "superseded":
            notices.append(f"{name} is from before the reload, and was left out.")
        elif arrival.replaces_from is not None:
            notices.append(f"{name} has changed; its rows were replaced.")
        elif arrival.number and not arrival.landed_lines:
            notices.append(f"{name} has changed; its new content landed after the old.")
    return notices[:MAX_FILES_NAMED]
