"""What a release changed in a table."""

from dataclasses import dataclass

from firn.core.sql import identifier
from firn.operations.reading.query import QueryResult, run_query
from firn.project.context import Project
from firn.releases.history import sides_of


@dataclass(frozen=True)
class ReleaseDiff:
    """The rows that one release changed in one table."""

    table: str
    release: int
    result: QueryResult
    """`_change` (insert, delete, or an update's before and after), then the table's columns."""


def diff_release(project: Project, table: str, release: int | None) -> ReleaseDiff:
    """Compare a table before and after a release: by default, the last one that changed it."""
    with project.lakehouse() as lake:
        sides = sides_of(lake, table, release)
    before, after = (project.spark.sql(f"select * from {rows}").dtypes for rows in (sides.before, sides.after))
    types = dict(after) | {name: kind for name, kind in before if name not in dict(after)}
    # A column whose type changed is compared as text.
    types |= {name: "string" for name, kind in before if kind != types[name]}
    # Numbered, so that no column's name can clash with those that the comparison adds.
    numbered = {name: f"_{number}" for number, name in enumerate(types)}
    columns = ", ".join(numbered.values())

    def side_sql(rows: str, present: dict[str, str], sign: int) -> str:
        def value_sql(name: str) -> str:
            if name not in present:
                return "null"
            return f"string({identifier(name)})" if types[name] == "string" else identifier(name)

        return f"select {', '.join(f'{value_sql(n)} as {numbered[n]}' for n in types)}, {sign} as _sign from {rows}"

    key = ", ".join(numbered[name] for name in sides.key if name in types)
    is_update = f"min(_net) over (partition by {key}) * max(_net) over (partition by {key}) < 0" if key else "false"
    sql = f"""
        select
            if({is_update}, if(_net < 0, 'before', 'after'), if(_net < 0, 'delete', 'insert')) as _change, {columns}
        from (
            select {columns}, sum(_sign) as _net
            from ({side_sql(sides.before, dict(before), -1)} union all {side_sql(sides.after, dict(after), 1)})
            group by all
            having _net <> 0
        ) lateral view explode(sequence(1, abs(_net))) as _copy
        order by {f"{key}, " if key else ""}_net
    """
    return ReleaseDiff(sides.table, sides.release, QueryResult(["_change", *types], run_query(project, sql).rows))
