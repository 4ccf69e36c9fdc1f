"""Gives a Kafka feed's positions of format 1 the time at which the feed was last level with its topic."""

from typing import Any


def migrate_kafka_positions(stored: dict[str, Any]) -> dict[str, Any]:
    """Give stored positions a `level_at`. Format 1 kept only when the topic was read, which stands in for it."""
    return {"level_at": stored["at"], **stored}
