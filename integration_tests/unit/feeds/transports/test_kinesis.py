"""The transport alone, against a stubbed client."""

import random
import re
from datetime import date, datetime
from types import SimpleNamespace

import pytest
from feeds.kinesis.stub import Client, Consumer, aggregate, read_here, sealed

from firn.core.errors import Failure, FirnError
from firn.feeds.feed import Feed
from firn.feeds.transports import kinesis
from firn.feeds.transports.kinesis import api, shards
from firn.feeds.transports.kinesis.aggregates import unpacked
from firn.feeds.transports.rounds import UnfinishedRounds

THROTTLED = "ProvisionedThroughputExceededException"


@pytest.fixture
def waits():
    return []


@pytest.fixture
def stream(monkeypatch, waits):
    client = Client()
    monkeypatch.setattr(api, "_connect", lambda _: client)
    monkeypatch.setattr(api, "time", SimpleNamespace(sleep=waits.append, time_ns=lambda: 0))
    monkeypatch.setattr(shards, "CALL_SECONDS", 0)
    monkeypatch.setattr(kinesis, "_read", read_here)
    monkeypatch.setattr(kinesis, "_UNFINISHED", UnfinishedRounds())
    return client


@pytest.fixture
def feed(stream):
    return Consumer()


def stopped(feed, message, **meta):
    """Gives the option that the message says to add."""
    before = feed.positions
    with pytest.raises(Failure, match=message) as failure:
        feed.ingest(**meta)
    assert feed.positions == before
    return dict(re.findall(r'`(\w+): "(.+?)"`', str(failure.value)))


@pytest.mark.parametrize("seed", [*range(12), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(12, 40))])
def test_any_history_lands_once_and_in_order(stream, feed, seed):
    """Keys stay with one line of shards through splits and merges, and readers die between commits."""
    chance = random.Random(seed)
    owners = dict.fromkeys("abcdef", stream.open())
    feed.meta["max_records"], stream.page_records, sent = chance.choice([1, 3, 100]), chance.choice([1, 4, 100]), []
    for _ in range(80):
        key, step = chance.choice("abcdef"), chance.random()
        if step < 0.55:
            sent.append([key, len(sent)])
            stream.send(owners[key], sent[-1], early=chance.choice([0, 0, 2]))
        elif step < 0.62:
            parent = owners[key]
            children = [stream.open(parent), stream.open(parent)]
            owners = {each: chance.choice(children) if shard == parent else shard for each, shard in owners.items()}
        elif step < 0.68 and len(parents := sorted({owners[key], owners["a"]})) == 2:
            child = stream.open(*parents)
            owners = {each: child if shard in parents else shard for each, shard in owners.items()}
        elif step < 0.8:
            stream.wait(seconds=chance.choice([1, 60, 3600]))
        elif step < 0.9:
            stream.faults["records"] = [None, chance.choice([THROTTLED, "ExpiredIteratorException"])]
            feed.ingest()
        else:
            feed.pull()
            kinesis._UNFINISHED = UnfinishedRounds()
    landed = feed.ingest()
    assert sorted(landed, key=lambda value: value[0]) == sorted(sent)


def test_a_merged_shard_waits_for_both_parents(stream, feed):
    short, long = stream.open(), stream.open()
    stream.send(short, 1)
    stream.send(long, 2, 3, 4, 5)
    stream.send(stream.open(short, long), 6)
    assert feed.ingest(max_records=2) == [1, 2, 3, 4, 5, 6]
    assert [row["payload"] for commit in feed.commits for row in commit] == [b"1", b"2", b"3", b"4", b"5", b"6"]


def test_later_records_sort_later_whatever_their_shard(stream, feed):
    first, second = stream.open(), stream.open()
    for number, shard in enumerate([second, first, second, first]):
        stream.send(shard, number)
        stream.wait(seconds=1)
    assert feed.ingest() == [0, 1, 2, 3]


def test_empty_replies_are_not_the_end(stream, feed):
    shard = stream.open()
    stream.send(shard, 1)
    stream.wait(hours=10)
    stream.send(shard, 2)
    assert feed.ingest() == [1, 2]


def test_a_quiet_stretch_that_was_read_is_not_paged_through_again(stream, feed):
    shard = stream.open()
    stream.send(shard, 1)
    stream.wait(hours=20)
    feed.ingest()
    stream.calls.clear()
    stream.send(shard, 2, early=30)
    assert feed.ingest() == [1, 2]
    assert stream.calls["records"] <= 4


