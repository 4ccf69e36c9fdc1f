"""What a change of a table's columns did to the rows that it already had, of which no event tells.

`plan_of` decides from the shapes that were seen. Where they settle it, old rows are mended: a column that was added as
`not null default 'basic'` gives them that value, and one that was dropped and added again has lost its values. Where
they do not, there is a doubt for as long as such a row stands.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise
from typing import TYPE_CHECKING, NamedTuple

from firn.core.sql import identifier, literal
from firn.core.types import Column
from firn.feeds.feed import Feed
from firn.feeds.log.columns import defaults
from firn.feeds.log.columns.defaults import Certainty
from firn.feeds.log.facts import SourceFacts
from firn.feeds.log.history import ChangeHistory
from firn.feeds.log.order import PLACE, era_at, era_sql, mark_sql
from firn.feeds.records.shapes import ShapeSighting, ShapeSpan, TableShape
from firn.feeds.records.spec import ReadSpec
from firn.lake.feed_doubts import Doubt, DoubtKind

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

KINDS = (DoubtKind.RENAMED_COLUMN, DoubtKind.ADDED_DEFAULT)
RULE = "columns"
_IS_REPAIRED = "(startswith(_source_file, 'repair-') and contains(_order, '!~'))"
"""Such a change sorts just after an old one, but was read from the source since."""


class Alteration(NamedTuple):
    """One step from a shape to the next. Fields go by the names of their columns."""

    before: TableShape
    after: TableShape
    old: list[str]
    new: list[str]
    is_old: str | None
    """The condition for a change from before it, where the log can tell."""
    until: str
    """No such change has a higher `_order`, less its generation."""
    file: str
    is_first_assumed: bool

    @property
    def added(self) -> list[str]:
        """The columns that are new after it."""
        return [name for name in self.new if name not in self.old]

    @property
    def gone(self) -> list[str]:
        """The columns that it took away."""
        return [name for name in self.old if name not in self.new]


class ColumnFill(NamedTuple):
    """A value that an alteration gave a column in the rows that meet `is_old`."""

    column: Column
    value: str | None
    """SQL, or None for null."""
    is_old: str


class ColumnQuestion(NamedTuple):
    """A doubt about an alteration, which is open only while some rows stand."""

    doubt: Doubt
    stands: str
    """Whether it does, as an aggregate over the changes. `_firn_is_row` marks those that are the table's rows."""


@dataclass
class ColumnMends:
    """All that a table's alterations mean for its old rows: values to give them, and doubts to test."""

    fills: list[ColumnFill] = field(default_factory=list)
    twins: list[list[str]] = field(default_factory=list)
    """The names that a renamed column has had. Models may know it by any, so each holds its values."""
    dropped: list[Column] = field(default_factory=list)
    questions: list[ColumnQuestion] = field(default_factory=list)
    until: str = ""
    old_shapes: set[TableShape] = field(default_factory=set)

    def concerns(self, low: str | None, spans: list[ShapeSpan]) -> bool:
        """Whether a batch with this lowest order and these shapes may have a change from before an alteration."""
        has_old_shape = not spans or any(span.shape in self.old_shapes for span in spans)
        return low is not None and low[4:] <= self.until and has_old_shape

    @property
    def digest(self) -> str:
        """Tells one plan from another, and is "" for an empty one. A new digest costs one check of the whole log."""
        fills = [(column.name, str(column.type), value, is_old) for column, value, is_old in self.fills]
        told = (fills, self.twins, [(each.doubt.name, each.stands) for each in self.questions])
        return hashlib.sha256(json.dumps(told).encode()).hexdigest()[:12] if any(told) else ""


def plan_for(feed: Feed, columns: tuple[Column, ...], facts: SourceFacts) -> ColumnMends:
    """As `plan_of`, for a log with these columns while no batch is being read."""
    return plan_of(ReadSpec(feed, columns, apart=facts.apart), facts)


