"""Brings what an earlier format stored up to today's, as it is read. A table's history is never rewritten."""

from typing import Any

FOLLOWED_BY_FORMAT_1 = "format 1"
"""In a state's `followed_by`. The planner that wrote format 1 could leave wrong rows, so a build recomputes these."""


def state_of_format_2(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 does not say whether a whole table came from a plan, so any that was computed from others may have."""
    if stored["format"] >= 2:
        return stored
    may_have_followed = stored.get("fingerprint") and stored["inputs"]
    return stored | {"format": 2, "followed_by": [FOLLOWED_BY_FORMAT_1] if may_have_followed else []}
