{#
    A keyset is a set of values, such as the keys that a batch touched, with a summary of bounded size: a range for
    each column, which lets Iceberg skip files, and a Bloom filter, which drops nearly all other rows before any
    join. Its SQL has the columns _key_0, _key_1 and so on.
#}

{# Above this many values a filter costs as much as it saves, and one task is too few. #}
{% macro small_batch() %}
    {{ return(150000) }}
{% endmacro %}


{# The filter is an array of 64-bit words: a power of two of them, with at most four values to each. #}
{% macro filter_words(estimate) %}
    {{ return(0 if estimate > firn.small_batch() else 2 ** ([estimate, 1024] | max // 4).bit_length()) }}
{% endmacro %}


{# A hash's low bits choose a word, and its high bits three bits in that word. #}
{% macro filter_bits_sql(hash) -%}
    ({% for shift in [58, 52, 46] %}shiftleft(1L, cast(shiftright({{ hash }}, {{ shift }}) as int)){{ ' | ' if not loop.last }}{% endfor %})
{%- endmacro %}


{# One partition needs no shuffle, so a small batch runs as a single task. #}
{% macro gathered_sql(rows, estimate) -%}
    {{ rows if estimate > firn.small_batch() else '(select /*+ coalesce(1) */ * from ' ~ rows ~ ')' }}
{%- endmacro %}


{% macro key_columns(width, prefix='') %}
    {% set names = [] %}
    {% for at in range(width) %}
        {% do names.append(prefix ~ '_key_' ~ at) %}
    {% endfor %}
    {{ return(names) }}
{% endmacro %}


{% macro as_keys_sql(expressions) -%}
    {%- for expression in expressions %}{{ expression }} as _key_{{ loop.index0 }}{{ ', ' if not loop.last }}{% endfor -%}
{%- endmacro %}


{% macro cast_all(expressions, types) %}
    {% set casts = [] %}
    {% for expression, type in zip(expressions, types) %}
        {% do casts.append('try_cast(' ~ expression ~ ' as ' ~ firn.type_sql(type) ~ ')') %}
    {% endfor %}
    {{ return(casts) }}
{% endmacro %}


{# `totals` and `examples` name more columns of `keys`, to be summed and to give one value each. #}
{% macro summary_sql(keys, width, word_count, totals=[], examples=[]) %}
    {% set columns = firn.key_columns(width) %}

    with firn_words as (
        select
            _hash & {{ [word_count - 1, 0] | max }} as word,
            bit_or({{ firn.filter_bits_sql('_hash') }}) as bits,
            count(*) as size
            {%- for column in columns %},
            min({{ column }}) as low{{ column }},
            max({{ column }}) as high{{ column }},
            bool_or({{ column }} is null) as nulls{{ column }}
            {%- endfor %}
            {%- for name in totals %}, sum({{ name }}) as {{ name }}{% endfor %}
            {%- for name in examples %}, min({{ name }}) as {{ name }}{% endfor %}
        from (select *, xxhash64({{ columns | join(', ') }}) as _hash from {{ keys }})
        group by 1
    )

    select
        coalesce(sum(size), 0) as size,
        map_from_entries(collect_list(struct(word, bits))) as words,
        {%- for name in totals %}
        coalesce(sum({{ name }}), 0) as {{ name }},
        {%- endfor %}
        {%- for name in examples %}
        min({{ name }}) as {{ name }},
        {%- endfor %}
        array(
            {%- for column in columns %}
            struct(
                typeof(min(low{{ column }})) as type,
                cast(min(low{{ column }}) as string) as low,
                cast(max(high{{ column }}) as string) as high,
                bool_or(nulls{{ column }}) as has_nulls
            ){{ ',' if not loop.last }}
            {%- endfor %}
        ) as columns
    from firn_words
{% endmacro %}


{# The same without the ranges and the filter. #}
{% macro totals_sql(keys, totals, examples) %}
    select
        count(*) as size
        {%- for name in totals %}, coalesce(sum({{ name }}), 0) as {{ name }}{% endfor %}
        {%- for name in examples %}, min({{ name }}) as {{ name }}{% endfor %}
    from {{ keys }}
{% endmacro %}


{# Spark folds this to one constant, where array(...) would be an expression for each word. #}
{% macro filter_sql(summary) -%}
    {%- set words = {}.fromkeys(range(summary.word_count) | map('string'), 0) -%}
    {%- do words.update(summary.words) -%}
    from_json('[{{ words.values() | join(',') }}]', 'array<bigint>')
{%- endmacro %}


{#
    Spark writes an integer into the code that it generates, and new code runs slowly until Java has compiled it.
    Widened by at most a quarter to round numbers, a range stays the same from batch to batch.
#}
{% macro rounded_range(column) %}
    {% set low, high = column.low | int, column.high | int %}
    {% set step = 2 ** ((high - low) // 16).bit_length() %}
    {{ return(dict(column, low=(low // step * step) | string, high=(high // step * step + step - 1) | string)) }}
{% endmacro %}


{% macro in_range_sql(value, column) -%}
    {#- A zoned time written as text can be an hour off where the clocks go back. -#}
    {%- set slack = ' interval 2 hours' if column.type == 'timestamp' -%}
    {%- set column = firn.rounded_range(column) if column.low is not none and column.type in ['int', 'bigint'] else column -%}
    {%- if column.low is none -%}
        {{ value }} is null
    {%- elif modules.re.match('string|date|timestamp|decimal|(tiny|small|big)?int', column.type) -%}
        (
            {{ value }} >= cast({{ firn.literal(column.low) }} as {{ column.type }}) {{ '-' ~ slack if slack }}
            and {{ value }} <= cast({{ firn.literal(column.high) }} as {{ column.type }}) {{ '+' ~ slack if slack }}
            {{ 'or ' ~ value ~ ' is null' if column.has_nulls }}
        )
    {%- else -%}
        true
    {%- endif -%}
{%- endmacro %}


{# True for every row whose `values` are in the set, and for few others. They must have the set's types: an int and a bigint hash differently. #}
{% macro may_hold_sql(summary, values) -%}
    {%- if summary.size == 0 -%}
        false
    {%- else -%}
        {%- for value, column in zip(values, summary.columns) %}
            {{ 'and ' if not loop.first }}{{ firn.in_range_sql(value, column) }}
        {%- endfor %}
        {%- if summary.word_count %}
            {%- set hash = 'xxhash64(' ~ values | join(', ') ~ ')' %}
            and ({{ firn.filter_bits_sql(hash) }} & ~{{ firn.filter_sql(summary) }}[cast({{ hash }} & {{ summary.word_count - 1 }} as int)]) = 0
        {%- endif %}
    {%- endif -%}
{%- endmacro %}


{# The rows whose `expressions` are in the keyset. #}
{% macro within_sql(rows, keyset, expressions) -%}
    {%- set values = firn.cast_all(expressions, keyset.columns | map(attribute='type')) -%}
    (
        select {{ '/*+ broadcast(wanted) */' if keyset.word_count }} *
        from (select * from {{ rows }} where {{ firn.may_hold_sql(keyset, values) }}) as candidates
        left semi join {{ keyset.sql }} as wanted
            on {{ firn.same_values_sql(values, firn.key_columns(values | length, 'wanted.')) }}
    )
{%- endmacro %}


{% macro slices_sql(rows, expressions, types) -%}
    (select {{ firn.as_keys_sql(firn.cast_all(expressions, types)) }} from {{ rows }})
{%- endmacro %}
