{#
    Applies what changed: evaluates the SELECT once into the model's log, checks those rows, and merges them.
    Returns the outcome, or the `reason` why the model must be recomputed after all.
#}
{% macro merge(spec, table, layout, inputs, changes) %}
    {% set spec = firn.plan_output(spec, layout.columns, inputs) %}
    {% set earlier = table.draft.state %}
    {% set state = dict(firn.next_state(table, layout, spec.columns, dict(earlier, inputs=firn.positions_of(inputs))), follows=earlier.version) %}
    {% set stored = firn.rows_at(table, table.draft) %}
    {% do firn.run('set spark.sql.join.preferSortMergeJoin = false') %}

    {% set has_work = changes.values() | sum(attribute='size') > 0 %}
    {% set find_batch = firn.sum_batch if spec.spans[0].kind == 'deltas' else firn.slice_batch %}
    {% set batch = find_batch(spec, stored, inputs, changes) if has_work else none %}
    {% set logged = firn.log_batch(spec, state, batch.sql, batch.estimate, batch.get('summary')) if batch else firn.empty_batch() %}

    {% if logged.doubtful_rows > 0 %}
        {% set settled = firn.settled_batch_sql(firn.attempt_rows_sql(state.log, state.version), firn.full_select(spec, inputs).sql, spec) %}
        {% do state.update({'version': state.version + 1}) %}
        {% set logged = firn.log_batch(spec, state, settled, batch.estimate) %}
    {% endif %}
    {% set rows = firn.attempt_rows_sql(state.log, state.version) %}
    {% if logged.outside_rows > 0 and firn.fetch(firn.new_outside_rows_sql(rows, stored, spec)) %}
        {{ return({'reason': 'its SELECT changed rows outside the touched slices; check by='}) }}
    {% endif %}
    {% if logged.size > 0 and spec.slices | reject('in', spec.key) | list %}
        {% for taken in firn.fetch(firn.taken_keys_sql(rows, logged, stored, batch.slices, spec)) %}
            {% do firn.require_sound_keys(spec, taken) %}
        {% endfor %}
    {% endif %}

    {% do state.update({'written': logged.write_rows + logged.outside_rows, 'removed': logged.remove_rows}) %}
    {% set guard = firn.still_at_sql(spec.name, firn.draft_branch(), table.draft.snapshot) %}
    {% set merged = firn.commit_with_state(spec.name, state, firn.merge_sql(spec, rows, logged, guard)) %}
    {% do firn.memo().last_merges.update({state.log: {'version': state.version, 'summary': logged}}) %}

    {% set removed = merged.draft.commit.figures.removed %}
    {% set slices = batch.size if batch and batch.size is not none else logged.size - logged.outside_rows %}
    {{ return({
        'message': 'incremental: ' ~ firn.counted(slices, 'slice') ~ ', ' ~ firn.counted(logged.write_rows, 'row') ~ ' written, '
            ~ '{:,}'.format(logged.remove_rows if removed is none else removed) ~ ' removed',
        'rows': logged.size,
    }) }}
{% endmacro %}


{% macro slice_batch(spec, stored, inputs, changes) %}
    {% set touched = firn.touched_slices(spec, inputs, changes) %}
    {% if touched is none %}
        {{ return(none) }}
    {% endif %}
    {% set select = firn.swap_spans(spec.sql, touched.rows) %}

    {# Where a slice is one key, the touched slices are the keys to expect, and the table need not be read. #}
    {% if spec.slices | sort == spec.key | sort %}
        {% set expected = '(select ' ~ firn.as_keys_sql(firn.quote_all(spec.key)) ~ ' from ' ~ touched.slices
            ~ ' as touched (' ~ firn.column_list(spec.slices) ~ '))' %}
        {% set summary = touched.get('summary') if spec.slices == spec.key else none %}
        {{ return({'sql': firn.slice_batch_sql(select, spec, expected, none), 'estimate': touched.estimate, 'size': none, 'summary': summary}) }}
    {% endif %}

    {% set keyset = touched.get('keyset') or firn.summarise(touched.slices, spec.slices | length, touched.estimate) %}
    {% set expected = '(select ' ~ firn.as_keys_sql(firn.quote_all(spec.key)) ~ ' from '
        ~ firn.within_sql(stored, keyset, firn.quote_all(spec.slices)) ~ ')' %}
    {{ return({'sql': firn.slice_batch_sql(select, spec, expected, keyset.sql), 'estimate': none, 'size': keyset.size, 'slices': keyset.sql}) }}
{% endmacro %}


{% macro sum_batch(spec, stored, inputs, changes) %}
    {% set span = spec.spans[0] %}
    {% set affected = firn.affected_rows(span, inputs, changes) %}
    {% if affected is none %}
        {{ return(none) }}
    {% endif %}
    {% set before = firn.weighted_sql(firn.rows_before(span, inputs, changes, affected), -1) %}
    {% set available = changes[span.table].state.columns + span.dimensions | sum(attribute='columns', start=[]) | map('first') | list %}
    {% set needed = firn.column_list(firn.columns_used(spec.sql, available) + ['_weight']) %}
    {% set rows = '(select ' ~ needed ~ ' from (' ~ before ~ ' union all ' ~ firn.weighted_sql(affected.after, 1) ~ '))' %}
    {% set rows = firn.gathered_sql(firn.cached(rows), affected.size) %}
    {% do firn.require_additive(spec, inputs, span, rows) %}
    {{ return({'sql': firn.sum_batch_sql(firn.swap_spans(spec.sql, {span.id: rows}), spec, stored), 'estimate': 2 * affected.size, 'size': none}) }}
{% endmacro %}


{% macro require_additive(spec, inputs, span, rows) %}
    {% set selects = [] %}
    {% for weights in ['1', '1, 1', '1, -1'] %}
        {% do selects.append(firn.full_select_sql(spec.sql, inputs, {span.id: firn.repeated_sql(rows, weights)})) %}
    {% endfor %}
    {% for fault in firn.fetch(firn.not_additive_sql(selects[0], selects[1], selects[2], spec)) %}
        {% do firn.fail(spec.node.name, 'the column "' ~ fault.column_name ~ '" is not additive, so nothing was written. With firn.deltas, '
            ~ 'write sum(_weight) and sum(x * _weight). For min, max or distinct, use firn.changed(..., by=...).') %}
    {% endfor %}
{% endmacro %}


{# Stores a batch under the state's version, and returns the summary of its keys. `expected` is that of the touched keys, if known. #}
{% macro log_batch(spec, state, batch, estimate, expected=none) %}
    {% do firn.run(firn.log_batch_sql(state.log, state.version, batch)) %}
    {% set rows = firn.attempt_rows_sql(state.log, state.version) %}
    {% set estimate = firn.count_of(rows) if estimate is none else estimate %}
    {% set keys = firn.checked_keys_sql(firn.gathered_sql(rows, estimate), spec, ['write', 'remove', 'outside', 'doubtful']) %}
    {% set totals, examples = ['write_rows', 'remove_rows', 'outside_rows', 'doubtful_rows'], ['duplicate_key', 'null_key'] %}

    {% set logged = dict(expected, **firn.fetch(firn.totals_sql(keys, totals, examples))[0]) if expected else none %}
    {% if logged is none or logged.outside_rows > 0 %}
        {% set logged = firn.summarise(keys, spec.key | length, estimate, totals, examples) %}
    {% endif %}
    {% do firn.require_sound_keys(spec, logged) %}
    {{ return(logged) }}
{% endmacro %}


{# Even with no rows to apply, the merge commits, to record how far the inputs were read. #}
{% macro empty_batch() %}
    {{ return({'size': 0, 'write_rows': 0, 'remove_rows': 0, 'outside_rows': 0, 'doubtful_rows': 0, 'columns': []}) }}
{% endmacro %}


{# Returns the table as it then is. Having been inspected also makes it a candidate for the release. #}
{% macro commit_with_state(name, state, statement) %}
    {% set setting = '`spark.sql.iceberg.snapshot-property.firn.state`' %}
    {% do firn.run('set ' ~ setting ~ ' = ' ~ firn.state_text(state)) %}
    {% do firn.run(statement) %}
    {% do firn.run('reset ' ~ setting) %}
    {% do firn.forget([name]) %}
    {{ return(firn.inspect([name])[name]) }}
{% endmacro %}


{# JSON with no character that means something to `set`. #}
{% macro state_text(state) %}
    {{ return(tojson(state).replace(';', '\\u003b').replace('$', '\\u0024').replace('`', '\\u0060').replace('/', '\\u002f').replace('--', '-\\u002d')) }}
{% endmacro %}