def test_every_page_of_shards_is_read_though_a_token_expires(stream, feed):
    for number in range(7):
        stream.send(stream.open(), number)
    stream.faults["list"] = [None, "LimitExceededException", "ExpiredNextTokenException"]
    assert feed.ingest() == list(range(7))


def test_throttling_is_waited_out_and_an_expired_iterator_renewed(stream, feed, waits):
    stream.send(stream.open(), *range(6))
    stream.page_records = 2
    stream.faults["iterator"] = [THROTTLED]
    stream.faults["records"] = [None, THROTTLED, "KMSThrottlingException", "InternalFailureException"]
    stream.faults["records"] += [None, "ExpiredIteratorException"]
    assert feed.ingest() == list(range(6))
    assert len(waits) == 4
    assert min(waits) >= 1


@pytest.mark.parametrize(
    ("call", "code", "fix"),
    [
        ("records", THROTTLED, "Other readers"),
        ("records", "ExpiredIteratorException", "run again"),
        ("records", "KMSAccessDeniedException", "kms:Decrypt"),
        ("iterator", "AccessDeniedException", "Spark need AWS credentials"),
        ("describe", "ResourceNotFoundException", r"option region \(now us-east-1\)"),
    ],
)
def test_a_lasting_error_names_its_fix_and_loses_nothing(stream, feed, call, code, fix):
    stream.send(stream.open(), 1, 2)
    stream.page_records = 1
    stream.faults[call] = [None] * (call == "records") + [code] * 50
    stopped(feed, f"cannot read the stream people.*{code}.*{fix}")
    stream.faults.clear()
    assert feed.ingest() == [1, 2]


def test_an_ingest_ends_though_records_come_faster_than_it_reads(stream, feed):
    shard, numbers = stream.open(), iter(range(10**6))

    def produce():
        stream.wait(seconds=1)
        stream.send(shard, *(next(numbers) for _ in range(10)))

    produce()
    produce()
    stream.after_read = produce
    assert feed.ingest(max_records=5) == list(range(25))
    assert [len(commit) for commit in feed.commits] == [5] * 5


def test_a_pull_is_bounded_in_bytes_and_a_busy_shard_gets_the_idle_ones_room(stream, feed, monkeypatch):
    monkeypatch.setattr(kinesis, "PULL_BYTES", 400)
    busy, *_ = [stream.open() for _ in range(4)]
    stream.send(busy, *["x" * 98] * 9)
    assert len(feed.ingest()) == 9
    assert [len(commit) for commit in feed.commits if commit] == [1, 4, 4]


def test_latest_is_the_moment_of_the_first_ingest(stream, feed):
    shard = stream.open()
    stream.send(shard, 1)
    stream.wait(hours=3)
    assert feed.ingest(start="latest") == []
    stream.wait(seconds=1)
    stream.send(shard, 2)
    stream.send(stream.open(shard), 3)
    stream.wait(hours=1)
    assert feed.ingest() == [2, 3]


def test_a_backlog_before_the_start_is_not_paged_through(stream, feed):
    shard, stream.page_records = stream.open(), 1
    for _ in range(300):
        stream.send(shard, "early")
        stream.wait(seconds=2)
    assert feed.ingest(start="latest") == []
    assert stream.calls["records"] <= 3


@pytest.mark.parametrize(("start", "landed"), [("2031-03-07 03:00+01:00", [2, 3]), ("2031-03-07T09:00:00", [])])
def test_a_start_time_leaves_out_what_came_before(stream, feed, start, landed):
    shard = stream.open()
    for hour in range(4):
        stream.send(shard := stream.open(shard) if hour == 1 else shard, hour)
        stream.wait(hours=1)
    assert feed.ingest(start=start) == landed
    stream.wait(hours=5)
    stream.send(shard, 9)
    assert feed.ingest() == [*landed, 9]


def test_a_start_time_past_the_retention_is_refused(stream, feed):
    shard = stream.open()
    stream.wait(hours=30)
    stream.send(shard, 1)
    stopped(feed, "keeps records for 24 hours.*Set start to earliest", start="2031-03-07T01:00:00Z")
    assert feed.ingest(start="earliest") == [1]


def test_an_idle_stream_commits_hourly_and_is_no_gap(stream, feed):
    shard = stream.open()
    stream.send(shard, 1)
    for _ in range(3 * 24 * 12):
        feed.ingest()
        stream.wait(minutes=5)
    assert len(feed.commits) <= 3 * 24
    stream.wait(hours=22)
    stream.send(shard, 2)
    assert (feed.ingest(), feed.doubts) == ([1, 2], [])


