{# Reading a feed's log. `feed` has its `key`, `columns`, the `unchanged` ones among them, and whether it was `truncated`. #}

{% macro log_columns() %}
    {{ return([
        '_record_id', '_kind', '_op', '_batch', '_order', '_position', '_changed_at', '_unchanged',
        '_source_file', '_row', '_landed_at', '_detail',
    ]) }}
{% endmacro %}


{% macro changes_sql(log) -%}
    (select * from {{ log }} where _kind = 'change')
{%- endmacro %}


{#
    The condition for a row that landed since a position. Spark writes a bound into the code that it generates, which
    Java would compile anew for each batch, but keeps a list of over ten values outside it. Iceberg skips files by a
    list of up to 200.
#}
{% macro is_new_sql(change) -%}
    {%- if change.until - change.since > 100 -%}
        _batch > {{ change.since }}
    {%- else -%}
        _batch in ({{ (range(change.since + 1, change.until + 1) | list + range(-10, 0) | list) | join(', ') }})
    {%- endif -%}
{%- endmacro %}


{# The source's own columns, and the record's id where that is the key. #}
{% macro feed_columns_sql(feed, helpers=[]) %}
    {% set record_id = ['_record_id'] if feed.key == ['_record_id'] else [] %}
    {% if feed.columns %}
        {{ return(firn.column_list(feed.columns + record_id)) }}
    {% endif %}
    {{ return('* except (' ~ (firn.log_columns() | reject('in', record_id) | list + helpers) | join(', ') ~ ')') }}
{% endmacro %}


{# Gives a column that a change left out the value that it last had. #}
{% macro filled_sql(changes, feed) -%}
    {%- if not feed.unchanged -%}
        {{ changes }}
    {%- else -%}
    (
        select
            * except ({{ firn.column_list(feed.unchanged) }})
            {%- for column in feed.unchanged %},
            last(
                if(array_contains(_unchanged, {{ firn.literal(column) }}), null, named_struct('value', {{ firn.quote(column) }})),
                true
            ) over (partition by {{ firn.column_list(feed.key) }} order by _order).value as {{ firn.quote(column) }}
            {%- endfor %}
        from {{ changes }}
    )
    {%- endif -%}
{%- endmacro %}


{# The newest change of each key, deletes included. #}
{% macro newest_sql(changes, feed) -%}
    {%- if feed.key == ['_record_id'] -%}
        {{ changes }}
    {%- else -%}
    (
        select * except (_firn_rank)
        from (
            select *, row_number() over (partition by {{ firn.column_list(feed.key) }} order by _order desc) as _firn_rank
            from {{ firn.filled_sql(changes, feed) }}
        )
        where _firn_rank = 1
    )
    {%- endif -%}
{%- endmacro %}


{% macro live_sql(newest, log, feed) -%}
    (
        select {{ firn.feed_columns_sql(feed) }}
        from {{ newest }}
        where _op <> 'D'
        {%- if feed.truncated %}
            and _order > (select coalesce(max(_order), '') from {{ log }} where _kind = 'control' and _op = 'truncate')
        {%- endif %}
    )
{%- endmacro %}


{% macro latest_sql(changes, log, feed) -%}
    {{ firn.live_sql(firn.newest_sql(changes, feed), log, feed) }}
{%- endmacro %}


{#
    A change delivered twice, with the same position and values, counts once. This is no CTE: Spark's optimizer takes
    time exponential in the columns when they are aliased again above an expression over all of them.
#}
{% macro distinct_changes_sql(changes, feed) -%}
    {%- set key = firn.column_list(feed.key) -%}
    (
        select {{ firn.column_list(feed.columns) }}, _op, _order, _changed_at
        from (
            select
                *,
                row_number() over (partition by {{ key }}, coalesce(_firn_position, _order) order by _order) as _firn_copy,
                lag(_firn_values) over (partition by {{ key }} order by _order) as _firn_before
            from (
                select
                    *,
                    {{ firn.row_text_sql(feed.columns + ['_op']) }} as _firn_values,
                    if(_op = 'L', '', _position) as _firn_position
                from {{ firn.filled_sql(changes, feed) }}
            )
        )
        where _firn_copy = 1 or _firn_values <> _firn_before
    )
{%- endmacro %}


{# A truncate, as a delete of every key. #}
{% macro truncations_sql(changes, log, feed) -%}
    select
        {%- for column in feed.columns %}
        {{ 'known.' ~ firn.quote(column) if column | lower in feed.key | map('lower') else 'null' }},
        {%- endfor %}
        'D', cut._order, cut._changed_at
    from (select distinct {{ firn.column_list(feed.key) }} from {{ changes }}) as known
    cross join (select * from {{ log }} where _kind = 'control' and _op = 'truncate') as cut
{%- endmacro %}


{# A delete is not a version, but closes the one before it. #}
{% macro versions_sql(changes, log, feed) -%}
    {%- set by_order = 'over (partition by ' ~ firn.column_list(feed.key) ~ ' order by _order)' -%}
    (
        select {{ firn.column_list(feed.columns) }}, _version, _valid_from, _valid_to, _is_current
        from (
            select
                *,
                count_if(_op <> 'D') {{ by_order }} as _version,
                _changed_at as _valid_from,
                lead(_changed_at) {{ by_order }} as _valid_to,
                lead(_order) {{ by_order }} is null as _is_current
            from (
                {{ firn.distinct_changes_sql(changes, feed) }}
                {{ 'union all ' ~ firn.truncations_sql(changes, log, feed) if feed.truncated }}
            )
        )
        where _op <> 'D'
    )
{%- endmacro %}


{# The same as latest_sql, given the keys that have more than one change. #}
{% macro latest_by_contest_sql(changes, contested, log, feed) -%}
    {%- set same_key = firn.same_values_sql(firn.quote_all(feed.key, 'changes.'), firn.key_columns(feed.key | length, 'contested.')) -%}
    {%- set joined = '(select /*+ broadcast(contested) */ * from ' ~ changes ~ ' as changes left ' -%}
    {%- set to_contested = ' join ' ~ contested ~ ' as contested on ' ~ same_key ~ ')' -%}
    (
        {{ firn.live_sql(joined ~ 'anti' ~ to_contested, log, feed) }}
        union all
        {{ firn.latest_sql(joined ~ 'semi' ~ to_contested, log, feed) }}
    )
{%- endmacro %}


{#
    The newest change of each key, where that change is new. The log is its own tombstone store: a late change loses
    to one landed earlier. Only files above the batch's lowest order can hold one, so a batch in order reads no old file.
#}
{% macro newly_landed_sql(input, change, key) -%}
    {%- set changes = firn.changes_sql(input.rows) -%}
    {%- set landed = '(select * from ' ~ changes ~ ' where ' ~ firn.is_new_sql(change) ~ ')' -%}
    {%- set rivals -%}
        (
            select * from {{ changes }} as rivals
            left semi join {{ landed }} as landed
                on {{ firn.same_values_sql(firn.quote_all(key, 'rivals.'), firn.quote_all(key, 'landed.')) }}
            where _order >= {{ firn.literal(change.low) }}
        )
    {%- endset -%}
    {%- set rows = firn.gathered_sql(landed, change.size) if change.is_in_order or key == ['_record_id'] else rivals -%}
    (select * from {{ firn.newest_sql(rows, {'key': key, 'unchanged': []}) }} where {{ firn.is_new_sql(change) }})
{%- endmacro %}
