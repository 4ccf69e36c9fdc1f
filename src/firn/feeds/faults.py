"""The faults that keep a whole file from landing. A fault in one record only rejects that record."""

from __future__ import annotations

from firn.feeds.feed import Feed, column_name

MAX_RECORD_CHARS = 64 << 20
"""A longer record keeps its file from landing, since nothing tells where the next one starts."""


class Unreadable(Exception):
    """A fault for which nothing of one file may land. The message gives the cause and the fix."""

    stops_feed = False


class StopFeed(Unreadable):
    """A fault for which nothing of any file may land until the declaration is mended."""

    stops_feed = True


def half_written(evidence: str) -> Unreadable:
    """The fault of a file that seems still to be written."""
    return Unreadable(f"it looks half-written ({evidence}). It lands once it is complete.")


def cut_off(evidence: str) -> Unreadable:
    """The fault of a text file that ends inside a record. It may be half-written, or that record may be a bad one."""
    return Unreadable(f"{half_written(evidence)} If it already is, end it with a line break.")


def two_in_one(one: str, other: str, column: str) -> Unreadable:
    """The fault of a file in which two fields would fill the same column."""
    spare = column_name(one if column_name(other) == column.lower() else other)
    fix = "Rename or remove one" if spare == column.lower() else f"Declare {spare} as a column too, or remove one"
    return Unreadable(f"it has the column {column} twice, as {one} and as {other}. {fix}.")


def no_before_image(feed: Feed, what: str) -> StopFeed:
    """The fault of a feed with no key, whose update or delete does not say which row it is about."""
    return StopFeed(
        f"{what}, but the feed has no key and the record has no whole before image, so nothing tells which row. "
        f"Declare `key`; or {feed.traits.before_images}."
    )
