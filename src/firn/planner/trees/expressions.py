"""Scalar expressions: the user's own text, with a hole for each column that it reads."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import count

from firn.core.types import VOID, SqlType
from firn.planner import limits
from firn.planner.datatypes import UNKNOWN, is_nested
from firn.planner.sql.tokens import spelling_of

_scratch = count()


@dataclass(eq=False)
class PlanColumn:
    """Its name is unique in a plan, so generated SQL needs no aliases. It keeps that name through every operator."""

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
    parts: tuple[str | PlanColumn, ...]
    type: SqlType = UNKNOWN

    def __post_init__(self) -> None:
        limits.spend(len(self.parts))
        limits.require_at_most(len(self.parts), limits.MOST_PARTS, "parts in one expression")

    @cached_property
    def columns(self) -> ColumnSet:
        return frozenset(part for part in self.parts if isinstance(part, PlanColumn))

    @property
    def bare(self) -> PlanColumn | None:
        return self.parts[0] if len(self.parts) == 1 and isinstance(self.parts[0], PlanColumn) else None

    @property
    def sql(self) -> str:
        return "".join(part if isinstance(part, str) else part.name for part in self.parts)

    @property
    def label(self) -> str:
        """As a message names it. A column's label is made of others, so it is cut short."""
        text = " ".join("".join(part if isinstance(part, str) else part.label for part in self.parts).split())
        return text if len(text) <= 200 else f"{text[:197]}..."

    @property
    def doubt(self) -> str:
        return doubt_of(self.columns)

    @property
    def is_derived(self) -> bool:
        return any(column.is_derived for column in self.columns)

    @property
    def distinct(self) -> float:
        return max((column.distinct for column in self.columns), default=1)

    @cached_property
    def signature(self) -> str:
        """Equal for two spellings that differ only in spaces and letter case."""
        return self.bare.name if self.bare else " ".join(spelling_of(self.sql))

    @property
    def operand(self) -> tuple[str | PlanColumn, ...]:
        """The parts, safe beside any operator."""
        is_word = len(self.parts) == 1 and (self.bare or str(self.parts[0]).isalnum())
        return self.parts if is_word else ("(", *self.parts, ")")

    def substitute(self, values: Mapping[PlanColumn, "Expr"]) -> "Expr":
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


def ref(column: PlanColumn) -> Expr:
    return Expr((column,), column.type)


def formula(template: str, *values: Expr | PlanColumn, type: SqlType = UNKNOWN) -> Expr:
    """The template with a value in place of each {}."""
    first, *rest = template.split("{}")
    parts: list[str | PlanColumn] = [first]
    for value, text in zip(values, rest, strict=True):
        parts += [*([value] if isinstance(value, PlanColumn) else value.operand), text]
    return Expr(tuple(part for part in parts if part != ""), type)


def cast(value: Expr, type: SqlType, function: str = "cast") -> Expr:
    return value if value.type == type else formula(f"{function}({{}} as {type})", value, type=type)


def null_like(column: PlanColumn) -> Expr:
    nothing = Expr(("null",), VOID)
    return cast(nothing, column.type) if column.type != UNKNOWN and not is_nested(column.type) else nothing


def equality(left: Expr, right: Expr, *, is_null_safe: bool = False) -> Condition:
    return Condition(formula("{} <=> {}" if is_null_safe else "{} = {}", left, right), (left, right), is_null_safe)


def scratch(label: str, type: SqlType, distinct: float = 1) -> PlanColumn:
    """A column that a rule needs and the user's SQL does not have."""
    return PlanColumn(f"_t{next(_scratch)}", label, type, distinct)


def ordered(columns: Iterable[PlanColumn]) -> list[PlanColumn]:
    return sorted(columns, key=lambda column: (len(column.name), column.name))


def doubt_of(columns: Iterable[PlanColumn]) -> str:
    return min((column.doubt for column in columns if column.doubt), default="")


def columns_of(expressions: Iterable[Expr]) -> ColumnSet:
    return frozenset(column for expression in expressions for column in expression.columns)


def tested(conditions: Iterable[Condition]) -> ColumnSet:
    return columns_of(condition.test for condition in conditions)
