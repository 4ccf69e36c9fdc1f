"""The entry point for `spark-submit`, where there is no Thrift server:

    spark-submit firn_job.py PROJECT.zip COMMAND... [+ COMMAND...]

or, for Glue, which passes only named arguments and adds its own:

    firn_job.py --project PROJECT.zip --commands 'COMMAND... [+ COMMAND...]'

It unpacks the project and runs `firn` commands in it, with Spark in this process. This file is copied out of the
package, so it imports nothing of Firn's until it runs.
"""

import argparse
import os
import shlex
import sys
import tempfile
import zipfile
from itertools import groupby
from pathlib import Path


def _local_copy(address: str, folder: Path) -> Path:
    if not address.startswith("s3://"):
        return Path(address).resolve()
    import boto3

    bucket, _, key = address.removeprefix("s3://").partition("/")
    archive = folder / "project.zip"
    archive.write_bytes(boto3.client("s3").get_object(Bucket=bucket, Key=key)["Body"].read())
    return archive


def positional(arguments: list[str]) -> list[str]:
    """The archive and the commands' words, whichever of the two ways they were given."""
    if not arguments or not arguments[0].startswith("--"):
        return arguments
    parser = argparse.ArgumentParser("firn_job.py", allow_abbrev=False)
    parser.add_argument("--project", required=True)
    parser.add_argument("--commands", default="run --target job")
    named, _ = parser.parse_known_args(arguments)
    return [named.project, *shlex.split(named.commands)]


def main(arguments: list[str]) -> int:
    """Unpack the project and run the commands. Gives the exit code of the first that fails, or 0."""
    from firn.adapter.session import keep_ansi_mode
    from firn.cli.main import main as firn
    from firn.project import package

    if len(arguments := positional(arguments)) < 2:
        print(__doc__, file=sys.stderr)
        return 2
    keep_ansi_mode()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "project")
        with zipfile.ZipFile(_local_copy(arguments[0], Path(scratch))) as archive:
            archive.extractall(root)
        if not package.is_firn_itself(root):
            package.install(root)
        os.chdir(root)
        for is_separator, command in groupby(arguments[1:], key=lambda argument: argument == "+"):
            try:
                if not is_separator:
                    firn(list(command), prog_name="firn")
            except SystemExit as ending:
                if ending.code:
                    return int(ending.code)
    return 0


# Glue takes any SystemExit for a failure.
if __name__ == "__main__" and (code := main(sys.argv[1:])):
    sys.exit(code)
