"""A string that Spark may read as today's date is a clock, unless it provably stays a string."""

import pytest

from firn.planner.contract import Relation
from firn.planner.planner import why_unreadable
from firn.planner.sql import clocks, functions, text

TABLES = {"s.t": Relation((("day", "date"), ("seen", "timestamp"), ("label", "string")))}


@pytest.mark.parametrize(
    "expression",
    [
        *("date_format('now', 'yyyy')", "year('Today')", "datediff(' tomorrow ', day)", "to_date(r'yesterday')"),
        *("date 'today'", "cast('today UTC' as timestamp)", "'now'::timestamp", "to_timestamp(upper('now'))"),
        *("day = 'today'", "day in ('2031-01-01', 'today')", "seen between 'yesterday' and seen", "day > ('today')"),
        *("coalesce(day, 'today')", "if(label = 'a', day, 'today')", "case when true then 'now' else seen end"),
        *("case day when 'today' then 1 end", "cast(if(label = 'a', 'now', 'today') as date)", "array(day, 'today')"),
        *("cast('09:30' as timestamp)", "timestamp '9:30:00.5'", "seen > 'T09'", "unix_timestamp('09:30:00+02:00')"),
        *("(select cast(at as timestamp) from (select '09:30' as at))", "greatest(seen, '09:30')"),
    ],
)
def test_a_string_that_becomes_a_date_is_a_clock(expression):
    sql = f"select {expression} as v from s.t"
    assert text.read(sql).has_clock_string
    assert "gives another value at each build" in why_unreadable(sql, TABLES)


@pytest.mark.parametrize(
    "expression",
    [
        *("'today'", "label = 'today'", "label in ('now', 'later')", "lower(label) like 'today'", "length('now')"),
        *("case when day > seen then 'today' else 'now' end", "case label when 'now' then 1 end", "'09:30'"),
        *("coalesce(label, 'now') = 'a'", "date_format(seen, 'HH:mm') >= '09:30'", "interval '1:30' hour to minute"),
        *("cast(concat(day, ' 09:30:00') as timestamp)", "timestamp(day || ' ' || '09:30')", "(select 'today')"),
    ],
)
def test_a_string_that_stays_one_is_no_clock(expression):
    assert why_unreadable(f"select {expression} as v from s.t", TABLES) is None


def test_no_clock_is_among_the_functions_that_repeat():
    assert not clocks.CALLS & functions.RESULTS.keys()


def test_a_quoted_function_is_still_a_clock():
    assert text.read("select `NOW`() from s.t").volatile == "now()"


def test_a_comment_that_spark_continues_is_not_read_as_sql():
    assert "backslash" in text.read("select 1 from s.t -- in C:\\\nwhere false").reason
    assert text.read("select '--\\\n' from s.t").references