def plan_of(spec: ReadSpec, facts: SourceFacts) -> ColumnMends:
    """Decide what each alteration among the shapes that were seen did to the old rows."""
    plan = ColumnMends()
    for table in sorted({span.shape.table for span in facts.shapes}):
        steps = list(_alterations(spec, facts, table))
        for at, step in enumerate(steps):
            earlier = {name for each in steps[:at] for name in each.old}
            added_later = {name for each in steps[at + 1 :] for name in each.added}
            size = len(plan.fills) + len(plan.questions)
            renames = _proven_renames(spec, step, earlier, added_later)
            for old, new in renames.items():
                _add_twin(plan, old, new)
            gone = [name for name in step.gone if name not in renames and name not in steps[-1].new]
            added = [name for name in step.added if name not in renames.values()]
            _ask_about_renames(plan, spec, step, gone, added)
            for name in added:
                if name in steps[-1].new and name not in added_later:
                    _add_column(plan, spec, step, name, is_again=name in earlier)
            if len(plan.fills) + len(plan.questions) > size:
                plan.until = max(plan.until, step.until)
                plan.old_shapes |= {each.before for each in steps[: at + 1]}
        if steps and steps[-1].after.is_whole and not facts.is_by_table(spec.feed):
            gone_for_good = {name for step in steps for name in step.gone}.difference(steps[-1].new, *plan.twins)
            plan.dropped = [column for column in spec.columns if column.name in gone_for_good]
    return plan


def with_gaps_filled(rows: DataFrame, plan: ColumnMends) -> DataFrame:
    """New changes, with the values that they lack for no other reason than their shape."""
    from pyspark.sql.functions import expr

    is_change = "_kind = 'change'"
    for column, value, is_old in plan.fills:
        if value is not None:
            filled = f"if({is_change} and {is_old}, coalesce({column.sql}, {value}), {column.sql})"
            rows = rows.withColumn(column.name, expr(filled))
    for names in plan.twins:
        listed = _array(names)
        unchanged = f"if(arrays_overlap(_unchanged, {listed}), array_union(_unchanged, {listed}), _unchanged)"
        rows = rows.withColumns(dict.fromkeys(names, expr(_any_of(names))) | {"_unchanged": expr(unchanged)})
    return rows


def as_they_are_now(history: ChangeHistory, plan: ColumnMends) -> ChangeHistory:
    """The history, with each row's values as the alterations have left them.

    It is for a table with no key, whose deletes name an old row by the values that it has since the alterations.
    """
    from pyspark.sql.functions import expr

    def altered(rows: DataFrame) -> DataFrame:
        for column, value, is_old in (*plan.fills, *(ColumnFill(column, None, "true") for column in plan.dropped)):
            rows = rows.withColumn(column.name, expr(f"if({is_old}, {value or 'null'}, {column.sql})"))
        return with_gaps_filled(rows, ColumnMends(twins=plan.twins))

    return replace(history, landed=altered(history.landed), new=altered(history.new))


def corrections(history: ChangeHistory, plan: ColumnMends, is_whole: bool) -> DataFrame:
    """A change for each row that differs from what the plan says: among all, or those that the new changes touch."""
    changes = _judged(history, is_whole)
    values, wrong, given = dict[str, str](), [], []
    for column, value, is_old in plan.fills:
        differs = f"{column.sql} is not null" if value is None else f"not {column.sql} <=> {value}"
        wrong.append(f"{is_old} and ({differs} or array_contains(_unchanged, {literal(column.name)}))")
        values[column.name] = f"if({is_old}, {value or 'null'}, {values.get(column.name, column.sql)})"
        given.append(f"if({is_old}, {literal(column.name)}, '')")
    for number, names in enumerate(plan.twins if is_whole else ()):
        known = f"if(arrays_overlap(_unchanged, {_array(names)}), null, named_struct('value', {_any_of(names)}))"
        twin = f"_firn_twin_{number}"
        in_order = f"over ({history.by_key} order by _order)"
        changes = changes.selectExpr("*", f"last({known}, true) {in_order}.value as {twin}")
        wrong += (f"{twin} is not null and {identifier(name)} is null" for name in names)
        values |= dict.fromkeys(names, twin)
        given += map(literal, names)
    values["_unchanged"] = f"nullif(array_except(_unchanged, array({', '.join(given) or repr('')})), array())"
    values["_op"] = "'U'" if history.feed.key else "_op"
    is_wrong = " or ".join(f"({each})" for each in wrong) or "false"
    return history.derived(changes.where(f"_firn_is_row and ({is_wrong})"), RULE, values)


