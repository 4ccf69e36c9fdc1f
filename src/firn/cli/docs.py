"""`firn docs`."""

import click

from firn.cli.options import pass_project
from firn.cli.output import say
from firn.operations.docs import build_site, serve_site
from firn.project.context import Project


@click.command()
@click.option("--port", default=8080, show_default=True, type=click.IntRange(1, 65535))
@click.option("--serve/--no-serve", default=True, help="With --no-serve, only write the site.")
@click.option("--browser/--no-browser", default=True, help="Open the site once it is served.")
@pass_project
def docs(project: Project, port: int, serve: bool, browser: bool) -> None:
    """Build the dbt docs site, and serve it on this machine."""
    build_site(project, say)
    if serve:
        serve_site(project, port, say, opens_browser=browser)
