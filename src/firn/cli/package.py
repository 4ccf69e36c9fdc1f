"""`firn package`."""

from pathlib import Path

import click

from firn.cli.options import pass_project
from firn.project.context import Project


@click.command()
@click.argument("folder", metavar="[DIR]", default="dist", type=click.Path(file_okay=False, path_type=Path))
@pass_project
def package(project: Project, folder: Path) -> None:
    """Pack the project for spark-submit on EMR Serverless or Glue."""
    from firn.project.pack import pack

    packed = pack(project, folder)
    click.echo(f"Wrote {packed.entry_point} and {packed.archive}")
    click.echo(f"Run them with: spark-submit {packed.entry_point} {packed.archive} run --target job")
