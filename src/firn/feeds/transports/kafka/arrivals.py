"""Each message's place in its topic. A key moves when partitions are added, so across partitions the time decides.

The time is the latest in the partition so far. Spark reads a partition in pieces, each in the order of its offsets, so
a task finds it from where each piece starts, and no message is shuffled or sorted.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from firn.feeds.values.hexadecimal import in_hex


@dataclass(frozen=True, order=True)
class PartitionPiece:
    """The run of one partition's messages that one Spark task reads, with the latest time among them."""

    partition: int
    first_offset: int
    number: int
    latest: int


def stamps_around(
    pieces: Iterable[PartitionPiece], earlier: Mapping[int, int]
) -> tuple[dict[int, int], dict[int, int]]:
    """The latest time before each piece, by its number, and after all of them, by partition."""
    starts, ends = {}, dict(earlier)
    for piece in sorted(pieces):
        starts[piece.number] = ends.get(piece.partition, 0)
        ends[piece.partition] = max(starts[piece.number], piece.latest)
    return starts, ends


def with_arrivals(starts: Mapping[int, int], batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Add the column `arrival` to batches of messages: the latest time so far, the partition and the offset."""
    latest = dict(starts)
    for batch in (each for each in batches if each.num_rows):
        runs, stamps = pc.run_end_encode(batch["piece"]), []
        for piece, (start, end) in zip(runs.values.to_pylist(), pairwise([0, *runs.run_ends.to_pylist()]), strict=True):
            stamps.append(pc.cumulative_max(batch["millis"][start:end], start=latest[piece]))
            latest[piece] = stamps[-1][-1].as_py()
        parts = in_hex(pa.concat_arrays(stamps), 12), in_hex(batch["partition"], 8), in_hex(batch["row"], 16)
        yield batch.append_column("arrival", pc.binary_join_element_wise(*parts, ""))
