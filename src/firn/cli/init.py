"""`firn init`."""

from pathlib import Path

import click

from firn.cli.options import target_option


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@target_option
def init(folder: Path, target: str | None) -> None:
    """Make a project in DIR, or add Firn to the one that is there."""
    from firn.project.init import init_project

    done = init_project(folder)
    for path in done.written:
        click.echo(f"Wrote {path}")
    for warning in done.warnings:
        click.echo(f"Warning: {warning}", err=True)
    if done.is_new:
        click.echo(f"\nNext, in {folder}: `firn server start`, `firn add --help`, then `firn run`.")
    else:
        click.echo("Next: `firn doctor`, then `firn add --help`." if done.written else "Nothing was missing.")
