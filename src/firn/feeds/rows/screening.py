"""Decides which records of a chunk are those of erased subjects, and what may land in their place."""

from __future__ import annotations

from dataclasses import dataclass, field

import pyarrow as pa

from firn.feeds.records.chunks import RecordChunk
from firn.feeds.records.spec import ReadSpec
from firn.feeds.records.subjects import TELLING_LENGTH, Hashes, Subjects

Typed = dict[str, pa.Array]


@dataclass(frozen=True)
class Screened:
    """Places in a chunk. The examples are of a feed of orders, from which the buyer 1 was erased."""

    subjects: set[int] = field(default_factory=set)
    """The row is an erased subject, before or after the change. Nothing of it lands."""
    owned: set[int] = field(default_factory=set)
    """The row is a subject's after the change. An order that passes to buyer 1 must leave the table."""
    was_owned: set[int] = field(default_factory=set)
    """The row was a subject's before the change, as far as the before image tells."""
    undecided: set[int] = field(default_factory=set)
    """The key was erased, and the record does not say whose it is now: it is a delete, or leaves the buyer out."""


def screen(chunk: RecordChunk, spec: ReadSpec, typed: Typed, before: Typed, clear: Typed) -> Screened:
    """`before` has the earlier values that identify a row, and `clear` the values of hashed columns."""
    if not (erased := spec.erased):
        return Screened()

    def places(hashes: Hashes, changed: Typed) -> set[int]:
        names = {name for group in hashes for name in group}
        versions = (typed | changed, typed | changed | clear) if clear else (typed | changed,)
        listed = ({name: each[name].to_pylist() for name in names & each.keys()} for each in versions)
        return set().union(*(erased.among(hashes, values) for values in listed))

    owner_columns = {name for group in erased.owners for name in group}
    silent = {place for place, op in enumerate(pa.array(chunk.ops).to_pylist()) if op == "D"}
    for name, left_out in chunk.unchanged.items():
        silent.update(left_out if spec.name_for(name) in owner_columns else ())
    owned = places(erased.owners, {})
    return Screened(
        subjects=places(erased.identities, {}) | (places(erased.identities, before) if before else set()),
        owned=owned,
        was_owned=places(erased.owners, before) | places(erased.owned_keys, before) if before else set(),
        undecided=(places(erased.owned_keys, {}) & silent) - owned,
    )


def may_hold_a_subject(erased: Subjects | None, text: str, typed: Typed, place: int) -> bool:
    """Whether a rejected record's text must not be kept. In one that is surely another's, only a long value counts."""
    if erased is None:
        return False
    is_another = all(name in typed and typed[name][place].is_valid for name in erased.columns)
    return erased.is_mentioned_in(text, TELLING_LENGTH if is_another else 0)
