"""`firn docs`: dbt's docs site."""

from collections.abc import Callable

from firn.core.errors import Failure
from firn.project.context import Project


def build_site(project: Project, say: Callable[[str], None]) -> None:
    """Write the site to dbt's target folder."""
    if not project.dbt("docs", "generate", say=say).success:
        raise Failure("The docs site could not be built. dbt's messages above say why.")


def serve_site(project: Project, port: int, say: Callable[[str], None], *, opens_browser: bool) -> None:
    """Serve the site on loopback until the process is stopped."""
    browser = "--browser" if opens_browser else "--no-browser"
    project.dbt("docs", "serve", "--host", "127.0.0.1", "--port", str(port), browser, say=say)
