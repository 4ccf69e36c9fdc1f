"""Who can be granted something."""

import re

ACCOUNT = re.compile(r"[0-9]{12}")
ORGANIZATION = re.compile(r"arn:aws[a-z-]*:organizations::[0-9]{12}:(organization|ou)/[a-z0-9/-]+")
IDENTITY = re.compile(r"arn:aws[a-z-]*:iam::[0-9]{12}:(role|user)/[\w+=,.@/-]+", re.ASCII)

# Lake Formation's stand-in for everyone whose IAM policy allows the call.
IAM_DEFAULT = "IAM_ALLOWED_PRINCIPALS"


def passes_access_on(principal: str) -> bool:
    """Whether it is an account or an organization, which needs the grant option to let its roles read."""
    return bool(ACCOUNT.fullmatch(principal) or ORGANIZATION.fullmatch(principal))
