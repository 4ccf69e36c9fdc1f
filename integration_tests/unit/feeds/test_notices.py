"""Changes at the source that a feed cannot follow are told, and ordinary days are quiet."""

import pytest

from firn.feeds.log.corrections.timeline import BinlogPoint, breaks, with_eras
from firn.feeds.log.facts import Era

HOUR = 3600 * 10**6


@pytest.mark.parametrize(
    ("high", "low", "eras", "is_in_doubt"),
    [
        (("1", "u", 7), ("1", "u", 8), {Era(HOUR, "1", "u", 8)}, False),
        (("1", "u", 8), ("1", "u", 7), set(), False),
        (("1", "u", 8), ("2", "w", 1), {Era(HOUR, "2", "w", 1)}, False),
        (("1", None, None), ("1", None, None), set(), True),
        (("1", None, None), ("snapshot", None, None), set(), True),
    ],
)
def test_lower_binlog_position_an_hour_later(high, low, eras, is_in_doubt):
    assert breaks([BinlogPoint("1", "A9A4A0,", 0, *high), BinlogPoint("1", "A2A4A0,", HOUR, *low)]) == (
        eras,
        is_in_doubt,
    )


@pytest.mark.parametrize(
    ("known", "new", "writer", "eras"),
    [
        (Era(3 * HOUR, "2"), Era(HOUR, "2"), "2", [Era(3 * HOUR, "2", lead=2 * HOUR)]),
        (Era(3 * HOUR, "2"), Era(HOUR, "2"), "1", None),
        (Era(3 * HOUR, "3"), Era(HOUR, "2"), "2", None),
        (Era(3 * HOUR, "2", "u", 9), Era(HOUR, "2", "u", 1), "2", None),
        (Era(HOUR, "2"), Era(3 * HOUR, "2"), "2", None),
    ],
)
def test_earlier_change_of_the_server_that_took_over_joins_its_era(known, new, writer, eras):
    between = BinlogPoint("1", "A2A4A0,", 2 * HOUR, writer, None, None)
    assert with_eras([known], [new], [between]) == (eras or sorted([known, new]))


def test_snapshot_that_reached_the_table_after_its_first_change_is_no_failover():
    change, snapshot = (
        BinlogPoint("1", "A2C384A0,", 0, "1", None, None),
        BinlogPoint("1", "A2B78A0", HOUR, "snapshot", None, None),
    )
    assert breaks([change, snapshot]) == (set(), False)
    assert breaks([change, snapshot, BinlogPoint("1", "A2B90A0", -HOUR, "snapshot", None, None)]) == (set(), True)
