"""Marks the states of format 1, whose planner could leave wrong rows, so that the next build recomputes their tables.

That recompute also settles a position with `has_obsolete`, by which format 1 noted that a model had read a column
that its input was about to drop. So that field is not read.
"""

from typing import Any

FOLLOWED_BY_FORMAT_1 = "format 1"
"""The mark, which stands in a state's `followed_by`."""


def migrate_state(stored: dict[str, Any]) -> dict[str, Any]:
    """Give a stored state in format 2.

    Format 1 does not say whether a table followed changes, so every one that was computed from others is marked.
    """
    if stored["format"] >= 2:
        return stored
    may_have_followed = stored.get("fingerprint") and stored["inputs"]
    return stored | {"format": 2, "followed_by": [FOLLOWED_BY_FORMAT_1] if may_have_followed else []}
