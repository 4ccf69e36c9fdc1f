"""The statements of a merge. Each batch is a SELECT for the model's log: its columns, then the action."""

from collections.abc import Sequence

from firn.core.sql import Columns, column_list, identifier, identifiers, row_text, same_values, table_sql
from firn.core.types import spark_type
from firn.models.keysets import KeySummary
from firn.models.logs import ACTION
from firn.planner.contract import as_keys, key_columns

FAULTS = {"duplicate_key": "min", "null_key": "min"}
COUNTS = {"write_rows": "sum", "remove_rows": "sum"}


def keyed_batch(rows: str, columns: Sequence[str], key: Sequence[str], expected: str) -> str:
    """A batch of these rows, with a removal for each `expected` key that is not among them."""
    values = (
        f"if(result._firn_found, {value}, expected._key_{key.index(name)})" if name in key else value
        for name, value in zip(columns, identifiers(columns, "result."), strict=True)
    )
    return f"""
        select
            {", ".join(f"{value} as {identifier(name)}" for name, value in zip(columns, values, strict=True))},
            if(result._firn_found, 'write', 'remove') as {ACTION}
        from (select *, true as _firn_found from {rows}) as result
        full join {expected} as expected
            on {same_values(identifiers(key, "result."), key_columns(len(key), "expected."))}"""


def with_removals(rows: str, columns: Columns, slices: Sequence[str], removed: str) -> str:
    """A batch of these rows, with a removal for each key or slice in `removed`."""
    cleared = (
        f"_key_{slices.index(n)}" if n in slices else f"cast(null as {spark_type(kind).sql})" for n, kind in columns
    )
    return f"select *, 'write' as {ACTION} from {rows}\nunion all\nselect {', '.join(cleared)}, 'remove' from {removed}"


def checked_keys(rows: str, key: Sequence[str], nullable: Sequence[str], *, logged: bool) -> str:
    """SQL with one row for each key, which names a duplicate or a null key as text.

    It counts `logged` rows' actions.
    """
    is_null = " or ".join(f"{identifier(name)} is null" for name in key if name not in nullable) or "false"
    return f"""(
        select
            {as_keys(identifiers(key))},
            {"".join(f"count_if({ACTION} = '{action}') as {action}_rows, " for action in ("write", "remove") if logged)}
            if(count(*) > 1, {row_text(key)}, null) as duplicate_key,
            if(({is_null}){f" and bool_or({ACTION} <> 'remove')" if logged else ""}, {row_text(key)}, null) as null_key
        from {rows}
        group by {column_list(key)}
    )"""


def counted_keys(rows: str, key: Sequence[str]) -> str:
    """SQL with the same columns as `checked_keys` gives of logged rows, for a key that the plan has proved sound."""
    counts = ", ".join(f"int({ACTION} = '{action}') as {action}_rows" for action in ("write", "remove"))
    faults = ", ".join(f"string(null) as {name}" for name in FAULTS)
    return f"(select {as_keys(identifiers(key))}, {counts}, {faults} from {rows})"


def totals(rows: str, functions: dict[str, str]) -> str:
    """A SELECT of one row, which takes of each named column its aggregate function."""
    return f"select {', '.join(f'{function}({name}) as {name}' for name, function in functions.items())} from {rows}"


def taken_key(
    batch: str, summary: KeySummary, stored: str, key: Sequence[str], slices: Sequence[str], touched: str
) -> str:
    """A SELECT of a key that the batch writes while an untouched slice holds it. A recompute would give it twice."""
    stored_key = identifiers(key, "stored.")
    return f"""
        select {row_text(key)} as duplicate_key, null as null_key
        from {stored} as stored
        left semi join (select * from {batch} where {ACTION} = 'write') as batch
            on {same_values(stored_key, identifiers(key, "batch."))}
        left anti join {touched} as touched
            on {same_values(identifiers(slices, "stored."), key_columns(len(slices), "touched."))}
        where {summary.may_hold(stored_key)}
        limit 1"""


def keyed_merge(table: str, columns: Sequence[str], key: Sequence[str], batch: str, summary: KeySummary) -> str:
    """The MERGE that updates, deletes or inserts each key of a batch."""
    updates = ", ".join(f"{name} = batch.{name}" for name in identifiers(columns))
    matched = f"when matched and batch.{ACTION} = 'remove' then delete\nwhen matched then update set {updates}"
    return _merge(table, columns, batch, _on(key, summary), matched)


def keyless_merge(table: str, columns: Sequence[str], slices: Sequence[str], batch: str, summary: KeySummary) -> str:
    """The MERGE that deletes the touched slices of a table with no key, and inserts their new rows.

    Only removals may match. That is written as an equality, or each new row would be tried against its whole slice.
    """
    hashes = [f"xxhash64({column_list(slices, side)})" for side in ("stored.", "batch.")]
    is_removal = f"{hashes[0]} = if(batch.{ACTION} = 'remove', {hashes[1]}, null)"
    return _merge(table, columns, batch, f"{is_removal} and {_on(slices, summary)}", "when matched then delete")


def _on(columns: Sequence[str], summary: KeySummary) -> str:
    """A merge's condition. A range for each column skips files, and the Bloom filter drops most other rows unjoined."""
    same = (
        f"stored.{name} {'<=>' if each.has_nulls else '='} batch.{name}"
        for name, each in zip(identifiers(columns), summary.ranges, strict=True)
    )
    return " and ".join([*same, summary.may_hold(identifiers(columns, "stored."))])


def _merge(table: str, columns: Sequence[str], batch: str, on: str, matched: str) -> str:
    return f"""merge into {table_sql(table)} as stored
        using {batch} as batch on {on}
        {matched}
        when not matched and batch.{ACTION} <> 'remove' then
            insert ({column_list(columns)}) values ({column_list(columns, "batch.")})"""
