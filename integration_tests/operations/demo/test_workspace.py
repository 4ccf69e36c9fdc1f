"""Where `firn demo` writes, and what it refuses to touch."""

from contextlib import chdir
from pathlib import Path

import pytest
from click.testing import CliRunner

from firn.cli.main import main
from firn.core.errors import FirnError
from firn.operations.demo.workspace import prepare_workspace
from firn.project.init import init_project


def test_with_no_folder_it_writes_firn_demo_and_then_finds_it(tmp_path):
    with chdir(tmp_path):
        assert prepare_workspace(None).is_new
    model = tmp_path / "firn-demo" / "models" / "marts" / "fct_reviews.sql"
    model.write_text("select 1")
    with chdir(tmp_path / "firn-demo"):
        found = prepare_workspace(None)
    assert (found.root, found.is_new, model.read_text()) == (Path(), False, "select 1")


def test_an_interrupted_copy_is_finished(tmp_path):
    prepare_workspace(tmp_path)
    for name in ("profiles.yml", "seeds/review_opening_balances.csv"):
        (tmp_path / name).unlink()
    prepare_workspace(tmp_path)
    assert (tmp_path / "profiles.yml").is_file()
    assert (tmp_path / "seeds" / "review_opening_balances.csv").is_file()


def test_another_project_is_left_alone_and_holds_no_example(tmp_path):
    init_project(tmp_path)
    with pytest.raises(FirnError, match="Name a new folder"):
        prepare_workspace(tmp_path)
    assert not [*tmp_path.rglob("fct_*"), *tmp_path.rglob("overview.md")]


@pytest.mark.parametrize("scale", ["0", "-1", "0.001", "nan", "inf", "big"])
def test_a_bad_scale_writes_nothing(tmp_path, scale):
    result = CliRunner().invoke(main, ["demo", str(tmp_path / "demo"), "--scale", scale])
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert "--scale" in result.output


@pytest.mark.long
def test_files_and_tables_that_the_demo_did_not_make_are_kept(examples):
    prepare_workspace(examples.root)
    own = examples.root / "landing" / "shop" / "product" / "LOAD00000001.csv"
    own.parent.mkdir(parents=True)
    own.write_text("1,Garden,Spade,3,2025-01-01 00:00:00\n")
    assert "which the demo did not make" in examples.demo(code=2).output

    examples.run("firn ingest product")
    own.unlink()
    assert "holds data that the demo did not land" in examples.demo(code=2).output
    assert examples.rows("product_name", "raw.product", "where _kind = 'change'") == [("Spade",)]
