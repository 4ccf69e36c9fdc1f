"""Whom an erasure finds in the feeds, and whom it leaves."""

import json

from warehouse_scan import files_holding


def test_paths_that_meet_a_stranger_s_record_and_a_renamed_key(project):
    def declare(key="id", **more):
        def to(*feeds, column):
            return {"erase_also": [{"feed": feed, "column": column} for feed in feeds]}

        feeds = {
            "people": ([key, "friend"], to("web", "shop", column="person") | more),
            "web": (["id", "person"], to("payments", column="paid")),
            "shop": (["id", "person"], to("payments", column="paid")),
            "payments": (["id", "paid"], {}),
        }
        tables = [
            {
                "name": name,
                "columns": [*({"name": c, "data_type": "int"} for c in columns), {"name": "v", "data_type": "string"}],
                "config": {"meta": {"format": "csv", "path": f"landing/{name}", "key": columns[:1], **meta}},
            }
            for name, (columns, meta) in feeds.items()
        ]
        project.write(
            "models/sources.yml", json.dumps({"sources": [{"name": "raw", "schema": project.raw, "tables": tables}]})
        )

    declare()
    project.write("landing/people/a.csv", "id,friend,v\n5,6,zz theirs\n6,5,six\n7,none,5\n")
    project.write("landing/web/a.csv", "id,person,v\n100,5,zz theirs\n101,6,x\n")
    project.write("landing/shop/a.csv", "id,person,v\n200,5,zz theirs\n")
    project.write("landing/payments/a.csv", "id,paid,v\n1,100,zz theirs\n2,200,zz theirs\n3,101,x\n")
    project.firn("ingest", code=1)
    project.firn("erase people --key id=5 --yes")
    assert project.rows("select id from {raw}.payments where _kind = 'change'") == [(3,)]
    assert project.rows("select line from {raw}.people__rejected") == [(4,)]
    project.firn("accept people rejected")

    declare("number", renamed={"id": "number"})
    project.firn("ingest people")
    declare("number")
    project.write("landing/people/b.csv", "number,friend,v\n5,6,zz theirs\n8,6,eight\n")
    project.firn("ingest people")
    assert project.rows("select number from {raw}.people where _kind = 'change'") == [(6,), (8,)]
    assert files_holding(["zz theirs"], project.warehouse / project.raw) == []
