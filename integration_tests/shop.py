"""A small shop in a project: DMS feeds to write changes to, and ways to read what a build did."""

import itertools
import re

from harness import in_any_order

_stamps = itertools.count(1)


def land(lake, feed, *records, at=None):
    """Writes one change file. Files sort by `at`, or else in the order written."""
    name = f"20310307-{next(_stamps) + 100_000_000 if at is None else at:09}.csv"
    lines = (",".join("" if value is None else str(value) for value in record) for record in records)
    lake.write(f"landing/{feed}/{name}", "".join(f"{line}\n" for line in lines))
    return name


def outcomes(ran):
    """What dbt's log says of each table, by its name without the schema."""
    return dict(re.findall(r" OK \w+ [\w ]+? \w+\.(\w+) \.* ?\[(.*) in [\d.]+s\]", ran.output))


def build(lake, arguments="", code=0):
    lake.firn("ingest")
    return lake.dbt(f"build {arguments}", code)


def draft_rows(lake, table):
    return lake.rows(f"select * from {table} version as of 'draft'")


def snapshot_ids(lake, table):
    return {row[0] for row in lake.rows(f"select snapshot_id from {table}.snapshots")}


def every_snapshot(lake):
    tables = [
        f"{s}.{row.tableName}"
        for s in (lake.raw, lake.marts, lake.state)
        for row in lake.sql(f"show tables in {s}").collect()
    ]
    return in_any_order(
        lake.sql(" union all ".join(f"select '{t}', snapshot_id from {t}.snapshots" for t in tables)).collect()
    )


def sales(lake):
    """The feed `sale`, a one-hop mart of it with a test against negative amounts, and a report."""
    lake.add("sale", "--format dms_csv --key id --columns 'id int, store string, amount int' --one-hop")
    lake.followed(
        "rpt_store",
        "select store, sum(amount) as total from {{ ref('sale') }} group by store",
        unique_key="store",
    )
    lake.write("tests/no_negative_amounts.sql", "select * from {{ ref('sale') }} where amount < 0")
