"""The `firn: share:` block of a target."""

from dataclasses import dataclass, fields
from typing import Any

from firn.core.errors import FirnError
from firn.operations.sharing.principals import IDENTITY


@dataclass(frozen=True)
class SharingSettings:
    """This account's own roles, and where to reach AWS."""

    pipeline_roles: tuple[str, ...] = ()
    reader_roles: tuple[str, ...] = ()
    location_role: str | None = None
    region: str | None = None
    endpoint_url: str | None = None


def read_settings(target: dict[str, Any]) -> SharingSettings:
    """Read and check the block in a rendered target."""
    where = f"profiles.yml, target {target['name']!r}, firn.share"
    block = (target.get("firn") or {}).get("share") or {}
    known = [field.name for field in fields(SharingSettings)]
    if not isinstance(block, dict):
        raise FirnError(f"{where} must be a mapping with the keys {', '.join(known)}.")
    if unknown := sorted(map(str, block.keys() - known)):
        raise FirnError(f"{where} has the unknown key {unknown[0]!r}. Use: {', '.join(known)}.")

    def roles(key: str) -> tuple[str, ...]:
        value = block.get(key) or []
        # An empty entry is what `env_var('NAME', '')` leaves.
        arns = [arn for arn in (value if isinstance(value, list) else [value]) if arn]
        for arn in arns:
            if not isinstance(arn, str) or not IDENTITY.fullmatch(arn):
                raise FirnError(f"{where}.{key}: {arn!r} is not an IAM role. Write arn:aws:iam::ACCOUNT:role/NAME.")
        return tuple(arns)

    location_roles = roles("location_role")
    if len(location_roles) > 1:
        raise FirnError(f"{where}.location_role names several roles. Keep one.")
    return SharingSettings(
        roles("pipeline_roles"),
        roles("reader_roles"),
        location_roles[0] if location_roles else None,
        block.get("region") or None,
        block.get("endpoint_url") or None,
    )
