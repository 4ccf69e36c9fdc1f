"""What the commands share."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

target_option = click.option("--target", "-t", metavar="NAME", help="The dbt target to use.")


def pass_project(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --target, and passes the project in the working directory as the first argument."""

    @target_option
    @wraps(command)
    def with_project(target: str | None, **options: Any) -> None:
        from firn.project.context import Project

        project = Project(Path.cwd(), target)
        try:
            command(project, **options)
        finally:
            project.close()

    return with_project
