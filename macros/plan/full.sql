{# A model's SELECT over the whole of its pinned inputs. #}

{% macro full_select_sql(sql, inputs, shortcuts={}) %}
    {% set rows = {} %}
    {% for span in firn.spans_in(sql) %}
        {% do rows.update({span.id: shortcuts.get(span.id) or firn.full_span_sql(span, inputs)}) %}
    {% endfor %}
    {{ return(firn.swap_spans(sql, rows)) }}
{% endmacro %}


{# A bare `select *` of one input, under that input's key, can repeat no key and lose none, so no pass need check it. #}
{% macro inherits_sound_keys(spec, inputs) %}
    {% set parts = firn.split_at_spans(spec.sql) %}
    {% set span = spec.spans[0] %}
    {% if parts | length != 3 or parts[0].lower().split() != ['select', '*', 'from'] or parts[2] | trim
        or span.by or span.get('dimensions') or span.table not in inputs
        or firn.bare_names(spec.key) != firn.bare_names(firn.input_key(span, inputs)) %}
        {{ return(false) }}
    {% elif span.kind == 'latest' %}
        {{ return(inputs[span.table].state.get('key') == span.key) }}
    {% endif %}
    {# Only Firn's own merges check a key, and a hook may have written since. #}
    {{ return(span.kind == 'changed' and inputs[span.table].head.state.log and not spec.inputs[span.table].node.config.get('post-hook')) }}
{% endmacro %}


{% macro full_span_sql(span, inputs) %}
    {% if span.kind in ['latest', 'versions'] %}
        {% set input = inputs[span.table] %}
        {{ return(firn.feed_span_sql(span, input, firn.changes_sql(input.rows))) }}
    {% endif %}
    {% set tables = firn.rows_by_name(span, inputs) %}
    {% set rows = firn.joined_sql(tables[span.table], span.dimensions, tables) %}
    {{ return(firn.weighted_sql(rows, 1) if span.kind == 'deltas' else '(select * from ' ~ rows ~ ')') }}
{% endmacro %}


{% macro feed_span_sql(span, input, changes) %}
    {% set read = firn.latest_sql if span.kind == 'latest' else firn.versions_sql %}
    {{ return(read(changes, input.rows, firn.feed_shape(input, span.key))) }}
{% endmacro %}


{# The SQL for a span's input and each of its dimensions. What is not an input is the CTE of an ephemeral model. #}
{% macro rows_by_name(span, inputs) %}
    {% set tables = {} %}
    {% for name in [span.table] + span.dimensions | map(attribute='table') | list %}
        {% do tables.update({name: inputs[name].rows if name in inputs else name}) %}
    {% endfor %}
    {{ return(tables) }}
{% endmacro %}


{# Adds the derived columns of a `deltas` model to its SELECT, whose columns are `selected`. #}
{% macro with_derived_sql(select, span, selected) %}
    {% set derived = dict(zip(span.derived | map('first') | map('lower'), span.derived | map('last'))) %}
    {% set appended = span.derived | map('first') | list %}

    select
        {%- for column in (selected + appended) | unique %}
        {{ derived.get(column | lower, firn.quote(column)) }} as {{ firn.quote(column) }}{{ ',' if not loop.last }}
        {%- endfor %}
    from (
        {{ select }}
    )
{% endmacro %}
