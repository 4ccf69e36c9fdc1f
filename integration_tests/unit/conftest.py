import shlex

import pytest
import yaml
from click.testing import CliRunner
from harness import Ran

from firn.cli.main import main


class Folder:
    """The least of a project that `firn add` needs."""

    def __init__(self, root):
        self.root = root

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        return path

    def firn(self, command, code=0):
        result = CliRunner().invoke(main, shlex.split(command))
        return Ran(result.exit_code, result.output, result.stdout).expect(code).output

    def feeds(self):
        """Each feed's meta, with its columns' types under `columns`."""
        sources = (source for path in self.root.glob("models/**/*.yml") for source in _read(path).get("sources", []))
        return {
            table["name"]: table["config"]["meta"] | {"columns": {c["name"]: c["data_type"] for c in table["columns"]}}
            for source in sources
            for table in source["tables"]
            if "config" in table
        }


def _read(path):
    return yaml.safe_load(path.read_text())


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "dbt_project.yml").write_text("name: shop\n")
    return Folder(tmp_path)
