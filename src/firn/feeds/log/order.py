"""`_order`: one ASCII value that sorts a feed's changes as the source made them.

It is the generation (4 hex digits); 0 for a full load, 1, or 2 and the start of a later era; the position; `!`; and
the record's place in its file or stream. `!` sorts below every character of a position or a name.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from firn.core.sql import literal
from firn.core.types import MAX_PRECISION, Column, SqlType
from firn.feeds.feed import Feed
from firn.feeds.log import per_batch
from firn.feeds.log.facts import SourceFacts
from firn.lake.feed_log import WAITING

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

NUMBER_DIGITS = 10
PLACE = "substring(_order, instr(_order, '!') + 1)"
RANK = "substring_index(_order, '!', 1)"
IS_UNPLACED = "(_op = 'D' and _position is null)"
HAS_STAND_IN = "(_op in ('I', 'U', 'D') and _position <=> '')"
MICROS = "unix_micros(_changed_at)"
BINLOG_EVENT = "regexp_replace(_position, '[A-P][0-9a-f]+,$', '')"
"""A MySQL change's position, less its `row`."""


def mark_sql(name: str) -> str:
    """One of the things that a reader noted in a change's `_detail`."""
    return f"get_json_object(_detail, '$.{name}')"


def generation_prefix(generation: int) -> str:
    """How every `_order` begins after this many reloads."""
    return f"{generation:04x}"


def as_log_rows(read: DataFrame, feed: Feed, columns: tuple[Column, ...], generation: int, now: int) -> DataFrame:
    """A reader's rows with the log's columns. Notes and the native readers' `_firn_clean` pass through."""
    place = f"concat(_firn_place, '!', lpad(hex(_firn_number), {NUMBER_DIGITS}, '0'))"
    prefix = f"'{generation_prefix(generation)}'"
    is_change = "_op in ('L', 'I', 'U', 'D')"
    return read.selectExpr("*", f"{position_sql(feed)} as _firn_position").selectExpr(
        *(column.sql for column in columns),
        f"if({is_change}, {record_id_sql(feed, prefix, place)}, null) as _record_id",
        f"if({is_change}, 'change', 'control') as _kind",
        "_op",
        f"if(_op in ('reject', 'note', 'fault'), null, {order_sql(prefix, '_firn_position', place)}) as _order",
        "_firn_position as _position",
        f"{_changed_at_sql(feed, now)} as _changed_at",
        *("_unchanged", "_source_file", "_row", "_detail", "_firn_clean"),
    )


def with_waiting(rows: DataFrame, feed: Feed) -> DataFrame:
    """Mark the changes that belong to a transaction as waiting. A reader gives `?` for one of an erased subject."""
    from pyspark.sql.functions import expr

    if not feed.transactions:
        return rows
    in_file = "startswith(upper(substring_index(_source_file, '/', -1)), 'CDC_TXN')"
    is_part = in_file if feed.traits.has_loads else f"{mark_sql('of')} is not null"
    waits = f"_op in ('I', 'U', 'D', 'truncate', '?') and {is_part}"
    changed = {"_kind": f"if({waits}, '{WAITING}', _kind)", "_op": f"if({waits}, '?' || replace(_op, '?'), _op)"}
    return rows.withColumns({name: expr(value) for name, value in changed.items()})


def order_sql(prefix: str, position: str, place: str) -> str:
    """A row's `_order`, from SQL for its parts."""
    return f"concat({prefix}, if(_op = 'L' and {position} is null, '0', '1'), coalesce({position}, ''), '!', {place})"


def era_sql(facts: SourceFacts) -> str:
    """The part of `_order` that says which era a row is in."""
    cases = []
    for era in sorted(facts.eras, reverse=True):
        is_in = f"{MICROS} >= {era.at}"
        if era.server:
            is_its_server = f"{mark_sql('server')} = {literal(era.server)}"
            is_in = f"{MICROS} > {era.at} or ({MICROS} >= {era.at - era.lead} and {is_its_server})"
        if era.series:
            by_number = f"cast({mark_sql('number')} as bigint) >= {era.number}"
            is_in = f"if({mark_sql('series')} <=> {literal(era.series)}, {by_number}, {is_in})"
        cases.append(f"when {is_in} then '2{era.at:016x}'")
    return f"case {' '.join(cases)} else '1' end" if cases else "'1'"


def era_at(facts: SourceFacts, at: int) -> str:
    """As `era_sql`, by the time alone."""
    return max((f"2{era.at:016x}" for era in facts.eras if era.at <= at), default="1")


