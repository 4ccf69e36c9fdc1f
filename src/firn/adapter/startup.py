"""Spares each new process the work that dbt would repeat at its start."""

import functools
from importlib.metadata import version
from pathlib import Path
from typing import Any

from dbt_common.behavior_flags import BehaviorFlagRendered
from dbt_common.dataclass_schema import dbtClassMixin

from firn.adapter import compiled_macros
from firn.core import cache

_SCHEMA_MAKERS = ("dbt-core", "dbt-common", "dbt-adapters", "dbt-spark", "mashumaro")
_build_schema = vars(dbtClassMixin)["json_schema"].__func__


def shorten(folder: Path) -> None:
    compiled_macros.keep_in(folder / "macros")
    _keep_schemas_in(folder / "schemas")
    # To label a warning with the module that called it, dbt resolves the path of every imported module.
    BehaviorFlagRendered._default_source = staticmethod(lambda: "dbt.adapters.base.impl")  # type: ignore[method-assign]


def _keep_schemas_in(folder: Path) -> None:
    """dbt derives a JSON schema from each class that it validates with."""
    versions = "-".join(map(version, _SCHEMA_MAKERS))

    @functools.cache
    def json_schema(owner: type) -> Any:
        path = folder / versions / f"{owner.__module__}.{owner.__qualname__}"
        if (schema := cache.read(path)) is None:
            cache.write(path, schema := _build_schema(owner))
        return schema

    dbtClassMixin.json_schema = classmethod(json_schema)  # type: ignore[assignment, arg-type]
