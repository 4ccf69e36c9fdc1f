{% test reconciles(model, to, measure='count(*)', to_measure='count(*)') %}
    {% set request = {'kind': 'as_read', 'reader': firn.engine().input(context, 'name', model)} %}

    select here.total as in_model, there.total as in_input
    from (select {{ measure }} as total from {{ model }}) as here
    cross join (select {{ to_measure }} as total from {{ firn.engine().input(context, 'tested', to, request) }}) as there
    where coalesce(here.total, 0) <> coalesce(there.total, 0)
{% endtest %}
