"""`firn check`."""

import click

from firn.cli.options import pass_project
from firn.project.context import Project


@click.command()
@click.argument("models", metavar="[MODEL]...", nargs=-1)
@click.option("--draft", is_flag=True, help="Check what is built but not published.")
@pass_project
def check(project: Project, models: tuple[str, ...], draft: bool) -> None:
    """Run the Great Expectations suites in checks/."""
    from firn.operations.quality.check import data_docs, run_suites
    from firn.operations.quality.suites import suites_named

    results = run_suites(project, suites_named(project, models), click.echo, draft=draft)
    click.echo(f"Data Docs: {data_docs(project).as_uri()}")
    raise SystemExit(0 if all(result.passed for result in results) else 1)
