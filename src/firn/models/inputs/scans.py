"""An input as a plan reads it: now and at the last build, whole or restricted, and by what its log says."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from firn.core.sql import Columns, column_list, identifiers, same_values
from firn.lake import feed_log, feed_rows
from firn.lake.tables import Figures
from firn.models import logs
from firn.models.inputs.changes import Change, Landed, Merged, Replaced
from firn.models.inputs.pinned import FeedInput, Input, TableInput
from firn.models.inputs.query import TableUse
from firn.models.keysets import Keyset, KeySummary, gathered, keyset_of
from firn.models.lakehouse import Lakehouse
from firn.models.scratch import Scratch
from firn.planner import sizes
from firn.planner.contract import Relation, as_keys
from firn.planner.sql import text

Where = tuple[Keyset, Sequence[str]]


class InputScan:
    """A table that is read as it is stored, and has no log."""

    key: tuple[str, ...] = ()
    is_unique = False
    rewrites_rows = True
    """Whether a logged change can leave some of a row's columns as they were."""

    def __init__(self, lake: Lakehouse, now: Input, change: Change | None) -> None:
        self.lake, self.now, self.change = lake, now, change

    @cached_property
    def columns(self) -> Columns:
        return self.describe()

    @property
    def figures(self) -> Figures:
        if isinstance(self.now, TableInput):
            return self.now.head.figures
        return (self.now.table.files if isinstance(self.now, FeedInput) else None) or Figures()

    @property
    def is_small(self) -> bool:
        """Whether one task reads all of it sooner than a job could find out what to skip."""
        return self.figures.bytes < sizes.SMALL_BYTES

    @property
    def relation(self) -> Relation:
        return Relation(self.columns, self.key, self.is_unique, self.figures.rows, self.figures.bytes)

    @property
    def size(self) -> int | None:
        """How many rows the log has of the change; None if there is no log of it."""
        return self.change.size if isinstance(self.change, Merged | Landed) else None if self.change else 0

    @property
    def only_updates(self) -> bool:
        return isinstance(self.change, Merged | Landed) and self.change.only_updates

    def describe(self, *, old: bool = False) -> Columns:
        return self.lake.connection.columns_of(f"select * from {self.rows(old=old)}")

    def pinned(self, old: bool) -> Input:
        return self.change.before if old and isinstance(self.change, Merged | Landed | Replaced) else self.now

    def rows(self, where: Where | None = None, *, old: bool = False) -> str:
        return where[0].within(self.pinned(old).rows, where[1]) if where else self.pinned(old).rows

    def whole(self, scratch: Scratch) -> str:
        """The same as `rows()`, by a way that may cost a statement."""
        return self.rows()

    def logged(self) -> str | None:
        """Rows with the key's columns, one for each key that the change touched."""
        return None

    def written(self) -> str | None:
        """The present rows of those keys, without a scan of the table."""
        return None

    def gone(self) -> str | None:
        """Where a key is one row: those of the logged keys that `written` lacks."""
        return None

    def known_summary(self) -> KeySummary | None:
        return None

    def known_counts(self) -> tuple[int, int] | None:
        """Of `written` and `gone`."""
        return None

    @cached_property
    def logged_keys(self) -> Keyset:
        keys = f"(select {as_keys(identifiers(self.key))} from {self.logged()})"
        if summary := self.known_summary():
            return Keyset(keys, summary)
        if self.is_small:
            return Keyset(keys, KeySummary(self.size or 0, tuple(dict(self.columns)[name] for name in self.key)))
        return keyset_of(self.lake.connection, keys, len(self.key), self.size or 0)


class ModelScan(InputScan):
    """A table that Firn builds."""

    def __init__(self, lake: Lakehouse, now: TableInput, change: Change | None) -> None:
        super().__init__(lake, now, change)
        self._name, self._state = now.table.name, now.head.state
        self._merges = change.merges if isinstance(change, Merged) else ()
        if state := self._state:
            node = lake.node_at(self._name)
            self.key = self._merges[0].grain if self._merges else state.grain
            # Only Firn's own builds check a key, and a hook may have written since.
            self.is_unique = bool(state.key) and not state.hooked and not (node and node.config.get("post-hook"))

    @cached_property
    def columns(self) -> Columns:
        layout, state = self.lake.catalog.layout(self._name), self._state
        is_current = state and state.fingerprint and state.shape == layout.shape
        return layout.columns if is_current else self.describe()

    def logged(self) -> str | None:
        return logs.touched(self._merges) if self._merges else None

    def written(self) -> str | None:
        return logs.written(self._merges) if self._merges else None

    def gone(self) -> str | None:
        return logs.removed(self._merges) if self._merges and self._merges[0].key else None

    def known_counts(self) -> tuple[int, int] | None:
        return (self._merges[0].written, self._merges[0].removed) if len(self._merges) == 1 else None

    def known_summary(self) -> KeySummary | None:
        """If the change is one merge, and this run made it."""
        version, summary = self.lake.last_merges.get(self._name, (None, None))
        return summary if [each.version for each in self._merges] == [version] else None


