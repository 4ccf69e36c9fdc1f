"""What this process asks a cluster: its topics, their offsets, and a few messages. Spark reads the rest."""

from __future__ import annotations

import logging
import re
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from confluent_kafka import Consumer, IsolationLevel, KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, OffsetSpec, ResourceType  # type: ignore[attr-defined]
from tenacity import retry, retry_if_exception, stop_after_delay, wait_exponential

from firn.core.errors import Failure
from firn.feeds.feed import Feed
from firn.feeds.transports.interfaces import AbsentStream
from firn.feeds.transports.kafka import settings

SECONDS = 15
USUAL_TOMBSTONE_LIFE = 86_400_000
"""Kafka's default for delete.retention.ms."""
_OFFSET: Any = OffsetSpec
_QUIET = logging.getLogger("firn.kafka")
_QUIET.disabled = True
_ELECTING = {
    *(KafkaError.LEADER_NOT_AVAILABLE, KafkaError.NOT_LEADER_FOR_PARTITION, KafkaError.OFFSET_NOT_AVAILABLE),
    *(KafkaError.FENCED_LEADER_EPOCH, KafkaError.UNKNOWN_LEADER_EPOCH, KafkaError.REPLICA_NOT_AVAILABLE),
}
"""What a partition answers while it is new, or while its broker restarts."""


def _is_electing(failure: BaseException) -> bool:
    return isinstance(failure, KafkaException) and failure.args[0].code() in _ELECTING


@dataclass(frozen=True)
class KafkaTopic:
    """A topic as the cluster described it at one moment."""

    name: str
    id: str
    """Another one when the topic is made again."""
    low: dict[int, int]
    high: dict[int, int]
    """For each partition, the first offset that is kept, and the one after the last that is committed."""
    tombstone_life: int | None = None
    """The milliseconds for which a tombstone is sure to stay. None if the topic is not compacted."""


class KafkaBroker:
    """The cluster that a feed's path names. Its errors become failures that say what to check."""

    def __init__(self, feed: Feed) -> None:
        self.servers, _, self.topic = feed.location.removeprefix("kafka://").partition("/")
        if not re.fullmatch(r"[\w.-]*", self.topic, re.ASCII) or "@" in self.servers:
            raise Failure("its path does not name a topic. Write kafka://HOST:PORT/TOPIC, with no user or password.")
        self._settings = {
            "bootstrap.servers": self.servers,
            "allow.auto.create.topics": "false",
            **settings.for_python(feed.options.kafka or {}),
        }
        self._errors: deque[str] = deque()
        with self._explained():
            self._admin, self._errors = _admin(frozenset(self._settings.items()))

    def topics(self) -> list[str]:
        """The names of all the cluster's topics."""
        with self._explained():
            return sorted(self._admin.list_topics(timeout=SECONDS).topics)

    def describe(self) -> KafkaTopic:
        """Ask for the feed's topic. Raises `AbsentStream` if it does not exist."""
        if not self.topic:
            raise Failure("its path names no topic. Write kafka://HOST:PORT/TOPIC.")
        with self._explained():
            asked = self._admin.describe_topics(TopicCollection([self.topic]), request_timeout=SECONDS)
            found = asked[self.topic].result()
        partitions = [each.id for each in found.partitions]
        low, high = (self._offsets(partitions, spec) for spec in (_OFFSET.earliest(), _OFFSET.latest()))
        return KafkaTopic(self.topic, str(found.topic_id), low, high, self._tombstone_life())

    def _tombstone_life(self) -> int | None:
        """How long tombstones stay. A topic whose settings this client may not read is taken to be compacted."""
        try:
            [asked] = self._admin.describe_configs(
                [ConfigResource(ResourceType.TOPIC, self.topic)], request_timeout=SECONDS
            ).values()
            given = {name: entry.value for name, entry in asked.result().items() if entry.value}
        except KafkaException:
            given = {}
        if "compact" not in given.get("cleanup.policy", "compact"):
            return None
        kept, uncompacted = (
            given.get("delete.retention.ms", USUAL_TOMBSTONE_LIFE),
            given.get("min.compaction.lag.ms", 0),
        )
        return max(int(kept), int(uncompacted))

    def offsets_at(self, topic: KafkaTopic, millis: int) -> dict[int, int]:
        """For each partition, the offset of the first message at or after a time, or else its end."""
        found = self._offsets(topic.high, _OFFSET.for_timestamp(millis))
        return {partition: topic.high[partition] if at < 0 else at for partition, at in found.items()}

    def messages(self, spans: Mapping[int, tuple[int, int]], each: int) -> Iterator[Any]:
        """The first `each` messages of every partition in `spans`, from one offset and before another."""
        left = {partition: each for partition, (start, end) in spans.items() if start < end}
        if not left:
            return
        own = {"group.id": "firn", "enable.auto.commit": False, "enable.partition.eof": True, "logger": _QUIET}
        with self._explained(), closing(Consumer({**own, **self._settings, "fetch.wait.max.ms": 50})) as consumer:
            consumer.assign([TopicPartition(self.topic, partition, spans[partition][0]) for partition in left])
            deadline = time.monotonic() + SECONDS
            while left and time.monotonic() < deadline:
                message: Any = consumer.poll(1)
                if message is None or (partition := message.partition()) not in left:
                    continue
                is_past = message.error() is not None or message.offset() >= spans[partition][1]
                if not is_past:
                    yield message
                left[partition] -= 1
                if is_past or not left[partition]:
                    del left[partition]

    def _offsets(self, partitions: Iterable[int], spec: Any) -> dict[int, int]:
        with self._explained():
            return self._ask_leaders({TopicPartition(self.topic, partition): spec for partition in partitions})

    @retry(
        retry=retry_if_exception(_is_electing),
        wait=wait_exponential(multiplier=0.1, max=1),
        stop=stop_after_delay(SECONDS),
        reraise=True,
    )
    def _ask_leaders(self, wanted: dict[TopicPartition, Any]) -> dict[int, int]:
        found = self._admin.list_offsets(wanted, isolation_level=IsolationLevel.READ_COMMITTED, request_timeout=SECONDS)
        return {each.partition: future.result().offset for each, future in found.items()}

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as failure:
            error = failure.args[0]
            if error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise AbsentStream(f"The topic {self.topic} does not exist on {self.servers}.") from None
            if _is_electing(failure):
                raise Failure(
                    f"{self.topic} has a partition with no leader. Run again when its broker is up."
                ) from None
            if hasattr(self, "_admin"):
                self._admin.poll(0)
            cause = re.sub(r" \(after \d+ms.*", "", self._errors[-1] if self._errors else error.str())
            self._errors.clear()
            raise Failure(
                f"cannot use Kafka at {self.servers}: {cause}. Check the address, and the feed's option kafka."
            ) from None


@lru_cache(maxsize=8)
def _admin(chosen: frozenset[tuple[str, str]]) -> tuple[Any, deque[str]]:
    """A shared client, and a queue with its last error. A request only times out, and the cause comes apart from it."""
    errors: deque[str] = deque(maxlen=1)

    def keep(error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            errors.append(error.str())

    return AdminClient({**dict(chosen), "error_cb": keep, "logger": _QUIET}), errors  # type: ignore[dict-item]
