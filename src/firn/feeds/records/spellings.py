"""Keeps two fields of a source from becoming one column.

A field finds its column whatever its case and punctuation, so `user_id` and `userid` both find `user_id`. The first
spelling that a feed's messages have keeps the column. In a database, a second is another column. In plain JSON it
may be either, so its records are rejected until the declaration tells.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from itertools import count

from firn.core.errors import Failure
from firn.feeds.feed import column_name, fold
from firn.feeds.records.spec import ReadSpec


def set_apart(spec: ReadSpec, known: Iterable[str], seen: Iterable[str]) -> ReadSpec:
    """The spec, with a column of its own or a refusal for each field whose column belongs to another.

    `known` are the fields of earlier batches, and `seen` those of this one.
    """
    apart, refused, is_database = dict(spec.apart), dict(spec.refused), bool(spec.feed.traits.before_images)
    owners = {name: field for field, name in apart.items()}
    newest = sorted(seen, key=lambda field: (field != spec.name_for(field), field))
    for field in dict.fromkeys([*known, *newest]):
        if field in apart or spec.is_renamed(field) or spec.ignores(field):
            continue
        name = spec.name_for(field)
        owner = owners.setdefault(name if spec.column_for(field) or name in owners else fold(name), field)
        if owner == field or (column_name(owner) == column_name(field) and not is_database):
            continue
        if not is_database or name in spec.feed.masks:
            other = owner if column_name(field) == name.lower() else field
            refused[field] = (
                f"the fields {owner} and {field} would both be the column {name}: if they are two, declare "
                f"{column_name(other)} as a column too; if one, declare {name} and add `renamed: {{{other}: {name}}}`"
            )
            if spec.feed.hides_columns:  # Its rejected records would not be kept whole.
                raise Failure(f"{refused[field]}.")
            continue
        taken = {column.name.lower() for column in spec.columns} | {*apart.values(), column_name(owner)}
        names = (column_name(field) + f"_{number}" * (number > 1) for number in count(1))
        apart[field] = next(each for each in names if each not in taken)
    return replace(spec, apart=apart, refused=refused)
