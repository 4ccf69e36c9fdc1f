"""The roles allow the calls that Firn and Iceberg make, and no others."""

import ast
from functools import cache

import botocore.session
import pytest
from botocore import xform_name
from deploy.templates import GLUE, REPOSITORY, actions, allows, of_type, permissions

SOURCE = REPOSITORY / "src/firn"
WAREHOUSE = "arn:aws:s3:::WarehouseBucket"
# Calls whose IAM action has another name.
ACTIONS = {
    "s3:ListObjects": "s3:ListBucket",
    "s3:ListObjectsV2": "s3:ListBucket",
    "s3:HeadBucket": "s3:ListBucket",
    "s3:HeadObject": "s3:GetObject",
    "s3:DeleteObjects": "s3:DeleteObject",
}
S3_TRANSFERS = {"download_file": "GetObject", "download_fileobj": "GetObject", "upload_file": "PutObject"}
NEEDS_NO_PERMISSION = {"sts:GetCallerIdentity"}
# What Iceberg 1.11's GlueCatalog and S3FileIO call. Firn never has them change or drop a database.
ICEBERG_DATABASES = {"glue:CreateDatabase", "glue:GetDatabase", "glue:GetDatabases"}
ICEBERG_TABLES = {"glue:CreateTable", "glue:DeleteTable", "glue:GetTable", "glue:GetTables", "glue:UpdateTable"}
ICEBERG_FILES = {"s3:AbortMultipartUpload", "s3:DeleteObject", "s3:GetObject", "s3:PutObject"}
STREAMS = {"kinesis:DescribeStreamSummary", "kinesis:GetRecords", "kinesis:GetShardIterator", "kinesis:ListShards"}


@cache
def operations(service):
    names = botocore.session.get_session().get_service_model(service).operation_names
    return {xform_name(name): name for name in names} | (S3_TRANSFERS if service == "s3" else {})


def nodes_in(paths):
    return [node for path in paths for node in ast.walk(ast.parse(path.read_text()))]


def services_in(paths):
    return {
        node.args[0].value
        for node in nodes_in(paths)
        if isinstance(node, ast.Call)
        and getattr(node.func, "attr", "") == "client"
        and isinstance(next(iter(node.args), None), ast.Constant)
    }


def calls_in(paths, services):
    """The IAM action of each method or paginator named in the files. `aws.glue.x` is looked up in Glue alone."""
    found = set()
    for node in nodes_in(paths):
        if isinstance(node, ast.Attribute):
            receiver = ast.unparse(node.value).rpartition(".")[2]
            # Glue, too, has a `create_connection`.
            name, candidates = node.attr, set() if receiver == "socket" else {receiver} & services or services
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            name, candidates = node.value, services
        else:
            continue
        found |= {f"{service}:{operations(service)[name]}" for service in candidates if name in operations(service)}
    return {ACTIONS.get(call, call) for call in found} - NEEDS_NO_PERMISSION


SHARING = set((SOURCE / "operations/sharing").glob("*.py"))
ACCEPT = SOURCE / "operations/sharing/accept.py"


def test_the_pipeline_role_allows_what_the_code_and_iceberg_call():
    paths = set(SOURCE.rglob("*.py")) - SHARING
    calls = calls_in(paths, services_in(paths) | {"kinesis", "s3"})
    assert "s3:ListBucket" in calls, "the search no longer finds the calls"
    assert actions("PipelineRole") == calls | STREAMS | ICEBERG_DATABASES | ICEBERG_TABLES | ICEBERG_FILES


def test_the_sharing_role_allows_what_plan_and_apply_call():
    calls = calls_in(SHARING - {ACCEPT}, services_in(SHARING))
    # RegisterResource checks these two on the caller.
    assert actions("SharingRole") == calls | {"iam:GetRole", "iam:PassRole"}


def test_the_accept_role_allows_what_accept_calls():
    # It also reads a database, through catalog.py.
    assert actions("AcceptRole") == calls_in([ACCEPT], services_in(SHARING)) | {"glue:GetDatabase"}


@pytest.mark.parametrize("database", ["default", "raw", "staging", "marts", "firn_state"])
def test_the_pipeline_writes_each_database(database):
    needed = [
        (action, f"{GLUE}:{name}")
        for action in ICEBERG_DATABASES | ICEBERG_TABLES
        for name in ("catalog", f"database/{database}")
    ]
    needed += [(action, f"{GLUE}:table/{database}/orders") for action in ICEBERG_TABLES]
    needed += [(action, f"{WAREHOUSE}/warehouse/{database}.db/orders/data/a.parquet") for action in ICEBERG_FILES]
    assert [pair for pair in needed if not allows("PipelineRole", *pair)] == []


@pytest.mark.parametrize(
    ("role", "action", "resource", "allowed"),
    [
        ("PipelineRole", "s3:ListBucket", "arn:aws:s3:::LandingBucket", True),
        ("PipelineRole", "s3:ListBucket", WAREHOUSE, True),
        ("PipelineRole", "s3:GetObject", "arn:aws:s3:::LandingBucket/shop/LOAD00000001.csv", True),
        ("PipelineRole", "s3:DeleteObject", "arn:aws:s3:::LandingBucket/shop/LOAD00000001.csv", False),
        ("PipelineRole", "s3:GetObject", "arn:aws:s3:::JobBucket/jobs/project.zip", True),
        ("PipelineRole", "s3:PutObject", "arn:aws:s3:::JobBucket/jobs/project.zip", False),
        ("PipelineRole", "glue:UpdateTable", f"{GLUE}:table/firn_shares/shop__default", False),
        ("SharingRole", "glue:UpdateTable", f"{GLUE}:table/firn_shares/shop__default", True),
        ("SharingRole", "glue:UpdateTable", f"{GLUE}:table/marts/orders", False),
        ("LocationRole", "s3:GetObject", f"{WAREHOUSE}/warehouse/marts.db/orders/a", True),
        ("LocationRole", "s3:GetObject", f"{WAREHOUSE}/warehouse/raw.db/orders/a", False),
    ],
)
def test_a_role_reaches_only_its_own_resources(role, action, resource, allowed):
    assert allows(role, action, resource) == allowed


def test_readers_get_marts_and_releases_only():
    tables = [
        "marts.orders",
        "firn_state.releases",
        "firn_state.releases_old",
        "firn_state.orders",
        "raw.orders",
        "staging.orders",
    ]
    for action, arn in (
        ("glue:GetTable", GLUE + ":table/{}/{}"),
        ("s3:GetObject", WAREHOUSE + "/warehouse/{}.db/{}/a"),
    ):
        assert [name for name in tables if allows("ReaderRole", action, arn.format(*name.split(".")))] == tables[:2]
    writes = {resource for action, resource in permissions("ReaderRole") if action in ICEBERG_FILES - {"s3:GetObject"}}
    assert writes == {"arn:aws:s3:::ResultsBucket/results/*"}


@pytest.mark.parametrize("role", of_type("IAM::Role"))
def test_no_wildcard_where_aws_offers_something_narrower(role):
    assert [action for action in actions(role) if "*" in action] == []
    everywhere = {action for action, resource in permissions(role) if resource == "*"}
    assert {action for action in everywhere if not action.startswith("lakeformation:")} <= {
        "ram:GetResourceShareInvitations"
    }
