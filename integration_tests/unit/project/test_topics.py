"""`firn add` on the folders of Debezium's topics."""

import json

import pytest

ALL = "add --all --format debezium --path topics"
EXPORT = """\
table_schema,table_name,column_name,data_type,udt_name,character_maximum_length,numeric_precision,numeric_scale,\
datetime_precision,is_key
public,orders,id,integer,int4,,32,0,,t
public,orders,total,numeric,numeric,,10,2,,f
public,orders,placed,date,date,,,,0,f
public,orders,seen,timestamp without time zone,timestamp,,,,6,f
public,orders,flags,bit,bit,8,,,,f
public,orders,paid,bit,bit,1,,,,f
public,orders,sizes,ARRAY,_int4,,,,,f
public,orders,scan,bytea,bytea,,,,,f
other,orders,code,text,text,,,,,t
"""
ORDER = {
    "id": 1,
    "total": "BBo=",
    "placed": 22345,
    "seen": 1930644000000000,
    "flags": "oQ==",
    "paid": True,
    "sizes": [1, 2],
    "scan": "AP8=",
}


def topic(folder, name, row, key=None, fields=None, table=None, inner="partition=0"):
    *_, schema, own = name.split(".")
    source = {"connector": "postgresql", "lsn": 1, "schema": schema, "table": table or own}
    value = {"op": "c", "before": None, "after": row, "source": source}
    if fields:
        after = {"field": "after", "type": "struct", "fields": fields}
        value = {"schema": {"type": "struct", "fields": [after]}, "payload": value}
    stem = f"topics/{name}/{inner}/{name}+0+0000000000"
    folder.write(f"{stem}.json", json.dumps(value) + "\n")
    folder.write(f"{stem}.keys.json", f"null\n{json.dumps(key)}\n")


def test_a_feed_is_named_after_its_table_with_no_more_in_front_than_it_needs(folder):
    for name in ("shop.public.Orders", "shop.public.notes", "shop.hr.notes", "eu.public.stock", "us.public.stock"):
        topic(folder, name, {"id": 1}, {"id": 1}, inner="year=2031/month=03")
    topic(folder, "shop.public.transaction", {"id": 1}, {"id": 1})
    folder.write("topics/shop.transaction/partition=0/a.json", '{"status":"BEGIN","id":"7","event_count":null}\n')
    assert "shop.transaction holds no table's rows" in folder.firn(ALL.replace("topics", "."))
    names = {"orders", "public_notes", "hr_notes", "eu_public_stock", "us_public_stock", "transaction"}
    assert set(folder.feeds()) == names


@pytest.mark.parametrize(
    "key",
    [
        {"Shop": 1, "id": 2},
        {"schema": {"type": "struct"}, "payload": {"Shop": 1, "id": 2}},
        {"partition": 0, "offset": 0, "key": {"Shop": 1, "id": 2}},
        {"Shop": 1, "id": 2, "__dbz__physicalTableIdentifier": "shop.public.orders"},
        "Struct{Shop=1,id=2}",
    ],
)
def test_the_key_comes_from_the_key_files(folder, key):
    topic(folder, "shop.public.orders", {"id": 2, "Shop": 1}, key)
    topic(folder, "shop.public.log", {"id": 2})
    said = folder.firn(ALL)
    assert (folder.feeds()["orders"]["key"], folder.feeds()["log"].get("key")) == (["shop", "id"], None)
    assert "log has no key" in said and "orders has no key" not in said


def test_an_export_gives_the_key_and_the_types_that_the_messages_lack(folder):
    topic(folder, "shop.public.orders", ORDER)
    folder.write("columns.csv", EXPORT)
    folder.firn(f"{ALL} --information-schema columns.csv")
    feed = folder.feeds()["orders"]
    assert (feed["key"], feed["epoch_unit"], feed["bits"]) == (["id"], {"seen": "us"}, {"flags": 8})
    types = ["int", "decimal(10,2)", "date", "timestamp", "binary", "boolean", "array<int>", "binary"]
    assert feed["columns"] == dict(zip(ORDER, types, strict=True))


def test_no_unit_is_taken_from_the_export_against_the_values(folder):
    topic(folder, "shop.public.orders", ORDER | {"seen": 1930644000000})
    folder.write("columns.csv", EXPORT)
    folder.firn(f"{ALL} --information-schema columns.csv")
    assert "epoch_unit" not in folder.feeds()["orders"]


