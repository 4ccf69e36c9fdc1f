"""Refusals, retries, crashes and rivals."""

import copy
from dataclasses import replace
from itertools import count

import pytest
from operations.sharing.owner import CONSUMER, OTHER, PIPELINE, Owner, stock
from operations.sharing.stand_ins import IAM, OWNER, refusal

from firn.core.errors import FirnError
from firn.operations.sharing.apply import apply_plan
from firn.operations.sharing.aws import RETRY_SECONDS

STOCK = ("table", "marts", "stock")
READS_STOCK = {STOCK: {"DESCRIBE", "SELECT"}}
BUSY = refusal("ConcurrentModificationException")
DENIED = refusal("AccessDeniedException", "not an administrator", "ListPermissions")


def test_a_partly_failed_batch_sends_again_only_what_may_pass(owner):
    owner.settle(stock())
    roles = [f"arn:aws:iam::{OTHER}:role/r{number:02}" for number in range(45)]
    busy, new, denied = roles[3], roles[7], roles[41]
    owner.lake.entry_errors[busy] = [BUSY, BUSY]
    owner.lake.entry_errors[new] = [refusal("InvalidInputException", "Invalid principal, arn: r07")]
    owner.lake.entry_errors[denied] = [DENIED]
    owner.lake.calls.clear()

    outcome = owner.apply(stock(), *map(stock, roles))

    assert [len(batch["Entries"]) for batch in owner.lake.requests("batch_grant_permissions")] == [20, 2, 1, 20, 5]
    assert owner.waits == [1, 2]
    assert outcome.failed == (
        f"grant DESCRIBE, SELECT on marts.stock to {denied}: not an administrator (AccessDeniedException)",
    )
    assert [role for role in roles if owner.lake.of(role) != READS_STOCK] == [denied]
    assert len(owner.settle(stock(), *map(stock, roles)).done) == 1

    owner.lake.entry_errors[busy] = [BUSY]
    owner.lake.entry_errors[denied] = [DENIED]
    assert len(owner.apply().failed) == 1
    assert [role for role in roles if owner.lake.of(role)] == [denied]
    owner.settle()
    assert owner.lake.of(denied) == {}


@pytest.mark.parametrize(
    "call", ["grant_permissions", "batch_grant_permissions", "register_resource", "list_resources"]
)
def test_a_busy_call_is_retried(owner, call):
    owner.lake.refusals[call] = [BUSY, refusal("ThrottlingException")]
    owner.settle(stock())
    assert owner.waits == [1, 2]
    assert owner.lake.of(CONSUMER) == READS_STOCK


@pytest.mark.parametrize("principal", [CONSUMER, f"arn:aws:iam::{CONSUMER}:role/analyst"])
def test_retries_end(owner, principal):
    owner.lake.entry_errors[principal] = [BUSY] * 50
    (failure,) = owner.apply(stock(principal)).failed
    assert "ConcurrentModificationException" in failure
    assert owner.waits == list(RETRY_SECONDS)


def test_a_refused_grant_is_not_claimed(owner):
    owner.lake.entry_errors[CONSUMER] = [DENIED]
    owner.apply(stock())
    owner.lake.give(CONSUMER, STOCK, "DESCRIBE", "SELECT")
    owner.settle()
    assert owner.lake.of(CONSUMER) == READS_STOCK


@pytest.mark.parametrize("broken", ["grant", "registration"])
def test_iam_access_stays_until_the_pipeline_has_its_own(owner, broken):
    if broken == "grant":
        owner.lake.entry_errors[PIPELINE] = [DENIED]
    else:
        owner.lake.refusals["register_resource"] = [DENIED]
    outcome = owner.apply(stock())
    assert len(outcome.failed) == 1
    assert f"revoke ALL on marts.stock from {IAM}" in outcome.skipped
    assert owner.lake.of(IAM)[STOCK] == {"ALL"}
    assert owner.lake.locations == owner.lake.of(CONSUMER) == {}
    owner.settle(stock())


def test_an_old_pipeline_role_stays_until_the_new_one_is_in_but_a_consumer_goes_at_once(owner):
    successor = f"arn:aws:iam::{OWNER}:role/successor"
    owner.settle(stock())
    before = owner.lake.of(PIPELINE)
    owner.lake.entry_errors[successor] = [DENIED]
    assert owner.apply(pipeline_roles=(successor,)).failed
    assert (owner.lake.of(PIPELINE), owner.lake.of(CONSUMER)) == (before, {})
    owner.settle(pipeline_roles=(successor,))
    assert (owner.lake.of(PIPELINE), owner.lake.of(successor)) == ({}, before)


