"""A column has one epoch unit, and comes from one field of the source."""

from datetime import datetime, timedelta

import pytest
from unit.feeds.reading import lines, parquet, read

from firn.core.errors import Failure

EPOCH = datetime(1970, 1, 1)
STAMPS = "id int, v timestamp"


def count(moment, unit):
    return (moment - EPOCH) // timedelta(**{unit: 1})


def events(*rows, **source):
    return lines(*({"op": "c", "after": row, "source": {"lsn": 1, **source}} for row in rows))


@pytest.mark.parametrize("unit", ["milliseconds", "microseconds"])
@pytest.mark.parametrize(
    "other", [datetime(1970, 1, 9), datetime(1970, 2, 1), datetime(1969, 12, 1), datetime(9000, 1, 1)]
)
def test_one_telling_value_settles_the_column(unit, other):
    moments = [other, datetime(1985, 6, 1)]
    found = read("debezium", events(*({"id": 1, "v": count(each, unit)} for each in moments)), STAMPS)
    assert found.rows == [(1, each) for each in moments]


@pytest.mark.parametrize("moment", [datetime(1970, 2, 1), datetime(1975, 1, 1), datetime(9999, 12, 31)])
def test_values_that_do_not_settle_it_ask(moment):
    found = read("debezium", events({"id": 1, "v": count(moment, "microseconds")}), STAMPS)
    assert (found.rows, "epoch_unit" in found.rejects[0][2]) == ([], True)


def test_plain_json_in_two_units_asks():
    found = read("json", lines({"id": 1, "v": 1862006400}, {"id": 2, "v": 1862006400000}), STAMPS)
    assert (found.rows, ["epoch_unit" in reason for _, _, reason in found.rejects]) == ([], [True, True])


def test_nested_fields_each_have_their_unit():
    found = read(
        "json",
        lines({"id": 1, "v": {"a": 1862006400, "b": 1862006400000}}),
        "id int, v struct<a:timestamp,b:timestamp>",
    )
    assert [each.date().isoformat() for each in found.rows[0][1].values()] == ["2029-01-02"] * 2


def in_nanoseconds(moment, connector):
    wrapped = (count(moment, "microseconds") * 1000 + 2**63) % 2**64 - 2**63
    schema = {"fields": [{"field": "after", "fields": [{"field": "v", "name": "io.debezium.time.NanoTimestamp"}]}]}
    payload = {"op": "c", "after": {"id": 1, "v": wrapped}, "source": {"connector": connector}}
    return read("debezium", lines({"schema": schema, "payload": payload}), STAMPS)


@pytest.mark.parametrize("year", [1, 1500, 1816, 2029, 2300, 5000, 9999])
def test_sql_servers_wrapped_time_is_restored(year):
    moment = datetime(year, 12, 31, 23, 59, 59, 999999)
    assert in_nanoseconds(moment, "sqlserver").rows == [(1, moment)]


@pytest.mark.parametrize("moment", [datetime(1, 1, 1), datetime(9999, 12, 31), datetime(9999, 12, 31, 23, 59, 59)])
def test_other_wrapped_bounds_are_rejected(moment):
    assert "has wrapped" in in_nanoseconds(moment, "oracle").rejects[0][2]


@pytest.mark.parametrize(
    ("other", "column"), [("userid", "userid"), ("User_ID", "user_id_2"), ("user id", "user_id_2")]
)
@pytest.mark.parametrize("declared", ["id int", "id int, user_id bigint"])
def test_database_columns_spelled_alike_stay_two(other, column, declared):
    found = read(
        "debezium", events({"id": 1, other: 7, "user_id": None}, {"id": 2, other: None, "user_id": 8}), declared
    )
    assert [(each["user_id"], each[column]) for each in found.changes] == [(None, 7), (8, None)]


def test_second_spelling_of_a_masked_column_does_not_land_in_the_clear():
    with pytest.raises(Failure, match="e_mail and email"):
        read("debezium", events({"id": 1, "e_mail": "a", "email": None}), "id int, e_mail string", mask="e_mail:redact")


def test_plain_json_asks_whether_two_spellings_are_one():
    text, columns = lines({"id": 1, "user_id": 7}, {"id": 2, "userId": 8}), "id int, user_id int"
    assert "renamed: {userId: user_id}" in read("json", text, columns).rejects[0][2]
    assert read("json", text, columns, renamed={"userId": "user_id"}).rows == [(1, 7), (2, 8)]
    assert read("json", text, f"{columns}, userid int").rows == [(1, 7, None), (2, None, 8)]


@pytest.mark.parametrize(
    ("format", "content"),
    [
        ("csv", "id,user_id,userid\n1,7,\n2,,8\n"),
        ("parquet", parquet(id=[1, 2], user_id=[7, None], userid=[None, 8])),
        ("json", lines({"id": 1, "user_id": None, "USER_ID": 8})),
    ],
    ids=["csv", "parquet", "json"],
)
def test_file_with_two_fields_for_a_column_waits(format, content):
    assert "the column user_id twice" in read(format, content, "id int, user_id int").fault
