"""The common column types of each database, with values at their extremes.

A kind's `family` says how its values compare; `read` is the SQL that gives the database's own answer.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    name: str
    type: str
    values: list[str]
    family: str = "plain"
    read: str = "{}"


def quoted(*texts):
    return ["'" + text.replace("'", "''") + "'" for text in texts]


TEXTS = quoted("", " padded ", 'Zoë 😀 "q"\n\ttab, it\'s', "NULL", "1200", "{{ 1 + 1 }}")
# 1200 and 0012 are also base64, and so is hex of an even number of bytes.
AMOUNTS = ["1200", "-0.01", "9999999999.99", "-9999999999.99", "0", "1.28"]
WIDE = ["9" * 28 + "." + "9" * 10, "-" + "9" * 28 + "." + "9" * 10, "0.0000000001", "0"]
BYTES = ["", "00", "00ff10ab", "fbfffe", "0012", "0123456789abcdef0123456789abcdef"]
# Debezium moves days before the Gregorian calendar, so the extremes start after it.
DAYS = ["1583-01-01", "1969-12-31", "1970-01-01", "2024-02-29", "9999-12-31"]
MOMENTS = ["1583-01-01 00:00:00", "1969-12-31 23:59:59.999999", "1970-01-02 03:04:05.678901"]
MOMENTS += ["2031-03-07 10:00:00.000001", "9999-12-31 23:59:59.999999"]
# Firn stores an infinity as the first or last value of its range.
BOUNDED = "case {0} when 'infinity' then '%s' when '-infinity' then '0001-01-01' else {0} end"
LAST_MOMENT = BOUNDED % "9999-12-31 23:59:59.999999"
INFINITIES = ["infinity", "-infinity"]

POSTGRESQL = [
    Kind("small", "smallint", ["-32768", "32767", "0"]),
    Kind("whole", "integer", ["-2147483648", "2147483647"]),
    Kind("big", "bigint", ["-9223372036854775808", "9223372036854775807", "9007199254740993"]),
    Kind("single", "real", quoted("3.4028235e38", "1.1754944e-38", "4.1", "NaN", "-Infinity"), "float"),
    Kind("twice", "double precision", quoted("1.7976931348623157e308", "5e-324", "0.1", "NaN", "Infinity"), "double"),
    Kind("amount", "numeric(12,2)", AMOUNTS, "decimal"),
    Kind("wide", "numeric(38,10)", WIDE, "decimal"),
    Kind("unbounded", "numeric", ["1200", "0.000000000000000000001", "-1" + "0" * 45 + ".5"], "decimal"),
    # A snapshot reads money through a double, which has 15 digits.
    Kind("cash", "money", quoted("1234.56", "-0.01", "9999999999999.99"), "decimal", "{}::numeric"),
    Kind("flag", "boolean", ["true", "false"]),
    Kind("one_bit", "bit(1)", ["B'1'", "B'0'"], read="{} = B'1'"),
    Kind("bits", "bit(16)", ["x'1234'", "x'ff00'", "x'0001'", "x'0000'"], "bits", "{}::int"),
    Kind("words", "text", [*TEXTS, r"E'back\\slash'"]),
    Kind("fixed", "char(4)", quoted("a", "abcd")),
    Kind("bytes", "bytea", quoted(*(rf"\x{each}" for each in BYTES))),
    Kind("born", "date", quoted(*DAYS, *INFINITIES), read=BOUNDED % "9999-12-31"),
    Kind("local_at", "timestamp", quoted(*MOMENTS, *INFINITIES), "timestamp", LAST_MOMENT),
    Kind("milli_at", "timestamp(3)", quoted("1970-01-02 03:04:05.678", "9999-12-31 23:59:59.999"), "timestamp"),
    Kind("zoned_at", "timestamptz", quoted(*MOMENTS, "2031-03-07 10:00+05:45", *INFINITIES), "zoned", LAST_MOMENT),
    Kind("clock", "time", quoted("00:00:00", "23:59:59.999999", "12:34:56.7"), "time", "{}::interval"),
    Kind("span", "interval", quoted("3 days 04:05:06.789", "-1 day", "0"), "interval"),
    Kind(
        "uid",
        "uuid",
        quoted("00000000-0000-0000-0000-000000000000", "ffffffff-ffff-4fff-bfff-ffffffffffff"),
        read="{}::text",
    ),
    Kind("doc", "jsonb", quoted('{"a": [1, 2.50, null], "é": "x"}', "null", '"text"', "[]"), read="{}::text"),
    Kind("mood", "mood", quoted("calm", "very cross"), read="{}::text"),
    Kind("address", "inet", quoted("10.0.0.1/8", "2001:db8::/32"), read="{}::text"),
    Kind("during", "int4range", quoted("[1,5)", "empty"), read="{}::text"),
    Kind("numbers", "integer[]", quoted("{}", "{1,NULL,-2147483648}")),
    Kind("labels", "text[]", quoted("{}", '{"a,b",NULL,"","NULL"}')),
    Kind("prices", "numeric(6,2)[]", quoted("{1200,-0.01}", "{}"), "decimal"),
    Kind("days", "date[]", quoted("{1969-12-31,2024-02-29}")),
]

MARIADB = [
    Kind("tiny", "tinyint", ["-128", "127"]),
    Kind("tiny_up", "tinyint unsigned", ["0", "255"]),
    Kind("medium", "mediumint", ["-8388608", "8388607"]),
    Kind("whole_up", "int unsigned", ["0", "4294967295"]),
    Kind("big", "bigint", ["-9223372036854775808", "9223372036854775807"]),
    Kind("big_up", "bigint unsigned", ["0", "1200", "9223372036854775808", "18446744073709551615"], "unsigned"),
    Kind("single", "float", ["4.5", "-1024.25", "0"], "float"),
    Kind("twice", "double", ["1.7976931348623157e308", "2.2250738585072014e-308", "0.1"], "double"),
    Kind("amount", "decimal(12,2)", AMOUNTS, "decimal"),
    Kind("wide", "decimal(38,10)", WIDE, "decimal"),
    Kind("widest", "decimal(65,30)", ["9" * 35 + "." + "9" * 30, "-1200"], "decimal"),
    Kind("flag", "boolean", ["true", "false"]),
    Kind("one_bit", "bit(1)", ["1", "0"], read="{} + 0"),
    Kind("bits", "bit(16)", ["x'1234'", "x'ff00'", "1", "0"], "bits", "{} + 0"),
    Kind("words", "text", [*TEXTS, r"'back\\slash'"]),
    Kind("latin", "varchar(8) character set latin1", quoted("Zoë", "")),
    Kind("bytes", "blob", [f"x'{each}'" for each in BYTES]),
    Kind("born", "date", quoted(*DAYS)),
    Kind("local_at", "datetime(6)", quoted(*MOMENTS), "timestamp"),
    Kind("second_at", "datetime", quoted("1970-01-02 03:04:05", "9999-12-31 23:59:59"), "timestamp"),
    Kind("zoned_at", "timestamp(6) null", quoted("1970-01-01 00:00:01", "2038-01-19 03:14:07.999999"), "zoned"),
    Kind("clock", "time(6)", quoted("00:00:00", "23:59:59.999999", "12:34:56.7"), "time"),
    Kind("vintage", "year", ["1901", "2155"]),
    Kind("mood", "enum('calm', 'very cross')", quoted("calm", "very cross")),
    Kind("sides", "set('x', 'y')", quoted("", "x,y")),
    Kind("doc", "json", quoted('{"a": [1, 2.50, null]}', "null")),
]

KINDS = {"postgresql": POSTGRESQL, "mariadb": MARIADB}