def test_a_bad_row_filter_holds_back_only_its_own_grant(owner):
    owner.lake.refusals["create_data_cells_filter"] = [refusal("InvalidInputException", "bad expression")]
    outcome = owner.apply(stock(rows="nonsense("), stock(OTHER))
    assert ["bad expression" in failure for failure in outcome.failed] == [True]
    assert len(outcome.skipped) == 1
    assert (owner.lake.of(CONSUMER), owner.lake.of(OTHER)) == ({}, READS_STOCK)


def test_revoking_what_has_just_gone_is_done(owner):
    owner.settle(stock())
    plan = owner.plan()
    owner.lake.held[CONSUMER, STOCK].clear()
    assert apply_plan(owner.aws, plan).failed == ()


def test_a_revocation_that_did_nothing_fails_and_is_remembered(owner):
    owner.settle(stock())
    owner.lake.ignores_revocations = True
    (failure,) = owner.apply().failed
    assert "Lake Formation still lists DESCRIBE, SELECT on marts.stock" in failure
    owner.lake.ignores_revocations = False
    owner.settle()
    assert owner.lake.of(CONSUMER) == {}


def test_a_refused_listing_says_which_role_to_use(owner):
    owner.lake.refusals["list_permissions"] = [DENIED]
    with pytest.raises(FirnError, match=r"AWS refused ListPermissions.*data lake administrator"):
        owner.plan(stock())


@pytest.mark.parametrize("first_write", [True, False])
def test_a_plan_overtaken_by_another_apply_changes_nothing(owner, first_write):
    def check_version(params, **_):
        """Glue does this, and moto does not."""
        table = owner.glue.get_table(DatabaseName=params["DatabaseName"], Name=params["TableInput"]["Name"])
        if table["Table"]["VersionId"] != params["VersionId"]:
            raise BUSY

    owner.glue.meta.events.register("provide-client-params.glue.UpdateTable", check_version)
    if not first_write:
        owner.settle(stock(table="sales"))
    stale = owner.plan(stock())
    owner.settle(stock(OTHER))
    with pytest.raises(FirnError, match="Another `firn share apply`"):
        apply_plan(owner.aws, stale)
    assert owner.lake.of(CONSUMER) == {}
    assert owner.plan(stock(OTHER)).describe() == []


@pytest.mark.parametrize("text", ["not json", '{"format": 2}', "[]"])
def test_an_unreadable_ledger_is_not_taken_for_an_empty_one(owner, text):
    owner.settle(stock())
    table = {"Name": "shop__default", "Parameters": {"firn.ledger": text}}
    owner.glue.update_table(DatabaseName="firn_shares", TableInput=table)
    with pytest.raises(FirnError, match=r"firn_shares\.shop__default, cannot be read"):
        owner.plan()


class Killed(BaseException):
    pass


class Mortal:
    """A client whose process dies just after the write that empties `lives`."""

    def __init__(self, client, lives):
        self.client, self.lives = client, lives

    def __getattr__(self, name):
        def call(**request):
            reply = getattr(self.client, name)(**request)
            if not name.startswith(("get_", "list_")) and next(self.lives) == 0:
                raise Killed
            return reply

        return call


def access(lake):
    return {key: dict(names) for key, names in lake.held.items() if names}, copy.deepcopy(lake.filters)


@pytest.mark.parametrize("then", [pytest.param("the same", marks=pytest.mark.long), "nothing"])
def test_a_crash_after_any_write_is_mended_by_the_next_apply(glue, then):
    old = stock(columns=("category", "product_id")), stock(OTHER, rows="product_id < 5")
    new = stock(columns=("category",)), stock(OTHER, rows="product_id < 9"), stock(table="sales")
    expected = None
    for writes in count(-1):
        for database in glue.get_databases()["DatabaseList"]:
            glue.delete_database(Name=database["Name"])
        owner = Owner(glue)
        owner.apply(*old)
        lives = count(writes, -1)
        mortal = replace(owner.aws, glue=Mortal(glue, lives), lakeformation=Mortal(owner.lake, lives))
        try:
            apply_plan(mortal, owner.plan(*new))
            if expected:
                break
        except Killed:
            assert owner.lake.of(PIPELINE)["table", "marts", "*"] >= {"ALTER", "INSERT"}
        assert owner.apply(*(new if then == "the same" else ())).failed == ()
        # The first round never dies, and so gives the clean result.
        expected = expected or access(owner.lake)
        if then == "the same":
            assert access(owner.lake) == expected
        else:
            assert owner.lake.of(CONSUMER) == owner.lake.of(OTHER) == owner.lake.filters == {}
    assert writes >= 10
