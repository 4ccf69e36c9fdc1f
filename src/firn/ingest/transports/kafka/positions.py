"""How far a feed has read each partition: the JSON that commits with its rows. Times are milliseconds since 1970."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from typing import Any

from firn.catalog.stored import FORMAT, require_known
from firn.core.errors import Failure
from firn.ingest.options import Options
from firn.ingest.transports.kafka.broker import Topic


@dataclass(frozen=True)
class Positions:
    topic: str
    topic_id: str
    at: int
    """When the topic was read."""
    offsets: dict[int, int]
    """The next to read."""
    stamps: dict[int, int]
    """The latest time of a message so far. Unlike those times, it never goes back."""

    def to_dict(self) -> dict[str, Any]:
        listed = {name: [list(each) for each in sorted(getattr(self, name).items())] for name in ("offsets", "stamps")}
        return {"format": FORMAT, **asdict(self), **listed}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Positions:
        require_known("its positions", stored)
        return cls(stored["topic"], stored["topic_id"], stored["at"], dict(stored["offsets"]), dict(stored["stamps"]))


def resumed(
    topic: Topic, stored: dict[str, Any] | None, options: Options, offsets_at: Callable[[int], dict[int, int]]
) -> Positions:
    """Where to read from, with an offset for each partition. Raises where messages would be passed over."""
    if stored is None:
        return Positions(topic.name, topic.id, 0, _start(topic, options.start, offsets_at), {})
    moment = datetime.fromtimestamp(stored["at"] / 1000, UTC)
    shown = moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    accept = f'add `accept_gap: "{shown}"` to the feed\'s meta'
    is_accepted = options.accept_gap is not None and _millis(options.accept_gap) >= stored["at"]
    last = Positions.from_dict(stored) if "topic_id" in stored else Positions("another stream", "", 0, {}, {})
    if (last.topic, last.topic_id) != (topic.name, topic.id):
        if not is_accepted:
            cause = "was deleted and created again" if last.topic == topic.name else f"is not {last.topic}"
            raise Failure(
                f"the topic {topic.name} {cause}, and the feed's offsets belong to the old one. Nothing landed. "
                f"To keep the rows and go on from the oldest message, {accept}."
            )
        later = max((stored["at"], *last.stamps.values())) + 1
        return Positions(topic.name, topic.id, last.at, topic.low, dict.fromkeys(topic.low, later))

    offsets = dict.fromkeys(topic.low, 0) | last.offsets
    for partition, offset in offsets.items():
        low, high = topic.low[partition], topic.high[partition]
        if not (low <= offset <= high or is_accepted):
            cause = f"retention has taken the unread offsets {offset} to {low - 1}"
            raise Failure(
                f"{cause if offset < low else f'the offsets from {high} on have vanished'} of {topic.name}, partition "
                f"{partition}. Nothing landed. To go on with what is left, {accept}; then mend the table with a new "
                "snapshot or `firn verify --repair`. To prevent this, ingest more often or raise retention.ms."
            )
    return replace(last, offsets={p: min(max(at, topic.low[p]), topic.high[p]) for p, at in offsets.items()})


def bounded(start: dict[int, int], end: dict[int, int], most: int) -> dict[int, int]:
    """Each partition goes the same share of its way, so that they stay level in time."""
    total = max(sum(end[partition] - offset for partition, offset in start.items()), most)
    return {partition: offset - (offset - end[partition]) * most // total for partition, offset in start.items()}


def _start(topic: Topic, start: str, offsets_at: Callable[[int], dict[int, int]]) -> dict[int, int]:
    if start in ("earliest", "latest"):
        return topic.low if start == "earliest" else topic.high
    offsets = offsets_at(_millis(start))
    if any(0 < offset == topic.low[partition] < topic.high[partition] for partition, offset in offsets.items()):
        raise Failure(
            f"start is {start}, but the topic {topic.name} no longer reaches back that far. "
            "Set start to earliest, or to a later time."
        )
    return offsets


def _millis(time: str) -> int:
    return round(datetime.fromisoformat(time).timestamp() * 1000)
