"""Progress bars. Nothing is drawn unless a command has turned them on, which it does on a terminal."""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from threading import Lock, get_ident
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

Item = TypeVar("Item")
_display: Progress | None = None
_CHANGING = Lock()


def turn_on() -> None:
    """Draw progress bars on standard error from now on."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    global _display
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    console = Console(stderr=True, soft_wrap=True)
    _display = Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty())


@contextmanager
def bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Show a bar while the block runs, and give a function that takes how much is done, and of what total.

    Until that function is called, the bar pulses.
    """
    if (display := _display) is None:
        yield lambda *_: None
        return
    with _CHANGING:
        task = display.add_task(label, total=None)
        display.start()
    try:
        yield lambda done, total: display.update(task, completed=done, total=total)
    finally:
        with _CHANGING:
            display.remove_task(task)
            if not display.tasks:
                display.stop()


def over(label: str, items: Collection[Item]) -> Iterator[Item]:
    """Give the items one by one, with a bar that shows how many are done."""
    with bar(label) as show:
        for done, item in enumerate(items):
            show(done, len(items))
            yield item


@contextmanager
def of_spark(spark: Any, label: str) -> Iterator[None]:
    """Show a bar that follows the tasks of each statement that this thread sends over Spark Connect."""
    if _display is None or "connect" not in type(spark).__module__:
        yield
        return
    thread = get_ident()
    with bar(label) as show:

        def follow(stages: Any, **_: Any) -> None:
            if stages and get_ident() == thread:
                show(sum(each.num_completed_tasks for each in stages), sum(each.num_tasks for each in stages))

        spark.registerProgressHandler(follow)
        try:
            yield
        finally:
            spark.removeProgressHandler(follow)
