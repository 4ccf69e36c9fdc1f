"""What the planner of format 1 got wrong is mended by the next build, also after a rollback to one of its releases."""

import json

import pytest
from released import released_firn
from shop import land, outcomes, snapshot_ids

FOLLOWING = {"firn_refresh": "incremental"}
MIGRATED = "full (an earlier Firn built it, which could leave wrong rows)"


def counts(lake):
    return [lake.rows(f"select * from {{marts}}.{name}")[0][0] for name in ("active", "doubled")]


@pytest.mark.long
def test_each_followed_model_is_recomputed_once_and_keeps_its_history(project, tmp_path_factory):
    lake = project
    firn = released_firn(lake, "ce40768", tmp_path_factory.mktemp("released"))
    firn("init .")
    lake.add("users", "--format dms_csv --key id --columns 'id int, active boolean' --one-hop")
    lake.model("active", "select count(*) as n from {{ ref('users') }} where active", meta=FOLLOWING)
    lake.model("doubled", "select 2 * n as n from {{ ref('active') }}", meta=FOLLOWING)
    lake.write("seeds/listed.csv", "id\n1\n")
    land(lake, "users", ("I", 1, True), ("I", 2, False))
    firn("run")
    land(lake, "users", ("I", 3, False))
    firn("run")
    assert counts(lake) == [3, 6], "that release lost the filter"
    history = snapshot_ids(lake, "{marts}.active")

    assert "Refresh them: `firn init .`" in lake.firn("audit active", code=2).output
    lake.firn("init .")
    lake.firn("audit active", code=1)
    summary = json.loads(lake.firn("run --format json").stdout.splitlines()[-1])
    said = {node["unique_id"].split(".")[-1]: node["message"] for node in summary["nodes"]}
    assert [said[name][: len(MIGRATED)] for name in ("users", "active", "doubled")] == [MIGRATED] * 3
    assert said["listed"].startswith("unchanged")
    assert counts(lake) == [1, 2]
    assert history < snapshot_ids(lake, "{marts}.active")
    assert set(outcomes(lake.dbt("build")).values()) == {"unchanged: nothing new"}

    lake.firn("rollback --release 2")
    assert counts(lake) == [3, 6]
    lake.firn("resume")
    assert outcomes(lake.dbt("build"))["active"].startswith(MIGRATED)
    assert counts(lake) == [1, 2]
    land(lake, "users", ("U", 3, True))
    lake.firn("ingest")
    assert outcomes(lake.dbt("build"))["active"].startswith("incremental")
    assert counts(lake) == [2, 4]
