"""The commands that take values out of the warehouse for good."""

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
@click.option(
    "--except", "excepted", multiple=True, metavar="SCHEMA.TABLE", help="Leave out a table that you answer for."
)
@click.option("--yes", is_flag=True, help="Erase for good. Without it, only show what would go.")
@pass_project
def erase(
    project: Project, name: str, pairs: tuple[str, ...], keys_file: Path | None, excepted: tuple[str, ...], yes: bool
) -> None:
    """Erase a subject from a feed, all built from it, and their history."""
    from firn.privacy.erase import erase, plan_erasure
    from firn.privacy.request import ErasureRequest, read_subjects
    from firn.project.declarations.feeds import erasure_links

    request = ErasureRequest(name, *read_subjects(pairs, keys_file), excepted)
    with project.lock_all():
        plan = plan_erasure(project, erasure_links(project), request)
        for trace in plan.traces:
            found = trace.found
            click.echo(f"{trace.feed.full_name}: {found.rows} changes and {found.rejected} rejected records to go")
            for notice in found.notices:
                click.echo(f"  {notice}")
        click.echo(f"To rebuild, without drafts or history: {', '.join(plan.reach.kept) or 'nothing'}")
        if plan.dropped:
            click.echo(f"To drop: {', '.join(plan.dropped)}")
        for table, why in plan.reach.uncleanable.items():
            click.echo(f"Cannot be cleaned: {table} {why}.")
        if lost := plan.lost_releases:
            click.echo(f"Rollback and time travel of those tables to releases {lost[0]} to {lost[-1]} will be lost.")
        if not yes:
            click.echo("Nothing was changed. Add --yes to erase.")
            return
        receipt = erase(project, plan, say)

    click.echo("Out of Firn's reach:\n" + "\n".join(f"  - {place}" for place in receipt.out_of_reach))
    click.echo(f"The receipt is {receipt.path}")
    if receipt.still_found:
        listed = "".join(f"\n  {each}." for each in receipt.still_found)
        raise Failure(f"The erasure is not complete:{listed}\nThen run the same command again.")
    if not any(trace.found.rows or trace.found.rejected for trace in plan.traces):
        click.echo("No row of the feeds had these values. If that is a surprise, check their spelling.")
    click.echo("Erased. The scan found nothing left.")


@click.command("move-keys")
@click.option("--yes", is_flag=True, help="Remove them from the warehouse. Without it, only copy them.")
@pass_project
def move_keys(project: Project, yes: bool) -> None:
    """Take stored secret keys out of the warehouse."""
    from firn.privacy.stored_keys import remove_keys, stored_keys
    from firn.project.declarations.feeds import feeds_of

    with project.lock_all():
        found = stored_keys(project, feeds_of(project))
        if not found:
            click.echo("The warehouse holds no key of this project's.")
            return
        for use in dict.fromkeys(each.use for each in found):
            tables = ", ".join(each.table for each in found if each.use is use)
            click.echo(f"The keys of {tables} are now in {use.file_in(project.home)}.")
            click.echo(f"  Back that up. On other machines set {use} to its text, after a comma if it has a value.")
        if not yes:
            click.echo("They are still in the warehouse too. Once every machine has them, add --yes to remove them.")
            return
        remove_keys(project, found)
    click.echo("Removed them from the warehouse. Hashes still join, and erased subjects stay erased.")
