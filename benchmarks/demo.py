"""The demo's build after its change files, beside its first build."""

import os
import time
from pathlib import Path
from unittest.mock import Mock, patch

from benchmarks.figures import Figures
from benchmarks.profile import floor_of, profiled
from firn.adapter.runner import DbtResult
from firn.cli.demo import SMALLEST_SCALE
from firn.operations.demo.story import REFRESH_SWITCH, DemoStory
from firn.operations.demo.workspace import prepare_workspace
from firn.project.context import Project

CASE = "The demo"
FIRST, INCREMENTAL = "firn, the first build", "firn, the incremental build"


class TimedStory(DemoStory):
    seconds = 0.0
    """Of the last build."""

    def _build(self, selection: str, *, quiet: bool = False) -> DbtResult:
        started = time.monotonic()
        result = super()._build(selection, quiet=quiet)
        self.seconds = time.monotonic() - started
        return result


def measure(folder: Path, repeats: int, figures: Figures) -> None:
    with patch.dict(os.environ, {REFRESH_SWITCH: "incremental"}):
        project = Project(prepare_workspace(folder).root)
        for _ in range(repeats):
            story = TimedStory(project, Mock())
            story.load(SMALLEST_SCALE)
            figures.record(CASE, {FIRST: story.seconds})
            with profiled(project.root) as profile:
                story.change()
            figures.record(CASE, {INCREMENTAL: story.seconds, floor_of(INCREMENTAL): profile.floor()})
        project.close()
