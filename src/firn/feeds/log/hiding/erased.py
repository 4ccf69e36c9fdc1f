"""Keeps erased subjects out of a feed's log, which remembers them only by keyed hashes in its `erase` rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from firn.core.sql import identifiers, literal
from firn.feeds.feed import Feed
from firn.feeds.log import order
from firn.feeds.log.hiding.secret_keys import SecretKey, notice_of_stored_key
from firn.feeds.log.state import ErasedValues
from firn.feeds.log.table import FeedLog
from firn.feeds.records.subjects import IF_KEY_KNOWN, Hashes, Subjects

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def subjects_of(log: FeedLog) -> Subjects | None:
    """Whom the feed's readers must keep out, or None if it has had no erasure."""
    return subjects_in(log.state.erasures, erasure_key(log), log.feed) if log.state.erasures else None


def erasure_key(log: FeedLog) -> str:
    """The key of the feed's hashes of erased values. Its first erasure settles which that is."""
    if not log.state.erasures:
        return SecretKey.ERASURES.for_first_use(log)
    first = log.state.erasures[0]
    if first.secret:
        log.notices.append(notice_of_stored_key(log.feed.full_name))
        return first.secret
    return SecretKey.ERASURES.matching(log.host.home, first.check)


def subjects_in(erasures: Sequence[ErasedValues], key: str, feed: Feed) -> Subjects:
    """From the details of `erase` rows. One batch records an owner's values and the keys that went with them."""
    renamed = feed.options.renamed or {}
    groups = [tuple(renamed.get(name, name) for name in each.columns) for each in erasures]
    owners = {group for group, each in zip(groups, erasures, strict=True) if each.is_owner}
    owners_batches = {each.batch for group, each in zip(groups, erasures, strict=True) if group in owners}

    def hashes(is_owner: bool, is_with_owner: bool) -> Hashes:
        found: dict[tuple[str, ...], frozenset[str]] = defaultdict(frozenset)
        for group, each in zip(groups, erasures, strict=True):
            if (group in owners, each.batch in owners_batches) == (is_owner, is_with_owner):
                found[group] |= frozenset(each.hashes)
        return dict(found)

    return Subjects(key, identities=hashes(False, False), owners=hashes(True, True), owned_keys=hashes(False, True))


def with_known_keys_only(log: FeedLog, read: DataFrame, subjects: Subjects | None) -> DataFrame:
    """Settles the changes that a reader marked `IF_KEY_KNOWN`, so that a key that was only a subject's never lands."""
    from pyspark.sql.functions import broadcast, expr, lit

    if not (subjects and subjects.owners and log.feed.key):
        return read
    is_marked, key = f"startswith(_op, {literal(IF_KEY_KNOWN)})", list(log.feed.key)
    marked, others = read.where(is_marked), read.where(f"not {is_marked}")
    if marked.isEmpty():
        return others
    keys = others.select(*identifiers(key)).union(log.table().select(*identifiers(key)))
    known = keys.join(broadcast(marked.select(*identifiers(key))), key, "left_semi")
    landing = marked.join(known, key, "left_semi").withColumn("_op", expr(f"substr(_op, {len(IF_KEY_KNOWN) + 1})"))
    # A transaction is whole only with all its changes, so an empty row stands for one that does not land.
    counted = marked.join(known, key, "left_anti").where(f"{order.mark_sql('of')} is not null")
    own = [name for name in read.columns if not name.startswith("_") or name in dict(log.head.columns)]
    counted = counted.drop(*own).withColumn("_op", lit("?"))
    return others.unionByName(landing).unionByName(counted, allowMissingColumns=True)
