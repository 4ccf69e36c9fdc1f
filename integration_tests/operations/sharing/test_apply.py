"""What Lake Formation holds after `apply`."""

import pytest
from operations.sharing.owner import COLUMNS, CONSUMER, LOCATION_ROLE, OTHER, PIPELINE, READER, iceberg_table, stock
from operations.sharing.stand_ins import IAM, OWNER

from firn.core.errors import FirnError

STOCK = ("table", "marts", "stock")
STOCK_COLUMNS = ("columns", "marts", "stock")
LOCATION = "arn:aws:s3:::lake/marts.db/stock"
PIPELINE_HOLDS = {
    ("database", "marts"): {"CREATE_TABLE", "DESCRIBE"},
    ("table", "marts", "*"): {"ALTER", "DELETE", "DESCRIBE", "DROP", "INSERT", "SELECT"},
    ("location", LOCATION): {"DATA_LOCATION_ACCESS"},
}


def test_consumer_gets_two_columns_and_the_pipeline_keeps_its_access(owner):
    owner.settle(stock(columns=("category", "quantity_available")))

    assert owner.lake.of(CONSUMER) == {STOCK_COLUMNS: {"category", "quantity_available"}}
    assert all(owner.lake.held[CONSUMER, STOCK_COLUMNS].values()), "the account needs the grant option"
    assert owner.lake.of(PIPELINE) == PIPELINE_HOLDS
    assert owner.lake.of(READER) == {
        ("database", "marts"): {"DESCRIBE"},
        ("table", "marts", "*"): {"DESCRIBE", "SELECT"},
    }
    assert owner.lake.of(IAM) == {("table", "marts", "sales"): {"ALL"}}
    assert owner.lake.locations == {LOCATION: LOCATION_ROLE}
    marts = owner.glue.get_database(Name="marts")["Database"]
    assert marts["CreateTableDefaultPermissions"] == []
    assert (marts["Description"], marts["LocationUri"]) == ("Reports.", "s3://lake/marts.db")
    assert marts["Parameters"] == {"team": "data"}


def test_planning_and_a_second_apply_only_read(owner):
    shares = stock(), stock(OTHER, rows="category = 'tea'"), stock(table="sales", columns=("category",))
    glue_calls = []
    owner.glue.meta.events.register("before-call", lambda model, **_: glue_calls.append(model.name))

    def writes():
        names = glue_calls + [name for name, _ in owner.lake.calls]
        return [name for name in names if not name.startswith(("Get", "list_"))]

    steps = owner.plan(*shares).describe()
    assert writes() == []
    assert sorted(owner.settle(*shares).done) == sorted(steps)
    before = writes()
    assert owner.apply(*shares).done == ()
    assert writes() == before


def test_each_change_of_a_declaration_leaves_exactly_what_it_says(owner):
    for limits, expected in [
        ({}, {STOCK: {"DESCRIBE", "SELECT"}}),
        ({"columns": ("category", "product_id")}, {STOCK_COLUMNS: {"category", "product_id"}}),
        ({"columns": ("category",)}, {STOCK_COLUMNS: {"category"}}),
        ({"exclude_columns": ("product_id",)}, {STOCK_COLUMNS: set(COLUMNS) - {"product_id"}}),
        ({}, {STOCK: {"DESCRIBE", "SELECT"}}),
    ]:
        owner.settle(stock(**limits))
        assert owner.lake.of(CONSUMER) == expected


def test_removing_the_last_declaration_revokes_it_but_not_the_pipelines_access(owner):
    owner.settle(stock(), stock(OTHER, rows="product_id < 5"))
    owner.glue.update_table(DatabaseName="marts", TableInput=iceberg_table("stock"))
    owner.glue.update_database(Name="marts", DatabaseInput={"Name": "marts"})
    owner.settle()

    assert owner.lake.of(CONSUMER) == owner.lake.of(OTHER) == owner.lake.filters == {}
    assert owner.lake.of(PIPELINE) == PIPELINE_HOLDS


def test_grants_of_others_survive_even_where_a_declaration_overlapped_them(owner):
    owner.lake.give(OTHER, STOCK, "DESCRIBE", "SELECT", option=True)
    owner.lake.give(CONSUMER, STOCK_COLUMNS, "category", option=True)
    owner.settle(stock(OTHER), stock(columns=("category", "product_id")))
    owner.lake.give(CONSUMER, STOCK_COLUMNS, "product_name", option=True)
    owner.settle()

    assert owner.lake.of(OTHER) == {STOCK: {"DESCRIBE", "SELECT"}}
    assert owner.lake.of(CONSUMER) == {STOCK_COLUMNS: {"category", "product_name"}}


def test_a_grant_made_by_hand_after_firn_revoked_its_own_is_left_alone(owner):
    owner.settle(stock())
    owner.settle()
    owner.lake.give(CONSUMER, STOCK, "SELECT")
    assert owner.settle().done == ()
    assert owner.lake.of(CONSUMER) == {STOCK: {"SELECT"}}


def test_a_development_target_does_not_revoke_productions_grants(owner):
    owner.settle(stock())
    assert owner.settle(owner="shop__dev").done == ()
    assert owner.lake.of(CONSUMER) == {STOCK: {"DESCRIBE", "SELECT"}}


def test_notes_say_where_other_grants_defeat_a_declaration(owner):
    owner.lake.give(CONSUMER, ("table", "marts", "*"), "SELECT")
    owner.lake.give(OTHER, STOCK, "DESCRIBE", "SELECT")
    wider, no_option = owner.plan(stock(columns=("category",)), stock(OTHER)).notes
    assert f"{CONSUMER} can read more than is declared: it holds SELECT on marts.*" in wider
    assert f"{OTHER} holds DESCRIBE, SELECT on marts.stock from someone else, without the grant option" in no_option


