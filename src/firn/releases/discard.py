"""Throws away what is built but not published."""

from collections.abc import Iterable, Sequence

from firn.lake.states import BuildState
from firn.lake.tables import TableHead
from firn.models.graph import find
from firn.models.lakehouse import Lakehouse
from firn.models.tables import drafts
from firn.releases import moves


def discard(lake: Lakehouse, tables: Sequence[str] = ()) -> list[str]:
    """Throw away the drafts of the named tables and all built from them, or of every table. Gives their names."""
    named = [find(name, lake.graph.managed) for name in tables]
    moves.open_ledger(lake)
    discarded = discard_drafts(lake, [*named, *lake.graph.built_from(named)] if named else lake.graph.managed)
    lake.say(f"Discarded the drafts of {', '.join(discarded)}" if discarded else "There are no drafts to discard.")
    return discarded


def discard_drafts(lake: Lakehouse, names: Iterable[str]) -> list[str]:
    """Take the drafts of just these tables back to what is published. Gives the names of those that had one."""
    catalog = lake.catalog
    tables = [table for table in catalog.inspect(names).values() if table.draft.version != table.main.version]
    copies = []
    for table in tables:
        # A draft that changed the columns changed them for readers too, and a copy of their rows is the way back.
        head = restorable(lake, table.name, table.main) if table.main.snapshot else table.main
        if head is table.main:
            catalog.move_branch(table.name, table.draft_branch, head.snapshot)
        else:
            copies.append(moves.move_to(table, head))
    if copies:
        moves.record(lake, lake.ledger.read(), "discard", copies)
    return [table.name for table in tables]


def restorable(lake: Lakehouse, name: str, head: TableHead) -> TableHead:
    """A head with the same rows that `main` can be moved to.

    That is `head` itself while the table has the same columns. Otherwise its rows are copied to the draft, under the
    columns that they had.
    """
    if head.snapshot and (head.state is None or head.state.shape == lake.catalog.layout(name).shape):
        return head
    rows = lake.catalog.table(name).rows_at(head)
    return drafts.copy(lake.catalog, lake.graph.managed[name], rows, head.state or BuildState())
