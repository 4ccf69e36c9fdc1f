"""Turns stored SQL that came from `firn.changed`, `firn.dimension` and `firn.deltas` into plain SQL.

Those macros wrote a plain subquery after a mark, such as `/* firn:{"kind": "deltas", ...} */ (select ...)`. Only the
`derived` columns of `firn.deltas` were left out of the SQL, and stood in the mark alone.
"""

import json
import re
from collections.abc import Sequence

from firn.core.sql import identifier

_MARK = re.compile(r'/\* firn:(\{"(?:by|counter)": [^/]*\}) \*/ ')
"""A mark's keys are sorted, and only those of the old macros begin with one of these."""


def migrate_sql(sql: str, columns: Sequence[str]) -> str:
    """Give SQL with the same result and none of the old marks. `columns` are those of the table that it built.

    The mark of a feed stays, without its `by`, so that the model's fingerprint is the one that today's macros give.
    """
    if not _MARK.search(sql):
        return sql
    token_starts, derived = _token_starts(sql), []

    def migrated(mark: re.Match[str]) -> str:
        if mark.end() not in token_starts:
            return mark[0]  # Text in a string or a comment.
        request = json.loads(mark[1])
        if request["kind"] in ("changed", "deltas"):
            derived.append(request.get("derived"))
            return ""
        text = json.dumps({key: value for key, value in request.items() if key != "by"}).replace("/", "\\u002f")
        return f"/* firn:{text} */ "

    plain = _MARK.sub(migrated, sql)
    expressions = {name.lower(): expression for name, expression in next(filter(None, derived), ())}
    if not expressions:
        return plain
    values = (f"{expressions.get(name.lower(), identifier(name))} as {identifier(name)}" for name in columns)
    return f"select {', '.join(values)} from (\n{plain}\n)"


def _token_starts(sql: str) -> set[int]:
    # Imported here, since every command imports this module and few meet such SQL.
    from sqlglot.dialects.spark import Spark
    from sqlglot.errors import SqlglotError

    try:
        return {token.start for token in Spark().tokenize(sql)}
    except SqlglotError:
        return set()
