{% test unique_touched(model, column_name=none, columns=none) %}
    {% set key = [columns or column_name] if (columns or column_name) is string else columns %}

    select {{ key | join(', ') }}, count(*) as copies
    from {{ firn.engine().input(context, 'tested', model, {'kind': 'sharing', 'columns': key}) }}
    where {{ key | join(' is not null and ') }} is not null
    group by {{ key | join(', ') }}
    having count(*) > 1
{% endtest %}
