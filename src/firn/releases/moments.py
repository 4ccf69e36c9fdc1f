"""Which moments of a source a table stands for, where its feeds apply whole transactions."""

from collections.abc import Iterable, Mapping
from math import inf
from typing import Any

from firn.lake.feed_log import TransactionCut
from firn.lake.states import Version
from firn.lake.tables import IcebergTable, TableHead
from firn.models.lakehouse import Lakehouse
from firn.releases.gate import CutRange


class Moments:
    """Works out, from the batches that a table read, between which transactions of each source it stands."""

    def __init__(self, lake: Lakehouse) -> None:
        self._lake, self._sources = lake, lake.graph.transactions
        self.tables = lake.graph.built_from(self._sources) if self._sources else []
        self._known: dict[tuple[str, Version | None], dict[str, CutRange]] = {}
        lake.catalog.inspect([*self._sources, *self.tables])

    def of(self, name: str, head: TableHead) -> Mapping[str, CutRange]:
        """For each source, the cuts at which its SELECT would give these rows. A table that accumulates has none."""
        if (name, head.version) not in self._known:
            spans: dict[str, CutRange] = {}
            for source, (low, high) in self._of_inputs(head) if name in self.tables else ():
                so_far = spans.get(source, (0, inf))
                spans[source] = (max(low, so_far[0]), min(high, so_far[1]))
            self._known[name, head.version] = spans
        return self._known[name, head.version]

    def positions(self, moved: Mapping[str, int]) -> dict[str, dict[str, Any]]:
        """For each source, the last transaction that readers see once these snapshots are published."""
        reached: dict[str, float] = {}
        for name, table in self._lake.catalog.inspect(self.tables).items():
            for source, (low, _) in self.of(name, table.head_at(moved.get(name, table.main.snapshot))).items():
                reached[source] = max(low, reached.get(source, 0))
        return {
            source: {"transaction": cut.name, "committed_at": cut.at}
            for feed, source in self._sources.items()
            for cut in _cuts_of(self._lake.catalog.table(feed))
            if cut.number == reached.get(source)
        }

    def _of_inputs(self, head: TableHead) -> Iterable[tuple[str, CutRange]]:
        for name, position in head.state.inputs.items() if head.state and head.state.fingerprint else ():
            if position and name in self._sources:
                cuts, batch = _cuts_of(self._lake.catalog.table(name)), position.batch or 0
                low = max((cut.number for cut in cuts if cut.batch <= batch), default=0)
                yield self._sources[name], (low, min((cut.number for cut in cuts if cut.batch > batch), default=inf))
            elif (
                position and name in self.tables and (read := self._lake.catalog.table(name).head_of(position.version))
            ):
                yield from self.of(name, read).items()


def _cuts_of(log: IcebergTable) -> list[TransactionCut]:
    return [TransactionCut.of(each.feed) for each in log.snapshots.values() if each.feed and each.feed.cut]
