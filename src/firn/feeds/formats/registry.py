"""Picks the reader of a feed's format. A task is given that reader, so that it carries no other format's code."""

from firn.feeds.feed import Feed
from firn.feeds.formats.debezium import events, transactions
from firn.feeds.formats.dms import csv as dms_csv
from firn.feeds.formats.dms import json as dms_json
from firn.feeds.formats.dms import parquet as dms_parquet
from firn.feeds.formats.plain import csv, json, parquet
from firn.feeds.formats.reader import FormatReader
from firn.feeds.traits import TRANSACTION_RECORDS

READERS = {
    "dms_csv": dms_csv.READER,
    "dms_parquet": dms_parquet.READER,
    "dms_json": dms_json.READER,
    "debezium": events.READER,
    "csv": csv.READER,
    "json": json.READER,
    "parquet": parquet.READER,
    TRANSACTION_RECORDS.name: transactions.READER,
}


def reader_of(feed: Feed) -> FormatReader:
    """The reader of the feed's format."""
    return READERS[feed.traits.name]
