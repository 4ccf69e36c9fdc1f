{#
    A model's inputs, pinned. Each has its `rows` as SQL and a `position` that a later build can compare:
    a batch for a feed, a version for an Iceberg table, and none for a table whose changes cannot be seen.
#}

{% macro pin_inputs(inputs, also_inspect=[]) %}
    {% set tracked = [] %}
    {% for name, input in inputs.items() if input.is_feed or input.is_managed or firn.table_detail(name, 'Provider') == 'iceberg' %}
        {% do tracked.append(name) %}
    {% endfor %}
    {% set tables = firn.inspect(tracked + also_inspect) %}

    {% set pinned = {} %}
    {% for name, input in inputs.items() %}
        {% if name not in tracked %}
            {% do pinned.update({name: {'name': name, 'rows': firn.table_sql(name), 'position': none}}) %}
        {% elif not tables[name].exists %}
            {% do firn.fail(name, 'the table does not exist yet. Run '
                ~ ('`firn ingest`' if input.is_feed else '`dbt build --select +' ~ input.node.name ~ '`') ~ ' first.') %}
        {% elif input.is_feed %}
            {% do pinned.update({name: firn.pin_feed(tables[name])}) %}
        {% else %}
            {% do pinned.update({name: firn.pin_table(tables[name], tables[name].draft)}) %}
        {% endif %}
    {% endfor %}
    {{ return(pinned) }}
{% endmacro %}


{% macro pin_table(table, head) %}
    {# Until a table is published it still has the columns it dropped, and a plain `select *` sees them. #}
    {% set has_obsolete = head.state and head.state.obsolete and head.version != table.main.version %}
    {{ return({
        'name': table.name,
        'table': table,
        'head': head,
        'rows': firn.rows_at(table, head),
        'position': dict({'version': head.version}, **({'has_obsolete': true} if has_obsolete else {})),
    }) }}
{% endmacro %}


{# A feed's log is append-only, so a batch number pins it without any history. #}
{% macro pin_feed(table, position=none) %}
    {% set batches = firn.feed_batches(table) %}
    {% set state = batches[batches | max] if batches else firn.feed_state_from_rows(table) %}
    {% do firn.require_known_format(table.name, state) %}
    {% set position = position or {'batch': state.batch, 'commit': state.get('commit')} %}
    {% set log = firn.table_sql(table.name) ~ (' version as of ' ~ table.main.snapshot if table.main.snapshot else '') %}
    {% set holds_no_later = table.main.state and table.main.state.batch == position.batch %}
    {{ return({
        'name': table.name,
        'table': table,
        'batches': batches,
        'state': state,
        'rows': '(select * from ' ~ log ~ ('' if holds_no_later else ' where _batch <= ' ~ position.batch) ~ ')',
        'position': position,
    }) }}
{% endmacro %}


{% macro feed_batches(table) %}
    {% set batches = {} %}
    {% for snapshot in table.snapshots.values() | selectattr('state') | sort(attribute='at') %}
        {% set state = fromjson(snapshot.state) %}
        {% do batches.update({state.batch: dict(state, at=snapshot.at)}) %}
    {% endfor %}
    {{ return(batches) }}
{% endmacro %}


{# For a log that is empty, or whose snapshots another engine has expired. #}
{% macro feed_state_from_rows(table) %}
    {% set log = firn.table_sql(table.name) %}
    {% for row in firn.fetch('select _detail from ' ~ log ~ " where _kind = 'control' and _op = 'batch' order by _batch desc limit 1") %}
        {{ return(fromjson(row['_detail'])) }}
    {% endfor %}
    {% set columns = firn.columns_of('select * except (' ~ firn.log_columns() | join(', ') ~ ') from ' ~ log) %}
    {{ return({'format': 1, 'batch': 0, 'epoch': 0, 'columns': columns, 'unchanged': [], 'truncated': false}) }}
{% endmacro %}


{# What sql/feeds.sql needs to know of a pinned feed. #}
{% macro feed_shape(input, key) %}
    {{ return(dict(input.state, key=key, columns=input.state.columns | map('first') | list)) }}
{% endmacro %}


{# An input as it stood at an earlier position; as it is now, if that has expired. #}
{% macro pin_at(input, position) %}
    {% if not position or not input.position %}
        {{ return(input) }}
    {% elif 'batch' in position %}
        {# Batches without rows, such as those of an erasure, hold nothing that the earlier position left out. #}
        {% set later = input.batches.values() | selectattr('batch', 'gt', position.batch) | selectattr('rows', 'eq', 0) | list %}
        {% set is_level = later | length == input.state.batch - position.batch and not input.state.truncated %}
        {{ return(input if is_level else firn.pin_feed(input.table, position)) }}
    {% endif %}
    {% set head = firn.head_of_version(input.table, position.version) %}
    {{ return(firn.pin_table(input.table, head) if head else input) }}
{% endmacro %}


{# With --defer, a ref may name the table of another environment. #}
{% macro inputs_of(node, sql) %}
    {% set inputs = {} %}
    {% for name, input in firn.lineage(node).inputs.items() %}
        {% set deferred = input.node.get('defer_relation') %}
        {% set other = deferred.schema ~ '.' ~ deferred.alias if deferred else none %}
        {% set is_deferred = other and firn.mentions(sql | lower, other) and not firn.mentions(sql | lower, name) %}
        {% do inputs.update({other if is_deferred else name: input}) %}
    {% endfor %}
    {{ return(inputs) }}
{% endmacro %}


{# The `spec` and the pinned `inputs` from which a version of a table was built; none unless that was a SELECT.
   The inputs named in `at_present` are taken as they are now. #}
{% macro as_built(node, head, at_present=[]) %}
    {% set name = firn.node_table(node) %}
    {% set sql = firn.from_hex(firn.table_properties(name).get('firn.sql.' ~ head.state.fingerprint)) if head.state else none %}
    {% if sql is none %}
        {{ return(none) }}
    {% endif %}

    {% set known = dict(firn.managed_tables(), **firn.feed_tables()) %}
    {% set read = {} %}
    {% for input in head.state.inputs %}
        {% do read.update({input: known.get(input, {})}) %}
    {% endfor %}
    {% set inputs = {} %}
    {% for input, current in firn.pin_inputs(read).items() %}
        {% do inputs.update({input: current if input in at_present else firn.pin_at(current, head.state.inputs[input])}) %}
    {% endfor %}
    {% set spec = dict(firn.read_spec(node, sql), fingerprint=head.state.fingerprint, key=head.state.key) %}
    {{ return({'spec': spec, 'inputs': inputs}) }}
{% endmacro %}
