"""`firn move-keys`: takes the secret keys that format 1 kept in the warehouse out of it. No hash changes."""

from collections.abc import Sequence
from dataclasses import dataclass

from firn.core import times
from firn.core.errors import Failure
from firn.core.sql import literal
from firn.feeds.feed import Feed
from firn.feeds.log import removal
from firn.feeds.log.hiding import masking
from firn.feeds.log.hiding.secret_keys import SecretKey
from firn.feeds.log.table import FeedLog, open_log
from firn.privacy import purge
from firn.privacy.workspace import Workspace

_MOVING = "firn.moving-key"
"""A property of a table whose key is gone from its present version, and may still be in its history."""


@dataclass(frozen=True)
class StoredKey:
    """A table that has a key, or has not yet lost the history that holds one."""

    use: SecretKey
    table: str
    key: str | None
    log: FeedLog | None = None


def stored_keys(workspace: Workspace, feeds: Sequence[Feed]) -> list[StoredKey]:
    """Finds the keys, and copies them to this machine's key files."""
    found = []
    with workspace.lakehouse() as lake:
        catalog, table = lake.catalog, f"{lake.ledger.schema}.{masking.CHECK_TABLE}"
        if (key := catalog.properties(table).get(masking.STORED_KEY)) or _MOVING in catalog.properties(table):
            found.append(StoredKey(SecretKey.MASKS, table, key))
        for log in (open_log(workspace, feed) for feed in feeds if catalog.exists(feed.full_name)):
            key = next((each.secret for each in log.state.erasures if each.secret), None)
            if key or _MOVING in catalog.properties(log.feed.full_name):
                found.append(StoredKey(SecretKey.ERASURES, log.feed.full_name, key, log))
    for each in found:
        if each.key:
            each.use.keep(workspace.home, each.key)
    return found


def remove_keys(workspace: Workspace, found: Sequence[StoredKey]) -> None:
    """Leaves a check in the place of each key, and removes the history that holds it."""
    began_at = times.now()
    for each in found:
        if each.key:
            # A variable that is set hides the file.
            each.use.matching(workspace.home, each.use.check_of(each.key))
    for each in found:
        with workspace.lakehouse() as lake:
            lake.catalog.set_properties(each.table, {_MOVING: True})
            if each.log is None:
                lake.catalog.set_properties(each.table, {masking.STORED_KEY: ""})
                purge.forget_old_metadata(lake.catalog, each.table)
            else:
                _replace_by_check(each.log, each.key)
                lake.catalog.forget(each.table)
                for name, fault in purge.purge_tables(lake, [each.table], began_at).items():
                    raise Failure(f"{name} {fault}. Its key may still be in a file.")
            lake.catalog.unset_properties(each.table, [_MOVING])
    workspace.clear_logs()


def _replace_by_check(log: FeedLog, key: str | None) -> None:
    removal.finish(log)
    if key:
        check = literal(f'"check": "{SecretKey.ERASURES.check_of(key)}"')
        without_key = f"""regexp_replace(_detail, '"secret": "[0-9a-f]+"', {check})"""
        log.spark.sql(f"update {log.name} set _detail = {without_key} where _kind = 'control' and _op = 'erase'")
        log.read_again()
    # Other machines read a log's state again only in a new epoch.
    log.commit(log.next_head(epoch=log.head.batch + 1), [])
