"""`firn explain`."""

import click

from firn.cli.options import pass_project
from firn.cli.output import print_json, text_or_json_option
from firn.project.context import Project


@click.command()
@click.argument("models", metavar="[MODEL]...", nargs=-1)
@text_or_json_option
@pass_project
def explain(project: Project, models: tuple[str, ...], output_format: str) -> None:
    """Show how each model follows changes, or what prevents that."""
    from firn.operations.reading.explain import explain_models

    found = explain_models(project, models)
    if output_format == "json":
        print_json(found)
        return
    for each in found:
        way = "incremental" if each.incremental else "no plan"
        click.echo("\n  ".join([f"{each.model}: {way}: {each.reason}", *each.plan]))
