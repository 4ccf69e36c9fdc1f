"""Works out one table's declaration from what the user gave, an export, and its files."""

import glob
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from firn.core.names import is_among
from firn.feeds.feed import Feed
from firn.feeds.values.extended_json import ID
from firn.project.adding.columns import Columns, SettledColumns, as_debezium_sends, as_dms_writes
from firn.project.adding.discover import TablePlace, places_under
from firn.project.adding.export import SchemaExport
from firn.project.adding.keys import key_in_files
from firn.project.adding.sampling import NAME_COLUMNS, InferredColumns, NoRecords, infer
from firn.project.context import Project


@dataclass(frozen=True)
class DescribedTable:
    """All that a table's declaration will hold, and what to warn the user of."""

    meta: dict[str, Any]
    columns: list[tuple[str, str]]
    warnings: list[str]


def describe(
    project: Project, name: str, meta: dict[str, Any], given: Columns, export: SchemaExport | None
) -> DescribedTable:
    """Work out a table's columns, key and options. Raises NoRecords if nothing tells the columns."""
    feed = Feed.declare(name, {k: v for k, v in meta.items() if k not in NAME_COLUMNS}, root=project.root)
    place = TablePlace.of(PurePosixPath(meta["path"]), feed.format)
    described = export.columns(place.parts, name, feed.options.table or ()) if export else []
    key = [column.name for column in described if column.is_key]
    has_topics = feed.traits.is_connect and not feed.is_stream
    topics = _topics_of_table(feed) if has_topics else ()

    if given:
        settled = SettledColumns(list(given))
    elif described and not feed.traits.is_connect:
        settled = as_dms_writes(described)
    else:
        try:
            meta = _routed(project, meta, place) | meta if feed.traits.is_connect else meta
            sample = _sample(project, meta, topics)
        except NoRecords:
            if not described:
                raise
            sample = InferredColumns((), ())
        key = list(sample.key) or key
        settled = SettledColumns(list(sample.columns))
        if feed.traits.is_connect:
            settled = as_debezium_sends(sample, described, feed.options)
        settled.warnings.extend(sample.warnings)
    if has_topics and "key" not in meta:
        told = key_in_files(feed, topics or ("",))
        # Debezium calls a MongoDB document's `_id` `id` in the message's key.
        is_document = told == ["id"] and (key == [ID] or {"id", ID} & dict(settled.columns).keys() == {ID})
        key = [ID] if is_document else told or key

    meta = {**({"key": key} if key else {}), **settled.options, **meta}
    return DescribedTable(meta, settled.columns, settled.warnings)


def _topics_of_table(feed: Feed) -> tuple[str, ...]:
    """Where the path holds many topics, the folders of those that the option `table` names."""
    places = places_under(feed.location, feed.format) if feed.options.table else []
    return tuple(f"{place.folder}/" for place in places if is_among(place.parts, feed.options.table or ()))


def _routed(project: Project, meta: dict[str, Any], place: TablePlace) -> dict[str, str]:
    """The option that takes all the partitions or shards that were routed to a topic, such as events_2031 to events."""
    if "table" in meta or not place.is_table_topic:
        return {}
    tables, own = _sample(project, meta | {"table": "*"}, ()).tables, f"{place.parts[-1]}_*"
    return {"table": own} if tables and all(is_among(table.split("."), [own]) for table in tables) else {}


def _sample(project: Project, meta: dict[str, Any], topics: tuple[str, ...]) -> InferredColumns:
    only = {"pattern": [f"{glob.escape(topic)}*" for topic in topics]} if topics else {}
    options = {option: value for option, value in meta.items() if option not in ("format", "path")}
    return infer(project, meta["format"], meta["path"], only | options)
