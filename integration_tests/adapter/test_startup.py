"""What a command remembers to start faster never outlives what it came from."""

import pytest

from firn.core.errors import FirnError
from firn.project.context import Project
from firn.project.declarations.feeds import feeds_of

SOURCE = """
sources:
  - name: shop
    schema: "{{ target.schema }}_raw"
    tables:
      - name: sale
        config:
          meta: {format: csv, path: "{{ env_var('ZONE', 'first') }}"}
"""


@pytest.fixture
def lake(project):
    project.write("models/staging/shop.yml", SOURCE)
    return project


def declared(lake):
    """The feed as a new command sees it, and whether that had to start dbt."""
    project = Project(lake.root)
    [feed] = feeds_of(project)
    return feed.location.rsplit("/", 1)[1], feed.schema, "_dbt" in vars(project)


def test_feeds_are_read_again_after_a_file_a_variable_or_the_target_has_changed(lake, monkeypatch):
    assert declared(lake) == ("first", lake.raw, True)
    monkeypatch.setenv("UNRELATED", "1")
    assert declared(lake) == ("first", lake.raw, False)
    lake.write("models/staging/shop.yml", SOURCE.replace("first", "second"))
    assert declared(lake) == ("second", lake.raw, True)
    monkeypatch.setenv("ZONE", "third")
    assert declared(lake) == ("third", lake.raw, True)
    monkeypatch.setenv("FIRN_SCHEMA", "other")
    assert declared(lake) == ("third", "other_raw", True)


def test_a_run_survives_damaged_caches_and_sees_an_edited_macro(lake, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user"))
    lake.write("first/a.csv", "id\n1\n")
    lake.write("macros/answer.sql", "{% macro answer() %}1{% endmacro %}")
    lake.model("answered", "select {{ answer() }} as answer")
    lake.shell("firn run")
    kept = [path for path in (tmp_path / "user").rglob("*") if path.is_file()]
    assert "macros" in {path.parent.name for path in kept} and len(kept) > 20
    in_project = sorted((lake.root / ".firn/cache").iterdir())
    assert [path.name for path in in_project] == ["sources.json", "target.json"]
    for path in [*kept[::2], *in_project]:
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    lake.write("macros/answer.sql", "{% macro answer() %}2{% endmacro %}")
    lake.shell("firn run")
    assert lake.rows("select * from {marts}.answered") == [(2,)]


def test_a_source_with_a_format_of_changes_and_no_path_is_an_error_and_not_passed_over(lake):
    lake.write("models/staging/shop.yml", SOURCE.replace("format: csv, path:", "format: dms_csv, owner:"))
    with pytest.raises(FirnError, match="path"):
        feeds_of(Project(lake.root))
