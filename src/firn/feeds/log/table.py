"""A feed's log table: its state, and commits that succeed only if nobody else has made one since it was read."""

from __future__ import annotations

import hashlib
import json
import os
import time
import uuid
import weakref
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import TYPE_CHECKING, Any, cast

from firn.core.errors import Failure
from firn.core.sql import identifier, literal, properties_sql, table_sql
from firn.core.times import now
from firn.core.types import Column, parse_type
from firn.feeds.feed import Feed
from firn.feeds.log import per_batch
from firn.feeds.log.state import STATE_OPS, ControlOp, ControlRow, LogState
from firn.lake.catalog_client import CatalogClient, snapshot_in
from firn.lake.commits import ConditionalOverwrite, Overtaken, has_failed_validation
from firn.lake.feed_doubts import Doubt, DoubtChanges
from firn.lake.feed_log import LOG_COLUMNS, PROPERTY, REJECTED_SUFFIX, WAITING, LogHead
from firn.lake.properties import HOUSEKEEPING, QUICK_PARQUET, in_files_for, project_mark
from firn.lake.session_connection import catalog_of, spark_errors
from firn.lake.stored import FORMAT

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from firn.feeds.host import Host

TRUST_SECONDS = 300
TRUST_COMMITS = 10
PROPERTIES = {
    **HOUSEKEEPING,
    **QUICK_PARQUET,
    "write.parquet.compression-codec": "zstd",
    "write.delete.mode": "copy-on-write",
    "write.distribution-mode": "none",
    "write.spark.fanout.enabled": "true",
}
LOG_PROPERTIES = PROPERTIES | {
    f"write.metadata.metrics.column.{name}": "full" for name in ("_kind", "_op", "_batch", "_order", "_source_file")
}
_REJECTED_COLUMNS = "file string, line bigint, text string, reason string, batch bigint, landed_at timestamp"
_COPIED_UNTIL = "firn.batch"
"""The property of the table of rejected records that says which batch it is level with."""
_CONTROLS = "array<struct<_op:string,_source_file:string,_order:string,_detail:string>>"
_KEPT: weakref.WeakKeyDictionary[Host, dict[str, FeedLog]] = weakref.WeakKeyDictionary()


