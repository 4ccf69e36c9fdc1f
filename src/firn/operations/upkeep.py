"""All of maintenance: folds the logs that have the option `retain`, then compacts and expires."""

from collections.abc import Callable
from typing import Any

from firn.core.errors import Failure
from firn.feeds.feed import Feed
from firn.feeds.landing import repair
from firn.maintenance import folding
from firn.maintenance.maintain import maintain
from firn.project.context import Project
from firn.project.declarations.feeds import declarations_of


def keep_up(project: Project, say: Callable[[str], None], *, is_asked: bool, **arguments: Any) -> list[str]:
    """Maintain the project's tables, and give a line for each thing done. The arguments are those of `maintain`."""
    retained = [feed for feed in declarations_of(project) if isinstance(feed, Feed) and feed.options.retain]
    done, faults, dry_run = [], [], bool(arguments.get("dry_run"))
    with project.lock_all():
        with project.lakehouse() as lake:
            retained = [feed for feed in retained if lake.catalog.exists(feed.full_name)]
            limits = [
                (folding.refusal(lake.graph, f.full_name), folding.read_by_all(lake, f.full_name)) for f in retained
            ]
        for feed, (refusal, until) in zip(retained, limits, strict=True):
            if refusal:
                faults.append(refusal)
                continue
            report = repair.fold(project, feed, until, is_asked=is_asked, dry_run=dry_run)
            faults += [f"{feed.full_name}: {report.error}"] if report.error else []
            for notice in report.notices:
                done.append(f"{feed.full_name}: {'would ' * dry_run}{notice}")
                say(done[-1])
        with project.lakehouse(say) as lake:
            done += (f"{step.table}: {step.what}" for step in maintain(lake, **arguments))
    if faults:
        raise Failure(" ".join(faults))
    return done
