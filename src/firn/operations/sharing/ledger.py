"""Firn's record of the grants it made, which Lake Formation cannot tell from anyone else's.

It is a parameter of an empty Glue table, one for each owner, in a database of its own. Neither Iceberg's commits nor
CloudFormation's updates touch it there, the pipeline's role cannot change it, and Glue refuses a write based on an old
version. A right is entered before it is granted and struck out after it is seen to be gone, so a crash forgets nothing.
"""

import json
from dataclasses import asdict, dataclass

from botocore.exceptions import ClientError

from firn.core.errors import FirnError
from firn.operations.sharing.aws import ALREADY_EXISTS, CONCURRENT, NOT_FOUND, Aws, AwsProblem, Json
from firn.operations.sharing.grants import Grant, Resource, ResourceKind, Right, as_grants
from firn.operations.sharing.principals import IAM_DEFAULT

DATABASE = "firn_shares"
PARAMETER = "firn.ledger"
FORMAT = 1


@dataclass(frozen=True)
class GrantLedger:
    """The rights and filters that Firn has made, and the places that it has put under Lake Formation."""

    rights: frozenset[Right] = frozenset()
    filters: frozenset[Resource] = frozenset()
    governed: frozenset[Resource] = frozenset()
    """Databases and locations where IAM alone is no longer enough, so the pipeline needs grants for good."""

    def to_json(self) -> str:
        """Its stored form."""
        return json.dumps(
            {
                "format": FORMAT,
                "grants": [asdict(grant) for grant in as_grants(self.rights)],
                "filters": [asdict(resource) for resource in sorted(self.filters)],
                "governed": [asdict(resource) for resource in sorted(self.governed)],
            },
            separators=(",", ":"),
        )

    @classmethod
    def from_json(cls, text: str) -> "GrantLedger":
        """Read the stored form. Another format is a ValueError."""
        data = json.loads(text)
        if data["format"] != FORMAT:
            raise ValueError(f"it has format {data['format']}, and this Firn reads {FORMAT}")
        grants = [
            Grant(item["principal"], _resource(item["resource"]), tuple(item["permissions"]), tuple(item["columns"]))
            for item in data["grants"]
        ]
        return cls(
            frozenset(right for grant in grants for right in grant.rights),
            frozenset(map(_resource, data["filters"])),
            frozenset(map(_resource, data["governed"])),
        )


def _resource(data: Json) -> Resource:
    return Resource(ResourceKind(data["kind"]), data["database"], data["table"], data["name"])


@dataclass(frozen=True)
class StoredGrantLedger:
    """An owner's ledger as it was last read."""

    owner: str
    content: GrantLedger
    version: str | None
    """Glue's version of the table; None before the first write."""


def load(aws: Aws, owner: str) -> StoredGrantLedger:
    """Read an owner's ledger. It is empty before the first `firn share apply`."""
    table = aws.call(aws.glue.get_table, ignore=NOT_FOUND, DatabaseName=DATABASE, Name=owner).get("Table")
    if table is None:
        return StoredGrantLedger(owner, GrantLedger(), None)
    try:
        return StoredGrantLedger(owner, GrantLedger.from_json(table["Parameters"][PARAMETER]), table["VersionId"])
    except (KeyError, TypeError, ValueError) as error:
        raise FirnError(
            f"The record of Firn's grants, in the Glue table {DATABASE}.{owner}, cannot be read ({error}). "
            "Upgrade Firn, or restore an earlier version of that table."
        ) from error


def save(aws: Aws, stored: StoredGrantLedger, content: GrantLedger) -> StoredGrantLedger:
    """Replaces `stored`, unless someone else has since done so."""
    if content == stored.content:
        return stored
    table = {
        "Name": stored.owner,
        "Description": "The Lake Formation grants that `firn share` made. Do not edit.",
        "Parameters": {PARAMETER: content.to_json()},
    }
    try:
        if stored.version is None:
            _create_database(aws)
            aws.glue.create_table(DatabaseName=DATABASE, TableInput=table)
        else:
            aws.glue.update_table(DatabaseName=DATABASE, TableInput=table, VersionId=stored.version)
    except ClientError as error:
        # Either of these can also be the echo of our own write, sent twice; what is stored decides.
        if AwsProblem.of(error).code not in (ALREADY_EXISTS, CONCURRENT):
            raise
    saved = load(aws, stored.owner)
    if saved.content != content:
        raise FirnError("Another `firn share apply` changed the grants meanwhile. Run this again when it has ended.")
    return saved


def _create_database(aws: Aws) -> None:
    # Left to IAM, so that the next administrator can update a ledger that this one created.
    by_iam = {"Principal": {"DataLakePrincipalIdentifier": IAM_DEFAULT}, "Permissions": ["ALL"]}
    database = {"Name": DATABASE, "Description": "Kept by `firn share`.", "CreateTableDefaultPermissions": [by_iam]}
    aws.call(aws.glue.create_database, ignore=ALREADY_EXISTS, DatabaseInput=database)