class FeedLog:
    """A feed's log table, and its state as last read.

    The state is cached in a file under FIRN_HOME between commands. The file only saves work: the log decides.
    """

    def __init__(self, host: Host, feed: Feed) -> None:
        self._host, self.feed = weakref.proxy(host), feed
        self.name = table_sql(feed.full_name)
        """The table's name, quoted for SQL."""
        self._rejected_table = feed.full_name + REJECTED_SUFFIX
        place = hashlib.sha256(f"{FORMAT} {host.target['name']} {host.connect_url} {self.name}".encode()).hexdigest()
        self._path = host.home / "feeds" / f"{feed.table}-{place[:12]}.json"
        self._mark, self._is_marked = project_mark(feed.source_id), True
        self._saved_at: int | None = None
        self._read_at, self._commits = -float("inf"), 0
        self.reported: str | None = None
        """The last commit that this process has told of. A later one counts as new, whoever made it."""
        self.notices: list[str] = []
        self._reset()

    @classmethod
    def kept(cls, host: Host, feed: Feed) -> FeedLog:
        """The feed's log, the same object in each cycle of a process, so that an idle feed costs only its listing."""
        logs, name = _KEPT.setdefault(host, {}), feed.full_name.lower()
        log = logs[name] = logs.get(name) or cls(host, feed)
        log.feed = feed
        return log

    @property
    def host(self) -> Host:
        """The project or job that runs the ingest."""
        return cast("Host", self._host)

    @property
    def spark(self) -> SparkSession:
        """The session in which it is read and written."""
        return cast("SparkSession", self._host.spark)

    @property
    def catalog(self) -> CatalogClient:
        """The catalog. It remembers nothing, since the log's process may run for days."""
        return catalog_of(self.spark)

    @property
    def head(self) -> LogHead:
        """The head of its last batch, as last read."""
        return self.state.head

    @property
    def open_doubts(self) -> list[Doubt]:
        """The doubts that hold its tables, by the feed's options today."""
        return self.head.open_doubts(self.feed.name, self.feed.meta)

    def open(self, tables: set[str]) -> None:
        """Create the log's tables if they are not among the schema's `tables`, and make sure the state is recent."""
        if self.feed.table.lower() not in tables:
            layout = "partitioned by (_kind)"
            self._create(self.feed.full_name, _definitions(self.feed.columns), layout, LOG_PROPERTIES | self._mark)
            self._reset()
            self._read_at = time.monotonic()
            self.save()
        elif self._file_time() != self._saved_at:
            self._load()
            self.distrust()
            self.refresh()
        elif time.monotonic() - self._read_at > TRUST_SECONDS or self._commits >= TRUST_COMMITS:
            self.refresh()
        if not self._is_marked:
            self.catalog.set_properties(self.feed.full_name, self._mark)
            self._is_marked = True
        if self.reported is None:
            self.reported = self.head.commit
        if (self.feed.table + REJECTED_SUFFIX).lower() not in tables:
            self._create(self._rejected_table, _REJECTED_COLUMNS, "", PROPERTIES)
            self._copied_until = 0

    def take_notices(self) -> list[str]:
        """The notices for the user that have gathered. Each is given once."""
        notices, self.notices = self.notices, []
        return notices

    def peek(self) -> None:
        """Reads the state of an existing log, and writes nothing."""
        self._load()
        self._read_state()

    def distrust(self) -> None:
        """Have the next `open` read the state again."""
        self._read_at = -float("inf")

    def refresh(self) -> None:
        """Read the batches that were committed since the state was last read."""
        if self._read_state():
            self.save()

    def table(self) -> DataFrame:
        """All its rows, of every kind."""
        return self.spark.table(self.name)

    def properties(self) -> dict[str, str]:
        """The table's properties, as they are now."""
        return self.catalog.properties(self.feed.full_name)

    def columns(self) -> tuple[Column, ...]:
        """The source's columns, as the table has them now."""
        fields = self.table().schema.fields
        found = [field for field in fields if field.name not in LOG_COLUMNS]
        if len(fields) - len(found) != len(LOG_COLUMNS):
            raise Failure(f"the table {self.name} exists and is not a feed's log. Give the feed another name.")
        return tuple(Column(field.name, parse_type(_type_text(field.dataType))) for field in found)

    def server_time(self) -> int:
        """Now, by the clock that stamps snapshots."""
        return int(self.spark.sql("select unix_micros(current_timestamp())").collect()[0][0])

    def is_on_this_machine(self) -> bool:
        """Whether its files are on a local disk."""
        return self.catalog.location(self.feed.full_name).startswith(("/", "file:"))

    def overwrite(self, rows: DataFrame, condition: str) -> None:
        """Replaces the rows of some kinds, unless another writer has touched them since the last `refresh`."""
        ConditionalOverwrite(self.feed.full_name, self._snapshot, condition).write(rows)
        self.read_again()

    def replace_table(self, rows: DataFrame, properties: dict[str, str]) -> None:
        """Make these rows, with their columns, the whole table in one commit. The state is not read again."""
        from pyspark.sql.functions import col

        writer = rows.writeTo(self.name).using("iceberg").partitionedBy(col("_kind"))
        for name, value in (LOG_PROPERTIES | properties).items():
            writer = writer.tableProperty(name, value)
        writer.createOrReplace()

    def read_again(self) -> None:
        """Reads the whole state, as is needed once control rows have been edited."""
        self._reset()
        self.refresh()

    def rejects(self) -> DataFrame:
        """The `reject` rows that have not been retried or discarded."""
        return self.table().where(f"_kind = 'control' and _op = 'reject' and _batch >= {self.head.rejected_from}")

    def waiting(self) -> DataFrame:
        """The changes whose transactions are not whole yet."""
        return self.table().where(f"_kind = '{WAITING}'")

    def blank_waiting(self, condition: str) -> None:
        """Empty the waiting changes that meet a condition. They will not apply, but their transactions count them."""
        if self.head.waiting:
            blanks = "".join(f", {identifier(name)} = null" for name, _ in self.head.columns)
            self.spark.sql(f"update {self.name} as log set _op = '?'{blanks} where _kind = '{WAITING}' and {condition}")

    def next_head(self, **changes: Any) -> LogHead:
        """The head for the next batch: today's, with a new number and commit id, no rows, and these changes."""
        fresh: dict[str, Any] = {
            "rows": 0,
            "updates": 0,
            "low": None,
            "commit": uuid.uuid4().hex[:16],
            "landed_at": now(),
        }
        fresh["heard_at"] = self.head.heard_at or self.head.landed_at
        fresh["doubted_until"] = self.head.batch if self.head.doubts else self.head.doubted_until
        return replace(self.head, **{**fresh, "batch": self.head.batch + 1, **changes})

    def doubts_after(self, changes: DoubtChanges, high: str | None = None) -> list[dict[str, Any]]:
        """The doubts for the next head, after these changes. Give its `high` if the batch has rows."""
        head = self.head
        after = changes.applied_to(head.stored_doubts, head.batch + 1, high or head.high or "", head.accepted)
        return [each.to_dict() for each in after if each.kind not in (self.feed.options.accept or ())]

    def commit_doubts(self, changes: DoubtChanges) -> None:
        """Commit changes of the doubts as a batch of their own, if any differs. The log must have a batch already."""
        doubts = self.doubts_after(changes)
        if {_told(each) for each in doubts} != {_told(each) for each in self.head.doubts}:
            self.commit(self.next_head(doubts=doubts), [])

    def commit(
        self,
        head: LogHead,
        controls: list[ControlRow],
        rows: DataFrame | None = None,
        replacing: str = "",
        size: int = 0,
    ) -> None:
        """Commit a batch. Raises Overtaken if another writer has committed one since the state was read.

        `rows` have the log's columns, but for `_batch` and `_landed_at`.

        They take the place of the rows of the kind `replacing`, which needs a `refresh` just before they were read.
        """
        from pyspark.sql import functions

        source = {identifier(name): f"cast(null as {type})" for name, type in head.columns}
        own = {name: f"cast(null as {type})" for name, type in LOG_COLUMNS.items()}
        own |= {
            "_kind": "'control'",
            "_op": "_op",
            "_source_file": "_source_file",
            "_order": "_order",
            "_detail": "_detail",
        }
        listed = [
            {"_op": c.op, "_source_file": c.file, "_order": c.order, "_detail": json.dumps(c.detail)} for c in controls
        ]
        listed.append({"_op": ControlOp.BATCH, "_detail": head.to_json()})
        batch = (
            self.spark.range(0, 1, 1, 1)
            .select("id", functions.inline(functions.from_json(functions.lit(json.dumps(listed)), _CONTROLS)))
            .selectExpr(*(f"{value} as {name}" for name, value in (source | own | _stamps(head, "id")).items()))
        )
        if rows is not None:
            stamps = _stamps(head, "_row")
            batch = rows.selectExpr(*(f"{stamps.get(name, name)} as {name}" for name in (source | own))).union(batch)
        options = {f"snapshot-property.{PROPERTY}": head.to_json()} | (in_files_for(size) if size else {})
        replaced = f"_batch >= {head.batch}" + f" or _kind = '{replacing}'" * bool(replacing)
        try:
            ConditionalOverwrite(self.feed.full_name, self._snapshot, replaced, options).write(batch)
        except spark_errors() as error:
            before = (self._snapshot, self.head.commit)
            self.refresh()
            if self.head.commit == head.commit:
                return
            if self.head.commit != before[1] or (self._snapshot != before[0] and has_failed_validation(error)):
                raise Overtaken("another process is writing to its log. Run the command again.") from None
            raise
        self.state.apply(head, controls)
        self._commits += 1
        self.save()

    def copy_rejected(self) -> None:
        """Brings NAME__rejected level with the log's `reject` rows."""
        if self._copied_until == self.head.rejected_until:
            return
        found = self.catalog.properties(self._rejected_table)
        if int(found.get(_COPIED_UNTIL, 0)) != self.head.rejected_until or snapshot_in(found) is None:
            rows = self.rejects().selectExpr(
                "_source_file as file",
                "_row as line",
                "get_json_object(_detail, '$.text') as text",
                "get_json_object(_detail, '$.reason') as reason",
                "_batch as batch",
                "_landed_at as landed_at",
            )
            ConditionalOverwrite(self._rejected_table, snapshot_in(found)).write(rows)
            self.catalog.set_properties(self._rejected_table, {_COPIED_UNTIL: self.head.rejected_until})
        self._copied_until = self.head.rejected_until
        self.save()

    def save(self) -> None:
        """Write the state to its cache file."""
        kept = {
            "state": self.state.to_dict(),
            "snapshot": self._snapshot,
            "commits": self._commits,
            "copied_until": self._copied_until,
            "stamps": self.stamps,
            "followed": self.followed,
        }
        self._path.parent.mkdir(parents=True, exist_ok=True)
        draft = self._path.with_suffix(".tmp")
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
            file.write(json.dumps(kept))
        draft.replace(self._path)
        self._saved_at = self._file_time()

    def _reset(self) -> None:
        self.state = LogState()
        self.stamps: dict[str, list[Any]] = {}
        """The size, stamp and digest of files that were hashed and did not land."""
        self.followed = ""
        """The fingerprint of the declaration that the table is known to match."""
        self._snapshot: int | None = None
        self._copied_until = self._commits = 0

    def _load(self) -> None:
        self._reset()
        self._saved_at = self._file_time()
        with suppress(OSError, ValueError, KeyError, TypeError):
            kept = json.loads(self._path.read_bytes())
            self.state, self._snapshot, self._commits, self._copied_until, self.stamps, self.followed = (
                LogState.from_dict(kept["state"]),
                *(kept[name] for name in ("snapshot", "commits", "copied_until", "stamps", "followed")),
            )

    def _file_time(self) -> int:
        try:
            return self._path.stat().st_mtime_ns
        except FileNotFoundError:
            return 0

    def _read_state(self) -> bool:
        """Bring the state up to date, and tell whether the log had moved."""
        properties = self.properties()
        snapshot, self._is_marked = snapshot_in(properties), self._mark.keys() <= properties.keys()
        has_moved = snapshot != self._snapshot or self._commits > 0
        if has_moved:
            batches = self._batches(snapshot, self.head.batch)
            # Only a new epoch can follow an edit of earlier control rows.
            is_edited = any(head.epoch != self.head.epoch for head, _ in batches)
            if self.head.batch and (not batches or is_edited or batches.pop(0)[0].commit != self.head.commit):
                self._reset()
                batches = self._batches(snapshot, 0)
            for head, controls in batches:
                self.state.apply(head, controls)
        self._snapshot, self._read_at, self._commits = snapshot, time.monotonic(), 0
        return has_moved

    def _batches(self, snapshot: int | None, first: int) -> list[tuple[LogHead, list[ControlRow]]]:
        if snapshot is None:
            return []
        rows = self.spark.sql(
            f"select _batch, _op, _source_file, _detail from {self.name} version as of {snapshot} "
            f"where _kind = 'control' and _batch >= {first} "
            f"and _op in ({', '.join(map(literal, STATE_OPS))})"
        ).collect()
        batches = []
        for _, group in groupby(sorted(rows, key=lambda row: row[0]), key=lambda row: row[0]):
            controls = [ControlRow(ControlOp(op), json.loads(detail), file) for _, op, file, detail in group]
            batches += [(LogHead.from_dict(each.detail), controls) for each in controls if each.op is ControlOp.BATCH]
        return batches

    def _create(self, table: str, columns: str, layout: str, properties: dict[str, str]) -> None:
        self.catalog.create(table, f"({columns}) using iceberg {layout} tblproperties ({properties_sql(properties)})")


