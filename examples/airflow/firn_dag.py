"""Runs a Firn project every 15 minutes, then alerts if it is behind. FIRN_PROJECT names the project's folder.

`firn` must be on the worker's PATH. Keep it in an environment of its own, as dbt and Airflow pin different libraries.
"""

import os
from datetime import UTC, datetime, timedelta

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

PROJECT = os.environ["FIRN_PROJECT"]

# A table has one writer, so runs must not overlap. A run that is killed or repeated lands nothing twice.
with DAG("firn", schedule=timedelta(minutes=15), start_date=datetime(2026, 1, 1, tzinfo=UTC), max_active_runs=1):
    run = BashOperator(task_id="run", bash_command="firn run", cwd=PROJECT)
    status = BashOperator(task_id="status", bash_command="firn status --max-lag 1h --max-silence 24h", cwd=PROJECT)
    run >> status
