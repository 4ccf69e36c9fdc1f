{# Computes a model in full and replaces its rows on the draft. The table and its history stay. #}
{% macro recompute(spec, inputs, reason) %}
    {% set full = firn.full_select(spec, inputs) %}
    {% set spec = firn.plan_output(spec, firn.storable_columns(spec.node, full.columns), inputs) %}
    {% do get_assert_columns_equivalent(full.sql) if spec.node.config.get('contract', {}).get('enforced') and spec.node.unique_id == model.unique_id %}

    {% if spec.is_merged %}
        {% for span in spec.spans if span.kind == 'deltas' %}
            {% set sample = '(select * from ' ~ firn.full_span_sql(span, inputs) ~ ' limit 1000)' %}
            {% do firn.require_additive(spec, inputs, span, sample) %}
        {% endfor %}
        {% do firn.require_sound_keys(spec, firn.fetch(firn.key_faults_sql(full.sql, spec))[0]) if not firn.inherits_sound_keys(spec, inputs) %}
    {% endif %}

    {% set before = firn.inspect([spec.name])[spec.name].draft %}
    {% do firn.overwrite(spec, full.sql, {
        'fingerprint': spec.fingerprint,
        'inputs': firn.positions_of(inputs),
        'key': spec.key,
        'nullable': spec.nullable,
        'log': firn.log_name(spec.name) if spec.is_merged else none,
    }) %}
    {{ return(firn.full_outcome(spec.name, reason, before)) }}
{% endmacro %}


{# The `sql` that gives a model's whole table, and its `columns`. #}
{% macro full_select(spec, inputs) %}
    {% set select = firn.full_select_sql(spec.sql, inputs, firn.load_shortcuts(spec, inputs)) %}
    {% set columns = firn.columns_of(select) %}
    {% for span in spec.spans if span.kind == 'deltas' and span.derived %}
        {% set select = firn.with_derived_sql(select, span, columns | map('first') | list) %}
        {{ return({'sql': select, 'columns': firn.columns_of(select)}) }}
    {% endfor %}
    {{ return({'sql': select, 'columns': columns}) }}
{% endmacro %}


{#
    In a large log most keys have one row, from the full load. Only the others need sorting, so the rest pass without
    a shuffle and keep the order of their files, which is what lets a key range skip files later.
#}
{% macro load_shortcuts(spec, inputs) %}
    {% set shortcuts = {} %}
    {% for span in spec.spans if span.kind == 'latest' and span.key != ['_record_id'] %}
        {% set input = inputs[span.table] %}
        {% set head = input.table.snapshots.get(input.table.main.snapshot) %}
        {% if head and head.figures.records > var('firn_large_log', 200000) %}
            {% set changes = firn.changes_sql(input.rows) %}
            {% set key = firn.quote_all(span.key) %}
            {% set contested = firn.cached('(select ' ~ firn.as_keys_sql(key) ~ ' from ' ~ changes ~ ' group by all having count(*) > 1)') %}
            {% if firn.count_of(contested) <= 10 * firn.small_batch() %}
                {% do shortcuts.update({span.id: firn.latest_by_contest_sql(changes, contested, input.rows, firn.feed_shape(input, span.key))}) %}
            {% endif %}
        {% endif %}
    {% endfor %}
    {{ return(shortcuts) }}
{% endmacro %}


{% macro require_sound_keys(spec, faults) %}
    {% if faults.duplicate_key %}
        {% do firn.fail(spec.node.name, 'the SELECT returns more than one row for the key ' ~ faults.duplicate_key
            ~ ', so nothing was written. Mend the SELECT, or add a column to the unique_key.') %}
    {% elif faults.null_key %}
        {% do firn.fail(spec.node.name, 'the SELECT returns a row with the null key ' ~ faults.null_key
            ~ ', so nothing was written. Filter such rows out, or name the column in by= if null is a group.') %}
    {% endif %}
{% endmacro %}


{# Writes `select`, whose columns `spec` names, as the whole draft, on condition that the draft is still what was read. #}
{% macro overwrite(spec, select, state) %}
    {% set columns = zip(spec.columns, spec.types.values()) | map('list') | list %}
    {% set table = firn.inspect([spec.name])[spec.name] %}
    {% do firn.create_model_table(spec, columns) if not table.exists %}
    {% set layout = firn.apply_settings(spec, firn.reshape(spec.name, firn.read_layout(spec.name), columns, select)) %}
    {% do firn.prepare_log(state.log, layout) if state.get('log') %}

    {# Erasure and the equals_recompute test need the SQL that a version was built from. #}
    {% if spec.get('fingerprint') and not spec.is_seed and 'firn.sql.' ~ spec.fingerprint not in layout.properties %}
        {% do firn.set_properties(spec.name, {'firn.sql.' ~ spec.fingerprint: firn.to_hex(spec.sql)}) %}
    {% endif %}

    {% set state = dict(firn.next_state(table, layout, spec.columns, state), obsolete=layout.obsolete) %}
    {% set values = [] %}
    {% for column in layout.physical %}
        {% do values.append(firn.quote(column) if column in spec.columns else 'null') %}
    {% endfor %}
    {% set rows = 'select ' ~ values | join(', ') ~ ' from (\n' ~ select ~ '\n)' %}
    {% do firn.run(firn.replace_sql(spec.name, table.draft.snapshot, rows, options={'snapshot-property.firn.state': tojson(state)})) %}
    {% do firn.forget([spec.name]) %}
{% endmacro %}


{# The state of a table's next commit. Its version is the time, and always above the one before. #}
{% macro next_state(table, layout, columns, fields) %}
    {% set earlier = table.draft.state or {} %}
    {% set state = {'fingerprint': none, 'inputs': {}, 'key': [], 'nullable': [], 'log': none} %}
    {% do state.update(fields) %}
    {% do state.update({
        'format': firn.stored_format(),
        'version': [firn.now_micros(), earlier.get('version', 0) + 1] | max,
        'follows': none,
        'shape': layout.shape,
        'columns': columns,
        'obsolete': earlier.get('obsolete', []) if table.draft.version != table.main.version else [],
        'replaces': table.main.version if table.main.state is none else none,
    }) %}
    {{ return(state) }}
{% endmacro %}


{% macro full_outcome(name, reason, before) %}
    {% set written = firn.inspect([name])[name].draft.commit.figures.records %}
    {% set removed = before.commit.figures.records - before.commit.figures.deletes if before.commit else 0 %}
    {{ return({
        'message': 'full (' ~ reason ~ '): all slices, ' ~ firn.counted(written, 'row') ~ ' written, ' ~ '{:,}'.format([removed, 0] | max) ~ ' removed',
        'rows': written,
    }) }}
{% endmacro %}


{% macro log_name(name) %}
    {{ return(firn.state_schema() ~ '.' ~ name.replace('.', '__') ~ '__log') }}
{% endmacro %}


{#
    No child reads across a change of shape, so the log then starts again. The attempt is a string because Spark writes
    a number into the code that it generates, and would compile that code again for every batch.
#}
{% macro prepare_log(log, layout) %}
    {% set shape = firn.table_properties(log).get('firn.shape') if firn.table_exists(log) else none %}
    {% set properties = dict(firn.housekeeping_properties(), **{
        'firn.shape': layout.shape,
        'write.metadata.metrics.default': 'none',
        'write.metadata.metrics.column._firn_attempt': 'full',
        'write.parquet.compression-codec': 'snappy',
        'write.parquet.dict-size-bytes': '1024',
    }) %}
    {% set definition %}
        ({{ firn.column_definitions_sql(layout.columns) }}, _firn_action string, _firn_attempt string)
        using iceberg
        tblproperties ({{ firn.properties_sql(properties) }})
    {% endset %}
    {% if shape is none %}
        {% do firn.create_table(log, definition) %}
    {% elif shape | string != layout.shape | string %}
        {% do firn.run('replace table ' ~ firn.table_sql(log) ~ definition) %}
    {% endif %}
{% endmacro %}