def open_log(host: Host, feed: Feed) -> FeedLog:
    """A feed's log with a recent state. Its schema and tables are created if they are missing."""
    log = FeedLog(host, feed)
    log.open(log.catalog.prepare_schema(feed.schema))
    return log


def _told(doubt: dict[str, Any]) -> tuple[str, ...]:
    return doubt["kind"], doubt["subject"], doubt["cause"]


def _stamps(head: LogHead, number: str) -> dict[str, str]:
    return {
        "_batch": per_batch.value_sql(f"{head.batch}L", number),
        "_landed_at": per_batch.value_sql(f"timestamp_micros({head.landed_at})", number),
    }


def _definitions(columns: tuple[Column, ...]) -> str:
    own = [f"{name} {type}" for name, type in LOG_COLUMNS.items()]
    return ", ".join([*(f"{column.sql} {column.type}" for column in columns), *own])


def _type_text(found: Any) -> str:
    match found.typeName():
        case "struct":
            return f"struct<{','.join(f'{identifier(f.name)}:{_type_text(f.dataType)}' for f in found.fields)}>"
        case "array":
            return f"array<{_type_text(found.elementType)}>"
        case "map":
            return f"map<{_type_text(found.keyType)},{_type_text(found.valueType)}>"
    return str(found.simpleString())
