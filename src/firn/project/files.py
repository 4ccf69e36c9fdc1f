"""The files that dbt parses a project from."""

import os
from pathlib import Path
from typing import Any

from firn.project.profile import find_profiles, read_yaml

Stamps = list[tuple[str, int, int]]

CHECKS = "checks"
"""The folder of the quality suites."""
SOURCE_FOLDERS = {
    "model-paths": "models",
    "macro-paths": "macros",
    "seed-paths": "seeds",
    "snapshot-paths": "snapshots",
    "test-paths": "tests",
}


def stamps(root: Path) -> Stamps:
    """Each file's path, time and size. Of the installed packages, only the YAML counts."""
    config = read_yaml(root / "dbt_project.yml")
    paths = [str(root / "dbt_project.yml"), str(find_profiles(root))]
    paths += _own(root, config)
    for package in (root / config.get("packages-install-path", "dbt_packages")).glob("*"):
        paths += (path for path in _files_in(package) if path.endswith((".yml", ".yaml")))
    return sorted((path, stat.st_mtime_ns, stat.st_size) for path in paths if (stat := Path(path).stat()))


def own(root: Path) -> list[Path]:
    """The project's models, macros, seeds, snapshots and tests."""
    return sorted(map(Path, _own(root, read_yaml(root / "dbt_project.yml"))))


def _own(root: Path, config: dict[str, Any]) -> list[str]:
    folders = (folder for key, default in SOURCE_FOLDERS.items() for folder in config.get(key, [default]))
    return [path for folder in folders for path in _files_in(root / folder)]


def _files_in(folder: Path) -> list[str]:
    return [f"{parent}{os.sep}{name}" for parent, _, names in os.walk(folder) for name in names]
