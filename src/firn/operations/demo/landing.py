"""Puts files in a feed's folder as AWS DMS would: whole, and under its names."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from firn.feeds.feed import Feed

SHOP = Path(__file__).with_name("shop")


def load_file(feed: Feed) -> Path:
    """The path of the feed's full load."""
    return Path(feed.location, f"LOAD00000001{_suffix(feed)}")


def next_change_file(feed: Feed) -> Path:
    """An unused path for a change file, named after the present time."""
    moment = datetime.now(UTC)
    while (path := Path(feed.location, f"{moment:%Y%m%d-%H%M%S%f}"[:-3] + _suffix(feed))).exists():
        moment += timedelta(milliseconds=1)
    return path


@contextmanager
def arriving(path: Path) -> Iterator[Path]:
    """Gives a place to write, outside the feed's folder, and moves the finished file in."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.parent.with_name(f".{path.parent.name}.part")
    yield unfinished
    unfinished.replace(path)


def land_shop_file(sample: str, path: Path) -> Path:
    """Copy one of the shop's sample files to a path, and give that path."""
    with arriving(path) as unfinished:
        shutil.copyfile(SHOP / f"{sample}.csv", unfinished)
    return path


def _suffix(feed: Feed) -> str:
    return "." + feed.format.removeprefix("dms_")
