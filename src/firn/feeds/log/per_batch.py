"""Values that differ from batch to batch, written so that Spark's generated code does not.

Spark writes a constant number or time into the Java that it generates. Each batch would then bring a new class as wide
as the table, which takes the JIT compiler a second or two, while the merges that follow need the cores. An array stays
outside the code, as long as the optimizer cannot tell which element is wanted.
"""


def zero_sql(number: str = "_row") -> str:
    """Zero, from any column of numbers. The optimizer sees through `* 0`."""
    return f"int(coalesce({number}, 0) & 0)"


def value_sql(constant: str, number: str = "_row") -> str:
    """A constant as SQL that stays out of the generated code. `number` is any column of numbers in the rows."""
    return f"array({constant})[{zero_sql(number)}]"
