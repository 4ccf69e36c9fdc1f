{% test equals_recompute(model, exclude=[]) %}
    select * from {{ firn.engine().input(context, 'recomputed', model, exclude) }}
{% endtest %}
