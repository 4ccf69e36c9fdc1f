"""Writes messages as Kafka's S3 sink does, with `store.kafka.keys`."""

import zlib
from collections import Counter, defaultdict

PARTITIONS, FLUSH_SIZE = 3, 60


class Sink:
    def __init__(self, folder):
        self.folder, self.offsets = folder, Counter()

    def write(self, messages):
        """Each is a topic, a key and a value. One with no key goes to any partition."""
        partitions = defaultdict(list)
        for number, (topic, key, value) in enumerate(messages):
            partitions[topic, (number if key == "null" else zlib.crc32(key.encode())) % PARTITIONS].append((key, value))
        for (topic, partition), records in partitions.items():
            for start in range(0, len(records), FLUSH_SIZE):
                self.write_file(topic, partition, records[start : start + FLUSH_SIZE])

    def write_file(self, topic, partition, records):
        folder = self.folder / topic / f"partition={partition}"
        folder.mkdir(parents=True, exist_ok=True)
        stem = f"{topic}+{partition}+{self.offsets[topic, partition]:010}"
        for suffix, lines in zip((".keys.json", ".json"), zip(*records, strict=True), strict=True):
            (folder / f"{stem}{suffix}").write_text("".join(f"{line}\n" for line in lines), "utf-8")
        self.offsets[topic, partition] += len(records)
