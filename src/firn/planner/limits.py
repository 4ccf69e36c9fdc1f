"""Bounds on planning. Written out in full, some SQL doubles with every CTE or full join, and is better recomputed.

The bounds count work and not time, so a model gets the same answer on every machine.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

MOST_CHARACTERS = 500_000
"""Of a model's SQL, with its views and ephemeral models written out."""
MOST_OPERATORS = 12_000
"""In one statement of a plan, with those of the statements that find its keys."""
MOST_PARTS = 10_000
"""The columns, and the pieces of text between them, in one expression."""
MOST_GROUPING_SETS = 4_096
MOST_STEPS = 2_000_000
"""The operators, columns and parts of expressions that one call of the planner may make or visit."""

_ADVICE = "Make some of its CTEs or views tables."
_steps_left: ContextVar[list[int] | None] = ContextVar("steps_left", default=None)


class Refused(Exception):
    """The SQL, or one way to slice it, cannot be proved. The message is for the user."""


class Exhausted(Exception):
    """Planning has taken all the steps that it may, so no other way is tried. The message is for the user."""


def require_at_most(size: int, most: int, what: str) -> None:
    """Refuse a plan that has more of something than its limit allows."""
    if size > most:
        raise Refused(f"written out in full, its plan has over {most:,} {what}. {_ADVICE}")


@contextmanager
def bounded() -> Iterator[None]:
    """Allows the code inside MOST_STEPS steps. It can also decorate a function."""
    token = _steps_left.set([MOST_STEPS])
    try:
        yield
    finally:
        _steps_left.reset(token)


def spend(steps: int) -> None:
    """Count steps of planning. Raises Exhausted once those that `bounded` allows are used up."""
    if (left := _steps_left.get()) is not None:
        left[0] -= steps
        if left[0] < 0:
            raise Exhausted(f"it is too large to plan in {MOST_STEPS:,} steps. {_ADVICE}")
