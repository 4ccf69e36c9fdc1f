"""Keeps a copy of the dbt package in a user's project, equal to the one this command came with."""

import os
import shutil
from pathlib import Path

import yaml

from firn.project.files import PROJECT_FILE, ProjectFile

VENDORED = Path("vendor", "firn")
PACKAGE_KEYS = ("name", "version", "require-dbt-version", "on-run-start", "on-run-end")


def bundled() -> Path:
    """The dbt project that came with this command: inside the wheel, or the checkout around the source."""
    source = Path(__file__).parents[1]
    return source / "bundled" if (source / "bundled").is_dir() else source.parents[1]


def is_firn_itself(root: Path) -> bool:
    """Whether the project is the example project, which holds the macros itself."""
    return ProjectFile(root).settings.get("name") == "firn"


def is_current(root: Path) -> bool:
    """Whether the project's copy of the package is this command's, and is linked where dbt looks for it."""
    link = _installed_at(root)
    return _files_in(root / VENDORED) == _package_files() and link.resolve() == (root / VENDORED).resolve()


def install(root: Path) -> bool:
    """Writes the package and links it as `dbt deps` would. Returns whether anything changed."""
    if is_current(root):
        return False
    shutil.rmtree(root / VENDORED, ignore_errors=True)
    for name, content in _package_files().items():
        (root / VENDORED / name).parent.mkdir(parents=True, exist_ok=True)
        (root / VENDORED / name).write_bytes(content)
    link = _installed_at(root)
    link.parent.mkdir(parents=True, exist_ok=True)
    if link.is_symlink():
        link.unlink()
    shutil.rmtree(link, ignore_errors=True)
    link.symlink_to(os.path.relpath(root / VENDORED, link.parent), target_is_directory=True)
    return True


def _installed_at(root: Path) -> Path:
    return ProjectFile(root).packages_folder / "firn"


def _package_files() -> dict[Path, bytes]:
    source = bundled()
    project = ProjectFile(source).settings
    files = {Path(PROJECT_FILE): yaml.safe_dump({key: project[key] for key in PACKAGE_KEYS}).encode()}
    for folder in (Path("macros"), Path("tests", "generic")):
        files |= {folder / name: content for name, content in _files_in(source / folder).items()}
    return files


def _files_in(folder: Path) -> dict[Path, bytes]:
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
