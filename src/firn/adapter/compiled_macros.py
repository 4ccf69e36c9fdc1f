"""Keeps dbt's compiled macros on disk. Compiling those that a build calls slows each new process."""

from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from pickle import UnpicklingError

from dbt_common.clients.jinja import get_environment, template_cache
from jinja2 import FileSystemBytecodeCache, Template, TemplateError


def keep_in(folder: Path) -> None:
    """Have dbt load its compiled macros from this folder, and store new ones there."""
    template_cache.file_cache = _Templates(folder)


class _Templates(dict[str, Template]):
    """dbt asks whether a macro's source is in here, and compiles it, with its own error messages, if it is not."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._stored = folder, FileSystemBytecodeCache(str(folder))
        self._environment, self._compiler = get_environment(), f"{version('dbt-common')} {version('jinja2')}"

    def __contains__(self, source: object) -> bool:
        if not super().__contains__(source):
            with suppress(OSError, EOFError, UnpicklingError, TemplateError):
                self[str(source)] = self._load(str(source))
        return super().__contains__(source)

    def _load(self, source: str) -> Template:
        environment = self._environment
        bucket = self._stored.get_bucket(environment, source, self._compiler, source)
        if bucket.code is None:
            bucket.code = environment.compile(source)
            self._folder.mkdir(parents=True, exist_ok=True)
            self._stored.set_bucket(bucket)
        return environment.template_class.from_code(environment, bucket.code, environment.make_globals({}))