def doubts_of(history: ChangeHistory, plan: ColumnMends) -> list[Doubt]:
    """The plan's doubts that some standing row gives cause for."""
    if not plan.questions:
        return []
    [answers] = _judged(history, is_whole=True).selectExpr(*(each.stands for each in plan.questions)).collect()
    return [question.doubt for question, stands in zip(plan.questions, answers, strict=True) if stands]


def _judged(history: ChangeHistory, is_whole: bool) -> DataFrame:
    changes = history.standing if is_whole else history.of_new_keys
    is_last = f"row_number() over ({history.by_key} order by _order desc) = 1"
    return changes.selectExpr("*", f"{is_last} and _op != 'D' as _firn_is_row")


def _alterations(spec: ReadSpec, facts: SourceFacts, table: str) -> Iterator[Alteration]:
    def rank(sighting: ShapeSighting) -> str:
        return era_at(facts, sighting.at) + sighting.position if sighting.position else ""

    def names(shape: TableShape) -> list[str]:
        return list(dict.fromkeys(spec.name_for(name) for name in shape.fields if not spec.ignores(name)))

    seen = sorted(
        (rank(each), each.at if each.position else 0, each.place, each, shape)
        for shape, sightings in facts.shapes
        for each in sightings
        if shape.table == table
    )
    runs = [(shape, [each[3] for each in run]) for shape, run in groupby(seen, key=lambda each: each[4])]
    for (before, earlier), (after, later) in pairwise(runs):
        last, is_old, until = earlier[-1], None, "~"
        if not last.place:
            until = facts.unshaped_until[4:] + "~"
            is_old = f"substring(_order, 5) <= {literal(until)}"
        elif not last.position:
            is_old = f"concat(if(substring(_order, 5, 1) = '0', '0', '1'), {PLACE}) <= {literal(last.place + '~')}"
            if not spec.feed.order_by:
                is_old, until = f"_position is null and {is_old}", f"{last.place[0]}!{last.place[1:]}~"
        elif rank(last) < rank(later[0]) and not spec.feed.order_by:
            is_old = f"_position > '' and concat({era_sql(facts)}, _position) <= {literal(rank(last))}"
            until = f"{rank(last)}~"
        if is_old and table and spec.options.table:
            is_old += f" and coalesce({mark_sql('table')} = {literal(table)}, true)"
        is_old = is_old and f"coalesce({is_old} and not {_IS_REPAIRED}, false)"
        yield Alteration(before, after, names(before), names(after), is_old, until, later[0].file, not last.place)


def _proven_renames(spec: ReadSpec, step: Alteration, earlier: set[str], added_later: set[str]) -> dict[str, str]:
    """PostgreSQL adds a column at the end. So a new name in an old one's place, before a column that stays, is its."""
    kept = [name for name in step.old if name in step.new]
    if not (step.after.is_postgres and kept) or any(step.old.index(name) != step.new.index(name) for name in kept):
        return {}
    columns, end = {column.name: column for column in spec.columns}, step.old.index(kept[-1])
    fixed = {*spec.feed.key, *spec.feed.order_by, *spec.feed.masks, *added_later}
    return {
        old: new
        for old, new in zip(step.old[:end], step.new[:end], strict=True)
        if old != new and new not in earlier and fixed.isdisjoint((old, new))
        if old in columns and new in columns and columns[old].type == columns[new].type
    }


