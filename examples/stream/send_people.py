"""Sends {"name", "age"} events to a Kinesis stream, and prints what a reader should find. See docs/streams.md."""

import json
import random

import boto3
import click

NAMES = ("Alder", "Birch", "Cedar", "Elm", "Hazel", "Larch", "Maple", "Rowan")
RECORDS_PER_CALL = 500


@click.command(help=__doc__)
@click.argument("stream")
@click.option("--count", default=1000, show_default=True, type=click.IntRange(1))
@click.option("--create", is_flag=True, help="Create the stream first, with one shard.")
@click.option("--endpoint-url", help="For a local stand-in.")
def send(stream: str, count: int, create: bool, endpoint_url: str | None) -> None:
    kinesis = boto3.client("kinesis", endpoint_url=endpoint_url)
    if create:
        kinesis.create_stream(StreamName=stream, ShardCount=1)
        kinesis.get_waiter("stream_exists").wait(StreamName=stream, WaiterConfig={"Delay": 1, "MaxAttempts": 120})
    people = [{"name": random.choice(NAMES), "age": random.randint(1, 99)} for _ in range(count)]
    waiting = [{"Data": json.dumps(person), "PartitionKey": person["name"]} for person in people]
    while waiting:
        some, waiting = waiting[:RECORDS_PER_CALL], waiting[RECORDS_PER_CALL:]
        results = kinesis.put_records(StreamName=stream, Records=some)["Records"]
        waiting += [record for record, result in zip(some, results, strict=True) if "ErrorCode" in result]
    click.echo(f"Sent {count} events; sum(age) = {sum(person['age'] for person in people)}")


if __name__ == "__main__":
    send()
