"""A project of many small feeds beside a project of one: what idle feeds add to a cycle."""

import io
from contextlib import redirect_stdout
from pathlib import Path

from benchmarks.figures import Figures
from benchmarks.projects import new_project
from firn.operations.cycle import CycleRunner
from firn.project import add
from firn.project.adding.models import ModelChoices, plan_files
from firn.project.files import write_files

CASE = "One feed changed"
ALONE, AMONG_MANY = "firn --follow cycle, one feed", "firn --follow cycle, many feeds"
WARM_UP_CYCLES, TIMED_CYCLES = 3, 7


def measure(folder: Path, count: int, figures: Figures) -> None:
    runners = {ALONE: _runner(folder / "alone", 1), AMONG_MANY: _runner(folder / "among_many", count)}
    for cycle in range(WARM_UP_CYCLES + TIMED_CYCLES):
        for name, (runner, landing) in runners.items():
            changes = "".join(f"U,{key},{cycle}\n" for key in range(cycle, 1000, 10))
            (landing / f"20310307-{100_000_000 + cycle}.csv").write_text(changes)
            with redirect_stdout(io.StringIO()):
                summary = runner.cycle()
            assert summary.ok and summary.release, summary.as_json()
            if cycle >= WARM_UP_CYCLES:
                figures.record(CASE, {name: summary.seconds})


def _runner(root: Path, count: int) -> tuple[CycleRunner, Path]:
    """Every second feed has a history too, so 200 feeds have 500 models. Also gives the first feed's folder."""
    project = new_project(root, root.name)
    for number in range(count):
        name = f"feed_{number}"
        (root / "landing" / name).mkdir(parents=True)
        (root / "landing" / name / "LOAD00000001.csv").write_text("".join(f"{key},0\n" for key in range(1000)))
        meta = {"format": "dms_csv", "path": f"landing/{name}", "key": ["id"]}
        feed = add.declare(project, name, meta, [("id", "int"), ("amount", "int")], root.name)
        write_files(plan_files(project, feed, ModelChoices(history=number % 2 == 1)))
    return CycleRunner(project), root / "landing/feed_0"
