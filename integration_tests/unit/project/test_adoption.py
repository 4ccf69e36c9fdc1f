"""`firn add` where the project already declares the source table."""

import pytest
import yaml

ADD = "add orders --source ecom --format dms_csv --path in/orders --key id"
COLUMNS = "--columns 'id int, store string, amount int'"
BEFORE = """\
---
version:   2

# The shop's own tables.
sources:
  - name: ecom
    schema: "{{ env_var('RAW', 'landed') }}"
    description: >
      Folded
      by hand.
    tables:
      - name: orders  # the busy one
        description: 'One row per order.'
        columns:
          # In cents.
          - name: Amount
            data_tests: [not_null]
          - name: id

      # Not loaded yet.
      - {name: stores,   loaded_at_field: null}
"""
AFTER = """\
---
version:   2

# The shop's own tables.
sources:
  - name: ecom
    schema: "{{ env_var('RAW', 'landed') }}"
    description: >
      Folded
      by hand.
    tables:
      - name: orders  # the busy one
        description: 'One row per order.'
        config:
          meta:
            format: dms_csv
            path: in/orders
            key: [id]
        columns:
          # In cents.
          - name: Amount
            data_type: int
            data_tests: [not_null]
          - name: store
            data_type: string
          - name: id
            data_type: int

      # Not loaded yet.
      - {name: stores,   loaded_at_field: null}
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_only_the_feed_is_added_to_the_file(folder, newline):
    file = folder.write("models/sources.yml", BEFORE.replace("\n", newline))
    assert "Changed models/sources.yml" in folder.firn(f"{ADD} --columns 'amount int, store string, id int'")
    assert file.read_bytes().decode() == AFTER.replace("\n", newline)
    assert list(folder.root.glob("models/**/*.*")) == [file]
    assert "is already there" in folder.firn(f"{ADD} {COLUMNS}", code=2)


def test_columns_take_the_order_of_the_files(folder):
    folder.write("models/sources.yml", BEFORE)
    folder.firn(f"{ADD} {COLUMNS}")
    assert list(folder.feeds()["orders"]["columns"].items()) == [("id", "int"), ("store", "string"), ("Amount", "int")]


@pytest.mark.parametrize(
    "text",
    [
        "sources: [{name: ecom, tables: [{name: orders}, {name: stores}]}]",
        "sources:\n- name: ecom\n  tables:\n  - name: orders\n    columns:\n  - name: stores",
        "sources:\n-   name: ecom\n    tables:\n    -   name: sales\n        identifier: Orders\n"
        "    -   name: stores\n",
        "x: &tags [a]\nsources:\n  - name: ecom\n    tables:\n      - name: orders\n        tags: *tags\n"
        "      - name: stores\n",
        "sources:\n  - name: ecom\n    tables:\n      - name: orders\n        description: |\n          a\n"
        "          # b\n      - name: stores\n",
    ],
)
def test_any_form_of_yaml(folder, text):
    file = folder.write("models/sources.yml", text)
    folder.firn(f"{ADD} {COLUMNS}")
    [(before, _), (after, stores)] = (yaml.safe_load(each)["sources"][0]["tables"] for each in (text, file.read_text()))
    meta = {"format": "dms_csv", "path": "in/orders", "key": ["id"]}
    columns = [{"name": n, "data_type": t} for n, t in (("id", "int"), ("store", "string"), ("amount", "int"))]
    assert (after, stores) == (before | {"config": {"meta": meta}, "columns": columns}, {"name": "stores"})


def test_all_adopts_what_is_declared_and_writes_models_for_the_rest(folder):
    folder.write("models/sources.yml", BEFORE.replace("- name: id", "- {name: id, data_type: integer}"))
    for table in ("orders", "stores", "notes"):
        folder.write(f"in/{table}/a.csv", "id,amount\n1,2\n")
    add = "add --all --source ecom --format csv --path in --key id --one-hop"
    folder.firn(add)
    assert {name: feed["path"] for name, feed in folder.feeds().items()} == {
        name: f"in/{name}" for name in ("orders", "stores", "notes")
    }
    assert [path.stem for path in folder.root.glob("models/marts/*.sql")] == ["notes"]
    assert folder.feeds()["orders"]["columns"] == {"id": "integer", "Amount": "bigint"}
    assert [path.name for path in folder.root.rglob("*.sql")] == ["notes.sql"]
    assert folder.firn(add).count("is declared already") == 3


def test_declared_types_do_before_the_first_file(folder):
    text = "sources: [{name: ecom, tables: [{name: orders, meta: {owner: a}, columns: [{name: id, data_type: int}]}]}]"
    file = folder.write("models/sources.yml", text)
    folder.firn(ADD)
    [table] = yaml.safe_load(file.read_text())["sources"][0]["tables"]
    assert (table["meta"]["owner"], table["meta"]["format"], "config" in table) == ("a", "dms_csv", False)


@pytest.mark.parametrize(
    ("entry", "arguments", "message"),
    [
        ("{name: orders, columns: [{name: gone}]}", "", "sources.yml lists gone, which the feed lacks"),
        ("{name: orders, meta: {team: a}}", "", "Keys of your own go under `meta.custom`"),
        ("{name: orders}", "--schema other", "with the schema ecom"),
        ("{name: orders}", "--history", "no models are written"),
        ("{name: stores, config: &shared {tags: a}}, {name: orders, config: *shared}", "", "YAML anchor"),
        ("{name: orders, config: &shared {tags: a}}, {name: stores, config: *shared}", "", "YAML anchor"),
        ("{name: orders}", "--source raw", "add --source ecom"),
    ],
)
def test_a_declaration_that_does_not_fit_is_left_as_it_is(folder, entry, arguments, message):
    text = f"sources: [{{name: ecom, tables: [{entry}]}}]"
    file = folder.write("models/sources.yml", text)
    folder.write("models/stg_orders.sql", "select 1")
    assert message in folder.firn(f"{ADD} {COLUMNS} {arguments}", code=2)
    assert file.read_text() == text
