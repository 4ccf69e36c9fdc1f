"""What each of Firn's shortcuts through dbt's start is worth: a cold `firn run` with nothing new, without it."""

import os
import resource
import subprocess
from pathlib import Path

from benchmarks.figures import Figures
from benchmarks.projects import new_project
from firn.adapter.startup import LEFT_OUT, SHORTCUTS

CASE = "An idle cold run"


def measure(folder: Path, repeats: int, figures: Figures) -> None:
    project = new_project(folder, "startup")
    (folder / "models/marts/one.sql").write_text("select 1 as id")
    (folder / "models/marts/one.yml").write_text("models: [{name: one, columns: [{name: id, data_tests: [unique]}]}]")
    _cpu_seconds(project.root, "")
    for _ in range(repeats):
        for left_out in ("", *SHORTCUTS):
            name = f"firn, without the shortcut for {left_out}" if left_out else "firn"
            figures.record(CASE, {f"{name} (CPU seconds)": _cpu_seconds(project.root, left_out)})


def _cpu_seconds(root: Path, left_out: str) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(["firn", "run"], cwd=root, env=os.environ | {LEFT_OUT: left_out}, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
