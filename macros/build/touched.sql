{#
    Finds the slices that a model's inputs touched. Gives the `rows` that replace each span, the `slices` as SQL with
    the types of the model's columns, an `estimate` of their number, and their `keyset` if one was needed or their
    `summary` if one was at hand.
#}
{% macro touched_slices(spec, inputs, changes) %}
    {% set first = spec.spans[0] %}
    {% set by = firn.by_expressions(first, spec, inputs) %}
    {% set is_by_key = spec.spans | length == 1 and firn.bare_names(by) == firn.bare_names(firn.input_key(first, inputs)) %}
    {% set slice_types = [] %}
    {% for column in spec.slices %}
        {% do slice_types.append(spec.types[column]) %}
    {% endfor %}

    {% if first.kind == 'latest' and is_by_key and not inputs[first.table].state.unchanged %}
        {% set newest = firn.newly_landed_sql(inputs[first.table], changes[first.table], first.key) %}
        {{ return({
            'rows': {first.id: firn.live_sql(newest, inputs[first.table].rows, firn.feed_shape(inputs[first.table], first.key))},
            'slices': firn.slices_sql(newest, by, slice_types),
            'estimate': changes[first.table].size,
        }) }}
    {% endif %}

    {% set parts, estimates = [], [] %}
    {% for span in spec.spans %}
        {% set by = firn.by_expressions(span, spec, inputs) %}
        {% set change = changes[span.table] %}
        {% if span.kind != 'changed' %}
            {% set landed = '(select * from ' ~ firn.changes_sql(inputs[span.table].rows) ~ ' where ' ~ firn.is_new_sql(change) ~ ')' %}
            {% do parts.append(firn.slices_sql(landed, by, slice_types)) %}
            {% do estimates.append(change.size) %}
        {% else %}
            {% set affected = firn.affected_rows(span, inputs, changes) %}
            {% if affected and (is_by_key or not firn.bare_names(by) | reject('in', firn.bare_names(change.state.key)) | list) %}
                {% do parts.append(firn.slices_sql(affected.named_keys, by, slice_types)) %}
                {% if is_by_key %}
                    {% set summary = firn.inherited_summary(change, by, slice_types) if 'keyset' not in affected else none %}
                    {{ return({'rows': {span.id: affected.after}, 'slices': parts[0], 'estimate': affected.size, 'summary': summary}) }}
                {% endif %}
            {% elif affected %}
                {% do parts.append(firn.slices_sql(affected.after, by, slice_types)) %}
                {% do parts.append(firn.slices_sql(firn.rows_before(span, inputs, changes, affected), by, slice_types)) %}
            {% endif %}
            {% do estimates.append(2 * affected.size if affected else 0) %}
        {% endif %}
    {% endfor %}
    {% if not parts %}
        {{ return(none) }}
    {% endif %}

    {% set keyset = firn.cached_keyset('(select distinct * from (' ~ parts | join(' union all ') ~ '))', spec.slices | length, estimates | sum) %}
    {% set rows = {} %}
    {% for span in spec.spans %}
        {% set by = firn.by_expressions(span, spec, inputs) %}
        {% if span.kind == 'changed' %}
            {% do rows.update({span.id: firn.within_sql(firn.full_span_sql(span, inputs), keyset, by)}) %}
        {% else %}
            {% set input = inputs[span.table] %}
            {% do rows.update({span.id: firn.feed_span_sql(span, input, firn.within_sql(firn.changes_sql(input.rows), keyset, by))}) %}
        {% endif %}
    {% endfor %}
    {{ return({'rows': rows, 'slices': keyset.sql, 'estimate': keyset.size, 'keyset': keyset}) }}
{% endmacro %}


{# A hash depends on the order and the types of its values, so the input's summary serves only where both are the same. #}
{% macro inherited_summary(change, by, types) %}
    {% set summary = firn.known_summary(change) %}
    {% set is_in_order = by | map('replace', '`', '') | list == change.state.key %}
    {{ return(summary if summary and is_in_order and summary.columns | map(attribute='type') | list == types else none) }}
{% endmacro %}


{#
    The rows of a span's input that changed, or that point at a dimension row that did; none if there are none.
    Gives their `size`, their keys (`sql`, and `named_keys` under the input's own names) and the rows `after`.
#}
{% macro affected_rows(span, inputs, changes) %}
    {% set change = changes[span.table] %}
    {% set tables = firn.rows_by_name(span, inputs) %}
    {% set key = firn.quote_all(change.state.key) if change.state else [] %}

    {% set pointing = [] %}
    {% for dimension in span.dimensions %}
        {% set moved = changes[dimension.table] %}
        {% if moved.size > 0 %}
            {% set values = firn.cached_keyset(firn.dimension_changes_sql(dimension, moved, moved.rows_before), dimension.keys_here | length, 2 * moved.size) %}
            {% set is_direct = not firn.bare_names(dimension.keys_here) | reject('in', firn.bare_names(change.state.columns)) | list %}
            {% set rows = firn.joined_sql(tables[span.table], [] if is_direct else span.dimensions[:loop.index0], tables) %}
            {% do pointing.append('select ' ~ firn.as_keys_sql(key) ~ ' from '
                ~ firn.within_sql(rows, values, firn.quote_all(dimension.keys_here))) if values.size > 0 %}
        {% endif %}
    {% endfor %}

    {% if pointing %}
        {% set keyset = firn.cached_keyset('(' ~ (pointing + [firn.logged_keys_sql(change)]) | join(' union ') ~ ')', key | length) %}
        {% set affected = {'size': keyset.size, 'sql': keyset.sql, 'keyset': keyset} %}
        {% set rows = firn.within_sql(tables[span.table], keyset, key) %}
    {% elif change.size > 0 %}
        {% set affected = {'size': change.size, 'sql': firn.logged_keys_sql(change)} %}
        {% set rows = firn.written_sql(change) %}
    {% else %}
        {{ return(none) }}
    {% endif %}
    {{ return(dict(
        affected,
        named_keys='(select * from ' ~ affected.sql ~ ' as affected (' ~ key | join(', ') ~ '))',
        after=firn.joined_sql(rows, span.dimensions, tables),
    )) }}
{% endmacro %}


{# The affected rows as the last build saw them, with the dimensions of that time. #}
{% macro rows_before(span, inputs, changes, affected) %}
    {% set key = firn.quote_all(changes[span.table].state.key) %}
    {% set keyset = affected.get('keyset') or firn.logged_keyset(changes[span.table]) %}
    {% set tables = firn.rows_by_name(span, inputs) %}
    {% for name in tables if changes[name].size > 0 %}
        {% do tables.update({name: changes[name].rows_before}) %}
    {% endfor %}
    {{ return(firn.joined_sql(firn.within_sql(tables[span.table], keyset, key), span.dimensions, tables)) }}
{% endmacro %}
