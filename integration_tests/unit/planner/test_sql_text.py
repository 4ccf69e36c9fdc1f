"""What Firn finds in a user's SQL, and what it leaves alone."""

import pytest

from firn.core.errors import explained
from firn.core.names import schema_name, side_prefix, state_schema
from firn.core.sql import literal, table_sql
from firn.planner.contract import Unprovable
from firn.planner.sql import spans, text

SPAN = spans.span({"kind": "latest", "table": "raw.a/b"}, "(select ')' from (select 1))")


@pytest.mark.parametrize(
    ("sql", "tables"),
    [
        ("select 1 from m.a x, m.b", ["m.a", "m.b"]),
        ("select r'\\' as x from m.a where y = 'm.b'", ["m.a"]),
        ("select `it's` from m.a join `m`.`b` using (`it's`)", ["m.a", "m.b"]),
        ("with a as (select 1 from m.a) select /*+ broadcast(b) */ * from a, b -- from m.c", ["b", "m.a"]),
        ("select (select max(x) from m.b) from range(3) lateral view explode(array(1)) t as y", ["m.b"]),
    ],
)
def test_every_table_is_found_and_nothing_else(sql, tables):
    assert sorted(each.name for each in text.read(sql).references) == tables


def test_a_replaced_table_keeps_its_name_and_the_rest_its_text():
    sql = "select m.a.id, to_timestamp(a.s), 1.50bd from m.a join m.b b using (id) join m.c version as of 3 using (id)"
    assert text.read(sql).replaced(lambda each: f"({each.parts[1].upper()})") == (
        "select a.id, to_timestamp(a.s), 1.50bd from (A) as `a` join (B) b using (id) "
        "join m.c version as of 3 using (id)"
    )


@pytest.mark.parametrize(
    ("expression", "volatile"),
    [
        ("current_date", "current_date"),
        ("NOW ( )", "now()"),
        ("unix_timestamp()", "unix_timestamp()"),
        ("unix_timestamp(at)", None),
        ("'now()' || now || `current_date`", None),
    ],
)
def test_clocks_are_told_from_text_and_names(expression, volatile):
    assert text.read(f"select {expression} from m.a").volatile == volatile


@pytest.mark.parametrize(
    "sql", ["select 'open", "select * from m.a with ('x' = 'y')", "select 1; select 2", "show tables"]
)
def test_sql_that_cannot_be_parsed_gives_a_reason(sql):
    found = text.read(sql)
    assert isinstance(found, Unprovable) and "cannot parse" in found.reason


def test_a_span_is_a_comment_and_never_text_that_looks_like_one():
    sql = f"select {literal(SPAN)} from {SPAN} x"
    assert [span.request["table"] for span in spans.spans_in(sql)] == ["raw.a/b"]
    assert spans.swapped(sql, lambda _: "t") == f"select {literal(SPAN)} from t x"
    assert spans.spans_in(f"select 1 -- {SPAN}\nfrom (select 1)") == []


def test_a_span_with_no_alias_gets_its_table_s_name():
    sql = f"create view v as select 1 from {SPAN}, {SPAN} own"
    assert text.with_aliases(sql, spans.spans_in(sql)) == f"create view v as select 1 from {SPAN} as `a/b`, {SPAN} own"


def test_a_fingerprint_follows_the_meaning_of_the_text():
    def of(sql, key=()):
        return text.fingerprint(sql, key)

    assert of(f"select a\n-- why\nfrom {SPAN} /* firn:end */") == of(f"select a from {SPAN.replace('select 1', 'x')}")
    assert len({of("select 'a b'"), of("select 'a  b'"), of("select 'a b'", ["id"])}) == 3


def test_a_list_of_partitions_is_cut_at_its_outer_commas():
    assert text.items_of("`a,b`, bucket(16, id),") == ["`a,b`", "bucket(16, id)"]


def test_names():
    assert (schema_name("default", " marts "), schema_name("pr", "marts"), schema_name("pr", None)) == (
        "marts",
        "pr_marts",
        "pr",
    )
    assert side_prefix(state_schema("pr"), "pr_marts.sale") == "pr_firn_state.pr_marts__sale__"
    assert (table_sql("a.b`c"), literal("it's ${x}\\")) == ("`a`.`b``c`", r"'it\'s \u0024{x}\\'")


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (
            "Job aborted: java.io.IOException: x\n\tat a.B.c(B.java)\nCaused by: No space left on device",
            "The disk is full.",
        ),
        ("Runtime Error\n  TSocket read 0 bytes", "The connection to Spark was lost."),
        ("org.apache.spark.sql.AnalysisException: no column `x`;\n'Project ['x]\n\tat a.B.c(B.java)", "no column `x`"),
        ("Runtime Error\n  Database Error\n    [DIVIDE_BY_ZERO] no", "[DIVIDE_BY_ZERO] no"),
        (
            "In awaitResult: \n\tat a.B.c(B.java)\nCaused by: java.io.IOException: gone\n\tat a.B.d(",
            "In awaitResult: gone",
        ),
        ("wrong\n  \n  > in macro fail (macros/a.sql)\n  > called by model b", "wrong"),
    ],
)
def test_an_error_names_its_cause_and_has_no_trace(error, said):
    assert explained(error).startswith(said)
    assert "\n" not in explained(error)
