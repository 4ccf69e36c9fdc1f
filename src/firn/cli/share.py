"""`firn share`."""

from collections.abc import Iterable
from pathlib import Path

import click

from firn.cli.options import pass_project, target_option
from firn.core.errors import Failure
from firn.core.names import counted
from firn.operations.sharing.settings import SharingSettings, read_settings
from firn.project.context import Project

UP_TO_DATE = "Nothing to change: Lake Formation matches the declarations."


@click.group()
def share() -> None:
    """Share tables with other AWS accounts through Lake Formation."""


@share.command()
@click.option("--check", is_flag=True, help="Exit 1 if there is anything to change.")
@pass_project
def plan(project: Project, check: bool) -> None:
    """Show what `apply` would change, and change nothing."""
    from firn.operations.sharing.plan import plan_project

    _, planned = plan_project(project)
    steps = planned.describe()
    _show("Would ", steps)
    _show("Note: ", planned.notes)
    click.echo(f"{counted(len(steps), 'change')} to make. Run `firn share apply`." if steps else UP_TO_DATE)
    if check and steps:
        raise SystemExit(1)


@share.command()
@pass_project
def apply(project: Project) -> None:
    """Grant what the models declare, and revoke what they no longer do."""
    from firn.operations.sharing.apply import apply_plan
    from firn.operations.sharing.plan import plan_project

    aws, planned = plan_project(project)
    outcome = apply_plan(aws, planned)
    _show("Done: ", outcome.done)
    _show("Failed: ", outcome.failed)
    _show("Skipped: ", outcome.skipped)
    _show("Note: ", planned.notes)
    if outcome.failed:
        failed = counted(len(outcome.failed), "change")
        raise Failure(f"{failed} failed. Mend the cause and apply again; the rest stands.")
    click.echo(f"{counted(len(outcome.done), 'change')} made." if outcome.done else UP_TO_DATE)


@share.command()
@click.argument("owner")
@click.argument("database")
@click.option("--as", "link", metavar="NAME", help="The link's name in this account.  [default: shared_DATABASE]")
@click.option("--region", help="The region of the owner's tables, if it is not your default.")
@target_option
def accept(owner: str, database: str, link: str | None, region: str | None, target: str | None) -> None:
    """Accept what the account OWNER shared from DATABASE, and link it for Athena.

    Run it with the credentials of the account that was invited. It needs no project.
    """
    from firn.operations.sharing.accept import accept_share
    from firn.operations.sharing.aws import connect

    settings = read_settings(Project(Path.cwd(), target).profile) if target else SharingSettings()
    accepted = accept_share(connect(region or settings.region, settings.endpoint_url), owner, database, link)
    _show("Accepted the invitation ", accepted.invitations)
    click.echo(f"{accepted.link} is {'now' if accepted.link_is_new else 'already'} a link to {owner}'s {database}:")
    _show(f"  {accepted.link}.", accepted.tables)


def _show(prefix: str, lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(f"{prefix}{line}")
