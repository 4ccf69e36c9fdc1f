"""The consumer's side: accepts an owner's invitations and links its database, so that Athena can see it."""

import re
from dataclasses import dataclass

from botocore.exceptions import ClientError

from firn.core.errors import Failure, FirnError
from firn.operations.sharing import catalog
from firn.operations.sharing.aws import ALREADY_EXISTS, NOT_FOUND, Aws, AwsProblem, Json, explained
from firn.operations.sharing.principals import ACCOUNT

# How Lake Formation names the resource shares that it creates. RAM also carries subnets, resolver rules and more.
SHARE_PREFIX = "LakeFormation"
DATABASE_NAME = re.compile(r"[a-z0-9_]{1,252}")


@dataclass(frozen=True)
class AcceptedShare:
    """The invitations that were accepted, the link to the owner's database, and the tables in it."""

    invitations: tuple[str, ...]
    link: str
    link_is_new: bool
    tables: tuple[str, ...]


@explained()
def accept_share(aws: Aws, owner: str, database: str, link: str | None = None) -> AcceptedShare:
    """Accept the owner's pending invitations, and link its database in this account."""
    link = link or f"shared_{database}"
    if not ACCOUNT.fullmatch(owner):
        raise FirnError(f"{owner!r} is not an AWS account. Give the 12 digits of the account that owns the tables.")
    if owner == aws.account:
        raise FirnError(f"These credentials belong to {owner}, the owner. Use those of the account it shared with.")
    for name in (database, link):
        if not DATABASE_NAME.fullmatch(name):
            raise FirnError(f"{name!r} cannot name a database in Athena. Use lower-case letters, digits and _.")

    target = {"CatalogId": owner, "DatabaseName": database}
    existing = catalog.read_database(aws, link)
    if existing and not target.items() <= (existing.get("TargetDatabase") or {}).items():
        raise FirnError(
            f"The database {link} exists and is not a link to {owner}'s {database}. Name another with --as."
        )

    invitations = [
        item
        for item in aws.pages(aws.ram.get_resource_share_invitations, "resourceShareInvitations", token="nextToken")
        if item["senderAccountId"] == owner and item.get("resourceShareName", "").startswith(SHARE_PREFIX)
    ]
    accepted = [item["resourceShareName"] for item in invitations if item["status"] == "PENDING" and _accept(aws, item)]
    tables = _shared_tables(aws, target, wait=bool(accepted))
    if not tables:
        lapsed = {item["status"].lower() for item in invitations} & {"expired", "rejected"}
        fix = (
            f"An invitation from it is {min(lapsed)}: ask the owner to remove the declaration, apply, put it back "
            "and apply again."
            if lapsed
            else "Check the name and the region, and that the owner has run `firn share apply`; then try again."
        )
        raise Failure(f"Account {owner} shares no table of {database} with account {aws.account}. {fix}")
    if not existing:
        aws.call(
            aws.glue.create_database, ignore=ALREADY_EXISTS, DatabaseInput={"Name": link, "TargetDatabase": target}
        )
    return AcceptedShare(tuple(accepted), link, not existing, tables)


def _accept(aws: Aws, invitation: Json) -> bool:
    reply = aws.call(
        aws.ram.accept_resource_share_invitation,
        ignore="ResourceShareInvitationAlreadyAcceptedException",
        resourceShareInvitationArn=invitation["resourceShareInvitationArn"],
    )
    return bool(reply)


def _shared_tables(aws: Aws, target: Json, *, wait: bool) -> tuple[str, ...]:
    """A share that was just accepted takes a moment to show."""
    for _ in aws.attempts():
        try:
            if tables := aws.pages(aws.glue.get_tables, "TableList", **target):
                return tuple(sorted(table["Name"] for table in tables))
        except ClientError as error:
            # Glue answers so for another account's database that is not shared.
            if AwsProblem.of(error).code not in (NOT_FOUND, "AccessDeniedException"):
                raise
        if not wait:
            break
    return ()
