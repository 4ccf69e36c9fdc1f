"""`firn share` as a user runs it: dbt parses the declarations, and moto is Glue and Lake Formation."""

import copy
import shutil
from contextlib import chdir

import pytest
import yaml
from click.testing import CliRunner
from harness import REPOSITORY
from operations.sharing.owner import CONSUMER, LOCATION_ROLE, OTHER, PIPELINE, create_marts
from operations.sharing.stand_ins import IAM, OWNER, Ram, refusal

from firn.cli.main import main
from firn.core.errors import FirnError
from firn.operations.sharing.declarations import read_declarations
from firn.operations.sharing.settings import read_settings
from firn.project.context import Project

TWO_COLUMNS = [{"account": CONSUMER, "columns": ["category", "Quantity_Available"]}]


def write_project(root, shares):
    share = {"pipeline_roles": [PIPELINE], "reader_roles": [""], "location_role": LOCATION_ROLE}
    target = {"type": "spark", "method": "thrift", "host": "127.0.0.1", "schema": "marts", "firn": {"share": share}}
    feed = {"name": "product", "config": {"meta": {"format": "dms_csv", "path": "landing/product"}}}
    files = {
        "dbt_project.yml": {"name": "shop", "profile": "shop", "flags": {"send_anonymous_usage_stats": False}},
        "profiles.yml": {"shop": {"target": "aws", "outputs": {"aws": target}}},
        "models/stock.yml": {
            "models": [{"name": "stock", "config": {"materialized": "table", "meta": {"firn_share": shares}}}],
            "sources": [{"name": "shop", "schema": "raw", "tables": [feed]}],
        },
    }
    (root / "models").mkdir(parents=True)
    (root / "models/stock.sql").write_text("select 1 as category")
    for name, content in files.items():
        (root / name).write_text(yaml.safe_dump(content))
    return root


def firn(root, command, code=0):
    with chdir(root):
        result = CliRunner().invoke(main, command.split())
    assert result.exit_code == code, result.output
    return result.output


def test_plan_apply_and_revoke_from_a_fresh_checkout(glue, session, tmp_path):
    lake = session.client("lakeformation")
    create_marts(glue, "stock")
    table = {"CatalogId": OWNER, "DatabaseName": "marts", "Name": "stock"}
    for principal, permission in ((IAM, "ALL"), (OTHER, "SELECT")):
        lake.grant_permissions(
            Principal={"DataLakePrincipalIdentifier": principal}, Resource={"Table": table}, Permissions=[permission]
        )

    def held_by(principal):
        return [
            (entry["Resource"], entry["Permissions"], entry["PermissionsWithGrantOption"])
            for entry in lake.list_permissions()["PrincipalResourcePermissions"]
            if entry["Principal"]["DataLakePrincipalIdentifier"] == principal
        ]

    first = write_project(tmp_path / "first", TWO_COLUMNS)
    step = f"grant SELECT on marts.stock (category, quantity_available) to {CONSUMER}"
    assert f"Would {step}" in firn(first, "share plan --check", code=1)
    assert held_by(CONSUMER) == []

    assert f"Done: {step}" in firn(first, "share apply --target aws")
    columns = {"TableWithColumns": {**table, "ColumnNames": ["category", "quantity_available"]}}
    assert held_by(CONSUMER) == [(columns, ["SELECT"], ["SELECT"])]
    assert (held_by(IAM), len(held_by(PIPELINE))) == ([], 3)
    assert lake.list_resources()["ResourceInfoList"][0]["RoleArn"] == LOCATION_ROLE
    assert firn(first, "share apply").startswith("Nothing to change")

    # moto has no cell filters, which makes this an apply that fails half way.
    second = write_project(tmp_path / "second", [{"account": OTHER, "rows": "category = 'tea'"}])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_MAX_ATTEMPTS", "1")
        output = firn(second, "share apply", code=1)
    assert "Failed: create the filter" in output
    assert "Error: 1 change failed" in output
    assert (held_by(CONSUMER), len(held_by(OTHER)), len(held_by(PIPELINE))) == ([], 1, 3)


def test_accept_needs_no_project(glue, tmp_path, monkeypatch):
    from boto3 import Session

    ram = Ram()
    ram.invite(OTHER, "LakeFormation-V3-a")
    client = Session.client
    monkeypatch.setattr(
        Session, "client", lambda self, name, **options: ram if name == "ram" else client(self, name, **options)
    )
    create_marts(glue, "stock")
    assert firn(tmp_path, f"share accept {OTHER} marts --as theirs").splitlines() == [
        "Accepted the invitation LakeFormation-V3-a",
        f"theirs is now a link to {OTHER}'s marts:",
        "  theirs.stock",
    ]
    ram.refusals["get_resource_share_invitations"] = [refusal("AccessDeniedException")]
    assert "AWS refused" in firn(tmp_path, f"share accept {OTHER} marts", code=2)


