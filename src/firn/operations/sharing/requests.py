"""Sends grants and revocations, and says which of them failed."""

from collections.abc import Callable, Sequence

from botocore.exceptions import ClientError

from firn.operations.sharing.aws import Aws, Json, Problem
from firn.operations.sharing.grants import Grant
from firn.operations.sharing.principals import passes_access_on

BATCH_SIZE = 20

Operation = Callable[..., Json]


def grant(aws: Aws, grants: Sequence[Grant]) -> dict[Grant, Problem]:
    return _send(aws, grants, aws.lakeformation.grant_permissions, aws.lakeformation.batch_grant_permissions)


def revoke(aws: Aws, grants: Sequence[Grant]) -> dict[Grant, Problem]:
    failed = _send(aws, grants, aws.lakeformation.revoke_permissions, aws.lakeformation.batch_revoke_permissions)
    return {item: problem for item, problem in failed.items() if "No permissions revoked" not in problem.message}


def _send(aws: Aws, grants: Sequence[Grant], single: Operation, batch: Operation) -> dict[Grant, Problem]:
    failed = {}
    batched = []
    for item in grants:
        if not passes_access_on(item.principal):
            batched.append(item)
            continue
        # Grants to an account also change its resource share in RAM, so they go one at a time.
        try:
            aws.call(single, **item.to_aws(aws.account))
        except ClientError as error:
            failed[item] = Problem.of(error)
    for start in range(0, len(batched), BATCH_SIZE):
        failed |= _send_batch(aws, batched[start : start + BATCH_SIZE], batch)
    return failed


def _send_batch(aws: Aws, grants: list[Grant], operation: Operation) -> dict[Grant, Problem]:
    """A batch can succeed while its entries fail. Those that may pass later are sent again without the rest."""
    failed: dict[Grant, Problem] = {}
    for is_last in aws.attempts():
        problems = _try_batch(aws, grants, operation)
        grants = [item for item, problem in problems.items() if problem.is_transient and not is_last]
        failed |= {item: problem for item, problem in problems.items() if item not in grants}
        if not grants:
            break
    return failed


def _try_batch(aws: Aws, grants: list[Grant], operation: Operation) -> dict[Grant, Problem]:
    entries = [{"Id": str(index), **item.to_aws(aws.account)} for index, item in enumerate(grants)]
    try:
        failures = operation(Entries=entries).get("Failures", [])
    except ClientError as error:
        return dict.fromkeys(grants, Problem.of(error))
    return {
        grants[int(failure["RequestEntry"]["Id"])]: Problem(
            failure["Error"].get("ErrorCode", "Unknown"), failure["Error"].get("ErrorMessage", "")
        )
        for failure in failures
    }
