"""The one list of what can give another value at each build though no table has changed: clocks, chance, the session.

A model that uses one is recomputed at every build.
"""

import re
from collections.abc import Callable, Sequence

from sqlglot import exp

from firn.core.types import BOOLEAN, INT, STRING, SqlType
from firn.planner.datatypes import UNKNOWN
from firn.planner.sql.syntax import Ast, call_name, operands

WORDS = frozenset({"current_date", "current_time", "current_timestamp", "current_user", "session_user", "tablesample"})
"""These need no parentheses."""
CALLS = WORDS | {
    *("curdate", "localtimestamp", "now"),
    *("rand", "randn", "random", "randstr", "shuffle", "uniform", "uuid"),
    *("current_catalog", "current_database", "current_schema", "current_timezone", "user", "version"),
    *("identifier", "java_method", "read_files", "reflect", "try_reflect"),
}
BARE_CALLS = frozenset({"unix_timestamp"})
"""These read the clock only when they have no argument."""

_DAY_WORD = re.compile(r"now|(today|tomorrow|yesterday)(\s+\S+)?", re.IGNORECASE)
_TIME_OF_DAY = re.compile(r"(T\d\d?|T?\d\d?:\d\d?(:\d\d?(\.\d*)?)?)(\s*[A-Za-z+-]\S*)?")
_TEXTUAL = frozenset(
    """array_contains btrim coalesce contains endswith find_in_set greatest if ifnull ilike initcap instr lcase least
    left len length like locate lower lpad ltrim nullif nvl position regexp regexp_extract regexp_like regexp_replace
    replace right rlike rpad rtrim split_part startswith substr substring trim ucase upper""".split()  # noqa: SIM905
)
"""These make no date or timestamp of a string, unless another of their arguments is one."""


def first_clock(words: Sequence[str]) -> str | None:
    """The first clock or source of chance among some SQL's tokens, as `spelling_of` gives them. None if it has none."""
    for at, word in enumerate(words):
        name, after = word.strip("`").lower(), words[at + 1 : at + 3]
        if word in WORDS:
            return word
        if (name in CALLS and after[:1] == ["("]) or (name in BARE_CALLS and after == ["(", ")"]):
            return f"{name}()"
    return None


def is_clock_string(ast: Ast) -> bool:
    """Whether Spark would read the clock to make a date or a timestamp of the node, as for 'today' or '09:30'."""
    text = ast.name.strip() if isinstance(ast, exp.Literal | exp.RawString) else ""
    return bool(_DAY_WORD.fullmatch(text) or _TIME_OF_DAY.fullmatch(text))


def stays_text(string: Ast, type_of: Callable[[Ast], SqlType]) -> bool:
    """Whether Spark surely makes no date or timestamp of a clock string, nor of any value that it may become.

    It holds in `label = 'today'` and `concat(day, ' 09:30')`, and not in `day = 'today'` or `hour(trim('09:30'))`.
    """
    value = string
    while user := value.parent:
        if isinstance(user, exp.Interval | exp.DPipe) or call_name(user) in ("concat", "concat_ws"):
            return True
        if isinstance(user, exp.Select):
            # Spark reads 'today' only in a constant, but a time of day in any column, and an outer query may cast it.
            return user.parent is None or _DAY_WORD.fullmatch(string.name.strip()) is not None
        if isinstance(user, exp.If) and value is user.this:
            return user.parent is not None and type_of(user.parent.this) == STRING
        if isinstance(user, exp.Predicate) or call_name(user) in _TEXTUAL:
            beside = [type_of(other) for other in operands(user)]
            if UNKNOWN in beside or any(re.search("date|time", str(type)) for type in beside):
                return False
            if type_of(user) in (BOOLEAN, INT):
                return True
        elif not isinstance(user, exp.Alias | exp.Paren | exp.If | exp.Case | exp.Cast):
            return False
        if isinstance(user, exp.Case | exp.Cast) and type_of(user) != STRING:
            return False
        value = user
    return False
