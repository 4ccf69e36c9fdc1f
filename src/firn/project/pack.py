"""`firn package`: a project as the two files that a `spark-submit` job needs."""

import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path

import yaml

from firn.core.errors import FirnError
from firn.project.context import Project
from firn.project.files import CHECKS, SOURCE_FOLDERS
from firn.project.profile import find_profiles, read_yaml

PROJECT_FILES = ("dbt_project.yml", "packages.yml", "dependencies.yml", "selectors.yml")


@dataclass(frozen=True)
class Packed:
    entry_point: Path
    archive: Path


def pack(project: Project, folder: Path) -> Packed:
    """Only targets in session mode go in the archive, so the passwords of the others stay here."""
    config = read_yaml(project.root / "dbt_project.yml")
    outputs = read_yaml(find_profiles(project.root)).get(config["profile"], {}).get("outputs", {})
    sessions = {name: output for name, output in outputs.items() if output.get("method") == "session"}
    if not sessions:
        raise FirnError("profiles.yml has no target with `method: session` for the job to use. See docs/aws.md.")

    folders = [name for key, default in SOURCE_FOLDERS.items() for name in config.get(key, [default])]
    installed = project.root / config.get("packages-install-path", "dbt_packages")
    packages = [path for path in installed.glob("*") if path.name != "firn"]
    files = [project.root / name for name in PROJECT_FILES]
    for source in (*(project.root / name for name in (*folders, CHECKS)), *packages):
        files += sorted(source.rglob("*"))

    folder.mkdir(parents=True, exist_ok=True)
    packed = Packed(folder / "firn_job.py", folder / "project.zip")
    with zipfile.ZipFile(packed.archive, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in filter(Path.is_file, files):
            archive.write(path, path.relative_to(project.root))
        profile = {"target": next(iter(sessions)), "outputs": sessions}
        archive.writestr("profiles.yml", yaml.safe_dump({config["profile"]: profile}))
    shutil.copyfile(Path(__file__).parents[1] / "job.py", packed.entry_point)
    return packed
