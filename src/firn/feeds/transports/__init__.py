"""Where a feed's bytes come from: a place that holds files, or a stream. Each one's client is imported when needed."""

from firn.feeds.traits import stream_kind
from firn.feeds.transports.interfaces import FileStore, Stream


def store_at(location: str) -> FileStore:
    """The S3 prefix, local folder or local file at a feed's location."""
    if location.startswith("s3://"):
        from firn.feeds.transports.s3 import S3Store

        return S3Store(location)
    from firn.feeds.transports.folder import FolderStore

    return FolderStore(location)


def stream_at(location: str) -> Stream:
    """The module that reads the kind of stream at a feed's location."""
    if stream_kind(location) == "kafka":
        from firn.feeds.transports import kafka

        return kafka

    from firn.feeds.transports import kinesis

    return kinesis
