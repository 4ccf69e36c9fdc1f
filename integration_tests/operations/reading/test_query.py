"""`firn query` and `firn diff`: they only read, and show each value as it is."""

import csv
import io
import json
import subprocess
import time

import pytest

VALUES = [
    ("timestamp '2030-11-03 06:30:00Z'", "2030-11-03 06:30:00.000000"),
    ("timestamp '0001-01-01 00:00:00Z'", "0001-01-01 00:00:00.000000"),
    ("array(timestamp '9999-12-31 23:59:59.999999Z', null)", ["9999-12-31 23:59:59.999999", None]),
    ("timestamp '+10000-01-01 00:00:00Z'", "+10000-01-01 00:00:00.000000"),
    ("timestamp_ntz '2030-03-10 02:30:00.5'", "2030-03-10 02:30:00.500000"),
    ("array(date '0001-01-01', date '1582-10-10', date '-0044-03-15')", ["0001-01-01", "1582-10-10", "-0044-03-15"]),
    ("array(0.1f, 3e10f, float('nan'), float('-inf'))", [0.1, 3e10, "nan", "-inf"]),
    ("array(0.1d + 0.2d, double('inf'))", [0.30000000000000004, "inf"]),
    ("struct(-1.50 as a, 1e-20bd as b, 9007199254740993 as c)", {"a": "-1.50", "b": f"0.{1:020}", "c": 2**53 + 1}),
    ("interval 1 month", "INTERVAL '1' MONTH"),
    ("interval -1 second", "INTERVAL '-01' SECOND"),
    ("make_interval(0, 1, 0, 2)", "1 months 2 days"),
    ("struct(string(x'61ff') as s, x'61ff' as b, 'ğ' as t)", {"s": "a\udcff", "b": "61ff", "t": "ğ"}),
    ("'a' collate utf8_lcase", "a"),
    ("map(array(1, 2), 'a', array(3), null)", {"[1, 2]": "a", "[3]": None}),
    ("map(struct(1 as a, 2 as a), map(true, 1.50))", {'{"a": 1, "a_2": 2}': {"true": "1.50"}}),
    ("map(date '2031-03-07', map(7, 0.1f))", {"2031-03-07": {"7": 0.1}}),
    ("array(struct(1 as a, 2 as a, 3 as a_2, null as `x.y`), null)", [{"a": 1, "a_3": 2, "a_2": 3, "x.y": None}, None]),
    ("struct(array() as a, map() as m, struct() as s)", {"a": [], "m": {}, "s": {}}),
    ("""parse_json('{"a": [1]}')""", '{"a":[1]}'),
    ("(select collect_list(struct(*)) from (select 1 as id, 'a' as v))", [{"id": 1, "v": "a"}]),
]


def as_json(lake, sql):
    return json.loads(lake.firn(["query", sql, "--format", "json"]).stdout)


@pytest.fixture(params=["America/New_York", "Asia/Tokyo"])
def far_from_utc(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", request.param)
        time.tzset()
        yield
    time.tzset()


def test_json_has_every_value_as_it_is(module_project, far_from_utc):
    [row] = as_json(module_project, f"select {', '.join(f'{sql} as a' for sql, _ in VALUES)}, 0 as a_2")
    assert list(row.values()) == [*(shown for _, shown in VALUES), 0]


def test_no_statement_writes(module_project):
    lake, table = module_project, f"{module_project.marts}.t"
    lake.sql("create namespace {marts}")
    lake.sql(f"create table {table} using iceberg as select * from values (1), (3), (2) as t (id)")
    history = f"select snapshot_id from {table}.history"
    [(first,)] = lake.rows(history)
    lake.sql(f"insert into {table} values (4)")
    before, back = lake.rows(history), f"call system.rollback_to_snapshot('{table}', {first})"
    for statement in (
        f"delete from {table}",
        f"/* select */ drop table {table}",
        f"with new as (select 9) insert into {table} select * from new",
        f"from {table} insert into {table} select id",
        f"select 1; delete from {table}",
        f"select 1); delete from {table} where (true",
        f"show tables; delete from {table}",
        f"execute immediate 'delete from {table}'",
        f"begin delete from {table}; end",
        back,
        f"explain {back}",
        f"describe query {back}",
        "set spark.wap.branch = draft",
        "",
    ):
        assert "`firn query` only reads" in lake.firn(["query", statement], code=1).output, statement
    assert lake.rows(history) == before

    ordered = f"/* ids */ with ids as (table {table}) select id, ';' as v from ids order by id desc; -- all\n"
    assert as_json(lake, ordered) == [{"id": id, "v": ";"} for id in (4, 3, 2, 1)]
    assert [row["tableName"] for row in as_json(lake, f"-- which?\nSHOW TABLES in {lake.marts};")] == ["t"]
    assert as_json(lake, f"describe {table}")[0]["data_type"] == "int"
    assert "Physical Plan" in as_json(lake, f"explain formatted select * from {table};")[0]["plan"]


def test_csv_keeps_strings_text_unless_it_is_to_be_exact(module_project):
    sql = "select '=1+1' as `@a`, ' -2+3' as b, -1.50 as c, -1 as d, 'a;=1' as e, string(x'ff') || '\x1b[31mğ' as f"
    safe = list(csv.reader(io.StringIO(module_project.firn(["query", sql, "--format", "csv"]).stdout)))
    assert safe == [["'@a", *"bcdef"], ["'=1+1", "' -2+3", "-1.50", "-1", "a;=1", "\\xff\x1b[31mğ"]]
    command = ["env", "PYTHONIOENCODING=cp1252", "firn", "query", sql, "--format", "csv", "--exact"]
    exact = subprocess.run(command, cwd=module_project.root, capture_output=True, check=True).stdout
    assert exact == b'@a,b,c,d,e,f\n=1+1, -2+3,-1.50,-1,"a;=1",\xff\x1b[31m' + "ğ\n".encode()
    assert "\\xff\\x1b[31mğ" in module_project.firn(["query", sql]).stdout


@pytest.mark.long
def test_diff_shows_awkward_values_under_any_name(project):
    values = "timestamp '0001-01-01 00:00:00Z' as _change, map(array(1), 0.1f) as _sign, '=1' as _copy"
    for net in (1, 2):
        project.model("odd", f"select 1 as id, {net} as _net, {values}", materialized="table")
        project.firn("run")
    assert project.firn("diff odd --format csv").stdout.splitlines() == [
        "_change,id,_net,_change,_sign,_copy",
        'delete,1,1,0001-01-01 00:00:00.000000,"{""[1]"": 0.1}",\'=1',
        'insert,1,2,0001-01-01 00:00:00.000000,"{""[1]"": 0.1}",\'=1',
    ]
