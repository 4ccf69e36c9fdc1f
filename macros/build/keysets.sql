{# Makes the keysets that sql/keysets.sql describes. #}

{% macro summarise(keys, width, estimate, totals=[], examples=[]) %}
    {% set word_count = firn.filter_words(estimate) %}
    {{ return(dict(firn.fetch(firn.summary_sql(keys, width, word_count, totals, examples))[0], word_count=word_count, sql=keys)) }}
{% endmacro %}


{# The keys that a model wrote or removed. #}
{% macro logged_keyset(change) %}
    {% set keys = firn.logged_keys_sql(change) %}
    {{ return(dict(firn.known_summary(change) or firn.summarise(keys, change.state.key | length, change.size), sql=keys)) }}
{% endmacro %}


{# Their summary, if the change is one merge and this invocation made it. #}
{% macro known_summary(change) %}
    {% set last = firn.memo().last_merges.get(change.state.log) %}
    {{ return(last.summary if last and change.versions == [last.version] else none) }}
{% endmacro %}


{# For keys that are costly to find. Without an estimate they are counted first. #}
{% macro cached_keyset(keys, width, estimate=none) %}
    {% set view = firn.cached(keys) %}
    {% set estimate = firn.count_of(view) if estimate is none else estimate %}
    {{ return(dict(firn.summarise(firn.gathered_sql(view, estimate), width, estimate), sql=view)) }}
{% endmacro %}


{% macro count_of(rows) %}
    {{ return(firn.fetch('select count(*) as n from ' ~ rows)[0].n) }}
{% endmacro %}


{# A view that is computed once, and kept until the node ends. #}
{% macro cached(rows) %}
    {% set views = firn.memo().setdefault('views', {}).setdefault(model.unique_id, []) %}
    {% do views.append('firn_' ~ firn.now_micros() ~ '_' ~ views | length) %}
    {% do firn.run('cache lazy table ' ~ views[-1] ~ ' as select * from ' ~ rows) %}
    {{ return(views[-1]) }}
{% endmacro %}


{% macro drop_cached() %}
    {% for view in firn.memo().get('views', {}).pop(model.unique_id, []) | reverse %}
        {% do firn.run('drop view if exists ' ~ view) %}
    {% endfor %}
{% endmacro %}
