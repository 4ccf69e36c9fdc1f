"""Whether a draft's build went through to its end. One that did not is held, by whichever command comes next."""

from firn.lake.audits import AuditRecord
from firn.lake.catalog import Catalog
from firn.lake.properties import FINISHED_DRAFT
from firn.lake.tables import IcebergTable
from firn.models.graph import DbtNode


def why_unready(catalog: Catalog, node: DbtNode, table: IcebergTable) -> str | None:
    """Why a draft's build does not count as finished. None if it does."""
    properties = catalog.properties(table.name)
    if not AuditRecord.of(properties).covers(table.draft.state):
        return "it has not been compared with a recompute yet, so it must be built again"
    if _has_more_steps(node) and properties.get(FINISHED_DRAFT) != str(table.draft.version):
        return "its last build did not get through its hooks, grants and contract"
    return None


def mark_finished(catalog: Catalog, node: DbtNode) -> None:
    """Record that the draft's build got through its hooks, grants and contract."""
    if _has_more_steps(node) and (table := catalog.table(node.table)).is_unpublished:
        catalog.set_properties(node.table, {FINISHED_DRAFT: table.draft.version})


def mark_failed(catalog: Catalog, node: DbtNode) -> None:
    """Withdraw that record, since a later build has failed."""
    if FINISHED_DRAFT in catalog.properties(node.table):
        catalog.unset_properties(node.table, [FINISHED_DRAFT])


def _has_more_steps(node: DbtNode) -> bool:
    """Whether a build can fail and still leave a draft. Any other's commit is its only step."""
    return node.has_contract or any(node.config.get(name) for name in ("pre-hook", "post-hook", "grants"))