def test_the_schema_block_outranks_the_export(folder):
    fields = [{"field": "id", "type": "int64"}, {"field": "total", "type": "double"}]
    topic(folder, "shop.public.orders", {"id": 1, "total": 1.5}, fields=fields)
    folder.write("columns.csv", EXPORT)
    said = folder.firn(f"{ALL} --information-schema columns.csv")
    feed = folder.feeds()["orders"]
    assert (feed["key"], feed["columns"]) == (["id"], {"id": "bigint", "total": "double"})
    assert "schema block" not in said


def test_with_neither_each_doubtful_column_is_named(folder):
    row = {"id": 1, "total": "BBo=", "prices": ["AdTA"], "placed": -2, "name": "Ada Lovelace", "later": None}
    topic(folder, "shop.public.orders", row, {"id": 1})
    said = folder.firn(ALL)
    assert "total, prices may be a decimal or binary in base64" in said
    assert "block, placed may be a date" in said
    assert "no record has a value for later" in said


def test_a_wildcard_takes_the_topics_of_a_tables_partitions(folder):
    for name in ("a", "b", "c", "d", "events_2030", "events_2031", "w", "x", "y", "z"):
        row = {"id": 1, "kind": "view"} if "events" in name else {"code": 1}
        topic(folder, f"shop.public.{name}", row, dict([next(iter(row.items()))]))
    folder.firn("add events --format debezium --path topics --option table=public.events_*")
    feed = folder.feeds()["events"]
    assert (feed["key"], feed["table"], list(feed["columns"])) == (["id"], ["public.events_*"], ["id", "kind"])
    assert "events is declared already, and reads shop.public.events_2031" in folder.firn(ALL)
    assert set(folder.feeds()) == {"events", *"abcdwxyz"}


def test_a_wildcard_limits_all(folder):
    for name in ("shop.public.orders", "shop.hr.pay"):
        topic(folder, name, {"id": 1}, {"id": 1})
    assert "no folders with data files of sales.*" in folder.firn(f"{ALL} --option table=sales.*", code=2)
    folder.firn(f"{ALL} --option table=public.*")
    assert {name: feed.get("table") for name, feed in folder.feeds().items()} == {"orders": None}


def test_partitions_routed_to_one_topic_are_one_feed(folder):
    for number in (0, 1):
        topic(folder, "shop.public.events", {"id": 1}, {"id": 1}, table=f"events_{number}", inner=f"partition={number}")
    folder.firn(ALL)
    assert folder.feeds()["events"]["table"] == ["events_*"]


def test_a_table_that_is_a_feed_under_another_name_is_skipped_and_a_namesake_is_not(folder):
    for name in ("shop.public.orders", "shop.public.notes"):
        topic(folder, name, {"id": 1}, {"id": 1})
    folder.firn("add sales --format debezium --path ./topics/shop.public.orders/")
    assert "sales is declared already" in folder.firn(ALL)
    topic(folder, "shop.hr.notes", {"id": 1}, {"id": 1})
    folder.firn(ALL)
    assert set(folder.feeds()) == {"sales", "notes", "hr_notes"}


def test_only_the_export_knows_that_a_bigint_is_unsigned(folder):
    topic(folder, "my.shop.hits", {"n": -1}, fields=[{"field": "n", "type": "int64"}])
    folder.write("columns.csv", "table_name,column_name,data_type,column_type\nhits,n,bigint,bigint(20) unsigned\n")
    folder.firn(f"{ALL} --information-schema columns.csv")
    assert (folder.feeds()["hits"]["unsigned"], folder.feeds()["hits"]["columns"]) == (["n"], {"n": "decimal(20,0)"})


def test_mongodb_collection_is_keyed_by_its_id(folder):
    document = {"_id": {"$oid": "65a1b2c3d4e5f60718293a4b"}, "n": {"$numberLong": "5"}, "at": {"$date": 5}}
    event = {"op": "r", "after": json.dumps(document), "source": {"connector": "mongodb", "collection": "carts"}}
    folder.write("in/a.json", json.dumps(event))
    folder.write("in/a.keys.json", json.dumps({"id": json.dumps(document["_id"])}))
    assert "schema block" not in folder.firn("add carts --format debezium --path in")
    feed = folder.feeds()["carts"]
    assert (feed["key"], feed["columns"]) == (["_id"], {"_id": "string", "n": "bigint", "at": "timestamp"})