def timeline_sql(facts: SourceFacts) -> str:
    """A row's order, given its source's eras and snapshots. Learning of another one only ever raises it.

    A transaction that was open across a PostgreSQL snapshot has a lower position than the snapshot's rows, and is
    lifted to just after them: `+` sorts below the `,` that ends a change's position. Once MySQL has compressed a
    transaction, `~` takes the place of `row`, so that the rows of one event go by the order in which they were sent.
    """
    eras = {era.at for era in facts.eras}
    by_time = {(each.position, each.at) for each in facts.snapshots if each.is_by_time and each.at not in eras}
    lifts = [
        f"when _op != 'L' and _position < {literal(position)} and ({MICROS} > {at} "
        f"or startswith(_position, {literal(position[: ord(position[0]) - 63])})) "
        f"then concat({literal(position)}, '+', _position)"
        for position, at in sorted(by_time, reverse=True)
    ]
    if facts.compressed_from:
        is_since = f"_op != 'L' and concat({era_sql(facts)}, _position) >= {literal(facts.compressed_from)}"
        lifts.append(f"when {is_since} then concat({BINLOG_EVENT}, '~')")
    if not (lifts or eras):
        return "_order"
    position = f"case {' '.join(lifts)} else _position end" if lifts else "_position"
    return f"if(_position > '', concat(left(_order, 4), {era_sql(facts)}, {position}, '!', {PLACE}), _order)"


def in_timeline(rows: DataFrame, feed: Feed, facts: SourceFacts) -> DataFrame:
    """The rows, with the `_order` that `timeline_sql` gives them. A feed with `order_by` keeps its own."""
    from pyspark.sql.functions import expr

    sql = timeline_sql(facts)
    return rows if feed.order_by or sql == "_order" else rows.withColumn("_order", expr(sql))


def record_id_sql(feed: Feed, prefix: str, place: str) -> str:
    """The `_record_id`, which stands in for the key in a feed that has none, and is null otherwise."""
    return "cast(null as string)" if feed.key else f"md5(concat({prefix}, {place}))"


def position_sql(feed: Feed) -> str:
    """A row's position: the source's own, or the `order_by` values as text that sorts as they do."""
    columns = _order_columns(feed)
    if not columns:
        return "_position"
    parts = ", ".join(f"coalesce({_sortable_sql(column)}, '')" for column in columns)
    is_empty = " and ".join(f"{column.sql} is null" for column in columns)
    return f"if(_op = 'L' or ({is_empty}), null, concat_ws(',', {parts}))"


def _order_columns(feed: Feed) -> list[Column]:
    return [column for name in feed.order_by for column in feed.columns if column.name == name]


def _changed_at_sql(feed: Feed, now: int) -> str:
    stamps = [f"timestamp_micros({_micros_sql(column)})" for column in _order_columns(feed) if column.type.is_timestamp]
    is_commit_time = not feed.traits.has_loads or feed.options.timestamp_column
    known = ["_changed_at", *stamps[:1]] if is_commit_time else [*stamps[:1], "_changed_at"]
    landed = per_batch.value_sql(f"timestamp_micros({now})")
    return f"coalesce({', '.join(known)}, if(_op = 'L', null, {landed}))"


def _micros_sql(column: Column) -> str:
    if column.type.name == "timestamp":
        return f"unix_micros({column.sql})"
    return f"timestampdiff(microsecond, timestamp_ntz '1970-01-01 00:00:00', {column.sql})"


def _sortable_sql(column: Column) -> str:
    value, type = column.sql, column.type
    if type.name in ("string", "binary"):
        return f"concat('x', hex({value}))"
    if type.name == "decimal":
        digits = f"translate(to_char({value}, 'S{_decimal_format(type)}'), '+-. ', '')"
        return _signed_sql(value, f"lpad({digits}, {MAX_PRECISION}, '0')")
    if type.name in ("float", "double"):
        # 17 digits tell any two doubles apart, and the exponent goes first. Infinity has none.
        parts = f"split(format_string('%.16e', abs(cast({value} as double))), 'e')"
        exponent = f"cast(try_cast(get({parts}, 1) as int) + 500 as string)"
        return _signed_sql(value, f"coalesce(concat({exponent}, get({parts}, 0)), '9')")
    count = _micros_sql(column) if type.is_timestamp else f"unix_date({value})" if type.name == "date" else value
    return f"lpad(hex(cast({count} as bigint) ^ shiftleft(1L, 63)), 16, '0')"


def _decimal_format(type: SqlType) -> str:
    return "0" * (type.precision - type.scale) + ("." + "0" * type.scale if type.scale else "")


def _signed_sql(value: str, digits: str) -> str:
    negative = f"concat('0', translate({digits}, '0123456789', '9876543210'))"
    positive = f"concat('2', {digits})"
    return f"case when {value} < 0 then {negative} when {value} = 0 then '1' when {value} > 0 then {positive} end"
