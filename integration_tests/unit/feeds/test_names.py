"""What files' and folders' names tell."""

from datetime import date

import pytest
from unit.feeds.reading import declare, lines, parquet, read

from firn.feeds import file_names


@pytest.mark.parametrize(
    ("name", "is_data"),
    [
        ("_day=2029-01-02/part-0.json", True),
        ("api.keys.json", True),
        ("_temporary/_day=1/part-0.json", False),
        ("_day=1/_SUCCESS", False),
        ("_a=b.json", False),
        ("partition=0/shop.orders+0+0000000000.keys.json.gz", False),
        ("partition=0/shop.orders+0+0000000000.headers.json", False),
        ("orders.keys.json", False),
    ],
)
def test_only_data_is_listed(name, is_data):
    assert file_names.is_data(name, {"orders.json"}) == is_data


@pytest.mark.parametrize(
    ("format", "content"),
    [("json", lines({"v": "a"})), ("csv", "v\na\n"), ("parquet", parquet(v=["a"])), ("dms_csv", "I,a\n")],
)
def test_folders_hold_columns(format, content):
    file = "id=7/day=2029-01-02/shop=__HIVE_DEFAULT_PARTITION__/city=St%2F1/part-0"
    found = read(format, content, "id int, v string, day date, shop string, city string", file)
    assert found.rows == [(7, "a", date(2029, 1, 2), None, "St/1")]


def test_folders_add_columns_to_plain_files_only():
    event = lines({"op": "c", "after": {"id": 1}})
    assert read("json", lines({"id": 1}), "id int", "_day=2/a.json").rows == [(1, "2")]
    assert read("json", lines({"id": 1}), "id int", "partition=2/t+2+0000000000.json").rows == [(1,)]
    assert read("debezium", event, "id int, day int", "day=2/a.json").rows == [(1, None)]


@pytest.mark.parametrize(
    "rising",
    [
        ["h=9/part-00000.csv", "h=9/part-00001.csv", "h=10/part-00000.csv"],
        ["2029/01/02/000001_0", "2029/01/03/000000_0"],
        ["region=us/20290102.csv", "region=eu/20290103.csv"],
    ],
)
def test_counters_start_again_in_each_folder(rising):
    places = [file_names.place_of(name, 0, "") for name in rising]
    assert places == sorted(set(places))


def test_key_is_named_as_the_header_spells_it():
    assert declare("csv", "order_id int", key="Order ID").key == ("order_id",)
