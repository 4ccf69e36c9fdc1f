"""The manual's commands run as they are written, and its links lead somewhere."""

import re

import pytest
from harness import REPOSITORY
from project.manual import blocks, run_script

from firn.cli.main import COMMANDS

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def test_the_tutorial(server, tmp_path):
    output = run_script(server, tmp_path, "".join(blocks("docs/tutorial.md", "sh")))
    for shown in blocks("docs/tutorial.md", "text"):
        assert shown in output
    assert "held: the test totals_are_not_negative failed" in output


def test_moving_an_existing_project(server, tmp_path):
    [shown] = blocks("docs/guide-dbt.md", "text")
    assert shown in run_script(server, tmp_path, "".join(blocks("docs/guide-dbt.md", "sh")), FIRN_LOCK_WAIT="600")


def test_the_readme_on_a_folder_of_your_own(server, tmp_path):
    [script] = [block for block in blocks("README.md", "sh") if "firn init" in block]
    (tmp_path / "dms/customers").mkdir(parents=True)
    (tmp_path / "dms/customers/LOAD00000001.csv").write_text("1,Ada\n")
    script = re.sub(r"(?m)^pip install.*\n", "", script).replace("marts.", "readme_marts.")
    assert re.search(r"1 +Ada", run_script(server, tmp_path, script, FIRN_SCHEMA="readme"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_command_is_in_the_reference():
    reference = (REPOSITORY / "docs/commands.md").read_text()
    assert [name for name in COMMANDS if f"`firn {name}" not in reference] == []