@pytest.fixture(scope="module")
def parsed(tmp_path_factory):
    return Project(write_project(tmp_path_factory.mktemp("parsed"), TWO_COLUMNS)).manifest


@pytest.fixture
def manifest(parsed):
    fresh = copy.copy(parsed)
    fresh.nodes, fresh.sources = copy.deepcopy(parsed.nodes), copy.deepcopy(parsed.sources)
    return fresh


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"account": CONSUMER}, "must be a list of mappings"),
        ([CONSUMER], "must be a list of mappings"),
        ([{"account": 111122223333}], "12 digits in quotes"),
        ([{"columns": ["category"]}], "either account or principal"),
        ([{"principal": IAM}], "must be the ARN"),
        ([{"account": CONSUMER, "column": ["category"]}], "unknown key 'column'"),
        ([{"account": CONSUMER, "columns": []}], "must be a list of column names"),
        ([{"account": CONSUMER, "columns": None}], "must be a list of column names"),
        ([{"account": CONSUMER, "columns": "category"}], "must be a list of column names"),
        ([{"account": CONSUMER, "columns": ["a"], "exclude_columns": ["b"]}], "Keep one"),
        ([{"account": CONSUMER, "rows": " "}], "rows must be a condition"),
        ([{"account": CONSUMER, "rows": None}], "rows must be a condition"),
        ([{"account": CONSUMER, "rows": "x" * 2049}], "at most 2048"),
        ([*TWO_COLUMNS, {"account": CONSUMER}], "more than once"),
    ],
)
def test_a_doubtful_declaration_never_shares_the_whole_table(manifest, declared, message):
    manifest.nodes["model.shop.stock"].config.meta["firn_share"] = declared
    with pytest.raises(FirnError, match=rf"stock \(models/stock.yml\): .*{message}"):
        read_declarations(manifest, "default")


@pytest.mark.parametrize("schema", ["raw", "firn_state", "dev_firn_state"])
def test_nothing_beside_feed_logs_or_state_is_shared(manifest, schema):
    manifest.nodes["model.shop.stock"].schema = schema
    with pytest.raises(FirnError, match="holds feed logs or Firn's state"):
        read_declarations(manifest, "dev")


def test_a_feed_log_is_not_shared(manifest):
    manifest.sources["source.shop.shop.product"].config.meta["firn_share"] = TWO_COLUMNS
    with pytest.raises(FirnError, match="the source product declares firn_share"):
        read_declarations(manifest, "default")


def test_only_a_table_is_shared(manifest):
    manifest.nodes["model.shop.stock"].config.materialized = "ephemeral"
    with pytest.raises(FirnError, match="only a table can be shared"):
        read_declarations(manifest, "default")


def test_a_declaration_outside_meta_is_reported(manifest):
    config = manifest.nodes["model.shop.stock"].config
    config["firn_share"] = config.meta.pop("firn_share")
    with pytest.raises(FirnError, match="in the wrong place"):
        read_declarations(manifest, "default")


def test_an_installed_package_cannot_share(manifest):
    manifest.nodes["model.shop.stock"].package_name = "vendor"
    declarations = read_declarations(manifest, "default")
    assert declarations.shares == ()
    assert "the package vendor" in declarations.notes[0]


@pytest.mark.parametrize(
    ("share", "message"),
    [
        ({"pipeline_role": PIPELINE}, "unknown key 'pipeline_role'"),
        ({"pipeline_roles": ["pipeline"]}, "is not an IAM role"),
        ({"location_role": [PIPELINE, LOCATION_ROLE]}, "several roles"),
        ([PIPELINE], "must be a mapping"),
    ],
)
def test_bad_settings_name_the_target(share, message):
    with pytest.raises(FirnError, match=f"target 'aws', firn.share.*{message}"):
        read_settings({"name": "aws", "firn": {"share": share}})


@pytest.mark.long
def test_the_examples_share_two_columns_of_the_product_table(glue, tmp_path):
    for name in ("macros", "models", "seeds", "snapshots", "tests"):
        shutil.copytree(REPOSITORY / name, tmp_path / name)
    for name in ("dbt_project.yml", "profiles.yml"):
        shutil.copy(REPOSITORY / name, tmp_path / name)
    profiles = yaml.safe_load((tmp_path / "profiles.yml").read_text())
    share = {"pipeline_roles": [PIPELINE], "location_role": LOCATION_ROLE}
    profiles["firn"]["outputs"]["local"] |= {"schema": "default", "firn": {"share": share}}
    (tmp_path / "profiles.yml").write_text(yaml.safe_dump(profiles))
    create_marts(glue, "fct_product_stock")

    assert [line for line in firn(tmp_path, "share apply").splitlines() if CONSUMER in line] == [
        f"Done: grant SELECT on marts.fct_product_stock (category, quantity_available) to {CONSUMER}"
    ]
