"""Which fields are before images, and what a table with no key needs of them."""

import pytest
from unit.feeds.reading import lines, parquet, read


def dms(operation, data, **more):
    return {"data": data, "metadata": {"operation": operation}, **more}


def test_own_column_that_differs_from_the_prefix_in_case():
    found = read("dms_csv", "Op,id,bi_id\nI,3,1\nU,1,2\n", "id int, bi_id int")
    assert (found.ops, found.rows, found.found.doubts) == ("IU", [(3, 1), (1, 2)], set())


def test_before_image_in_another_case_is_asked_about():
    text = "Op,id,bi_id\nI,3,\nU,1,2\n"
    assert "before_prefix to bi_" in read("dms_csv", text, "id int").found.doubts.pop().fix
    assert read("dms_csv", text, "id int", before_prefix="bi_").ops == "DII"


@pytest.mark.parametrize(
    ("format", "content"),
    [
        ("dms_csv", "Op,ID,BI_ID\nI,3,1\n"),
        ("dms_parquet", parquet(Op=["I"], ID=[3], BI_ID=[1])),
        ("dms_json", lines(dms("insert", {"ID": 3, "BI_ID": 1}))),
    ],
)
def test_own_column_with_the_very_prefix_stops_the_feed(format, content):
    assert "before_prefix" in read(format, content, "id int, bi_id int").fault
    assert read(format, content, "id int, bi_id int", before_prefix="").rows == [(3, 1)]


def test_prefix_before_no_column_is_part_of_a_name():
    assert read("dms_csv", "Op,id,BI_REPORT\nU,1,x\n", "id int").rows == [(1, "x")]


def test_before_image_among_a_messages_data():
    found = read("dms_json", lines(dms("update", {"id": 5, "v": "a", "BI_id": 1})))
    assert (found.ops, found.rows) == ("DI", [(1, None), (5, "a")])


UPDATES = {
    "debezium": (
        lines({"op": "u", "before": {"id": 1, "v": None}, "after": {"id": 1, "v": "b"}}),
        lines({"op": "u", "before": None, "after": {"id": 1, "v": "b"}}),
        "REPLICA IDENTITY FULL",
    ),
    "dms_json": (
        lines(dms("update", {"id": 1, "v": "b"}, was={"id": 1})),
        lines(dms("update", {"id": 1, "v": "b"})),
        "BeforeImageSettings",
    ),
    "dms_csv": ("Op,id,v,BI_id,BI_v\nU,1,b,1,\n", "Op,id,v,BI_id\nU,1,b,1\n", "add-before-image-columns"),
}


@pytest.mark.parametrize("format", UPDATES)
def test_update_with_no_key_is_a_delete_and_an_insert_or_stops_the_feed(format):
    whole, partial, setting = UPDATES[format]
    found = read(format, whole, key=None)
    assert (found.ops, found.rows) == ("DI", [(1, None), (1, "b")])
    stopped = read(format, partial, key=None)
    assert (stopped.stops_feed, setting in stopped.fault) == (True, True)
