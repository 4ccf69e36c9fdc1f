"""`firn audit`."""

from typing import TYPE_CHECKING

import click

from firn.cli.options import pass_project
from firn.cli.output import print_json, print_rows, text_or_json_option
from firn.core.names import counted
from firn.project.context import Project

if TYPE_CHECKING:
    from firn.models.audit.command import Audit


@click.command()
@click.argument("models", metavar="[MODEL]...", nargs=-1)
@text_or_json_option
@pass_project
def audit(project: Project, models: tuple[str, ...], output_format: str) -> None:
    """Compare published tables with a recompute of their SQL."""
    from firn.models.audit.command import audit_models

    found = []
    with project.lakehouse() as lake:
        for each in audit_models(lake, models):
            found.append(each)
            if output_format == "text":
                _show(each)
    if output_format == "json":
        print_json(found)
    raise SystemExit(0 if all(each.ok for each in found) else 1)


def _show(found: "Audit") -> None:
    if not found.shown:
        click.echo(": ".join(filter(None, [found.table, found.finding, found.reason])))
        return
    click.echo(f"{found.table}: differs from a recompute in {counted(found.rows, 'row')}. {found.reason}")
    rows = [
        (
            f"{row.times} too many" if row.times > 0 else f"{-row.times} too few" if row.times else "other sums",
            row.values,
        )
        for row in found.shown
    ]
    print_rows(["the table has", "row"], rows)