@pytest.mark.parametrize("reshards", [0, 1, 2])
def test_the_feed_goes_on_after_a_gap_and_each_gap_is_a_doubt(stream, feed, reshards):
    shard = stream.open()
    stream.send(shard, 1)
    feed.ingest()
    stream.wait(hours=1)
    stream.send(shard, "lost")
    for _ in range(reshards):
        shard = stream.open(shard)
    stream.wait(hours=25)
    stream.send(shard, 2)
    assert feed.ingest() == [1, 2]
    stream.send(shard, 3)
    assert feed.ingest() == [1, 2, 3]
    [doubt] = feed.doubts
    assert re.search("may have expired unread. shardId-000000000000 .* up to 2031-03-07T00:00:00.000Z", doubt.cause)
    stream.wait(hours=25)
    feed.ingest()
    assert len({each.name for each in feed.doubts}) == 2


def test_a_reader_that_falls_behind_the_retention_has_a_doubt(stream, feed):
    shard = stream.open()
    stream.send(shard, 1, 2)
    stream.wait(hours=23)
    feed.meta["max_records"] = 1
    feed.pull()
    stream.wait(hours=2)
    assert (feed.ingest(), len(feed.doubts)) == ([1], 1)


@pytest.mark.parametrize("raised_after", [20, 26])
def test_a_raised_retention_counts_only_if_it_came_in_time(stream, feed, raised_after):
    shard = stream.open()
    stream.send(shard, 1)
    feed.ingest()
    stream.send(shard, 2)
    stream.wait(hours=raised_after)
    stream.hours = 168
    stream.wait(hours=10)
    assert (feed.ingest(), len(feed.doubts)) == (([1, 2], 0) if raised_after < 24 else ([1], 1))


def test_finished_shards_are_forgotten_when_they_expire(stream, feed):
    shard = stream.open()
    for number in range(6):
        stream.send(shard := stream.open(shard), number)
        stream.wait(hours=20)
        assert feed.ingest() == list(range(number + 1))
    assert (len(feed.positions["cursors"]), feed.doubts) == (2, [])


def test_going_to_another_stream_and_back_repeats_nothing(stream, feed):
    stream.send(stream.open(), 1)
    feed.ingest()
    first, stream.shards = stream.shards, {}
    stream.wait(minutes=1)
    stream.send(stream.open(), 2)
    fix = stopped(feed, "belong to another stream, .*stream/people, not to .*stream/others", path="kinesis://others")
    assert feed.ingest(**fix) == [1, 2]
    assert "lacks whatever was written there after" in feed.doubts[0].cause
    stream.shards = first
    stream.wait(minutes=1)
    stream.send(*first, 3)
    assert feed.ingest(**stopped(feed, "another stream", path="kinesis://people")) == [1, 2, 3]


def test_an_aggregate_lands_whole_and_in_order(stream, feed):
    stream.send(stream.open(), aggregate(*(b"%d" % number for number in range(300))), 300)
    assert feed.ingest(max_records=10) == list(range(301))
    assert [len(commit) for commit in feed.commits if commit] == [300, 1]


def test_aggregates_unpack_and_damaged_ones_stay_as_they_are():
    known = bytes.fromhex("f3899ac20a016b1a0608001a02686919875fa509cfd364dbce25b34fe35742")
    assert unpacked(known) == [b"hi"]
    assert unpacked(aggregate(b"x" * 20_000, b"")) == [b"x" * 20_000, b""]
    for damaged in (known[:4], known[:-1], known[:-1] + b"\0", *map(sealed, (b"\x1a\x7f", b"\x1a\x02\x08\0", b"\xff"))):
        assert unpacked(damaged) == [damaged]


def test_a_sample_spans_shards_and_keeps_to_its_limit(stream, feed):
    stream.send(stream.open(), *[1] * 30)
    stream.send(stream.open(), aggregate(*[b"2"] * 30))
    assert kinesis.sample(feed.feed, 20) == [b"1"] * 10 + [b"2"] * 10


@pytest.mark.parametrize("given", ["2031-03-07", "2031-03-07T02:00+02:00", date(2031, 3, 7), datetime(2031, 3, 7)])
def test_a_time_is_utc_however_yaml_gives_it(feed, given):
    feed.meta["start"] = given
    assert feed.feed.meta["start"] == "2031-03-07T00:00:00+00:00"


def test_a_bad_declaration_names_what_it_takes(feed):
    with pytest.raises(FirnError, match="takes earliest, latest or a time"):
        Feed.declare("people", feed.meta | {"start": "yesterday"})
    stopped(feed, "Write kinesis://NAME", path="kinesis://people/shard")
