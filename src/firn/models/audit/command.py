"""`firn audit`: compares what readers see with a recompute, from the SQL and the inputs that it was built from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from firn.core.errors import SparkError
from firn.lake.audits import withdraw_passes
from firn.lake.tables import TableHead
from firn.models.audit.comparison import DifferingRow, compare
from firn.models.graph import find
from firn.models.inputs.changes import UnknownChange, change_of
from firn.models.inputs.pinned import pin
from firn.models.lakehouse import Lakehouse
from firn.models.recompute import as_built
from firn.models.scratch import Scratch


class AuditFinding(StrEnum):
    """What an audit of one table showed."""

    EQUAL = "equal"
    DIFFERS = "differs"
    FAILED = "failed"
    NOT_COMPARED = "not compared"


@dataclass(frozen=True)
class Audit:
    """The result of auditing one table: the finding, its reason or advice, and a few of the rows that differ."""

    table: str
    finding: AuditFinding
    reason: str = ""
    rows: int = 0
    """How many differ."""
    shown: tuple[DifferingRow, ...] = ()

    @property
    def ok(self) -> bool:
        """Whether the command may exit with 0 for this table."""
        return self.finding in (AuditFinding.EQUAL, AuditFinding.NOT_COMPARED)


def audit_models(lake: Lakehouse, models: Sequence[str]) -> Iterator[Audit]:
    """Audit the named models one by one. With none named, audit all that Firn manages."""
    managed = lake.graph.managed
    names = [find(each, managed) for each in models] or [name for name in managed if managed[name].kind == "model"]
    lake.catalog.inspect(names)
    return (_audit(lake, name) for name in names)


def _audit(lake: Lakehouse, name: str) -> Audit:
    """Audit one published table. One that differs loses its passed audits, so its next build checks and mends it."""
    table, node = lake.catalog.table(name), lake.graph.managed[name]
    # After someone else's write, the version below it says what the table should hold.
    built = next((table.head_at(each.id) for each in table.ancestry(table.main.snapshot) if each.state), TableHead())
    select = as_built(lake, node, built)
    if table.main.snapshot is None:
        return Audit(name, AuditFinding.NOT_COMPARED, "it has not been published")
    if select is None or built.state is None:
        return Audit(name, AuditFinding.NOT_COMPARED, "its rows are not those of one SELECT that Firn has stored")
    if built.state.hooked:
        return Audit(name, AuditFinding.NOT_COMPARED, "its post-hook writes to it")
    if obstacle := select.obstacle(select.scans(lake)):
        return Audit(name, AuditFinding.NOT_COMPARED, obstacle)
    for each, now in pin(lake, select.inputs).items():
        change = change_of(each, now, built.state.inputs.get(each))
        if isinstance(change, UnknownChange):
            return Audit(name, AuditFinding.NOT_COMPARED, change.cause)
        select = replace(select, inputs={**select.inputs, each: change.before if change else now})

    stored = table.rows_at(replace(table.main, state=built.state))
    try:
        with Scratch(lake.connection) as scratch:
            found = compare(lake, scratch, stored, select, lake.connection.columns_of(f"select * from {stored}"))
    except SparkError as error:
        return Audit(name, AuditFinding.FAILED, str(error))
    if found is None:
        return Audit(name, AuditFinding.EQUAL)
    if not found.is_certain:
        return Audit(
            name, AuditFinding.NOT_COMPARED, "its SQL leaves open which rows it gives, and a recompute gave others"
        )
    withdraw_passes(lake.catalog, name)
    is_mended = built.state.followed_by or table.main.state is None
    advice = "The next build mends it." if is_mended else f"Run `dbt build --full-refresh --select {node.name}+`."
    return Audit(name, AuditFinding.DIFFERS, advice, found.rows, found.shown)
