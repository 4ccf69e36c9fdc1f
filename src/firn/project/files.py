"""Where a project keeps its files, and how they are read and written."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from firn.core.errors import FirnError

Stamps = list[tuple[str, int, int]]

PROJECT_FILE = "dbt_project.yml"
CHECKS = "checks"
"""The folder of the quality suites."""
NODE_KINDS = ("model", "macro", "seed", "snapshot", "test")


class ProjectFile:
    """A project's dbt_project.yml as it is now, and the folders that it names."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.settings = read_yaml(root / PROJECT_FILE)

    def folders(self, *kinds: str) -> list[Path]:
        """The folders that hold these of `NODE_KINDS`."""
        return [self.root / name for kind in kinds for name in self.settings.get(f"{kind}-paths", [f"{kind}s"])]

    @property
    def packages_folder(self) -> Path:
        """Where `dbt deps` installs packages."""
        return self.root / str(self.settings.get("packages-install-path", "dbt_packages"))

    @property
    def log_folder(self) -> Path:
        """Where dbt writes its log."""
        return self.root / os.environ.get("DBT_LOG_PATH", str(self.settings.get("log-path", "logs")))

    @property
    def target_folder(self) -> Path:
        """Where dbt writes compiled SQL and results."""
        return self.root / os.environ.get("DBT_TARGET_PATH", str(self.settings.get("target-path", "target")))

    def own_files(self) -> list[Path]:
        """The project's models, macros, seeds, snapshots and tests."""
        return sorted(map(Path, self._own_names()))

    def stamps(self) -> Stamps:
        """The path, time and size of each file that dbt parses. Of the installed packages, only the YAML counts."""
        paths = [str(self.root / PROJECT_FILE), str(find_profiles(self.root)), *self._own_names()]
        for package in self.packages_folder.glob("*"):
            paths += (path for path in _files_in(package) if path.endswith((".yml", ".yaml")))
        return sorted((path, stat.st_mtime_ns, stat.st_size) for path in paths if (stat := Path(path).stat()))

    def _own_names(self) -> list[str]:
        return [path for folder in self.folders(*NODE_KINDS) for path in _files_in(folder)]


def is_project(root: Path) -> bool:
    """Whether the folder is the root of a dbt project."""
    return (root / PROJECT_FILE).is_file()


def find_profiles(root: Path) -> Path:
    """The profiles.yml that dbt would use from the project's root."""
    named = os.environ.get("DBT_PROFILES_DIR")
    folders = [root / named] if named else [root, Path.home() / ".dbt"]
    for folder in folders:
        if (folder / "profiles.yml").is_file():
            return folder / "profiles.yml"
    raise FirnError(f"There is no profiles.yml in {' or '.join(map(str, folders))}. Run `firn init .` to write one.")


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping in a YAML file. Anything else there is an error that names the file."""
    try:
        content = yaml.safe_load(path.read_text(encoding="utf-8")) or {}
    except yaml.YAMLError as error:
        raise FirnError(f"{path} is not valid YAML. Mend it and try again:\n{error}") from error
    if not isinstance(content, dict):
        raise FirnError(f"{path} must hold a YAML mapping. Mend it and try again.")
    return content


def write_files(files: Mapping[Path, str]) -> None:
    """Write each text to its path, with its line ends as they are."""
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())


def write_whole(path: Path, text: str) -> None:
    """Replace a file in one step, so that neither a reader nor a crash finds half of it."""
    unfinished = path.with_name(f"{path.name}.part")
    write_files({unfinished: text})
    unfinished.replace(path)


def _files_in(folder: Path) -> list[str]:
    return [f"{parent}{os.sep}{name}" for parent, _, names in os.walk(folder) for name in names]
