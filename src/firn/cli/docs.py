import click

from firn.cli.options import pass_project
from firn.core.errors import Failure
from firn.project.context import Project


@click.command()
@click.option("--port", default=8080, show_default=True, type=click.IntRange(1, 65535))
@click.option("--serve/--no-serve", default=True, help="With --no-serve, only write the site.")
@click.option("--browser/--no-browser", default=True, help="Open the site once it is served.")
@pass_project
def docs(project: Project, port: int, serve: bool, browser: bool) -> None:
    """Build the dbt docs site, and serve it on this machine."""
    if not project.dbt("docs", "generate").success:
        raise Failure("The docs site could not be built. dbt's messages above say why.")
    if serve:
        project.dbt(
            "docs", "serve", "--host", "127.0.0.1", "--port", str(port), "--browser" if browser else "--no-browser"
        )
