"""All contenders on one source table."""

import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.data import Source
from benchmarks.figures import WARM_UP_BATCHES, Figures, batch_case, load_case
from benchmarks.jobs import ExpertJob, UsualJob
from benchmarks.peer import Peer
from benchmarks.projects import Firn, StockDbt
from firn.project.context import Project


class Contest:
    def __init__(
        self, owner: Project, folder: Path, scale: float, figures: Figures, *, with_stock_dbt: bool, with_delta: bool
    ) -> None:
        self.scale, self._figures = scale, figures
        schema = f"scale_{scale:g}".replace(".", "_")
        self.source = Source(folder / "data", scale)
        self.firn = Firn(folder / "with_firn", f"{schema}_firn")
        self._peers = [Peer(folder / "delta")] if with_delta else []
        self._quick: list[UsualJob | Peer] = [ExpertJob(Project(owner.root).spark, schema), *self._peers]
        self._slow: list[UsualJob | StockDbt] = [UsualJob(owner.spark, schema)]
        if with_stock_dbt:
            self._slow.append(StockDbt(folder / "stock", f"{schema}_stock", owner.spark))
        self._applied = {rival.name: 0 for rival in (*self._slow, *self._quick)}

    def load(self) -> None:
        for contender in (*self._slow, *self._quick, self.firn):
            self._figures.record(load_case(self.scale), contender.load(self.source.load))

    def race(self, percent: float, keys: str, repeats: int) -> None:
        case, earlier = batch_case(self.scale, percent, keys), len(self.source.batches)
        warm_up = WARM_UP_BATCHES if percent < 1 else 0
        batches = self.source.next_batches(warm_up + 2 * repeats, percent / 100, keys)
        self._catch_up(self._quick, earlier)
        for number, batch in enumerate(batches[:-repeats], 1):
            self._catch_up(self._quick, earlier + number)
            if number <= warm_up:
                self.firn.apply([batch])
            else:
                self._figures.record(case, self.firn.apply_cold([batch]))
        # The slow contenders warm up on all the earlier batches at once, which takes them little longer than one.
        self._catch_up(self._slow, len(self.source.batches) - repeats)
        for batch in batches[-repeats:]:
            for contender in (*self._slow, *self._quick, self.firn):
                self._figures.record(case, contender.apply([batch]))
        self._applied = dict.fromkeys(self._applied, len(self.source.batches))

    def finish(self) -> None:
        """Requires the contenders' tables to be equal."""
        self._catch_up([*self._slow, *self._quick], len(self.source.batches))
        found = {each.name: each.checksum() for each in (*self._slow, *self._quick, self.firn)}
        for peer in self._peers:
            peer.close()
        if len(set(found.values())) > 1:
            sys.exit(f"The contenders' tables differ: {found}")
        print(f"Scale {self.scale:g}: the tables of {', '.join(found)} are equal.", file=sys.stderr)

    def _catch_up(self, rivals: Sequence[UsualJob | StockDbt | Peer], count: int) -> None:
        for rival in rivals:
            if missed := self.source.batches[self._applied[rival.name] : count]:
                rival.apply(missed)
            self._applied[rival.name] = count
