"""A Firn project as a Dagster asset that is built every 15 minutes. FIRN_PROJECT names the project's folder.

`firn` must be on the PATH. Limit the pool `firn` to one run at a time, since a table has one writer.
"""

import json
import os
import subprocess

import dagster as dg


@dg.asset(pool="firn")
def lakehouse() -> dg.MaterializeResult:
    command = ["firn", "run", "--format", "json"]
    done = subprocess.run(command, cwd=os.environ["FIRN_PROJECT"], capture_output=True, text=True)
    if done.returncode:
        raise dg.Failure(done.stderr[-4000:])
    summary = json.loads(done.stdout)
    rows = sum(feed["rows"] for feed in summary["feeds"])
    return dg.MaterializeResult(
        metadata={"release": summary["release"], "published": summary["published"], "rows": rows}
    )


job = dg.define_asset_job("firn", selection=[lakehouse])
defs = dg.Definitions([lakehouse], schedules=[dg.ScheduleDefinition(job=job, cron_schedule="*/15 * * * *")])
