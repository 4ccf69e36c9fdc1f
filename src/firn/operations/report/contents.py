"""Gathers what the page shows. It changes nothing."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from statistics import median

from firn.core import times
from firn.lake.audits import AuditRecord
from firn.lake.ledger import Release
from firn.lake.runs import REMOVED, Cause, StoredRun
from firn.models.lakehouse import Lakehouse
from firn.operations.feeds.ingest import summarize
from firn.operations.problems import Assessment, Problem, assessment_of
from firn.operations.runs.recorder import journal_in
from firn.operations.status import FeedStatus, ModelStatus
from firn.project.context import Project

MOST_RELEASES = 20


class ShownState(StrEnum):
    """How a feed or a table stands, worst first."""

    SUSPECT = "may be wrong"
    FAILED = "failed"
    DOUBTED = "in doubt"
    HELD = "held"
    PAUSED = "paused"
    LATE = "late"
    FRESH = "fresh"

    @property
    def rank(self) -> int:
        """0 for the worst."""
        return list(ShownState).index(self)


@dataclass(frozen=True)
class FeedEntry:
    """One feed on the page."""

    log: str
    state: ShownState
    status: FeedStatus


@dataclass(frozen=True)
class ModelEntry:
    """One managed table on the page."""

    state: ShownState
    status: ModelStatus
    inputs: Sequence[str]
    """The feeds and managed tables that it reads."""
    way: str
    """How its published version was made."""
    reason: str | None
    """Why it was last computed in full, if that was its last build."""
    seconds: float | None
    """The median of its stored builds that were published."""
    rows: int
    audit: str


@dataclass(frozen=True)
class ReportContents:
    """All that the page shows."""

    project: str
    target: str
    at: int
    assessment: Assessment
    feeds: Sequence[FeedEntry]
    models: Sequence[ModelEntry]
    """Each after those that it reads."""
    runs: Sequence[StoredRun]
    """Newest first."""
    releases: Sequence[Release]


def gather(project: Project, max_lag: float | None) -> ReportContents:
    """Read it from the warehouse."""
    summaries = summarize(project)
    with project.lakehouse() as lake:
        assessed, runs, graph = assessment_of(lake, summaries, max_lag), journal_in(lake).runs(), lake.graph
        states, builds = states_in(assessed.problems), _builds(lake, runs)
        feeds = [
            FeedEntry(log := graph.nodes[summary.source_id].table, states.get(log, ShownState.FRESH), status)
            for summary, status in zip(summaries, assessed.status.feeds, strict=True)
        ]
        models = [
            _entry(lake, each, states.get(each.name, ShownState.FRESH), builds.get(each.name, []))
            for each in assessed.status.models
        ]
        releases = lake.ledger.releases(limit=MOST_RELEASES)
    return ReportContents(graph.project, project.target["name"], times.now(), assessed, feeds, models, runs, releases)


def states_in(problems: Sequence[Problem]) -> dict[str, ShownState]:
    """The worst state of each feed and table that a problem names."""
    found = [
        (name, _state(problem, is_root=name in problem.roots))
        for problem in problems
        for name in (*problem.roots, *problem.tables)
    ]
    return dict(sorted(found, key=lambda each: -each[1].rank))


def _state(problem: Problem, *, is_root: bool) -> ShownState:
    if problem.is_seen:
        return ShownState.SUSPECT
    match problem.cause:
        case Cause.FEED | Cause.MODEL | Cause.TEST | Cause.SUITE if is_root:
            return ShownState.FAILED
        case Cause.DOUBT if is_root:
            return ShownState.DOUBTED
        case Cause.PAUSED:
            return ShownState.PAUSED
        case Cause.RUN | Cause.LATE | Cause.SILENT | Cause.UNBUILT:
            return ShownState.LATE
    return ShownState.HELD


def _builds(lake: Lakehouse, runs: Sequence[StoredRun]) -> dict[str, list[StoredRun]]:
    """Each table's results in the runs that published it, newest first."""
    found: dict[str, list[StoredRun]] = {}
    for run in runs:
        published = {lake.graph.managed[name].id: name for name in run["published"] if name in lake.graph.managed}
        for node in (each for each in run["nodes"] if each["unique_id"] in published):
            found.setdefault(published[node["unique_id"]], []).append(node)
    return found


def _entry(lake: Lakehouse, status: ModelStatus, state: ShownState, builds: Sequence[StoredRun]) -> ModelEntry:
    name, graph = status.name, lake.graph
    main, reason = lake.catalog.table(name).main, None
    if main.state is None:
        way = "not built by Firn" if main.snapshot else "not published"
    elif main.state.fingerprint is None:
        way = "accumulates"
    elif main.state.follows or main.state.followed_by:
        way = "follows changes"
    else:
        way, reason = "recomputed", builds[0]["recomputed"] if builds else None
    return ModelEntry(
        state,
        status,
        [each for each in graph.inputs_of(name) if each in graph.managed or each in graph.feeds],
        way,
        None if reason == REMOVED else reason,
        median(each["seconds"] for each in builds) if builds else None,
        main.figures.rows,
        _audit(lake, name, lake.catalog.properties(name)),
    )


def _audit(lake: Lakehouse, name: str, properties: Mapping[str, str]) -> str:
    record, turn = AuditRecord.of(properties), lake.audits.queue.turns.get(name)
    state = lake.catalog.table(name).main.state
    if not record.covers(state) or (record.failed and not record.passed):
        return "found a difference"
    if turn and turn.at:
        return f"passed {times.time_text(turn.at)[:16]}"
    return "none needed" if state and state.fingerprint else "none"
