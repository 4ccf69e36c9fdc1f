"""Brings what the head of a feed's log remembers of its source, the field `source`, from format 1 to format 2.

The head's other fields were only added to. Where a new one has no default that is true of an old log, as with
`ignored` and `records`, None stands for "not known".
"""

from typing import Any


def migrate_head(stored: dict[str, Any]) -> dict[str, Any]:
    """Give a stored head in format 2. Format 1 must refuse the heads that follow, since it knows no doubts."""
    if stored["format"] >= 2:
        return stored
    source = dict(stored.get("source") or _with_only_times(stored))
    if shape := source.pop("shape", None):
        source |= _as_first_shape(stored, shape[1])
    if reached := source.get("offsets"):
        # Where a partition's first file starts was not kept. With 0, no late file is taken for an earlier one.
        source["offsets"] = {partition: [*ends, 0][:3] for partition, ends in reached.items()}
    return stored | {"format": 2, "source": source}


def _with_only_times(stored: dict[str, Any]) -> dict[str, Any]:
    """The first release remembered nothing of the source. Its newest change stands for the times of all."""
    newest = stored.get("newest_change")
    return {"times": {"change": [newest, newest]}} if newest else {}


def _as_first_shape(stored: dict[str, Any], fields: list[str]) -> dict[str, Any]:
    """Format 1 kept a table's latest fields alone. They become one whole shape, for all the changes that had landed."""
    table = stored.get("table") or min(stored["source"].get("tables", ()), default="")
    shape, sighting = [fields, table, True], ["", 0, "", ""]
    return {"shapes": [[shape, [sighting]]], "unshaped_until": stored.get("high") or ""}
