import os
from urllib.request import ProxyHandler, Request, build_opener

import boto3
import pytest
from operations.sharing.owner import Owner


@pytest.fixture(scope="module")
def moto_url():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    url = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in {
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": url,
        }.items():
            patch.setenv(name, value)
        yield url
    server.stop()


@pytest.fixture(scope="module")
def session(moto_url):
    return boto3.Session()


@pytest.fixture
def glue(moto_url, session):
    """A client of an emptied moto."""
    build_opener(ProxyHandler({})).open(Request(f"{moto_url}/moto-api/reset", method="POST")).close()
    return session.client("glue")


@pytest.fixture
def owner(glue):
    return Owner(glue)