class LogScan(InputScan):
    """A feed's log, control rows and all."""

    key = ("_batch",)
    rewrites_rows = False

    def logged(self) -> str | None:
        return (rows := self.written()) and f"(select distinct _batch from {rows})"

    def written(self) -> str | None:
        return f"(select * from {self.now.rows} where {self.is_new})" if isinstance(self.change, Landed) else None

    @property
    def size(self) -> int | None:
        """Each batch has a control row at least."""
        return self.change.size + 1 if isinstance(self.change, Landed) else super().size

    @property
    def is_new(self) -> str:
        return _is_new(self.pinned(old=True), self.now)


class FeedScan(InputScan):
    """A feed's present rows, or every version of them. Both can be worked out one key at a time."""

    def __init__(self, lake: Lakehouse, now: FeedInput, change: Change | None, use: TableUse) -> None:
        super().__init__(lake, now, change)
        self._feed, self._is_latest = now, use.kind == "latest"
        self.rewrites_rows = self._is_latest
        self._shape = feed_rows.Shape.of(now.head, use.key)
        spelt = {name.lower(): name for name, _ in self.columns}
        self.key = tuple(spelt.get(name.lower(), name) for name in use.key)
        # Ingest keeps null out of the key that the log was landed under.
        self.is_unique = self._is_latest and (self._shape.is_keyless or tuple(now.head.key) == use.key)

    @cached_property
    def columns(self) -> Columns:
        own = tuple((name, kind) for name, kind in self._feed.head.columns)
        if not self._is_latest:
            return own + feed_rows.VERSION_COLUMNS
        return (*own, (feed_log.RECORD_ID, "string")) if self._shape.is_keyless else own

    def rows(self, where: Where | None = None, *, old: bool = False) -> str:
        feed = self.pinned(old)
        assert isinstance(feed, FeedInput)
        changes, shape = feed_rows.changes(feed.rows), feed_rows.Shape.of(feed.head, self._shape.key)
        read = feed_rows.latest if self._is_latest else feed_rows.versions
        if where is None:
            return read(changes, feed.rows, shape)
        keys, expressions = where
        if _reads_only(expressions, shape.key):
            return read(keys.within(changes, expressions), feed.rows, shape)
        if _reads_only(expressions, set(shape.columns) - set(shape.unchanged)):
            # A row has such values only if one of its key's changes has.
            same_key = same_values(identifiers(shape.key, "changes."), identifiers(shape.key, "found."))
            found = keys.within(changes, expressions)
            changes = f"(select * from {changes} as changes left semi join {found} as found on {same_key})"
        return keys.within(read(changes, feed.rows, shape), expressions)

    def whole(self, scratch: Scratch) -> str:
        """In a large log most keys have one row, from the full load. Only the others need sorting.

        So the rest pass without a shuffle and keep the order of their files, which lets a key range skip files later.
        """
        if self._is_latest and not self._shape.is_keyless and self.figures.records > self.lake.settings.large_log:
            changes = feed_rows.changes(self._feed.rows)
            contested = scratch.cached(
                f"(select {column_list(self.key)} from {changes} group by all having count(*) > 1)"
            )
            if self.lake.connection.count(contested) <= 10 * sizes.SMALL_BATCH:
                return feed_rows.latest_by_contest(changes, contested, self._feed.rows, self._shape)
        return self.rows()

    def logged(self) -> str | None:
        if not isinstance(self.change, Landed):
            return None
        return self._newest() or f"(select distinct {column_list(self.key)} from {self._landed()})"

    def written(self) -> str | None:
        return (newest := self._newest()) and feed_rows.live(newest, self._feed.rows, self._shape)

    def gone(self) -> str | None:
        return (newest := self._newest()) and feed_rows.gone(newest, self._feed.rows, self._shape)

    def _landed(self) -> str:
        is_new = _is_new(self.pinned(old=True), self.now)
        return gathered(f"(select * from {feed_rows.changes(self._feed.rows)} where {is_new})", self.size or 0)

    def _newest(self) -> str | None:
        """Where changes leave values out, a late one can alter a row that it does not replace."""
        if not isinstance(self.change, Landed) or not self._is_latest or self._shape.unchanged:
            return None
        changes, is_new = feed_rows.changes(self._feed.rows), _is_new(self.change.before, self.now)
        return feed_rows.newly_landed(changes, self._landed(), is_new, self.change.low, self._shape)


def scan_of(lake: Lakehouse, use: TableUse, now: Input, change: Change | None = None) -> InputScan:
    if isinstance(now, FeedInput):
        return LogScan(lake, now, change) if use.kind == "table" else FeedScan(lake, now, change, use)
    return (
        ModelScan(lake, now, change) if isinstance(now, TableInput) and now.head.state else InputScan(lake, now, change)
    )


def _is_new(before: Input, now: Input) -> str:
    assert before.position and now.position
    return feed_rows.is_between(before.position.batch or 0, now.position.batch or 0)


def _reads_only(expressions: Sequence[str], columns: Sequence[str] | set[str]) -> bool:
    read = text.columns_in(f"struct({', '.join(expressions)})")
    return read is not None and read <= {name.lower() for name in columns}