def test_lookalikes_in_the_listing_do_not_count_as_held(owner):
    table = {"CatalogId": OWNER, "DatabaseName": "marts", "Name": "stock"}
    entry = {"Principal": {"DataLakePrincipalIdentifier": CONSUMER}, "Permissions": ["SELECT"]}
    owner.lake.extra_entries = [
        {**entry, "Resource": {"Table": {**table, "CatalogId": OTHER}}},
        {**entry, "Resource": {"Table": table}, "Condition": {"Expression": "context.iam.principalTags has team"}},
        {**entry, "Resource": {"TableWithColumns": {**table, "ColumnWildcard": {"ExcludedColumnNames": ["category"]}}}},
        {**entry, "Resource": {"Catalog": {}}},
        {**entry, "Resource": {"LFTagPolicy": {"ResourceType": "TABLE", "Expression": []}}},
    ]
    owner.settle(stock())
    assert owner.lake.of(CONSUMER) == {STOCK: {"DESCRIBE", "SELECT"}}


def test_a_lost_grant_or_grant_option_comes_back(owner):
    owner.settle(stock(), stock(OTHER))
    owner.lake.held[CONSUMER, STOCK].clear()
    owner.lake.give(OTHER, STOCK, "SELECT", option=False)
    owner.settle(stock(), stock(OTHER))
    assert owner.lake.held[CONSUMER, STOCK] == owner.lake.held[OTHER, STOCK] == {"DESCRIBE": True, "SELECT": True}


def test_a_role_gets_no_grant_option(owner):
    analyst = f"arn:aws:iam::{CONSUMER}:role/analyst"
    owner.settle(stock(analyst))
    assert owner.lake.held[analyst, STOCK] == {"DESCRIBE": False, "SELECT": False}


def test_a_dropped_table_is_forgotten(owner):
    owner.settle(stock(rows="product_id < 5"))
    owner.glue.delete_table(DatabaseName="marts", Name="stock")
    owner.lake.held.clear()
    owner.lake.filters.clear()
    owner.settle()
    ledger = owner.plan().stored.content
    assert ledger.filters == set()
    assert {right.principal for right in ledger.rights} == {PIPELINE, READER}


def test_a_changed_row_filter_replaces_the_old_one(owner):
    owner.settle(stock(rows="category = 'tea'"), stock(OTHER, rows="category = 'tea'"))
    (tea,) = owner.lake.filters
    assert owner.lake.filters[tea]["ColumnWildcard"] == {}

    changed = stock(rows="category = 'd''or'", columns=("category", "product_id"))
    owner.settle(changed, stock(OTHER, rows="category = 'tea'"))
    (gold,) = owner.lake.filters.keys() - {tea}
    assert owner.lake.filters[gold]["RowFilter"] == {"FilterExpression": "category = 'd''or'"}
    assert owner.lake.filters[gold]["ColumnNames"] == ["category", "product_id"]
    assert owner.lake.of(CONSUMER) == {("filter", *gold): {"SELECT"}}
    assert owner.lake.of(OTHER) == {("filter", *tea): {"SELECT"}}

    owner.settle(changed)
    assert list(owner.lake.filters) == [gold]


def test_a_filter_widened_by_hand_is_restored(owner):
    owner.settle(stock(rows="product_id < 5"))
    (key,) = owner.lake.filters
    owner.lake.filters[key]["RowFilter"] = {"AllRowsWildcard": {}}
    owner.settle(stock(rows="product_id < 5"))
    assert owner.lake.filters[key]["RowFilter"] == {"FilterExpression": "product_id < 5"}


def test_a_filter_that_someone_else_granted_too_is_kept(owner):
    owner.settle(stock(rows="product_id < 5"))
    (key,) = owner.lake.filters
    owner.lake.give(OTHER, ("filter", *key), "SELECT")
    owner.settle()
    assert owner.lake.of(CONSUMER) == {}
    assert owner.lake.of(OTHER) == {("filter", *key): {"SELECT"}}
    assert "someone else granted it too" in owner.plan().notes[0]


def test_a_registered_parent_is_used_and_a_similar_name_is_not(owner):
    owner.lake.locations = dict.fromkeys(["arn:aws:s3:::lake/marts.db/sto", "arn:aws:s3:::lake", "arn:aws:s3:::x"], "r")
    owner.settle(stock(), location_role=None)
    assert len(owner.lake.locations) == 3
    assert [thing for thing in owner.lake.of(PIPELINE) if thing[0] == "location"] == [("location", "arn:aws:s3:::lake")]


@pytest.mark.parametrize(
    ("share", "settings", "message"),
    [
        (stock(table="missing"), {}, r"missing \(models/missing.yml\).* no table marts.missing. Build it first"),
        (stock(columns=("colour",)), {}, "no column 'colour'. Choose from: product_id, category"),
        (stock(exclude_columns=("dropped",)), {}, "no column 'dropped'"),
        (stock(exclude_columns=COLUMNS), {}, "leaves no column"),
        (stock(table="local"), {}, "Only a table on S3"),
        (stock(OWNER), {}, "is the account that owns the table"),
        (stock(), {"pipeline_roles": ()}, "would lock the pipeline out"),
        (stock(), {"location_role": None}, "firn.share.location_role"),
    ],
)
def test_what_cannot_be_shared_is_refused_before_any_change(owner, share, settings, message):
    owner.glue.create_table(DatabaseName="marts", TableInput=iceberg_table("local", location="file:/tmp/local"))
    with pytest.raises(FirnError, match=message):
        owner.apply(stock(OTHER, table="sales"), share, **settings)
    assert all(name.startswith("list_") for name, _ in owner.lake.calls)
