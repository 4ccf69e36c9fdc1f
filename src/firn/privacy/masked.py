"""Cleans history, as an erasure does, of the values that a feed has come to mask or ignore."""

from collections.abc import Callable, Sequence

from firn.core import times
from firn.feeds.feed import Feed
from firn.feeds.landing import repair
from firn.privacy import erasure, history, purge
from firn.project.context import Project


def clean_history(project: Project, feeds: Sequence[Feed], say: Callable[[str], None]) -> bool:
    """Gives whether it did. Until then the logs stay marked, so each cycle tries again."""
    logs, began_at = [feed.full_name for feed in feeds], times.now()
    with project.lock("ingest"):
        with project.lakehouse() as lake:
            entry = lake.ledger.read()
            if waiting := sorted({*entry.held, *entry.holds} & {*logs, *lake.graph.built_from(logs)}):
                say(f"History keeps what {', '.join(logs)} now hides, until {', '.join(waiting)} can be published.")
                return False
            reach = erasure.reach_of(lake, logs)
            purge.prepare(lake, logs)
        faults = [report.error for feed in feeds if (report := repair.hide_rejected(project, feed)).error]
        with project.lakehouse(say) as lake:
            erasure.rebuild(lake, logs)
            faults += history.forget(lake, logs, began_at).leftovers
        history.clear_local_files(project)
        if faults:
            say(f"History is not clean yet, and the next run tries again: {'; '.join(faults)}")
            return False
        for feed in feeds:
            repair.mark_clean(project, feed)
    say(f"Removed the history of {', '.join(logs)} and of the tables built from them, which had values now hidden.")
    for table in (*reach.accumulating, *reach.unmanaged):
        say(f"{table} keeps its older rows as they were. If they have such values, build it again in full.")
    return True
