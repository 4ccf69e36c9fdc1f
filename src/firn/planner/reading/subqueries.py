"""Reads `exists`, `in` and scalar subqueries into joins and lookups."""

from sqlglot import exp

from firn.core.types import BOOLEAN
from firn.planner.limits import Refused
from firn.planner.reading.scalars import ExpressionReader
from firn.planner.reading.scopes import Scope, ScopeField
from firn.planner.sql.syntax import Ast, excerpt, unknown, unwrapped
from firn.planner.trees.expressions import ColumnSet, Condition, Expr, PlanColumn, equality, formula, ref
from firn.planner.trees.operators import Aggregate, Filter, Join, Lookup, Operator, Projection, Unary


def _is_test(ast: Ast) -> bool:
    if isinstance(ast, exp.Exists):
        return isinstance(ast.this, exp.Query)
    return isinstance(ast, exp.In) and bool(ast.args.get("query"))


def _test_of(ast: Ast) -> tuple[Ast, bool] | None:
    """The `exists` or `in` that the node is, and whether it is negated."""
    inner = unwrapped(ast.this) if isinstance(ast, exp.Not) else ast
    return (inner, inner is not ast) if _is_test(inner) else None


class _Subquery:
    """A subquery cut at its correlation: `steps` run over the rows of `rows` that meet `on`."""

    def __init__(self, block: ExpressionReader, ast: Ast) -> None:
        self.sought: list[Expr] = []
        if isinstance(ast, exp.In):
            if isinstance(ast.parent, exp.Predicate):
                raise unknown(block.sql, ast.parent)
            self.sought = [*map(block.read, ast.this.expressions if isinstance(ast.this, exp.Tuple) else [ast.this])]
        query = ast.args["query"] if isinstance(ast, exp.In) else ast.this if isinstance(ast, exp.Exists) else ast
        visible = tuple(
            ScopeField(one.name, block.computed.get(one.column.name, one.column), one.qualifier, one.is_hidden)
            for one in block.fields
        )
        table = block.reading.query(query, Scope(block.reading, block.scope.ctes, visible))
        self.whole, self.results = table.node, tuple(one.column for one in table.fields)
        outer = frozenset(one.column for one in visible)
        steps: list[Unary] = []
        self.rows = table.node
        while isinstance(self.rows, Unary) and _reads(self.rows, outer):
            steps.insert(0, self.rows)
            self.rows = self.rows.child
        if _reads(self.rows, outer) or any(step.reads & outer - block.node.columns for step in steps):
            raise Refused(
                f"{excerpt(block.sql, ast)} reads the outer query below a join or a union of its own. "
                "Move that condition to the subquery's outermost `where`."
            )
        lowest = steps[0] if steps else None
        self.on, self.steps = (lowest.on, tuple(steps[1:])) if isinstance(lowest, Filter) else ((), tuple(steps))

    def compared(self) -> list[tuple[Expr, Expr]] | None:
        """The two sides of an `in`, if the steps keep every row and only compute values."""
        values = [ref(column) for column in self.results]
        for step in reversed(self.steps):
            if isinstance(step, Projection):
                values = [value.substitute(step.values) for value in values]
            elif not isinstance(step, Aggregate) or step.calls or not step.keys:
                return None
        return list(zip(self.sought, values, strict=True)) if self.sought else []


def _reads(node: Operator, columns: ColumnSet) -> bool:
    return any(part.reads & columns for part in node.walk())


def _not_false(compared: list[tuple[Expr, Expr]]) -> tuple[Condition, ...]:
    # Spark knows this spelling as a null-aware anti join, and hashes it.
    return tuple(Condition(formula("{} = {} or ({} = {}) is null", *sides, *sides)) for sides in compared)


def join_for(block: ExpressionReader, conjunct: Ast) -> Operator | None:
    """A conjunct of `where` as a semi or anti join, if it is one."""
    found = _test_of(conjunct)
    if found is None:
        return None
    test, is_negated = found
    subquery = _Subquery(block, test)
    compared = subquery.compared()
    if compared is None:
        return None
    matches = _not_false(compared) if is_negated else tuple(equality(*sides) for sides in compared)
    return Join(block.node, subquery.rows, subquery.on + matches, "anti" if is_negated else "semi")


def look_up(block: ExpressionReader, ast: Ast) -> PlanColumn | None:
    """Adds the value of a subquery to the block's table, if the node is one."""
    test, is_negated = _test_of(ast) or (ast, False)
    if not _is_test(test) and not isinstance(ast, exp.Subquery):
        return None
    subquery = _Subquery(block, test)
    negation = "not " if is_negated else ""
    if isinstance(test, exp.In):
        prefix = formula(f"({', '.join('{}' for _ in subquery.sought)}) {negation}in ", *subquery.sought)
    else:
        prefix = Expr((f"{negation}exists " if isinstance(test, exp.Exists) else "",))
    doubts = (subquery.whole.doubt, prefix.doubt, *(column.doubt for column in subquery.results))
    type = BOOLEAN if _is_test(test) else subquery.results[0].type
    value = block.reading.column(excerpt(block.sql, ast).strip("`"), type, 2, True, max(doubts))
    hints = _not_false(subquery.compared() or [])
    block.node = Lookup(block.node, subquery.rows, subquery.on, subquery.steps, subquery.results, prefix, value, hints)
    return value
