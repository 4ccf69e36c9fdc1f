"""Removes what remembers rows that are gone: older snapshots, their files, and local logs."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from firn.models.lakehouse import Lakehouse
from firn.privacy import purge
from firn.project.context import Project
from firn.project.profile import read_yaml


def forget(lake: Lakehouse, feeds: Sequence[str], began_at: int) -> purge.Purged:
    lake.say("Removing older snapshots and their files")
    purged = purge.purge(lake, feeds, began_at)
    for table in purged.tables:
        _remove_empty_folders(lake.catalog.detail(table, "Location") or "")
    return purged


def _remove_empty_folders(location: str) -> None:
    """On a local disk a partition's folder outlives its files, and its name is a value."""
    for folder in sorted(Path(location.removeprefix("file:"), "data").rglob("*=*"), reverse=True):
        if folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()


def clear_local_files(project: Project) -> list[str]:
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
