"""Notices a feed that was renamed in the YAML alone."""

import json

from firn.core.errors import FirnError
from firn.core.sql import table_name
from firn.feeds.feed import Feed
from firn.feeds.log import evolution
from firn.feeds.log.facts import Facts
from firn.lake.feed_log import Head
from firn.maintenance.inventory import projects_of
from firn.maintenance.stale import logs_among
from firn.project.context import Project
from firn.project.sources import sources_of


def refuse_if_renamed(project: Project, feed: Feed, tables: set[str]) -> None:
    """A new log would hold only the changes that are still at its path."""
    declared = {source.table.lower() for source in sources_of(project) if source.schema.lower() == feed.schema.lower()}
    for name in logs_among(tables, declared):
        shown = project.spark.sql(f"show tblproperties {table_name(feed.schema, name)}").collect()
        if projects_of({row.key: row.value for row in shown}) - {feed.source_id.split(".")[1]}:
            continue
        batches = project.spark.table(table_name(feed.schema, name)).where("_kind = 'control' and _op = 'batch'")
        [(detail,)] = batches.selectExpr("max_by(_detail, _batch)").collect()
        head = Head.from_dict(json.loads(detail)) if detail else Head()
        # Logs that an earlier Firn wrote do not have their path.
        is_there = Facts.of(head).path in ("", feed.meta["path"])
        if (
            head.batch
            and is_there
            and {name for name, _ in evolution.listed(feed.columns)} <= dict(head.columns).keys()
        ):
            raise FirnError(
                f"it has no log yet, and {feed.schema}.{name} is that of a feed just like it, which the project no "
                f"longer declares. If it was renamed, run `firn rename {name} {feed.name}`. "
                f"If not, run `firn remove {name}`."
            )
