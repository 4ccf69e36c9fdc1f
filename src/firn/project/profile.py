"""Finds the target in profiles.yml, for dbt to render."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from firn.core import cache
from firn.project.files import PROJECT_FILE, ProjectFile, find_profiles, read_yaml

ADDRESS = ("name", "type", "method", "host", "port", "schema")


def read_target(root: Path, name: str | None) -> tuple[dict[str, Any], set[str]]:
    """One output of the project's profile with its name under `name`, and the environment variables that it read."""
    from firn.adapter.profile import render_target

    profile = os.environ.get("DBT_PROFILE") or ProjectFile(root).settings.get("profile")
    return render_target(read_yaml(find_profiles(root)), str(profile), name or os.environ.get("DBT_TARGET"))


def read_address(root: Path, name: str | None, remembered_in: Path) -> dict[str, Any]:
    """The part of the target that says where Spark is, with a `fingerprint` of the whole.

    It is remembered, because importing dbt takes seconds that `firn query` and landing need not wait for.
    """
    texts = [name, *(path.read_bytes() for path in (root / PROJECT_FILE, find_profiles(root)))]
    with suppress(ValueError, TypeError):
        variables, address = cache.read(remembered_in)
        if address["fingerprint"] == fingerprint(texts, variables):
            return dict(address)
    target, variables = read_target(root, name)
    address = {key: target[key] for key in ADDRESS if key in target}
    address |= {"connect": (target.get("firn") or {}).get("connect"), "fingerprint": fingerprint(texts, variables)}
    cache.write(remembered_in, [sorted(variables), address])
    return address


def fingerprint(inputs: object, variables: Iterable[str]) -> str:
    """A hash that changes when the inputs do, or one of these environment variables, or one of dbt's own."""
    names = set(variables)
    environment = sorted(item for item in os.environ.items() if item[0] in names or item[0].startswith("DBT_"))
    return hashlib.sha256(repr((inputs, environment)).encode()).hexdigest()
