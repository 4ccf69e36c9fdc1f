"""The consumer's side. moto ignores CatalogId, so the owner's database lies in the same catalog as the link."""

from dataclasses import replace

import pytest
from operations.sharing.owner import CONSUMER, OTHER
from operations.sharing.stand_ins import OWNER, refusal

from firn.core.errors import Failure, FirnError
from firn.operations.sharing.accept import AcceptedShare, accept_share


@pytest.fixture
def consumer(owner):
    return replace(owner.aws, account=CONSUMER)


def test_only_the_owners_pending_lake_formation_invitations_are_accepted(consumer):
    consumer.ram.invite(OTHER, "LakeFormation-V3-stranger")
    consumer.ram.invite(OWNER, "subnets")
    consumer.ram.invite(OWNER, "LakeFormation-V3-old", "EXPIRED")
    consumer.ram.invite(OWNER, "LakeFormation-V3-a")
    consumer.ram.invite(OWNER, "LakeFormation-V3-b")

    accepted = accept_share(consumer, OWNER, "marts")

    assert accepted == AcceptedShare(
        ("LakeFormation-V3-a", "LakeFormation-V3-b"), "shared_marts", True, ("sales", "stock")
    )
    assert list(consumer.ram.statuses().values()) == ["PENDING", "PENDING", "EXPIRED", "ACCEPTED", "ACCEPTED"]
    link = consumer.glue.get_database(Name="shared_marts")["Database"]
    assert link["TargetDatabase"] == {"CatalogId": OWNER, "DatabaseName": "marts"}
    assert accept_share(consumer, OWNER, "marts") == AcceptedShare((), "shared_marts", False, ("sales", "stock"))


def test_an_invitation_that_someone_has_just_accepted_is_no_error(consumer):
    consumer.ram.invite(OWNER, "LakeFormation-V3-a")
    consumer.ram.refusals["accept_resource_share_invitation"] = [
        refusal("ResourceShareInvitationAlreadyAcceptedException")
    ]
    assert accept_share(consumer, OWNER, "marts", "theirs") == AcceptedShare((), "theirs", True, ("sales", "stock"))


def test_it_waits_for_a_share_that_it_has_just_accepted(owner, consumer):
    refusals = [refusal("AccessDeniedException"), refusal("EntityNotFoundException")]

    def not_yet(params, **_):
        assert params["CatalogId"] == OWNER
        if refusals:
            raise refusals.pop()

    consumer.glue.meta.events.register("provide-client-params.glue.GetTables", not_yet)
    consumer.ram.invite(OWNER, "LakeFormation-V3-a")
    assert accept_share(consumer, OWNER, "marts").tables == ("sales", "stock")
    assert owner.waits == [1, 2]


@pytest.mark.parametrize(
    ("status", "fix"), [("ACCEPTED", "Check the name"), ("EXPIRED", "invitation from it is expired")]
)
def test_no_link_is_made_to_what_is_not_shared(consumer, status, fix):
    consumer.ram.invite(OWNER, "LakeFormation-V3-a", status)
    with pytest.raises(Failure, match=f"shares no table of finance.*{fix}"):
        accept_share(consumer, OWNER, "finance")
    assert [database["Name"] for database in consumer.glue.get_databases()["DatabaseList"]] == ["marts"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((OWNER, "marts", "marts"), "marts exists and is not a link"),
        ((OWNER, "marts", "My-Link"), "cannot name a database"),
        (("1234", "marts"), "not an AWS account"),
        ((CONSUMER, "marts"), "These credentials belong to"),
    ],
)
def test_bad_arguments_accept_nothing(consumer, arguments, message):
    consumer.ram.invite(OWNER, "LakeFormation-V3-a")
    with pytest.raises(FirnError, match=message):
        accept_share(consumer, *arguments)
    assert consumer.ram.statuses() == {"LakeFormation-V3-a": "PENDING"}
