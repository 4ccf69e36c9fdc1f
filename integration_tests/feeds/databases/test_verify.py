"""`firn verify` against real databases, whose rows reach the feed in files."""

import pytest
from feeds.databases.databases import mariadb, postgresql

COLUMNS = "id int, name string, price decimal(8,2), born date, seen timestamp_ntz, ok boolean, email string"
LOAD = """\
1,Ünï,1.50,2031-03-07,2031-03-07 14:00:00.25,true,a@example.test
2,stale,2.00,,,false,
3,gone,3.00,,,,
4,new,four,,,,
"""
ROWS = """
    (1, 'Ünï', 1.5, '2031-03-07', '2031-03-07 14:00:00.25', true, 'a@example.test'),
    (2, 'fresh', 2, null, null, false, null), (4, 'new', 4, null, null, null, 'd@example.test'),
    (5, 'erased', 5, null, null, null, null)"""


@pytest.mark.long
@pytest.mark.parametrize(
    ("start", "scheme", "options"),
    [
        (postgresql, "postgresql", ""),
        (mariadb, "mariadb", ""),
        (mariadb, "mysql", "--option mask=email:hash"),
    ],
)
def test_differences_are_found_repaired_and_lose_to_later_changes(project, tmp_path, start, scheme, options):
    project.write("landing/things/LOAD00000001.csv", LOAD)
    project.add("things", f"--format dms_csv --key id --columns '{COLUMNS}' --one-hop {options}")
    (project.root / "models/marts/things.sql").unlink()
    project.firn("ingest", code=1)
    project.firn("erase things --key id=5 --yes")

    def names():
        last = "select id, max_by(name, _order) as name, max_by(_op, _order) as op from {raw}.things group by id"
        return project.rows(f"select id, name from ({last}) where op <> 'D' and id is not null")

    with start(tmp_path) as database:
        stamp = "timestamp" if scheme == "postgresql" else "datetime(6)"
        columns = f"name text, price decimal(8,2), born date, seen {stamp}, ok boolean, email text"
        database.run(f"create table things (id int primary key, {columns})", f"insert into things values {ROWS}")
        verify = f"verify --wait 0s --source {database.jdbc.replace(database.kind, scheme, 1)}"
        found = project.firn(f"{verify} --repair").stdout
        assert [line.split() for line in found.splitlines()[3:6]] == [
            ["changed", '{"id":2}', "name"],
            ["extra", '{"id":3}'],
            ["missing", '{"id":4}'],
        ]
        assert "That ends the doubt rejected." in found
        assert "no differences" in project.firn(verify).stdout
    assert names() == [(1, "Ünï"), (2, "fresh"), (4, "new")]

    project.write("landing/things/20310308-000000000.csv", "U,4,later,4,,,,\n")
    project.firn("ingest")
    assert names() == [(1, "Ünï"), (2, "fresh"), (4, "later")]
    project.firn(found.split("`")[3].removeprefix("firn "))
    assert names() == [(1, "Ünï"), (2, "stale"), (3, "gone"), (4, "later")]
    assert "cannot read the source" in project.firn(verify, code=1).output
