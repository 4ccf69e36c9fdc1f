from pathlib import Path

import click

from firn.cli.options import pass_project
from firn.cli.output import say
from firn.core.errors import Failure
from firn.project.context import Project


@click.command()
@click.argument("name")
@click.option("--key", "pairs", multiple=True, metavar="COLUMN=VALUE", help="Once for each column of the key.")
@click.option(
    "--keys-file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A CSV file of subjects; its header names the columns.",
)
@click.option("--yes", is_flag=True, help="Erase for good. Without it, only show what would go.")
@pass_project
def erase(project: Project, name: str, pairs: tuple[str, ...], keys_file: Path | None, yes: bool) -> None:
    """Erase a subject from a feed, all built from it, and their history."""
    from firn.privacy import run
    from firn.privacy.subjects import read_subjects

    with project.lock("build"), project.lock("ingest"):
        plan = run.plan_erasure(project, name, *read_subjects(pairs, keys_file))
        for trace in plan.traces:
            click.echo(f"{trace.table}: {trace.found.rows} changes and {trace.found.rejected} rejected records to go")
        click.echo(f"To rebuild, without drafts or history: {', '.join(plan.tables) or 'nothing'}")
        if plan.dropped:
            click.echo(f"To drop: {', '.join(plan.dropped)}")
        if lost := plan.lost_releases:
            click.echo(f"Rollback and time travel of those tables to releases {lost[0]} to {lost[-1]} will be lost.")
        if not yes:
            click.echo("Nothing was changed. Add --yes to erase.")
            return
        receipt = run.erase(project, plan, say)

    click.echo("Out of Firn's reach:\n" + "\n".join(f"  - {place}" for place in receipt.out_of_reach))
    click.echo(f"The receipt is {receipt.path}")
    if receipt.still_found:
        raise Failure(f"The erasure is not complete: {'; '.join(receipt.still_found)}. Run the same command again.")
    click.echo("Erased. The scan found nothing left.")
