"""`firn status`."""

from datetime import timedelta
from typing import TYPE_CHECKING

import click

from firn.cli.options import pass_project
from firn.cli.output import print_json, print_rows
from firn.core.errors import Failure
from firn.core.names import counted
from firn.core.times import seconds
from firn.project.context import Project

if TYPE_CHECKING:
    from firn.operations.status import FeedStatus, FileHealth, ModelStatus, ProjectStatus

ON_HOLD = "on hold until `firn resume`"


@click.command()
@click.option("--format", "output_format", type=click.Choice(["table", "json"]), default="table", show_default=True)
@click.option("--max-lag", type=seconds, help="Exit 1 if anything is further behind than this, such as 15m.")
@click.option("--max-silence", type=seconds, help="Exit 1 if a feed has had no record for this long, such as 6h.")
@pass_project
def status(project: Project, output_format: str, max_lag: float | None, max_silence: float | None) -> None:
    """Show each feed's and model's lag, last release and health."""
    from firn.operations.feeds.ingest import new_topics
    from firn.operations.status import read_status
    from firn.project.declarations.feeds import declarations_of

    found = read_status(project)
    if output_format == "json":
        print_json(found)
    else:
        _print_tables(found, max_silence)
        for notice in new_topics(declarations_of(project)):
            click.echo(notice)
    if max_lag is not None and (late := found.later_than(max_lag)):
        raise Failure(
            f"More than {_length(max_lag)} behind: {', '.join(late)}. `firn run` catches up, or says why not."
        )
    if silent := [feed.name for feed in found.feeds if feed.is_silent(max_silence)]:
        raise Failure(f"Silent for too long: {', '.join(silent)}. Check the task or connector that writes there.")


def _print_tables(found: "ProjectStatus", max_silence: float | None) -> None:
    feeds = (
        [
            *(feed.name, _length(feed.lag_seconds), _waiting(feed), feed.landed_at or "never", feed.rejected),
            *(_health(feed.files), _feed_note(feed, max_silence)),
        ]
        for feed in found.feeds
    )
    print_rows(["feed", "lag", "waiting", "landed (UTC)", "rejected", "files", "note"], feeds)
    click.echo()
    models = (
        [
            *(model.name, _length(model.lag_seconds), model.last_release or "-", model.released_at or "never"),
            *(_health(model.files), _note(model)),
        ]
        for model in found.models
    )
    print_rows(["model", "lag", "release", "published (UTC)", "files", "note"], models)
    for feed in found.feeds:
        for doubt in feed.doubts:
            click.echo(f"\n{feed.name} is in doubt ({doubt.name}): {doubt.describe(feed.name)}")
    if found.stale:
        click.echo(f"\nNo longer in the project, and stale: {', '.join(found.stale)}. `firn remove` drops them.")


def _waiting(feed: "FeedStatus") -> int | str:
    return next((count for count in (feed.files_waiting, feed.records_waiting) if count is not None), "-")


def _feed_note(feed: "FeedStatus", max_silence: float | None) -> str:
    silence = f"silent for {_length(feed.silent_seconds)}" if feed.silent_seconds else "has had no record"
    notes = (
        feed.error,
        "in doubt" * bool(feed.doubts),
        ON_HOLD * feed.on_hold,
        feed.held_back,
        silence * feed.is_silent(max_silence),
    )
    return "; ".join(filter(None, notes))


def _note(model: "ModelStatus") -> str:
    waiting = f"held: {model.unpublished}" if model.unpublished else ON_HOLD * model.on_hold
    lacking = f"lacks {counted(model.rejected, 'rejected record')}" * bool(model.rejected)
    return "; ".join(filter(None, (waiting, lacking)))


def _length(lag: float) -> str:
    return str(timedelta(seconds=round(lag))) if lag else "none"


def _health(files: "FileHealth | None") -> str:
    return f"{files.data_files}, {files.deleted_share:.0%} deleted" if files else "-"
