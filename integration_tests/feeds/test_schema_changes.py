"""When a source's columns change, no value is lost and old rows stay right."""

from decimal import Decimal

from unit.feeds.reading import lines, parquet


def test_new_column_reaches_the_log_and_widens(zone):
    name = zone.new("json", "id int, s struct<a:int>")
    zone.land(name, {"1": lines({"id": 1, "s": {"a": 1}})})
    assert "size bigint" in zone.land(name, {"2": lines({"id": 2, "size": 5})}).describe()
    zone.land(name, {"3": lines({"id": 3, "size": "XL", "s": {"b": [True]}})})
    assert zone.table(name) == [(1, {"a": 1, "b": None}, None), (2, None, "5"), (3, {"a": None, "b": [True]}, "XL")]
    assert [head["epoch"] for head in zone.heads(name)] == [0, 2, 3]


def test_widened_dropped_and_renamed(zone):
    name = zone.new("dms_parquet", "id int, fee decimal(4,2), v string, fax string")
    zone.land(name, {"1.parquet": parquet(id=[1], fee=[Decimal("1.25")], v=["a"], fax=["123"])})
    zone.declare(name, "dms_parquet", "id bigint, fee decimal(9,2), title string", renamed={"v": "title"})
    assert zone.land(name).committed
    late, new = parquet(id=[2], v=["late"]), parquet(id=[2**40], fee=[Decimal("1234.56")], title=["new"])
    zone.land(name, {"0.parquet": late, "2.parquet": new})
    assert zone.table(name) == [
        (1, Decimal("1.25"), "a", "123"),
        (2**40, Decimal("1234.56"), "new", None),
        (2, None, "late", None),
    ]
    assert [(head["epoch"], head["columns"][2][0]) for head in zone.heads(name)] == [
        (0, "v"),
        (2, "title"),
        (2, "title"),
    ]


def test_rename_declared_after_the_new_name_has_landed(zone):
    name = zone.new("csv")
    zone.land(name, {"1.csv": "id,v\n1,a\n", "2.csv": "id,title\n2,b\n"}, ok=False)
    zone.declare(name, "csv", "id int, title string", renamed="v:title")
    zone.land(name)
    assert zone.table(name) == [(1, "a"), (2, "b")]


def test_headerless_file_with_a_new_width(zone):
    name = zone.new("dms_csv")
    zone.land(name, {"1.csv": "I,1,a\n"})
    report = zone.land(name, {"2.csv": "I,2,b\n", "3.csv": "I,3,7,c\n"}, ok=False)
    assert (report.committed, report.error[:33]) == (False, "3.csv: its records have 3 values,")
    zone.declare(name, "dms_csv", "id int, size int, v string")
    zone.land(name)
    assert zone.table(name) == [(1, "a", None), (2, "b", None), (3, "c", 7)]


def test_type_changes_only_if_every_landed_value_fits(zone):
    name = zone.new("dms_csv")
    zone.land(name, {"1.csv": "I,1,1.25\nI,2,3\n"})
    zone.declare(name, "dms_csv", "id int, v decimal(5,1)")
    assert "values of v do not fit decimal(5,1)" in zone.land(name, ok=False).error
    zone.declare(name, "dms_csv", "id int, v decimal(5,2)")
    zone.land(name, {"2.csv": "I,3,4.5\n"})
    assert zone.table(name) == [(1, Decimal("1.25")), (2, 3), (3, Decimal("4.5"))]


def test_key_and_order_declared_later_apply_to_landed_rows(zone):
    name = zone.new("dms_csv", "id int, version int", key=None)
    zone.land(name, {"1.csv": "I,1,10\nI,1,9\n"})
    zone.declare(name, "dms_csv", "id int, version int", order_by="version")
    zone.land(name, {"2.csv": "U,1,2\n"})
    assert zone.table(name) == [(1, 10)]
    assert zone.heads(name)[-1]["high"] == max(row["_order"] or "" for row in zone.log(name))


def test_declaration_mended_before_anything_landed_leaves_no_trace(zone):
    name = zone.new("dms_csv", "id int, typo date")
    zone.land(name)
    zone.declare(name, "dms_csv", "a string, b string, id int, c string")
    zone.land(name, {"1.csv": "I,a,b,1,c\n"})
    assert zone.table(name) == [("a", "b", 1, "c")]


def test_widening_that_the_source_announces_outlasts_the_next_run(zone):
    name = zone.new("dms_parquet", "id int, fee decimal(4,2)")
    for number, fee in enumerate(["10.25", "1.2345", "3"]):
        zone.land(name, {f"{number}.parquet": parquet(id=[number], fee=[Decimal(fee)])})
    assert zone.table(name) == [(0, Decimal("10.25")), (1, Decimal("1.2345")), (2, 3)]
    assert [head["columns"][1][1] for head in zone.heads(name)] == ["decimal(4,2)", "decimal(6,4)", "decimal(6,4)"]
