"""What AWS would refuse, and moto lets through. No request leaves the process."""

from urllib.parse import parse_qs, urlsplit

import pytest
from botocore.stub import Stubber

from firn.feeds.transports.interfaces import FileEntry
from firn.feeds.transports.s3 import S3Store


@pytest.mark.parametrize("own", ["us-east-1", "eu-south-2"])
def test_a_link_has_the_host_and_the_signature_of_its_bucket_s_region(monkeypatch, own):
    monkeypatch.setenv("AWS_DEFAULT_REGION", own)
    bucket = S3Store("s3://landing/shop")
    with Stubber(bucket._client) as stub:
        stub.add_response("head_bucket", {"BucketRegion": "eu-south-2"}, {"Bucket": "landing"})
        link = urlsplit(bucket.opener(FileEntry("a.csv", 1, "tag", 0)).args[0])
    assert (link.netloc, link.path) == ("landing.s3.eu-south-2.amazonaws.com", "/shop/a.csv")
    assert "/eu-south-2/s3/" in parse_qs(link.query)["X-Amz-Credential"][0]
