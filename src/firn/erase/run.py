"""`firn erase`. Every step can be repeated, and each is taken while what it needs is still there."""

import json
import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

from firn.core import times
from firn.engine.maintenance import erasure, purge
from firn.erase.rows import Match, matches_in
from firn.erase.subjects import Trace, Values, follow
from firn.ingest.log.erased import Erased, erase_from_feed
from firn.project.context import Project
from firn.project.profile import read_yaml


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
    for trace in reversed(plan.traces):
        on_progress(f"Erasing from {trace.table}")
        erased.insert(0, erase_from_feed(project, trace.feed, trace.columns, trace.values))
    with project.lakehouse(on_progress) as lake:
        release = erasure.rebuild(lake, plan.feeds)
        on_progress("Removing older snapshots and their files")
        purged = purge.purge(lake, plan.feeds, began_at)
        for table in purged.tables:
            _remove_empty_folders(lake.catalog.detail(table, "Location") or "")

    on_progress("Scanning what is left")
    still_found = purged.leftovers + _scan(project, plan)
    now = datetime.now(UTC)
    receipt = Receipt(
        erased_at=now.isoformat(),
        subject_hashes=erased[0].hashes,
        feeds=[{"feed": each.feed, "rows": each.rows, "rejected": each.rejected} for each in erased],
        tables_purged=purged.tables,
        release=release,
        lost_releases=plan.lost_releases,
        files_cleared=_clear_local_files(project),
        still_found=still_found,
        out_of_reach=plan.out_of_reach,
        path=str(project.home / "receipts" / f"erasure-{now:%Y%m%d-%H%M%S-%f}.json"),
    )
    Path(receipt.path).parent.mkdir(exist_ok=True)
    Path(receipt.path).write_text(json.dumps(asdict(receipt), indent=2))
    return receipt


def _scan(project: Project, plan: Plan) -> list[str]:
    found = []
    for trace in plan.traces:
        left = erase_from_feed(project, trace.feed, trace.columns, trace.values, dry_run=True)
        found += [f"{trace.table} still has rows of theirs"] if left.rows or left.rejected else []
    found += [f"{m.table} still has rows with their {', '.join(m.columns)}" for m in plan.checks if m.count(project)]
    return found


def _remove_empty_folders(location: str) -> None:
    """On a local disk a partition's folder outlives its files, and its name is a value."""
    for folder in sorted(Path(location.removeprefix("file:"), "data").rglob("*=*"), reverse=True):
        if folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()


def _clear_local_files(project: Project) -> list[str]:
    """Logs and reports quote keys, rejected records and failing values, and cannot be edited line by line."""
    config = read_yaml(project.root / "dbt_project.yml")
    logs = project.root / os.environ.get("DBT_LOG_PATH", config.get("log-path", "logs"))
    target = project.root / os.environ.get("DBT_TARGET_PATH", config.get("target-path", "target"))
    cleared = [*logs.glob("dbt.log*"), *(project.home / "logs").glob("*.log")]
    for log in cleared:
        # Emptied in place, because a running process may have it open.
        log.write_bytes(b"")
    for path in (target / "run_results.json", target / "run", project.home / "last_run.json", project.home / "checks"):
        if path.exists():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
            cleared.append(path)
    return [os.path.relpath(path, project.root) for path in cleared]
