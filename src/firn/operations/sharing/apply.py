"""Carries out a plan, in an order that never locks the pipeline out and never shares more than was declared."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from botocore.exceptions import ClientError

from firn.operations.sharing import catalog, ledger, requests
from firn.operations.sharing.aws import ALREADY_EXISTS, NOT_FOUND, Aws, AwsProblem, Json, explained
from firn.operations.sharing.grants import Grant, Resource, ResourceKind, Right, as_grants
from firn.operations.sharing.ledger import GrantLedger
from firn.operations.sharing.plan import SharingPlan, closing, granting, registering, revoking


@dataclass(frozen=True)
class SharingOutcome:
    """What became of each step of a plan."""

    done: tuple[str, ...]
    failed: tuple[str, ...]
    """Each with its cause."""
    skipped: tuple[str, ...]
    """Not tried, because a step that they rely on failed."""


@explained()
def apply_plan(aws: Aws, plan: SharingPlan) -> SharingOutcome:
    """Take a plan's steps, and record in the ledger what Firn now has granted."""
    before, goal = plan.stored.content, plan.goal
    claimed = GrantLedger(before.rights | goal.rights, before.filters | goal.filters, before.governed | goal.governed)
    stored = ledger.save(aws, plan.stored, claimed)

    run = _SharingRun(aws)
    if run.secure_own_access(plan):
        run.withdraw(plan, plan.revoke)
        run.share(plan)
    else:
        # What a consumer must no longer read goes even so. An outgoing pipeline role stays until its successor is in.
        run.withdraw(plan, [grant for grant in plan.revoke if grant.resource.table])

    ledger.save(aws, stored, run.settle(plan, claimed) if plan.describe() else goal)
    return SharingOutcome(
        tuple(run.done),
        tuple(f"{step}: {cause}" for step, cause in run.failed.items()),
        tuple(step for step in plan.describe() if step not in run.done and step not in run.failed),
    )


class _SharingRun:
    def __init__(self, aws: Aws) -> None:
        self.aws = aws
        self.done: list[str] = []
        self.failed: dict[str, str] = {}
        self.granted: set[Right] = set()

    def secure_own_access(self, plan: SharingPlan) -> bool:
        """Register locations and grant this account's roles their rights. Gives whether all went through.

        Registering changes who may write there, so it waits for the other grants and its own follows at once.
        """
        on_locations = [grant for grant in plan.keep_access if grant.resource.kind == ResourceKind.LOCATION]
        if self._grant([grant for grant in plan.keep_access if grant not in on_locations]):
            return False
        register = self.aws.lakeformation.register_resource
        refused = [
            place
            for place in plan.register
            if not self._step(
                registering(place), register, ignore=ALREADY_EXISTS, ResourceArn=place.name, RoleArn=plan.location_role
            )
        ]
        return not self._grant([grant for grant in on_locations if grant.resource not in refused]) and not refused

    def withdraw(self, plan: SharingPlan, grants: Sequence[Grant]) -> None:
        self._revoke(grants)
        delete = self.aws.lakeformation.delete_data_cells_filter
        for resource in plan.drop_filters:
            self._step(f"delete {resource}", delete, ignore=NOT_FOUND, **resource.filter_id(self.aws.account))

    def share(self, plan: SharingPlan) -> None:
        blocked = {
            Resource(ResourceKind.DATABASE, database["Name"])
            for database in plan.close_databases
            if not self._close(database)
        }
        blocked |= self._revoke(plan.close_tables)
        for verb, operation, filters in (
            ("create", self.aws.lakeformation.create_data_cells_filter, plan.create_filters),
            ("restore", self.aws.lakeformation.update_data_cells_filter, plan.restore_filters),
        ):
            for item in filters:
                if not self._step(f"{verb} {item}", operation, TableData=item.to_aws(self.aws.account)):
                    blocked.add(item.resource)
        self._grant([grant for grant in plan.share if not blocked & _with_parents(grant.resource)])

    def settle(self, plan: SharingPlan, claimed: GrantLedger) -> GrantLedger:
        """The ledger after the steps.

        It reads back, so that a right leaves only when it is gone, whatever the revocation answered.
        """
        now = catalog.read_permissions(self.aws, claimed.filters)
        remaining = (claimed.rights - plan.goal.rights) & now.held
        for grant in plan.revoke:
            if (step := revoking(grant)) in self.done and (left := as_grants(grant.rights & remaining)):
                self.done.remove(step)
                self.failed[step] = f"Lake Formation still lists {left[0]}"
        return GrantLedger(
            (claimed.rights & now.held) | self.granted,
            plan.goal.filters | (claimed.filters & now.filters.keys()),
            plan.goal.governed,
        )

    def _close(self, database: Json) -> bool:
        # UpdateDatabase replaces the whole definition.
        kept = {key: database[key] for key in ("Name", "Description", "LocationUri", "Parameters") if database.get(key)}
        definition = {**kept, "CreateTableDefaultPermissions": []}
        return self._step(closing(database), self.aws.glue.update_database, Name=kept["Name"], DatabaseInput=definition)

    def _step(self, step: str, operation: Callable[..., Json], **request: Any) -> bool:
        try:
            self.aws.call(operation, **request)
        except ClientError as error:
            self.failed[step] = str(AwsProblem.of(error))
            return False
        self.done.append(step)
        return True

    def _grant(self, grants: Sequence[Grant]) -> set[Resource]:
        problems = requests.grant(self.aws, grants)
        self.granted |= {right for grant in grants if grant not in problems for right in grant.rights}
        return self._record(grants, problems, granting)

    def _revoke(self, grants: Sequence[Grant]) -> set[Resource]:
        return self._record(grants, requests.revoke(self.aws, grants), revoking)

    def _record(
        self, grants: Sequence[Grant], problems: dict[Grant, AwsProblem], describe: Callable[[Grant], str]
    ) -> set[Resource]:
        """Returns the resources on which a request failed."""
        self.done += [describe(grant) for grant in grants if grant not in problems]
        self.failed |= {describe(grant): str(problem) for grant, problem in problems.items()}
        return {grant.resource for grant in problems}


def _with_parents(resource: Resource) -> set[Resource]:
    return {
        resource,
        Resource(ResourceKind.TABLE, resource.database, resource.table),
        Resource(ResourceKind.DATABASE, resource.database),
    }
