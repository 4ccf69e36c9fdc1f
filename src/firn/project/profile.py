"""Reads the target from profiles.yml.

dbt's own reader takes seconds to import, which `firn query` and `firn server` would pay for one host and port.
"""

import os
from pathlib import Path
from typing import Any

import yaml
from jinja2 import TemplateError
from jinja2.sandbox import SandboxedEnvironment

from firn.core.errors import FirnError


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


def read_target(root: Path, name: str | None) -> dict[str, Any]:
    """One output of the project's profile, rendered, with its name under `name`."""
    path = find_profiles(root)
    profile_name = os.environ.get("DBT_PROFILE") or _render(read_yaml(root / "dbt_project.yml").get("profile"))
    profile = read_yaml(path).get(profile_name)
    if not profile:
        raise FirnError(f"{path} has no profile {profile_name!r}, which dbt_project.yml names. Add it.")
    outputs = profile.get("outputs") or {}
    name = name or os.environ.get("DBT_TARGET") or _render(profile.get("target", "default"))
    if name not in outputs:
        raise FirnError(f"{path} has no target {name!r}. Choose one of: {', '.join(outputs)}.")
    return {**_render(outputs[name]), "name": name}


def _env_var(name: str, default: str | None = None) -> str:
    value = os.environ.get(name, default)
    if value is None:
        raise FirnError(f"The target needs the environment variable {name}. Set it and try again.")
    return value


def _render(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _render(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_render(item) for item in value]
    if not isinstance(value, str) or "{" not in value:
        return value
    jinja = SandboxedEnvironment()
    jinja.filters.update(dict.fromkeys(("as_bool", "as_native", "as_number", "as_text"), str))
    try:
        return jinja.from_string(value).render(env_var=_env_var, var=lambda _name, default=None: default)
    except TemplateError as error:
        raise FirnError(f"profiles.yml: {value!r} cannot be rendered ({error}). Mend the expression.") from error
