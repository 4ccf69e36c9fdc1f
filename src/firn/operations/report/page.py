"""Fills the page's template. It escapes every name, error and value, and the page has no script."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from firn.core import times
from firn.core.errors import FirnError
from firn.core.names import counted, some_of
from firn.operations.report import lineage
from firn.operations.report.contents import ReportContents, ShownState, gather
from firn.operations.report.plots import plots_of
from firn.operations.runs.listing import RunLine, RunOutcome
from firn.project.context import Project
from firn.project.files import write_whole


def write_report(project: Project, path: Path, max_lag: float | None = None) -> str:
    """Write the page about a project, and give its answer."""
    contents = gather(project, max_lag)
    try:
        write_whole(path, page_of(contents))
    except OSError as error:
        raise FirnError(f"{path} cannot be written: {error.strerror}. Give --out another place.") from None
    return contents.assessment.answer


def page_of(contents: ReportContents) -> str:
    """The page's HTML."""
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "time": lambda micros: times.time_text(micros)[:19],
        "duration": times.length_text,
        "counted": counted,
        "some": some_of,
    }
    page = templates.get_template("page.html").render(
        page=contents,
        graph=lineage.draw(contents.feeds, contents.models),
        box_size=(lineage.BOX_WIDTH, lineage.BOX_HEIGHT),
        plots=plots_of(contents.runs[::-1]),
        runs=[RunLine.of(run) for run in contents.runs],
        State=ShownState,
        Outcome=RunOutcome,
    )
    # An error may quote bytes that are not UTF-8.
    return page.encode(errors="backslashreplace").decode()
