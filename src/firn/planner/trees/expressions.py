"""Scalar expressions: the user's own text, with a hole for each column that it reads."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import count

from firn.core.types import VOID, SqlType
from firn.planner import limits
from firn.planner.datatypes import UNKNOWN, is_nested
from firn.planner.sql.tokens import spelling_of

_scratch = count()


@dataclass(eq=False)
class PlanColumn:
    """A column in a plan.

    Its name is unique there and stays through every operator, so generated SQL needs no aliases.
    """

    name: str
    label: str
    type: SqlType
    distinct: float = 1
    """A guess at the number of its values."""
    is_derived: bool = False
    """Whether it depends on other rows, so that its old values are found only by running the old query."""
    doubt: str = ""
    """Why two runs over the same rows may give it different values, if they may."""
    is_rounded: bool = False
    """Whether it is a float sum or average, and that is the only doubt."""


ColumnSet = frozenset[PlanColumn]


@dataclass(frozen=True)
class Expr:
    """An expression: pieces of SQL text and the columns between them, with the type of its value."""

    parts: tuple[str | PlanColumn, ...]
    type: SqlType = UNKNOWN

    def __post_init__(self) -> None:
        limits.spend(len(self.parts))
        limits.require_at_most(len(self.parts), limits.MOST_PARTS, "parts in one expression")

    @cached_property
    def columns(self) -> ColumnSet:
        """The columns that it reads."""
        return frozenset(part for part in self.parts if isinstance(part, PlanColumn))

    @property
    def bare(self) -> PlanColumn | None:
        """The column that it is, if it is nothing more."""
        return self.parts[0] if len(self.parts) == 1 and isinstance(self.parts[0], PlanColumn) else None

    @property
    def sql(self) -> str:
        """Its text, with the plan's names for columns."""
        return "".join(part if isinstance(part, str) else part.name for part in self.parts)

    @property
    def label(self) -> str:
        """Its text as a message gives it, with the user's names. That is cut short, since labels are made of others."""
        text = " ".join("".join(part if isinstance(part, str) else part.label for part in self.parts).split())
        return text if len(text) <= 200 else f"{text[:197]}..."

    @property
    def doubt(self) -> str:
        """Why two runs over the same rows may give it different values, if they may."""
        return doubt_of(self.columns)

    @property
    def is_derived(self) -> bool:
        """Whether it reads a column that depends on other rows."""
        return any(column.is_derived for column in self.columns)

    @property
    def distinct(self) -> float:
        """A guess at the number of its values."""
        return max((column.distinct for column in self.columns), default=1)

    @cached_property
    def signature(self) -> str:
        """A text that is equal for two expressions that differ only in spaces and letter case."""
        return self.bare.name if self.bare else " ".join(filter(None, map(_spelt, self.parts)))

    @property
    def operand(self) -> tuple[str | PlanColumn, ...]:
        """Its parts, in parentheses where they need them beside an operator."""
        is_word = len(self.parts) == 1 and (self.bare or str(self.parts[0]).isalnum())
        return self.parts if is_word else ("(", *self.parts, ")")

    def substitute(self, values: Mapping[PlanColumn, "Expr"]) -> "Expr":
        """The same expression with these values in the place of their columns."""
        if self.bare:
            return values.get(self.bare, self)
        parts: list[str | PlanColumn] = []
        for part in self.parts:
            parts.extend(values[part].operand if isinstance(part, PlanColumn) and part in values else [part])
            if len(parts) > limits.MOST_PARTS:
                break  # Expr refuses it.
        return Expr(tuple(parts), self.type)


@dataclass(frozen=True, eq=False)
class Condition:
    """One conjunct. An equality also has its two sides."""

    test: Expr
    sides: tuple[Expr, Expr] | None = None
    is_null_safe: bool = False


def _spelt(part: str | PlanColumn) -> str:
    return _spelt_text(part) if isinstance(part, str) else part.name


@lru_cache(maxsize=4096)
def _spelt_text(text: str) -> str:
    """Macros write the same pieces of text again and again."""
    return " ".join(spelling_of(text))


def ref(column: PlanColumn) -> Expr:
    """The expression that is just this column."""
    return Expr((column,), column.type)


def formula(template: str, *values: Expr | PlanColumn, type: SqlType = UNKNOWN) -> Expr:
    """The template with a value in place of each {}."""
    first, *rest = template.split("{}")
    parts: list[str | PlanColumn] = [first]
    for value, text in zip(values, rest, strict=True):
        parts += [*([value] if isinstance(value, PlanColumn) else value.operand), text]
    return Expr(tuple(part for part in parts if part != ""), type)


def cast(value: Expr, type: SqlType, function: str = "cast") -> Expr:
    """The value as this type, with no cast if it has that already."""
    return value if value.type == type else formula(f"{function}({{}} as {type})", value, type=type)


def has_typed_null(column: PlanColumn) -> bool:
    """Whether a null can be written with the column's type, which must be simple and known."""
    return column.type != UNKNOWN and not is_nested(column.type)


def null_like(column: PlanColumn) -> Expr:
    """A null to stand for a column. Without `has_typed_null`, only the union that it goes into gives it a type."""
    nothing = Expr(("null",), VOID)
    return cast(nothing, column.type) if has_typed_null(column) else nothing


def equality(left: Expr, right: Expr, *, is_null_safe: bool = False) -> Condition:
    """The condition that two values are equal."""
    return Condition(formula("{} <=> {}" if is_null_safe else "{} = {}", left, right), (left, right), is_null_safe)


def scratch(label: str, type: SqlType, distinct: float = 1) -> PlanColumn:
    """A column that a rule needs and the user's SQL does not have."""
    return PlanColumn(f"_t{next(_scratch)}", label, type, distinct)


def ordered(columns: Iterable[PlanColumn]) -> list[PlanColumn]:
    """The columns in a fixed order, so that the same plan gives the same SQL."""
    return sorted(columns, key=lambda column: (len(column.name), column.name))


def doubt_of(columns: Iterable[PlanColumn]) -> str:
    """Why one of these columns may differ from run to run, or "" if none may."""
    return min((column.doubt for column in columns if column.doubt), default="")


def columns_of(expressions: Iterable[Expr]) -> ColumnSet:
    """The columns that these expressions read."""
    return frozenset(column for expression in expressions for column in expression.columns)


def tested(conditions: Iterable[Condition]) -> ColumnSet:
    """The columns that these conditions read."""
    return columns_of(condition.test for condition in conditions)
