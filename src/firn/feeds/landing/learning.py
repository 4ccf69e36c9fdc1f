"""What a batch's records teach of a feed's columns: how they must be read, and what the log remembers of that."""

from __future__ import annotations

from dataclasses import replace

from firn.feeds.feed import MAX_COLUMNS
from firn.feeds.log.columns import evolution
from firn.feeds.log.facts import SourceFacts
from firn.feeds.log.state import FileStatus, LogState
from firn.feeds.records import spellings
from firn.feeds.records.findings import ReadFindings
from firn.feeds.records.shapes import merged_spans
from firn.feeds.records.spec import ReadSpec
from firn.feeds.values import epochs


def revised(spec: ReadSpec, facts: SourceFacts, found: ReadFindings) -> ReadSpec:
    """The spec, with room for what was found. It is unchanged if the records need not be read again."""
    if (respelled := spellings.set_apart(spec, facts.fields, found.fields)) != spec:
        return respelled
    mixed = {name: units for name, units in found.epoch_units.items() if len(units) > 1}
    units = {**spec.epoch_units, **epochs.units_among(mixed, spec.feed.traits.is_connect)}
    return replace(spec, columns=evolution.with_found(spec, found), epoch_units=units)


def remembered(
    spec: ReadSpec, facts: SourceFacts, found: ReadFindings, state: LogState, is_reload: bool
) -> SourceFacts:
    """The facts, with the shapes, fields and units of time that the batch has shown."""
    head = state.head
    if found.shapes and not facts.shapes and head.high and not is_reload:
        # The rows so far have no shapes on record, as when Spark's own reader read them.
        facts = facts.with_first_shape(head, [name for name, _ in head.columns], found.shapes[0].shape.table)
    retracted = {name for name, versions in state.files.items() if versions[-1].status is FileStatus.RETRACTED}
    standing = (
        span._replace(sightings=tuple(each for each in span.sightings if each.file not in retracted))
        for span in facts.shapes
    )
    units = {**spec.epoch_units, **epochs.units_among(found.epoch_units, spec.feed.traits.is_connect)}
    newest = sorted(found.fields, key=lambda field: field != spec.name_for(field))
    return replace(
        facts,
        shapes=merged_spans([*standing, *found.shapes], keeps_turns=True),
        fields=list(dict.fromkeys([*facts.fields, *newest]))[:MAX_COLUMNS],
        apart=dict(spec.apart),
        epoch_units={name: unit for name, unit in units.items() if unit != epochs.UNSETTLED},
    )


def notices_of(spec: ReadSpec, facts: SourceFacts, found: ReadFindings, is_wider: bool) -> list[str]:
    """What to tell the user of new fields and columns. `facts` are those from before the batch."""
    told = [
        f"The field {field} is spelled nearly as another, and has the column {name}."
        for field, name in spec.apart.items()
        if field not in facts.apart
    ]
    is_stated = any(span.shape.required or span.shape.defaults or span.shape.is_postgres for span in found.shapes)
    if is_wider and spec.feed.traits.before_images and not is_stated:
        told.append("Earlier rows have null in the new columns. If the source gave them a default, load it again.")
    return told
