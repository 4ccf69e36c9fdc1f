"""The Spark type of an expression, where that is certain."""

from collections.abc import Mapping

from sqlglot import exp

from firn.planner import datatypes, functions
from firn.planner.datatypes import INTEGERS, common, decimal, digits, is_exact
from firn.planner.expressions import Expr
from firn.planner.syntax import Ast, arguments, call_name, core, span, unwrapped

_OPERATORS: dict[type, str] = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.Mod: "%"}
_WHOLE_FIELDS = ("year", "quarter", "month", "week", "day", "dow", "doy", "dayofweek", "hour", "minute")


class Inference:
    def __init__(self, sql: str, holes: Mapping[int, Expr]) -> None:
        """`holes` has what stands for each column, aggregate, window and subquery, by the id of its node."""
        self.sql, self.holes = sql, holes

    def type_of(self, ast: Ast) -> str:
        if id(ast) in self.holes:
            return self.holes[id(ast)].type
        match ast:
            case exp.Paren() | exp.Neg() | exp.Distinct():
                inner = self.type_of(next(ast.iter_expressions()))
                return "" if isinstance(ast, exp.Neg) and inner == "string" else inner
            case exp.Null():
                return "void"
            case exp.Literal():
                return "string" if ast.is_string else _number(ast.name)
            case exp.Cast():
                return self._named(ast.to)
            case exp.Case():
                results = [branch.args["true"] for branch in ast.args["ifs"]] + [ast.args.get("default")]
                return common(self.type_of(result) for result in results if result)
            case exp.Boolean() | exp.Predicate() | exp.Connector() | exp.Not():
                return "boolean"
            case exp.DPipe():
                return self._joined([ast.left, ast.right])
            case exp.IntDiv():
                return "bigint"
            case exp.Bracket():
                return datatypes.element(self.type_of(ast.this))
            case exp.Dot():
                return datatypes.field(self.type_of(ast.this), ast.name)
            case exp.Binary() if type(ast) in _OPERATORS:
                return self._arithmetic(_OPERATORS[type(ast)], ast.left, ast.right)
        return self.result_of(ast)

    def result_of(self, call: Ast) -> str:
        name, given = call_name(call), arguments(call)
        if name in functions.WITH_A_UNIT and len(given) == 3:
            return "bigint" if "diff" in name else ""
        if name in ("extract", "date_part", "datepart"):
            return "int" if given[0].name.lower() in _WHOLE_FIELDS and self._is_moment(given[1]) else ""
        if name in ("split", "regexp_extract_all"):
            return "array<string>"
        if name == "concat":
            return self._joined(given)
        if name in ("if", "nvl2"):
            return common(map(self.type_of, given[1:]))
        if name in ("mod", "pmod"):
            return self._arithmetic("%", *given)
        if name == "array":
            return f"array<{shared}>" if (shared := common(map(self.type_of, given))) else ""
        rule = functions.RESULTS.get(name, "")
        if rule == "common":
            return common(map(self.type_of, given))
        if not given or rule not in ("", "first", "element"):
            return rule
        return self._from_first(name, rule, core(call).this if name in ("substring", "overlay") else given[0], given)

    def _from_first(self, name: str, rule: str, argument: Ast, given: list[Ast]) -> str:
        first = self.type_of(argument)
        if name in functions.SUMS:
            return datatypes.summed(first) if "sum" in name else datatypes.averaged(first)
        if name in ("round", "bround"):
            return _rounded(first, given[1].name if given[1:] and given[1].is_int else "" if given[1:] else "0")
        if name in ("floor", "ceil", "ceiling") and len(given) == 1:
            if first.startswith("decimal") and digits(first)[1]:
                return decimal(digits(first)[0] - digits(first)[1] + 1, 0)
            return "bigint" if first in (*INTEGERS, *datatypes.FLOATS) else ""
        if name in ("left", "right", "lpad", "rpad", "overlay", "substr", "substring", "reverse"):
            return first if first in ("", "binary") or "<" in first else "string"
        if name in ("abs", "negative", "positive") and first == "string":
            return "double"
        return first if rule == "first" else datatypes.element(first) if rule == "element" else ""

    def _is_moment(self, ast: Ast) -> bool:
        return self.type_of(ast) in ("date", "timestamp", "timestamp_ntz")

    def _named(self, type: exp.DataType) -> str:
        place = span(type)
        return datatypes.canonical(self.sql[place[0] : place[1]]) if place else ""

    def _joined(self, pieces: list[Ast]) -> str:
        return "string" if "string" in map(self.type_of, pieces) else ""

    def _arithmetic(self, operator: str, left: Ast, right: Ast) -> str:
        one, other = self.type_of(left), self.type_of(right)
        if one.startswith("decimal"):
            other = _beside_decimal(right, other)
        elif other.startswith("decimal"):
            one = _beside_decimal(left, one)
        return datatypes.arithmetic(operator, one, other)


def _number(text: str) -> str:
    if text.isdigit():
        # The least value of each type is written with a minus, which changes what fits.
        limits = {"int": 2**31, "bigint": 2**63}
        return next((type if int(text) < limit else "" for type, limit in limits.items() if int(text) <= limit), "")
    if "e" in text.lower():
        return "double"
    whole, _, fraction = text.partition(".")
    return decimal(max(len((whole + fraction).lstrip("0")), len(fraction), 1), len(fraction))


def _beside_decimal(ast: Ast, type: str) -> str:
    """A whole number that is written out gets only the digits that it needs."""
    ast = unwrapped(ast)
    written = ast.this if isinstance(ast, exp.Neg) else ast
    if type in INTEGERS and isinstance(written, exp.Literal):
        return decimal(len(str(int(written.name))), 0)
    return type


def _rounded(type: str, places: str) -> str:
    if not type.startswith("decimal"):
        return type if is_exact(type) or type in datatypes.FLOATS else ""
    if not places.isdigit():
        return ""
    precision, scale = digits(type)
    return decimal(precision - scale + 1 + min(scale, int(places)), min(scale, int(places)))
