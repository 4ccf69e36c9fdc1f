"""`firn server`."""

import click

from firn.cli.options import pass_project
from firn.operations.server import process
from firn.project.context import Project


@click.group()
def server() -> None:
    """Run Spark on this machine, with Thrift and Spark Connect."""


@server.command()
@pass_project
def start(project: Project) -> None:
    """Start the server, and return once it answers."""
    click.echo(process.start(project, on_progress=click.echo).summary())


@server.command()
@pass_project
def stop(project: Project) -> None:
    """Stop the server. The tables stay."""
    stopped = process.stop(project)
    click.echo(f"Stopped the server (pid {stopped.pid})." if stopped else "The server is not running.")


@server.command()
@pass_project
def status(project: Project) -> None:
    """Say whether the server runs; exit 1 if it does not."""
    running = process.find(project)
    if running is None:
        stale = " Its pid file is stale: it was killed or crashed." if process.pid_file(project).exists() else ""
        click.echo(f"The server is not running.{stale} Start it with `firn server start`.")
        raise SystemExit(1)
    click.echo(running.summary())
