"""Where each table stands, for `firn status`. It changes nothing."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from firn.lake.ledger import Release
from firn.lake.states import Position
from firn.lake.tables import Figures, IcebergTable
from firn.models.inputs.pinned import batches_of
from firn.models.lakehouse import Lakehouse


@dataclass(frozen=True)
class Standing:
    """How far a feed or table is behind, and whether it is held."""

    on_hold: bool = False
    files: Figures | None = None
    behind_since: int | None = None
    """When the oldest change that its readers do not see yet was landed or built."""
    last_release: Release | None = None
    unpublished: str | None = None
    """Why its draft is held, if it has one."""


def standings(lake: Lakehouse) -> dict[str, Standing]:
    """The standing of each feed, and then of each managed table."""
    entry, graph = lake.ledger.read(), lake.graph
    tables = lake.catalog.inspect([*graph.feeds, *graph.managed])
    last = {name: release for release in reversed(lake.ledger.releases()) for name in release.moved}
    found = {name: Standing(name in entry.holds, tables[name].files) for name in graph.feeds}
    for name in graph.managed:
        table = tables[name]
        held = entry.held.get(name, "a build was interrupted or has not ended") if table.is_unpublished else None
        waiting = _waiting(table, (tables[each] for each in graph.inputs_of(name) if each in tables), found)
        found[name] = Standing(name in entry.holds, table.files, min(waiting, default=None), last.get(name), held)
    return found


def _waiting(table: IcebergTable, inputs: Iterable[IcebergTable], above: Mapping[str, Standing]) -> Iterable[int]:
    state = table.main.state
    for parent in inputs:
        position = (state.inputs.get(parent.name) if state else None) or Position()
        if batches := batches_of(parent):
            yield from (each.at for batch, each in batches.items() if batch > (position.batch or 0))
            continue
        if since := above[parent.name].behind_since:
            yield since
        if parent.main.commit and parent.main.version != position.version and (not state or state.fingerprint):
            read = parent.head_of(position.version)
            read_at = read.commit.at if read and read.commit else 0
            yield min(
                (each.at for each in parent.snapshots.values() if each.at > read_at), default=parent.main.commit.at
            )
