"""The command works from a wheel and from a git URL, and brings its own dbt package and examples."""

import subprocess
import sys
import tomllib

import pytest
import yaml
from harness import REPOSITORY
from released import FORMAT_1_RELEASES
from shop import land

VERSION = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["version"]


@pytest.mark.parametrize("commit", FORMAT_1_RELEASES)
def test_no_release_has_this_version_number(commit):
    """From a wheel or a git URL, `pip install --upgrade` silently keeps an installed Firn of the same number."""
    released = subprocess.check_output(["git", "-C", REPOSITORY, "show", f"{commit}:pyproject.toml"], text=True)
    assert tomllib.loads(released)["project"]["version"] != VERSION


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_firn_writes_the_package_and_the_examples(project, tmp_path, origin):
    requirement = f"git+{REPOSITORY.as_uri()}"
    if origin == "wheel":
        subprocess.run(["uv", "build", "--quiet", "--out-dir", tmp_path / "dist", REPOSITORY], check=True)
        [requirement] = (tmp_path / "dist").glob("*.whl")
    site = tmp_path / "site"
    subprocess.run(
        ["uv", "pip", "install", "-q", "--no-deps", "--python", sys.executable, "--target", site, requirement],
        check=True,
    )

    def firn(command):
        return project.shell(f"python -m firn {command}", PYTHONPATH=str(site))

    assert str(site) in project.shell("python -c 'import firn; print(firn)'", PYTHONPATH=str(site)).output
    firn("init fresh")
    package = project.root / "fresh/dbt_packages/firn"
    assert yaml.safe_load((package / "dbt_project.yml").read_text())["version"] == VERSION
    assert (package / "macros/inputs.sql").is_file()
    assert (site / "firn/bundled/models/marts/fct_reviews.sql").is_file()
    assert (site / "firn/py.typed").is_file()

    if origin == "wheel":
        (project.root / "vendor/firn/macros/inputs.sql").write_text("an older version")
        firn(f"add sale --format dms_csv --path landing/s --key id --columns 'id int' --schema {project.raw}")
        land(project, "s", ("I", 1))
        assert "Updated vendor/firn" in firn("run").output
        assert project.rows("select * from {marts}.sale") == [(1,)]


def test_the_repository_as_a_dbt_package_brings_none_of_its_examples(project):
    project.write("packages.yml", f"packages:\n  - local: {REPOSITORY}\n")
    project.dbt("deps")
    assert "No nodes selected" in project.dbt("ls").output
