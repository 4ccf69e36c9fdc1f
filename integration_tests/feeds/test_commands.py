"""The commands as a user types them."""

import pytest

from firn.operations.feeds.ingest import summarize


@pytest.fixture(scope="module")
def lake(module_project):
    for name in ("good", "wide"):
        module_project.add(name, "--format dms_csv --key id --columns 'id int, v string'")
    module_project.write(
        "models/staging/mistyped.yml",
        "sources:\n  - name: other\n    tables:\n      - name: mistyped\n"
        "        config: {meta: {format: csv, path: x, delimeter: ';'}}\n",
    )
    return module_project


def test_one_failure_does_not_stop_the_others(lake):
    lake.write("landing/good/20290102-030405000.csv", "I,1,a\nI,x,b\n")
    lake.write("landing/wide/1.csv", "I,1,a,b\n")

    output = lake.firn("ingest", code=1).output
    assert "good: landed 1 row from 1 file, rejected 1 record" in output
    assert "wide: failed" in output
    assert "Did you mean delimiter?" in output
    assert (
        lake.rows("select count(*) from {raw}.wide") == lake.rows("select count(*) from {raw}.wide__rejected") == [(0,)]
    )

    good, wide = sorted(summarize(lake.api, ["good", "wide"]), key=lambda summary: summary.feed)
    assert (good.batch, good.rejected, good.files_waiting, str(good.newest_change)) == (
        1,
        1,
        0,
        "2029-01-02 03:04:05+00:00",
    )
    assert (wide.batch, wide.files_waiting) == (0, 1)

    assert "good: nothing new" in lake.firn("ingest good", code=1).output
    assert "rejected 1 record" in lake.firn("retry good", code=1).output
    assert "removed 1 row" in lake.firn("retract good --from 2020-01-01").output
    assert "no full-load file" in lake.firn("reload good").output


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("ingest goood", "Did you mean good?"),
        ("retract good", "either a FILE"),
        ("retract good --from yesterday", "is not a time"),
        ("retract good --from 2029-01-02 --to 2029-01-01", "ends before it starts"),
    ],
)
def test_bad_usage(lake, command, message):
    assert message in lake.firn(command, code=2).output
