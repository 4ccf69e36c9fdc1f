"""Runs the manual's commands as they are written."""

import os
import re
import subprocess

from harness import REPOSITORY


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", (REPOSITORY / page).read_text(), re.DOTALL | re.MULTILINE)


def run_script(server, folder, script, **environment):
    """With the suite's own FIRN_HOME, `firn server start` finds that server running."""
    environment = os.environ | {"FIRN_HOME": str(server.home)} | environment
    done = subprocess.run(["bash", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, (done.stdout + done.stderr)[-4000:]
    return done.stdout
