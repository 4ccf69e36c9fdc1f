"""Finds the example project, or writes it."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from firn.core.errors import FirnError
from firn.project import package
from firn.project.files import PROJECT_FILE, is_project
from firn.project.init import TEMPLATES

DEFAULT_FOLDER = Path("firn-demo")
FOLDERS = ("checks", "macros", "models", "profiles", "seeds", "snapshots", "tests")


@dataclass(frozen=True)
class DemoFolder:
    """Where the example project is, and whether it has just been written."""

    root: Path
    is_new: bool


def prepare_workspace(folder: Path | None) -> DemoFolder:
    """Find the example project in a folder, or write it there.

    With no folder, that is the working directory if it is the example project, else a new folder in it.
    """
    root = folder or (Path() if _holds_examples(Path()) else DEFAULT_FOLDER)
    if _holds_examples(root):
        if (root / "profiles.yml").exists():
            return DemoFolder(root, is_new=False)
    elif root.exists() and (not root.is_dir() or any(not entry.name.startswith(".") for entry in root.iterdir())):
        raise FirnError(f"{root} already holds something other than the examples. Name a new folder: `firn demo DIR`.")
    try:
        _write_examples(root)
    except OSError as error:
        raise FirnError(f"Cannot write the examples to {root} ({error}). Name another folder.") from error
    return DemoFolder(root, is_new=True)


def _holds_examples(root: Path) -> bool:
    return is_project(root) and package.is_firn_itself(root)


def _write_examples(root: Path) -> None:
    """The project file comes first and the profile link last, so that an interrupted copy is known and finished."""
    source = package.bundled()
    root.mkdir(parents=True, exist_ok=True)
    if root.resolve() != source.resolve():
        shutil.copyfile(source / PROJECT_FILE, root / PROJECT_FILE)
        for folder in FOLDERS:
            shutil.copytree(source / folder, root / folder, dirs_exist_ok=True)
    if not (root / ".gitignore").exists():
        (root / ".gitignore").write_text((TEMPLATES / "gitignore").read_text() + "landing/\n")
    (root / "profiles.yml").symlink_to(Path("profiles", "profiles.yml"))
