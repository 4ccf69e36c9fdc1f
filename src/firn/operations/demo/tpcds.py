"""Plays the TPC-DS database: full loads from the generator, then changes derived from them."""

import os
import shutil
import subprocess
import sysconfig
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from firn.core.errors import FirnError
from firn.feeds.feed import Feed
from firn.operations.demo.landing import arriving, load_file, next_change_file

BATCH_ROWS = 250_000
COUPON = Decimal("1.00")
NET_COLUMNS = (
    "ws_net_paid",
    "ws_net_paid_inc_tax",
    "ws_net_paid_inc_ship",
    "ws_net_paid_inc_ship_tax",
    "ws_net_profit",
)
# Added to a key to make one that the generator uses at no scale.
NEW_ITEM = 1_000_000
NEW_ORDER = 10**12


def land_load(feed: Feed, scale: float) -> None:
    """Generates the feed's table, with the columns that the feed declares."""
    declared = [column.name for column in feed.columns]
    with arriving(load_file(feed)) as unfinished:
        generated = unfinished.with_name(".generated.part")
        _generate(feed.name, scale, generated)
        if pq.read_schema(generated).names == declared:
            generated.replace(unfinished)
        else:
            _write(_read(generated, declared), unfinished)
            generated.unlink()


def land_sales_changes(feed: Feed) -> None:
    """Of every 300 orders, one is placed again, one is cancelled, and one is booked a day later with a coupon."""

    def changes(sales: pa.Table) -> Iterator[pa.Table]:
        order = sales["ws_order_number"]
        place = pc.subtract(order, pc.multiply(pc.divide(order, 300), 300))
        repeated, amended, cancelled = (sales.filter(pc.equal(place, number)) for number in (1, 2, 3))
        amended = _add(_add(amended, "ws_sold_date_sk", 1), "ws_coupon_amt", COUPON)
        for column in NET_COLUMNS:
            amended = _add(amended, column, -COUPON)
        yield _marked("I", _add(repeated, "ws_order_number", NEW_ORDER))
        yield _marked("U", amended)
        yield _deleted(cancelled, feed)

    _land_changes(feed, chain.from_iterable(map(changes, _read(load_file(feed)))))


def land_item_upsert(feed: Feed) -> None:
    """Of the items priced over 90, the nameless get the brand Unknown and the others are inserted under new keys."""
    dear = pa.concat_tables(_read(load_file(feed))).filter(pc.field("i_current_price") > Decimal(90))
    is_nameless = pc.starts_with(dear["i_brand"], "corpnameless").fill_null(False)
    rebranded = _set(dear.filter(is_nameless), "i_brand", "Unknown")
    copies = _add(dear.filter(pc.invert(is_nameless)), "i_item_sk", NEW_ITEM)
    _land_changes(feed, [_marked("U", rebranded), _marked("I", copies)])


def land_item_changes(feed: Feed) -> None:
    """Ten items move to a new category, and five are deleted in favour of successors, which orphans their sales."""
    cheap = next(_read(load_file(feed))).filter(pc.field("i_current_price") <= Decimal(90))
    moved = _set(_set(cheap.slice(0, 10), "i_category", "Clearance"), "i_category_id", 11)
    withdrawn = cheap.slice(10, 5)
    successors = _add(withdrawn, "i_item_sk", NEW_ITEM)
    _land_changes(feed, [_marked("U", moved), _deleted(withdrawn, feed), _marked("I", successors)])


def _generate(table: str, scale: float, path: Path) -> None:
    # A tool installed by pipx or uv has its dependencies' commands beside it, but not on the PATH.
    places = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    generator = shutil.which("tpcgen-cli", path=places)
    if generator is None:
        raise FirnError("The TPC-DS generator is missing. Install it with `pip install tpcgen-cli`.")
    with path.open("wb") as output:
        command = [generator, "tpcds", "parquet", "--quiet", "--stdout", "-T", table, "-s", str(scale)]
        done = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, text=True)
    if done.returncode:
        raise FirnError(f"tpcgen-cli could not generate {table} at scale {scale:g}: {done.stderr.strip()}")


def _read(path: Path, columns: list[str] | None = None) -> Iterator[pa.Table]:
    with pq.ParquetFile(path) as file:
        for batch in file.iter_batches(BATCH_ROWS, columns=columns):
            # The generator's string views cannot be filtered, and its required columns are null in a delete.
            plain = [(each.name, pa.string() if each.type == pa.string_view() else each.type) for each in batch.schema]
            yield pa.table(batch).cast(pa.schema(plain))


def _write(tables: Iterable[pa.Table], path: Path) -> None:
    rest = iter(tables)
    first = next(rest)
    with pq.ParquetWriter(path, first.schema) as writer:
        for table in chain([first], rest):
            if table.num_rows:
                writer.write_table(table)


def _land_changes(feed: Feed, changes: Iterable[pa.Table]) -> None:
    with arriving(next_change_file(feed)) as unfinished:
        _write(changes, unfinished)


def _marked(operation: str, rows: pa.Table) -> pa.Table:
    return rows.add_column(0, "Op", pa.repeat(operation, rows.num_rows))


def _deleted(rows: pa.Table, feed: Feed) -> pa.Table:
    """Delete records for the rows. They have only the key, as DMS sends them from PostgreSQL."""
    for column in set(rows.column_names).difference(feed.key):
        rows = _set(rows, column, None)
    return _marked("D", rows)


def _set(rows: pa.Table, column: str, value: object) -> pa.Table:
    return _replace(rows, column, pa.repeat(value, rows.num_rows))


def _add(rows: pa.Table, column: str, amount: int | Decimal) -> pa.Table:
    return _replace(rows, column, pc.add(rows[column], amount))


def _replace(rows: pa.Table, column: str, values: pa.Array) -> pa.Table:
    return rows.set_column(rows.column_names.index(column), column, values.cast(rows[column].type))
