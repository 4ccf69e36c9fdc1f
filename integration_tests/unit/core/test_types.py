"""Types as Spark describes them."""

import pytest

from firn.core import types
from firn.core.types import spark_type


@pytest.mark.parametrize(
    ("described", "sql", "stored"),
    [
        ("smallint", "smallint", "int"),
        ("varchar(9)", "varchar(9)", "string"),
        ("interval day to second",) * 3,
        ("map<string collate UTF8_LCASE,decimal(8,2)>",) * 3,
        ("struct<>",) * 3,
        (
            "array<struct<unit price:tinyint,smallint:char(2)>>",
            "array<struct<`unit price`:tinyint,`smallint`:char(2)>>",
            "array<struct<unit price:int,smallint:string>>",
        ),
    ],
)
def test_a_described_type_is_written_back(described, sql, stored):
    type = spark_type(described)
    assert (type.described, type.sql, type.stored.described) == (described, sql, stored)


def test_a_cast_may_spell_a_type_otherwise():
    type = spark_type("STRUCT<a: LONG, `b c`: ARRAY<Numeric (5)>>")
    assert type.field("A") == types.BIGINT
    assert type.field("b c").element == types.decimal(5)
    assert type.field("d") is None


def test_rules_look_at_nested_types_and_not_at_field_names():
    assert not spark_type("array<struct<a:double>>").groups_exactly
    assert not spark_type("struct<a,b:double>").groups_exactly
    assert spark_type("struct<double:int>").groups_exactly
    assert not spark_type("struct<a:time(6)>").athena_reads
    assert spark_type("struct<interval:int>").athena_reads
