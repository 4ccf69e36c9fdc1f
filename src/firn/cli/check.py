import click

from firn.cli.options import pass_project
from firn.core.errors import FirnError
from firn.project.context import Project


@click.command()
@click.argument("models", metavar="[MODEL]...", nargs=-1)
@click.option("--draft", is_flag=True, help="Check what is built but not published.")
@pass_project
def check(project: Project, models: tuple[str, ...], draft: bool) -> None:
    """Run the Great Expectations suites in checks/."""
    from firn.operations.quality.check import data_docs, run_suites
    from firn.operations.quality.suites import suites_of

    suites = [suite for suite in suites_of(project) if not models or {suite.name, suite.table} & set(models)]
    missing = [model for model in models if not any(model in (suite.name, suite.table) for suite in suites)]
    if missing or not suites:
        raise FirnError(f"There is no suite checks/{next(iter(missing), 'MODEL')}.yml. See docs/quality.md.")
    results = run_suites(project, suites, click.echo, draft=draft)
    click.echo(f"Data Docs: {data_docs(project).as_uri()}")
    raise SystemExit(0 if all(result.passed for result in results) else 1)
