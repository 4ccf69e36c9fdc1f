"""`dbt run-operation firn.NAME`. The commands of the same names call the same functions."""

from collections.abc import Mapping
from typing import Any

from firn.core.names import as_list
from firn.core.times import time_text
from firn.maintenance.maintain import maintain
from firn.models.lakehouse import Lakehouse
from firn.releases import discard, history, publish, rollback


def run(lake: Lakehouse, name: str, arguments: Mapping[str, Any]) -> None:
    """Run the operation with this name, with the arguments of its macro."""
    given = dict(arguments)
    match name:
        case "history":
            _show_history(lake, given["table"], int(given["limit"]))
        case "rollback":
            dry_run, timestamp = given.pop("dry_run"), given.pop("timestamp")
            rollback.rollback(
                lake, rollback.RollbackRequest(timestamp=timestamp and str(timestamp), **given), dry_run=dry_run
            )
        case "resume":
            rollback.resume(lake, as_list(given["names"]))
        case "discard":
            discard.discard(lake, as_list(given["tables"]))
        case "publish":
            publish.publish(lake, given["checked"])
        case "maintain":
            maintain(lake, **given)


def _show_history(lake: Lakehouse, table: str | None, limit: int) -> None:
    found = history.history(lake, table, limit)
    for release in found.releases:
        what = f"snapshot {release.snapshots[found.table]}" if found.table else ", ".join(release.moved)
        lake.say(f"release {release.release}  {time_text(release.at)} UTC  {release.kind}  {what}")
    if not found.releases:
        lake.say("Nothing has been published yet.")
