"""A profile's target, as dbt renders it."""

import os
from typing import Any

from dbt.config.profile import Profile
from dbt.config.renderer import ProfileRenderer
from dbt_common.context import set_invocation_context
from dbt_common.exceptions import DbtRuntimeError

from firn.core.errors import FirnError


def render_target(profiles: dict[str, Any], profile: str, target: str | None) -> tuple[dict[str, Any], set[str]]:
    """Render a profile's target. Gives it with its name under `name`, and the environment variables that it read."""
    set_invocation_context(os.environ)
    renderer = ProfileRenderer({})
    try:
        profile = renderer.render_value(profile)
        if not profiles.get(profile):
            raise FirnError(f"profiles.yml has no profile {profile!r}, which dbt_project.yml names. Add it.")
        name, output = Profile.render_profile(profiles[profile], profile, target, renderer)
    except DbtRuntimeError as error:
        raise FirnError(f"profiles.yml: {error.msg.strip()}") from error
    return {**output, "name": name}, set(renderer.ctx_obj.env_vars)
