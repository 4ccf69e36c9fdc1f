"""Which followed table to audit next, so that audits take a set share of the time and every table's turn comes."""

from collections.abc import Collection
from dataclasses import replace
from threading import Lock

from firn.lake.audits import AuditQueue, AuditTurn


class AuditBudget:
    """The queue of audits during one run, whose threads share it. The run's release stores it."""

    def __init__(self, queue: AuditQueue, share: float, tables: Collection[str]) -> None:
        self.queue = replace(queue, turns={name: turn for name, turn in queue.turns.items() if name in tables})
        self._share, self._lock = share, Lock()

    def followed(self, table: str, seconds: float, audits: int) -> None:
        """Note that a table followed changes.

        That earns a share of its `seconds` as credit, and it now owes `audits`.
        """
        turn = self.queue.turns.get(table, AuditTurn(seconds=seconds))
        self.record(table, replace(turn, owed=audits), spent=-self._share * seconds)

    def recomputed(self, table: str) -> None:
        """Note that a table was recomputed, so that it owes no audit."""
        if turn := self.queue.turns.get(table):
            self.record(table, replace(turn, owed=0))

    def due(self, table: str) -> AuditTurn | None:
        """Give the table's turn, if the credit pays for its audit and for those of every table that has waited longer.

        Those tables keep their part of the credit until a run builds them, so neither holds the other up.
        """
        queue = self.queue
        own = queue.turns.get(table)
        if own is None or not own.owed or not self._share:
            return None
        needed = sum(turn.seconds for turn in queue.turns.values() if turn.owed and turn.at <= own.at)
        return own if queue.credit >= needed else None

    def record(self, table: str, turn: AuditTurn, spent: float = 0) -> None:
        """Set a table's place in the queue, and take the seconds `spent` off the credit."""
        with self._lock:
            turns = {**self.queue.turns, table: replace(turn, seconds=round(turn.seconds, 3))}
            self.queue = AuditQueue(round(self.queue.credit - spent, 4), turns)
