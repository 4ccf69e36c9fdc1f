{% test relationships_touched(model, column_name, to, field) %}
    {% set parent = firn.engine().input(context, 'name', to) %}
    {% set request = {'kind': 'referring', 'column': column_name, 'parent': parent, 'field': field} %}

    select child.reference
    from (select {{ column_name }} as reference from {{ firn.engine().input(context, 'tested', model, request) }}) as child
    left anti join (select {{ field }} as reference from {{ to }}) as parent
        on child.reference = parent.reference
    where child.reference is not null
{% endtest %}
