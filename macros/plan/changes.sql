{#
    What happened to a pinned input since a position. A change has the `size` of its rows, or the `reason` why they
    cannot be told.
#}

{% macro plan_change(input, position) %}
    {% if input.position is none %}
        {{ return({'reason': input.name ~ ' is not an Iceberg table, so its changes cannot be seen', 'size': 0}) }}
    {% elif position is none or ('batch' in position) != ('batch' in input.position) %}
        {{ return({'reason': input.name ~ ' is a new input', 'size': 0}) }}
    {% elif 'batch' in position %}
        {{ return(firn.plan_feed_change(input, position)) }}
    {% endif %}
    {{ return(firn.plan_table_change(input, position.version)) }}
{% endmacro %}


{% macro plan_feed_change(input, position) %}
    {% set since, now = position.batch, input.state.batch %}
    {% set before = input.batches.get(since) %}
    {% if now < since or (before and position.commit and before.commit != position.commit) %}
        {{ return({'reason': input.name ~ ' was made anew', 'size': 0}) }}
    {% elif input.state.epoch > since %}
        {{ return({'reason': input.name ~ ' was truncated, reloaded, retracted from or erased from, or its columns changed', 'size': 0}) }}
    {% elif since == 0 and now > 0 %}
        {{ return({'reason': input.name ~ ' has its first rows', 'size': 0}) }}
    {% endif %}

    {# Where a batch's snapshot has expired, assume the worst of it. #}
    {% set batches = input.batches.values() | selectattr('batch', 'gt', since) | list %}
    {% set is_complete = batches | length == now - since %}
    {% set low = batches | map(attribute='low') | reject('none') | min(case_sensitive=true) | default('') if is_complete else '' %}
    {{ return({
        'reason': none,
        'size': batches | sum(attribute='rows') if is_complete else firn.small_batch() + 1,
        'since': since,
        'until': input.position.batch,
        'low': low,
        'is_in_order': before is not none and low > (before.high or ''),
    }) }}
{% endmacro %}


{# Log rows count only where a merge in the table's ancestry names their attempt, so this walks the ancestry. #}
{% macro plan_table_change(input, version) %}
    {% set merges = [] %}
    {% set walk = namespace(head=input.head) %}
    {% for _ in range(input.table.snapshots | length + 1) %}
        {% if walk.head.version == version or not (walk.head.state and walk.head.state.get('follows')) %}
            {% break %}
        {% endif %}
        {% do merges.append(walk.head.state) %}
        {% set walk.head = firn.head_at(input.table, walk.head.commit.parent) %}
    {% endfor %}

    {% if walk.head.version != version %}
        {% set cause = 'was rebuilt or rolled back' if walk.head.state
            else 'changed outside a merge' if walk.head.commit
            else 'no longer has the history that this model needs' %}
        {{ return({'reason': input.name ~ ' ' ~ cause, 'size': 0}) }}
    {% endif %}
    {{ return({
        'reason': none,
        'size': merges | sum(attribute='written') + merges | sum(attribute='removed'),
        'removed': merges | sum(attribute='removed'),
        'versions': merges | map(attribute='version') | list,
        'state': input.head.state,
        'rows_before': firn.rows_at(input.table, walk.head),
    }) }}
{% endmacro %}


{% macro plan_changes(inputs, state) %}
    {% set changes = {} %}
    {% for name, input in inputs.items() %}
        {% do changes.update({name: firn.plan_change(input, state.inputs.get(name) if state else none)}) %}
    {% endfor %}
    {{ return(changes) }}
{% endmacro %}


{% macro positions_of(inputs) %}
    {{ return(dict(zip(inputs, inputs.values() | map(attribute='position')))) }}
{% endmacro %}