def _add_twin(plan: ColumnMends, old: str, new: str) -> None:
    names = next((each for each in plan.twins if old in each), None)
    if names is None:
        plan.twins.append([old, new])
    elif new not in names:
        names.append(new)


def _ask_about_renames(plan: ColumnMends, spec: ReadSpec, step: Alteration, gone: list[str], added: list[str]) -> None:
    present, feed = {column.name for column in spec.columns}, spec.feed.name
    if added and (gone := [name for name in gone if name in present]):
        has_value = " or ".join(f"{identifier(name)} is not null" for name in gone)
        cause = f"The column {_listed(gone)} vanished as {_listed(added)} appeared, which may be a rename."
        fix = (
            f"If it is, give the column its new name in `columns`, add `renamed: {{{gone[0]}: {added[0]}}}` and run "
            f"`firn ingest {feed}`."
        )
        doubt = Doubt(DoubtKind.RENAMED_COLUMN, cause, fix, gone[0], step.file)
        plan.questions.append(ColumnQuestion(doubt, _any_row(f"{step.is_old or 'true'} and ({has_value})")))
    was, now = ([name for name in one if name in other] for one, other in ((step.old, step.new), (step.new, step.old)))
    if step.before.is_postgres and step.after.is_postgres and was != now:
        moved = next(old for old, new in zip(was, now, strict=True) if old != new)
        cause = f"The column {moved} has changed its place, so it was dropped and added again, or swapped names."
        doubt = Doubt(DoubtKind.RENAMED_COLUMN, cause, _read_again(feed), moved, step.file)
        plan.questions.append(ColumnQuestion(doubt, _any_row(step.is_old or "true")))


def _add_column(plan: ColumnMends, spec: ReadSpec, step: Alteration, name: str, is_again: bool) -> None:
    column = next((each for each in spec.columns if each.name == name), None)
    if column is None or not spec.feed.traits.before_images:
        return

    def ask(cause: str, stands: str) -> None:
        doubt = Doubt(DoubtKind.ADDED_DEFAULT, cause, _read_again(spec.feed.name), name, step.file)
        plan.questions.append(ColumnQuestion(doubt, stands))

    value, certainty = defaults.given_to_old_rows(spec, step.after, column)
    unknown = f"The column {name} was added with a default, and no event tells what that gave the earlier rows."
    is_old = step.is_old if step.before.is_whole else None
    if certainty is Certainty.UNKNOWN or (certainty is Certainty.UNLESS_COMPUTED and not is_old):
        ask(unknown, _any_row(step.is_old or f"{column.sql} is null"))
        return
    # Where the first shape only stands for what had landed, the column may be an earlier one.
    if value or (is_old and (is_again or step.is_first_assumed)):
        plan.fills.append(ColumnFill(column, value, is_old or f"{column.sql} is null"))
    if certainty is Certainty.UNLESS_COMPUTED:
        ask(unknown, f"{_any_row(str(is_old))} and not bool_or(not {is_old} and {column.sql} <=> {value})")
    if is_again and not is_old:
        cause = f"The column {name} vanished and came back, so earlier rows may have lost their values."
        ask(cause, _any_row(f"{step.is_old or 'true'} and {column.sql} is not null"))


def _read_again(feed: str) -> str:
    return f"Have the source send the whole table again, or run `firn verify {feed} --repair`."


def _any_row(condition: str) -> str:
    return f"bool_or(_firn_is_row and {condition})"


def _any_of(names: list[str]) -> str:
    return f"coalesce({', '.join(map(identifier, reversed(names)))})"


def _array(names: list[str]) -> str:
    return f"array({', '.join(map(literal, names))})"


def _listed(names: list[str]) -> str:
    return ", ".join(names)[:200]
