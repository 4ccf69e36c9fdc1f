"""`firn query`."""

import click

from firn.cli.options import pass_project
from firn.cli.output import format_option, print_rows
from firn.project.context import Project


# SQL may open with a comment, whose dashes look like an option.
@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("sql")
@format_option
@click.option("--draft", is_flag=True, help="Read what is built but not published.")
@pass_project
def query(project: Project, sql: str, output_format: str, draft: bool) -> None:
    """Read the published tables with SQL."""
    from firn.operations.reading.query import run_query

    result = run_query(project, sql, draft=draft)
    print_rows(result.columns, result.rows, output_format)
