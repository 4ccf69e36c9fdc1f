"""Carries an ingest's goal from one pull of a stream to the next, so that it ends however fast records keep coming."""

from typing import Any, Generic, TypeVar

from firn.feeds.feed import Feed

Round = TypeVar("Round")


class UnfinishedRounds(Generic[Round]):
    """For each feed whose last pull stopped short of its goal, what the next pull needs to go on."""

    def __init__(self) -> None:
        self._rounds: dict[str, tuple[dict[str, Any], Round]] = {}

    def keep(self, feed: Feed, stopped_at: dict[str, Any], unfinished: Round) -> None:
        """Remember a round, and the positions at which its last pull stopped."""
        self._rounds[feed.full_name] = stopped_at, unfinished

    def take(self, feed: Feed, positions: dict[str, Any] | None) -> Round | None:
        """The feed's round, if its log has committed just those positions. Either way it is forgotten."""
        stopped_at, unfinished = self._rounds.pop(feed.full_name, (None, None))
        return unfinished if stopped_at == positions else None
