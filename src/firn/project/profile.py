"""Finds the target in profiles.yml, for dbt to render."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from firn.core import cache
from firn.core.errors import FirnError

ADDRESS = ("name", "type", "method", "host", "port", "schema")


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = yaml.safe_load(path.read_text(encoding="utf-8")) or {}
    except yaml.YAMLError as error:
        raise FirnError(f"{path} is not valid YAML. Mend it and try again:\n{error}") from error
    if not isinstance(content, dict):
        raise FirnError(f"{path} must hold a YAML mapping. Mend it and try again.")
    return content


def find_profiles(root: Path) -> Path:
    """The profiles.yml that dbt would use from the project's root."""
    named = os.environ.get("DBT_PROFILES_DIR")
    folders = [root / named] if named else [root, Path.home() / ".dbt"]
    for folder in folders:
        if (folder / "profiles.yml").is_file():
            return folder / "profiles.yml"
    raise FirnError(f"There is no profiles.yml in {' or '.join(map(str, folders))}. Run `firn init .` to write one.")


def read_target(root: Path, name: str | None) -> tuple[dict[str, Any], set[str]]:
    """One output of the project's profile with its name under `name`, and the environment variables that it read."""
    from firn.adapter.profile import render_target

    profile = os.environ.get("DBT_PROFILE") or read_yaml(root / "dbt_project.yml").get("profile")
    return render_target(read_yaml(find_profiles(root)), str(profile), name or os.environ.get("DBT_TARGET"))


def read_address(root: Path, name: str | None, remembered_in: Path) -> dict[str, Any]:
    """The part of the target that says where Spark is, with a `fingerprint` of the whole.

    It is remembered, because importing dbt takes seconds that `firn query` and landing need not wait for.
    """
    texts = [name, *(path.read_bytes() for path in (root / "dbt_project.yml", find_profiles(root)))]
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
    """Of something that dbt rendered with these environment variables, and its own."""
    names = set(variables)
    environment = sorted(item for item in os.environ.items() if item[0] in names or item[0].startswith("DBT_"))
    return hashlib.sha256(repr((inputs, environment)).encode()).hexdigest()
