"""The account that owns the tables: Glue on moto, with the stand-ins for Lake Formation and RAM."""

from dataclasses import replace

from operations.sharing.stand_ins import IAM, OWNER, LakeFormation, Ram

from firn.operations.sharing.apply import apply_plan
from firn.operations.sharing.aws import Aws
from firn.operations.sharing.declarations import Share, ShareDeclarations
from firn.operations.sharing.plan import make_plan
from firn.operations.sharing.settings import SharingSettings

CONSUMER = "111122223333"
OTHER = "444455556666"
PIPELINE = f"arn:aws:iam::{OWNER}:role/pipeline"
READER = f"arn:aws:iam::{OWNER}:role/reader"
LOCATION_ROLE = f"arn:aws:iam::{OWNER}:role/location"
SETTINGS = SharingSettings((PIPELINE,), (READER,), LOCATION_ROLE)
COLUMNS = ("product_id", "category", "product_name", "quantity_available")


def stock(principal=CONSUMER, table="stock", **limits):
    return Share("marts", table, principal, origin=f"{table} (models/{table}.yml)", **limits)


def create_marts(glue, *tables):
    glue.create_database(
        DatabaseInput={
            "Name": "marts",
            "Description": "Reports.",
            "LocationUri": "s3://lake/marts.db",
            "Parameters": {"team": "data"},
            "CreateTableDefaultPermissions": [
                {"Principal": {"DataLakePrincipalIdentifier": IAM}, "Permissions": ["ALL"]}
            ],
        }
    )
    for name in tables:
        glue.create_table(DatabaseName="marts", TableInput=iceberg_table(name))


def iceberg_table(name, columns=COLUMNS, location=None):
    listed = [{"Name": column, "Parameters": {"iceberg.field.current": "true"}} for column in columns]
    listed.append({"Name": "dropped", "Parameters": {"iceberg.field.current": "false"}})
    return {
        "Name": name,
        "Parameters": {"table_type": "ICEBERG"},
        "StorageDescriptor": {"Location": location or f"s3://lake/marts.db/{name}", "Columns": listed},
    }


class Owner:
    def __init__(self, glue):
        self.glue, self.lake, self.ram = glue, LakeFormation(), Ram()
        self.waits = []
        self.aws = Aws(OWNER, "aws", glue, self.lake, self.ram, self.waits.append)
        create_marts(glue, "stock", "sales")
        for name in ("stock", "sales"):
            self.lake.give(IAM, ("table", "marts", name), "ALL")

    def plan(self, *shares, owner="shop__default", **settings):
        return make_plan(self.aws, ShareDeclarations(owner, shares), replace(SETTINGS, **settings))

    def apply(self, *shares, **options):
        return apply_plan(self.aws, self.plan(*shares, **options))

    def settle(self, *shares, **options):
        """Applies, and checks that it succeeded and left nothing to do."""
        outcome = self.apply(*shares, **options)
        assert (outcome.failed, outcome.skipped) == ((), ())
        assert self.plan(*shares, **options).describe() == []
        return outcome
