"""`firn package`: a project as the two files that a `spark-submit` job needs."""

import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path

import yaml

from firn.core.errors import FirnError
from firn.project.context import Project
from firn.project.files import CHECKS, NODE_KINDS, PROJECT_FILE, ProjectFile, find_profiles, read_yaml

PROJECT_FILES = (PROJECT_FILE, "packages.yml", "dependencies.yml", "selectors.yml")


@dataclass(frozen=True)
class PackedJob:
    """The two files to give to `spark-submit`."""

    entry_point: Path
    archive: Path


def pack(project: Project, folder: Path) -> PackedJob:
    """Write the job's script and the project's archive to a folder.

    Only targets in session mode go in the archive, so the passwords of the others stay here.
    """
    file = ProjectFile(project.root)
    outputs = read_yaml(find_profiles(project.root)).get(file.settings["profile"], {}).get("outputs", {})
    sessions = {name: output for name, output in outputs.items() if output.get("method") == "session"}
    if not sessions:
        raise FirnError("profiles.yml has no target with `method: session` for the job to use. See docs/aws.md.")

    packages = [path for path in file.packages_folder.glob("*") if path.name != "firn"]
    files = [project.root / name for name in PROJECT_FILES]
    for source in (*file.folders(*NODE_KINDS), project.root / CHECKS, *packages):
        files += sorted(source.rglob("*"))

    folder.mkdir(parents=True, exist_ok=True)
    packed = PackedJob(folder / "firn_job.py", folder / "project.zip")
    with zipfile.ZipFile(packed.archive, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in filter(Path.is_file, files):
            archive.write(path, path.relative_to(project.root))
        profile = {"target": next(iter(sessions)), "outputs": sessions}
        archive.writestr("profiles.yml", yaml.safe_dump({file.settings["profile"]: profile}))
    shutil.copyfile(Path(__file__).parents[1] / "job.py", packed.entry_point)
    return packed
