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
from firn.core.sql import identifier, properties_sql, table_name
from firn.core.times import now
from firn.core.types import Column, parse_type
from firn.feeds.feed import Feed
from firn.feeds.log import per_batch
from firn.feeds.log.state import Control, State
from firn.lake.feed_doubts import Doubt, DoubtChanges
from firn.lake.feed_log import LOG_COLUMNS, PROPERTY, REJECTED_SUFFIX, WAITING, Head
from firn.lake.properties import HOUSEKEEPING, QUICK_PARQUET, in_files_for, project_mark, unless_written_since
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
_CONTROLS = "array<struct<_op:string,_source_file:string,_order:string,_detail:string>>"
_KEPT: weakref.WeakKeyDictionary[Host, dict[str, Log]] = weakref.WeakKeyDictionary()


class Overtaken(Failure):
    """Another writer committed first."""


class Log:
    """The state is kept in a file under FIRN_HOME between commands. The file only saves work: the log decides."""

    def __init__(self, host: Host, feed: Feed) -> None:
        self._host, self.feed = weakref.proxy(host), feed
        self.name = table_name(feed.schema, feed.table)
        self.rejected_name = table_name(feed.schema, feed.table + REJECTED_SUFFIX)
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
    def kept(cls, host: Host, feed: Feed) -> Log:
        """The same one in each cycle of a process, so that an idle feed costs only its listing."""
        logs, name = _KEPT.setdefault(host, {}), feed.full_name.lower()
        log = logs[name] = logs.get(name) or cls(host, feed)
        log.feed = feed
        return log

    @property
    def host(self) -> Host:
        return cast("Host", self._host)

    @property
    def spark(self) -> SparkSession:
        return cast("SparkSession", self._host.spark)

    @property
    def head(self) -> Head:
        return self.state.head

    @property
    def open_doubts(self) -> list[Doubt]:
        return self.head.open_doubts(self.feed.name, self.feed.meta)

    def open(self, tables: set[str]) -> None:
        """Creates what is not among the schema's tables, and makes sure that the state is recent."""
        if self.feed.table.lower() not in tables:
            self._create(
                self.name, _definitions(self.feed.columns), "partitioned by (_kind)", LOG_PROPERTIES | self._mark
            )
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
            self.spark.sql(f"alter table {self.name} set tblproperties ({properties_sql(self._mark)})")
            self._is_marked = True
        if self.reported is None:
            self.reported = self.head.commit
        if (self.feed.table + REJECTED_SUFFIX).lower() not in tables:
            self._create(self.rejected_name, _REJECTED_COLUMNS, "", PROPERTIES)
            self._copied_until = 0

    def take_notices(self) -> list[str]:
        notices, self.notices = self.notices, []
        return notices

    def peek(self) -> None:
        """Reads the state of an existing log, and writes nothing."""
        self._load()
        self._read_state()

    def distrust(self) -> None:
        self._read_at = -float("inf")

    def refresh(self) -> None:
        if self._read_state():
            self.save()

    def table(self) -> DataFrame:
        return self.spark.table(self.name)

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
        described = self.spark.sql(f"describe extended {self.name}").collect()
        location = next(row.data_type for row in reversed(described) if row.col_name == "Location")
        return str(location).startswith(("/", "file:"))

    def overwrite(self, rows: DataFrame, condition: str) -> None:
        """Replaces the rows of some kinds, unless another writer has touched them since the last `refresh`."""
        from pyspark.sql import functions

        rows.writeTo(self.name).options(**unless_written_since(self._snapshot)).overwrite(functions.expr(condition))
        self.read_again()

    def read_again(self) -> None:
        """Reads the whole state, as is needed once control rows have been edited."""
        self._reset()
        self.refresh()

    def rejects(self) -> DataFrame:
        return self.table().where(f"_kind = 'control' and _op = 'reject' and _batch >= {self.head.rejected_from}")

    def waiting(self) -> DataFrame:
        return self.table().where(f"_kind = '{WAITING}'")

    def blank_waiting(self, condition: str) -> None:
        """Such a change will not be applied, but its transaction still counts it."""
        if self.head.waiting:
            blanks = "".join(f", {identifier(name)} = null" for name, _ in self.head.columns)
            self.spark.sql(f"update {self.name} as log set _op = '?'{blanks} where _kind = '{WAITING}' and {condition}")

    def next_head(self, **changes: Any) -> Head:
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
        """For the next head, which has that `high` if it has rows."""
        head = self.head
        after = changes.applied_to(head.stored_doubts, head.batch + 1, high or head.high or "", head.accepted)
        return [each.to_dict() for each in after if each.kind not in (self.feed.options.accept or ())]

    def commit_doubts(self, changes: DoubtChanges) -> None:
        """In a batch of their own, if they change anything. The log must have a batch already."""
        doubts = self.doubts_after(changes)
        if {_told(each) for each in doubts} != {_told(each) for each in self.head.doubts}:
            self.commit(self.next_head(doubts=doubts), [])

    def commit(
        self, head: Head, controls: list[Control], rows: DataFrame | None = None, replacing: str = "", size: int = 0
    ) -> None:
        """`rows` have the log's columns, but for `_batch` and `_landed_at`.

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
        listed.append({"_op": "batch", "_detail": head.to_json()})
        batch = (
            self.spark.range(0, 1, 1, 1)
            .select("id", functions.inline(functions.from_json(functions.lit(json.dumps(listed)), _CONTROLS)))
            .selectExpr(*(f"{value} as {name}" for name, value in (source | own | _stamps(head, "id")).items()))
        )
        if rows is not None:
            stamps = _stamps(head, "_row")
            batch = rows.selectExpr(*(f"{stamps.get(name, name)} as {name}" for name in (source | own))).union(batch)
        writer = batch.writeTo(self.name).option(f"snapshot-property.{PROPERTY}", head.to_json())
        writer = writer.options(**in_files_for(size)) if size else writer
        try:
            replaced = f"_batch >= {head.batch}" + f" or _kind = '{replacing}'" * bool(replacing)
            writer.options(**unless_written_since(self._snapshot)).overwrite(functions.expr(replaced))
        except spark_errors() as error:
            before = (self._snapshot, self.head.commit)
            self.refresh()
            if self.head.commit == head.commit:
                return
            if self.head.commit != before[1] or (self._snapshot != before[0] and "ValidationException" in str(error)):
                raise Overtaken("another process is writing to its log. Run the command again.") from None
            raise
        self.state.apply(head, controls)
        self._commits += 1
        self.save()

    def copy_rejected(self) -> None:
        """Brings NAME__rejected level with the log's `reject` rows."""
        if self._copied_until == self.head.rejected_until:
            return
        from pyspark.sql import functions

        found = self.properties(self.rejected_name)
        if int(found.get("firn.batch", 0)) != self.head.rejected_until or "current-snapshot-id" not in found:
            self.rejects().selectExpr(
                "_source_file as file",
                "_row as line",
                "get_json_object(_detail, '$.text') as text",
                "get_json_object(_detail, '$.reason') as reason",
                "_batch as batch",
                "_landed_at as landed_at",
            ).writeTo(self.rejected_name).options(**unless_written_since(found.get("current-snapshot-id"))).overwrite(
                functions.lit(True)
            )
            mark = f"'firn.batch' = '{self.head.rejected_until}'"
            self.spark.sql(f"alter table {self.rejected_name} set tblproperties ({mark})")
        self._copied_until = self.head.rejected_until
        self.save()

    def save(self) -> None:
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
        self.state = State()
        self.stamps: dict[str, list[Any]] = {}
        """The size, stamp and digest of files that were hashed and did not land."""
        self.followed = ""
        """The fingerprint of the declaration that the table is known to match."""
        self._snapshot: str | None = None
        self._copied_until = self._commits = 0

    def _load(self) -> None:
        self._reset()
        self._saved_at = self._file_time()
        with suppress(OSError, ValueError, KeyError, TypeError):
            kept = json.loads(self._path.read_bytes())
            self.state, self._snapshot, self._commits, self._copied_until, self.stamps, self.followed = (
                State.from_dict(kept["state"]),
                *(kept[name] for name in ("snapshot", "commits", "copied_until", "stamps", "followed")),
            )

    def _file_time(self) -> int:
        try:
            return self._path.stat().st_mtime_ns
        except FileNotFoundError:
            return 0

    def _read_state(self) -> bool:
        """Whether the log had moved."""
        properties = self.properties(self.name)
        snapshot, self._is_marked = properties.get("current-snapshot-id"), self._mark.keys() <= properties.keys()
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

    def _batches(self, snapshot: str | None, first: int) -> list[tuple[Head, list[Control]]]:
        if snapshot is None:
            return []
        rows = self.spark.sql(
            f"select _batch, _op, _source_file, _detail from {self.name} version as of {int(snapshot)} "
            f"where _kind = 'control' and _batch >= {first} "
            "and _op in ('batch', 'file', 'positions', 'retract', 'erase', 'rename', 'repair')"
        ).collect()
        batches = []
        for _, group in groupby(sorted(rows, key=lambda row: row[0]), key=lambda row: row[0]):
            controls = [Control(op, json.loads(detail), file) for _, op, file, detail in group]
            batches += [(Head.from_dict(each.detail), controls) for each in controls if each.op == "batch"]
        return batches

    def properties(self, table: str) -> dict[str, str]:
        return {key: value for key, value in self.spark.sql(f"show tblproperties {table}").collect() if value != "none"}

    def _create(self, table: str, columns: str, layout: str, properties: dict[str, str]) -> None:
        listed = properties_sql(properties)
        self.spark.sql(
            f"create table if not exists {table} ({columns}) using iceberg {layout} tblproperties ({listed})"
        )


def spark_errors() -> tuple[type[Exception], ...]:
    """What Spark raises, over Connect or in this process."""
    from py4j.protocol import Py4JError  # type: ignore[import-untyped]
    from pyspark.errors import PySparkException

    return PySparkException, Py4JError


def tables_in(spark: SparkSession, schema: str, *, create: bool) -> set[str]:
    try:
        tables = {row.tableName.lower() for row in spark.sql(f"show tables in {identifier(schema)}").collect()}
    except spark_errors() as error:
        # Each catalog has its own word for a missing schema; the last is Glue's.
        absent = ("SCHEMA_NOT_FOUND", "NoSuchNamespaceException", "EntityNotFoundException")
        if not any(word in str(error) for word in absent):
            raise
        tables = set()
    if create and not tables:
        spark.sql(f"create namespace if not exists {identifier(schema)}")
    return tables


def open_log(host: Host, feed: Feed) -> Log:
    log = Log(host, feed)
    log.open(tables_in(host.spark, feed.schema, create=True))
    return log


def _told(doubt: dict[str, Any]) -> tuple[str, ...]:
    return doubt["kind"], doubt["subject"], doubt["cause"]


def _stamps(head: Head, number: str) -> dict[str, str]:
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
