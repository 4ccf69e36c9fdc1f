"""`firn erase`. Every step can be repeated, and each is taken while what it needs is still there."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

from firn.core import bars, times
from firn.feeds.log.erased import Erased, erase_from_feed
from firn.privacy import erasure, history, purge, scan
from firn.privacy.rows import Match, matches_in
from firn.privacy.subjects import Trace, Values, follow
from firn.project.context import Project


@dataclass(frozen=True)
class Plan:
    traces: list[Trace]
    tables: list[str]
    deletions: list[Match]
    """In the tables that cannot be recomputed."""
    checks: list[Match]
    lost_releases: list[int]
    dropped: list[str]
    """Tags, branches and tables of stored test failures."""
    out_of_reach: list[str]

    @property
    def feeds(self) -> list[str]:
        return sorted({trace.table for trace in self.traces})


@dataclass(frozen=True)
class Receipt:
    erased_at: str
    subject_hashes: Sequence[str]
    feeds: list[dict[str, object]]
    tables_purged: list[str]
    release: int | None
    lost_releases: list[int]
    files_cleared: list[str]
    still_found: list[str]
    out_of_reach: list[str]
    path: str


def plan_erasure(project: Project, name: str, columns: Sequence[str], values: Values) -> Plan:
    traces = follow(project, name, columns, values)
    with project.lakehouse() as lake:
        reach = erasure.reach_of(lake, sorted({trace.table for trace in traces}))
    matches = [
        match
        for table, origins in reach.origins.items()
        for match in matches_in(project, table, origins, traces, must=table in reach.accumulating)
    ]
    return Plan(
        traces=traces,
        tables=list(reach.origins),
        deletions=[match for match in matches if match.table in reach.accumulating],
        checks=matches,
        lost_releases=reach.lost_releases,
        dropped=reach.refs + reach.stored_failures,
        out_of_reach=[
            *dict.fromkeys(f"the landing files or stream at {trace.feed.meta['path']}" for trace in traces),
            *(f"{table}, which Firn does not manage: build it again in full" for table in reach.unmanaged),
            "seeds, feeds that no erase_also leads to, and other targets' schemas",
            "Spark's scratch files, until the server restarts, and a remote server's logs",
            "backups, older versions of S3 objects, Athena's query results and readers' copies",
        ],
    )


def erase(project: Project, plan: Plan, on_progress: Callable[[str], None]) -> Receipt:
    began_at = times.now()
    with project.lakehouse(on_progress) as lake:
        purge.prepare(lake, plan.feeds)
    for match in plan.deletions:
        match.delete(project)
    # The first feed goes last, so that after an interruption it still leads to the others.
    erased: list[Erased] = []
    parents = scan.parents_now(project, plan.traces)
    for trace in bars.over("Erasing from feeds", plan.traces[::-1]):
        erased.insert(0, erase_from_feed(project, trace.feed, trace.columns, trace.values))
    orphans = scan.left_in_children(project, parents)
    with project.lakehouse(on_progress) as lake:
        release = erasure.rebuild(lake, plan.feeds)
        purged = history.forget(lake, plan.feeds, began_at)

    on_progress("Scanning what is left")
    still_found = purged.leftovers + orphans + scan.remaining(project, plan.traces, plan.checks)
    now = datetime.now(UTC)
    receipt = Receipt(
        erased_at=now.isoformat(),
        subject_hashes=erased[0].hashes,
        feeds=[{"feed": each.feed, "rows": each.rows, "rejected": each.rejected} for each in erased],
        tables_purged=purged.tables,
        release=release,
        lost_releases=plan.lost_releases,
        files_cleared=history.clear_local_files(project),
        still_found=still_found,
        out_of_reach=plan.out_of_reach,
        path=str(project.home / "receipts" / f"erasure-{now:%Y%m%d-%H%M%S-%f}.json"),
    )
    Path(receipt.path).parent.mkdir(exist_ok=True)
    Path(receipt.path).write_text(json.dumps(asdict(receipt), indent=2))
    return receipt
