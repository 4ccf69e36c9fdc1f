"""A span is the subquery that one of Firn's macros emits, after a comment that says what was asked for.

As it stands it gives the full result, so `dbt compile`, `dbt show` and views need nothing more.
"""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

FEED_MACROS = ("latest", "versions")
"""The macros that read a feed. Each is also the kind of its span."""
FEED_KINDS = (*FEED_MACROS, "current")
"""With the kind of the span that `source()` gives."""
_OPENING = re.compile(r"/\* firn:(\{[^/]*\}) \*/ $")

Edit = tuple[int, int, str]


@dataclass(frozen=True)
class MacroSpan:
    """Where a span stands in some SQL, and what its macro asked for."""

    request: Mapping[str, Any]
    start: int
    body: int
    """Where its subquery begins."""
    end: int

    @property
    def kind(self) -> str:
        """What was asked for, such as `latest`."""
        return str(self.request["kind"])


def span(request: Mapping[str, Any], rows: str) -> str:
    """Write a span: the request as a comment, then the subquery."""
    text = json.dumps(request, sort_keys=True).replace("/", "\\u002f")
    return f"/* firn:{text} */ {rows}"


def shown(request: Mapping[str, Any], rows: str) -> str:
    """A feed's rows, without the column that its span hides."""
    return f"(select * except ({request['hides']}) from {rows})" if request.get("hides") else rows


def spans_in(sql: str) -> list[MacroSpan]:
    """Find the outermost spans in some SQL.

    Only real comments count, and not text that looks like one inside quotes.
    """
    if "/* firn:" not in sql:
        return []
    from firn.planner.sql.tokens import tokens_of

    found, depth, after_last = [], 0, 0
    opened: tuple[Mapping[str, Any], int, int] | None = None
    for start, end in tokens_of(sql):
        if sql[start:end] == "(":
            if opened is None and (comment := _OPENING.search(sql, after_last, start)):
                opened, depth = (json.loads(comment[1]), comment.start(), start), 0
            depth += 1
        elif sql[start:end] == ")":
            depth -= 1
            if opened and depth == 0:
                found.append(MacroSpan(*opened, end))
                opened = None
        after_last = end
    return found


def swapped(sql: str, rows: Callable[[MacroSpan], str | None]) -> str:
    """The SQL with each span replaced by its `rows`, or left as it is for None."""
    return edited(sql, ((each.start, each.end, new) for each in spans_in(sql) if (new := rows(each)) is not None))


def edited(sql: str, edits: Iterable[Edit]) -> str:
    """The SQL with each edit's text in the place from its start to its end."""
    parts, done = [], 0
    for start, end, text in sorted(edits):
        parts += [sql[done:start], text]
        done = end
    return "".join([*parts, sql[done:]])
