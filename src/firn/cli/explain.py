import json
from dataclasses import asdict

import click

from firn.cli.options import pass_project
from firn.project.context import Project


@click.command()
@click.argument("models", metavar="[MODEL]...", nargs=-1)
@click.option("--format", "output_format", type=click.Choice(["text", "json"]), default="text", show_default=True)
@pass_project
def explain(project: Project, models: tuple[str, ...], output_format: str) -> None:
    """Show how each model follows changes, or what prevents that."""
    from firn.project.explain import explain_models

    found = explain_models(project, models)
    if output_format == "json":
        click.echo(json.dumps([asdict(each) for each in found], indent=2))
        return
    for each in found:
        way = "incremental" if each.incremental else "no plan"
        click.echo("\n  ".join([f"{each.model}: {way}: {each.reason}", *each.plan]))
