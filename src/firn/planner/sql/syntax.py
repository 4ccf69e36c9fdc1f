"""sqlglot's Spark parser, made to note where each expression stands in the text.

SQL is never generated from its trees: it would rewrite functions and literals.
"""

# ruff: noqa: RUF012

from collections.abc import Callable, Iterator
from typing import Any

from sqlglot import exp
from sqlglot.dialects.spark import Spark
from sqlglot.errors import ParseError, TokenError
from sqlglot.parsers.spark import SparkParser
from sqlglot.tokenizer_core import TokenType

from firn.planner.limits import Refused

Ast = exp.Expr
Place = tuple[int, int]
_LEVELS = (
    *("assignment", "disjunction", "conjunction", "equality", "comparison", "range", "bitwise", "term", "factor"),
    *("unary", "type", "column", "primary", "function", "named_window", "types", "lambda"),
)
_OWN_GRAMMAR = ("CAST", "TRY_CAST", "EXTRACT", "OVERLAY", "POSITION", "SUBSTRING", "TRIM")
_CALL_SUFFIXES = (exp.Filter, exp.IgnoreNulls, exp.RespectNulls, exp.WithinGroup)


class _PlacingParser(SparkParser):
    FUNCTIONS = {}
    EXTRACT_FUNCTIONS = {}
    FUNCTION_PARSERS = {name: SparkParser.FUNCTION_PARSERS[name] for name in _OWN_GRAMMAR}
    NO_PAREN_FUNCTION_PARSERS = {"CASE": SparkParser.NO_PAREN_FUNCTION_PARSERS["CASE"]}
    # sqlglot drops a unary plus, which casts a string. Any other unary node keeps it in the text.
    UNARY_PARSERS = {**SparkParser.UNARY_PARSERS, TokenType.PLUS: SparkParser.UNARY_PARSERS[TokenType.TILDE]}
    ADD_JOIN_ON_TRUE = False

    def _parse_function_call(self, *args: Any, **options: Any) -> Ast | None:
        first = self._curr
        call = super()._parse_function_call(*args, **options)
        if call is not None and first.token_type != TokenType.CASE:
            core(call.this if isinstance(call, exp.Window) else call).meta["call"] = first.text.lower()
        return call

    def _replace_lambda(self, node: Ast | None, expressions: list[Ast]) -> Ast | None:
        """sqlglot would pick out a lambda's parameters by their exact spelling. They stay columns, for `scalars`."""
        return node


def _noting_span(parse: Callable[..., Ast | None]) -> Callable[..., Ast | None]:
    def noted(parser: _PlacingParser, *args: Any, **options: Any) -> Ast | None:
        first = parser._curr
        found = parse(parser, *args, **options)
        if found is not None and first:
            found.meta["span"] = (first.start, parser._prev.end + 1)
        return found

    return noted


for _level in _LEVELS:
    setattr(_PlacingParser, f"_parse_{_level}", _noting_span(getattr(SparkParser, f"_parse_{_level}")))


def parse(sql: str) -> Ast:
    """Parse one statement. Raises Refused, with the place, if it cannot."""
    dialect = Spark()
    try:
        statements = [found for found in _PlacingParser(dialect=dialect).parse(dialect.tokenize(sql), sql) if found]
    except (ParseError, TokenError) as error:
        near = "".join(f" near `{fault['highlight']}`" for fault in getattr(error, "errors", [])[:1])
        raise Refused(f"Firn cannot read the SQL{near}. Write that part another way to follow changes.") from error
    statements = [statement for statement in statements if not isinstance(statement, exp.Semicolon)]
    if len(statements) != 1:
        raise Refused("the SQL is not one SELECT.")
    return statements[0]


def span(ast: Ast) -> Place | None:
    """Where the node's text starts and ends, if it is an expression of its own."""
    if isinstance(ast, exp.Column) and (first := span(ast.parts[0])) and (last := span(ast.parts[-1])):
        # If the parser took more than the name for it, replacing it would lose that part.
        return (first[0], last[1]) if ast.meta.get("span", (first[0], last[1])) == (first[0], last[1]) else None
    if "span" in ast.meta:
        start, end = ast.meta["span"]
        return start, end
    if isinstance(ast, exp.Identifier) and "start" in ast.meta:
        return ast.meta["start"], ast.meta["end"] + 1
    # The inner links of a chain such as a + b + c.
    if isinstance(ast, exp.Binary) and (left := span(ast.left)) and (right := span(ast.right)):
        return left[0], right[1]
    return None


def core(ast: Ast) -> Ast:
    """A call without its `filter`, `ignore nulls` or `within group`."""
    while isinstance(ast, _CALL_SUFFIXES):
        ast = ast.this
    return ast


def call_name(ast: Ast) -> str:
    """The name of the function that a node calls, in lower case. "" if it is no call."""
    name = str(core(ast).meta.get("call", ""))
    # `like any (...)` only looks like an aggregate.
    return "like" if name in ("all", "any", "some") and isinstance(ast.parent, exp.Like | exp.ILike) else name


def arguments(ast: Ast) -> list[Ast]:
    """The arguments of a call."""
    call = core(ast)
    return list(call.expressions if isinstance(call, exp.Anonymous) else call.iter_expressions())


def operands(ast: Ast) -> Iterator[Ast]:
    """The node's children; for a call, those of its suffixes too, but not the call itself."""
    for child in ast.iter_expressions():
        if child is ast.args.get("this") and isinstance(ast, (*_CALL_SUFFIXES, exp.Window)):
            yield from operands(child)
        else:
            yield child


def unwrapped(ast: Ast) -> Ast:
    """A node without the parentheses round it."""
    while isinstance(ast, exp.Paren):
        ast = ast.this
    return ast


def split(ast: Ast, connective: type[exp.Connector]) -> list[Ast]:
    """The operands of a chain of `and`, or of `or`."""
    found, waiting = [], [ast]
    while waiting:
        ast = unwrapped(waiting.pop())
        if isinstance(ast, connective):
            waiting += [ast.right, ast.left]
        else:
            found.append(ast)
    return found


def excerpt(sql: str, ast: Ast) -> str:
    """The node as a message quotes it."""
    place = span(ast)
    text = " ".join((sql[place[0] : place[1]] if place else ast.sql(dialect="spark")).split())
    return f"`{text if len(text) <= 90 else text[:87] + '...'}`"


def unknown(sql: str, ast: Ast) -> Refused:
    """The refusal of a part of the SQL that has no rule."""
    return Refused(f"Firn has no rule for {excerpt(sql, ast)}. Write it another way, or move it to a model of its own.")


def require_only(sql: str, ast: Ast, *known: str) -> None:
    """Refuses a node with a clause that the caller would overlook."""
    for name, value in ast.args.items():
        if value and name not in known:
            clause = value[0] if isinstance(value, list) else value
            raise unknown(sql, clause if isinstance(clause, Ast) else ast)
