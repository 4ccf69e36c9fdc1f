{# Fills in the spans of Firn's generic tests. Spans of the input macros, in a test or an ephemeral model, read in full. #}
{% macro narrowed_test_sql(test, sql, inputs) %}
    {% set spans = firn.spans_in(sql) %}
    {% if not spans %}
        {{ return(sql) }}
    {% endif %}
    {% set pinned = firn.pin_inputs(inputs) %}
    {% set readers = {
        'sharing': firn.rows_sharing_touched_values,
        'referring': firn.rows_with_touched_references,
        'recomputed': firn.recompute_differences,
        'as_read': firn.rows_as_read,
    } %}
    {% set rows = {} %}
    {% for span in spans if span.kind in readers %}
        {% do rows.update({span.id: readers[span.kind](span, test, inputs, pinned)}) %}
    {% endfor %}
    {{ return(firn.full_select_sql(sql, pinned, rows)) }}
{% endmacro %}


{# A relation as a span for a test; a subquery or an ephemeral model as it is. #}
{% macro test_span(relation, request) %}
    {% if not execute or relation is string or relation.is_cte %}
        {{ return(relation) }}
    {% endif %}
    {{ return(firn.span(dict(request, table=firn.name_of(relation)), '(select * from ' ~ relation ~ ')')) }}
{% endmacro %}


{# What changed in a table since this test last passed on it; none if that is not known. #}
{% macro change_since_pass(test, input) %}
    {% set version = firn.ledger().passes.get(firn.test_id(test), {}).get(input.name) %}
    {% set change = firn.plan_table_change(input, version) if version and input.get('head') else none %}
    {{ return(change if change and not change.reason else none) }}
{% endmacro %}


{% macro rows_sharing_touched_values(span, test, inputs, pinned) %}
    {% set input = pinned[span.table] %}
    {% set change = firn.change_since_pass(test, input) %}
    {% if change is none or change.size == 0 %}
        {{ return(input.rows if change is none else '(select * from ' ~ input.rows ~ ' where false)') }}
    {% endif %}
    {% if firn.bare_names(span.columns) == firn.bare_names(change.state.key) %}
        {{ return(firn.within_sql(input.rows, firn.logged_keyset(change), firn.quote_all(change.state.key))) }}
    {% endif %}
    {% set values = '(select ' ~ firn.as_keys_sql(span.columns) ~ ' from ' ~ firn.written_sql(change) ~ ')' %}
    {{ return(firn.within_sql(input.rows, firn.summarise(values, span.columns | length, change.size), span.columns)) }}
{% endmacro %}


{# The rows written since the last pass, and those that refer to a parent row that has gone since. #}
{% macro rows_with_touched_references(span, test, inputs, pinned) %}
    {% set input = pinned[span.table] %}
    {% set change = firn.change_since_pass(test, input) %}
    {% set parent = firn.change_since_pass(test, pinned[span.parent]) if span.parent in pinned else none %}
    {% if change is none or parent is none or (parent.size > 0 and firn.bare_names(parent.state.key) != firn.bare_names([span.field])) %}
        {{ return(input.rows) }}
    {% endif %}

    {% set rows = firn.written_sql(change) if change.size > 0 else '(select * from ' ~ input.rows ~ ' where false)' %}
    {% if parent.removed > 0 %}
        {% set gone = '(select ' ~ firn.as_keys_sql([span.field]) ~ ' from ' ~ firn.logged_sql(parent) ~ " where _firn_action = 'remove')" %}
        {{ return('(' ~ rows ~ ' union all ' ~ firn.within_sql(input.rows, firn.summarise(gone, 1, parent.size), [span.column]) ~ ')') }}
    {% endif %}
    {{ return(rows) }}
{% endmacro %}


{% macro recompute_differences(span, test, inputs, pinned) %}
    {% set input = pinned[span.table] %}
    {% set built = firn.as_built(inputs[span.table].node, input.head) if input.get('head') else none %}
    {% if built is none %}
        {% do firn.fail(span.table, 'equals_recompute needs a table that Firn built from a SELECT. Build it first, or remove the test.') %}
    {% endif %}
    {% set columns = [] %}
    {% for column in input.head.state.columns if column | lower not in span.exclude | map('lower') %}
        {% do columns.append(column) %}
    {% endfor %}
    {{ return(firn.differences_sql(input.rows, '(\n' ~ firn.full_select(built.spec, built.inputs).sql ~ '\n)', columns)) }}
{% endmacro %}


{# A table as `span.reader` last read it, so that what has landed since does not count against the reader. #}
{% macro rows_as_read(span, test, inputs, pinned) %}
    {% set reader = pinned.get(span.reader, {}) %}
    {% set input = firn.pin_at(pinned[span.table], firn.position_read(reader.get('head'), span.table)) %}
    {{ return(firn.full_span_sql(dict(span, kind='latest'), {span.table: input}) if span.key else input.rows) }}
{% endmacro %}


{% macro position_read(head, name) %}
    {% set positions = head.state.inputs if head and head.state else {} %}
    {% if name in positions %}
        {{ return(positions[name]) }}
    {% endif %}
    {% for parent, position in positions.items() if position and position.get('version') is number %}
        {% set found = firn.position_read(firn.head_of_version(firn.inspect([parent])[parent], position.version), name) %}
        {% if found %}
            {{ return(found) }}
        {% endif %}
    {% endfor %}
    {{ return(none) }}
{% endmacro %}
