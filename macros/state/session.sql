{# Talking to Spark, and what one dbt invocation remembers. #}

{% macro run(sql) %}
    {{ return(adapter.execute(sql, fetch=false)) }}
{% endmacro %}


{# The rows of a command such as `show` or `describe`, as tuples. #}
{% macro show(sql) %}
    {{ return(adapter.execute(sql, fetch=true)[1].rows) }}
{% endmacro %}


{# The rows of a query as dicts. They travel as JSON, because dbt guesses a result's types and rounds big numbers. #}
{% macro fetch(sql) %}
    {% set rows = firn.show("select to_json(struct(*), map('ignoreNullFields', 'false')) from (\n" ~ sql ~ '\n)') %}
    {{ return(fromjson('[' ~ rows | map('first') | join(',') ~ ']')) }}
{% endmacro %}


{# `graph` is the one object that all nodes of an invocation share. #}
{% macro memo() %}
    {% if graph.get('firn', {}).get('invocation') != invocation_id %}
        {% do graph.update({'firn': {
            'invocation': invocation_id,
            'schemas': [], 'listings': {}, 'tables': {}, 'last_merges': {}, 'tested': {}, 'lineage': {},
        }}) %}
    {% endif %}
    {{ return(graph.firn) }}
{% endmacro %}


{# Hands a result to the `firn` command, when it is the caller. #}
{% macro reply(result) %}
    {% do firn.memo().update({'reply': result}) %}
{% endmacro %}


{% macro draft_branch() %}
    {{ return(var('firn_draft', 'draft')) }}
{% endmacro %}


{# From here on this connection reads and writes drafts. #}
{% macro use_drafts() %}
    {% do firn.run('set spark.wap.branch = ' ~ firn.draft_branch()) %}
{% endmacro %}


{% macro use_published() %}
    {% do firn.run('reset spark.wap.branch') %}
{% endmacro %}


{% macro state_schema() %}
    {{ return(firn.schema_name('firn_state')) }}
{% endmacro %}


{# The version of what Firn stores. A reader refuses anything newer. #}
{% macro stored_format() %}
    {{ return(1) }}
{% endmacro %}


{% macro require_known_format(name, stored) %}
    {% if stored.format > firn.stored_format() %}
        {% do firn.fail(name, 'it was written by a newer Firn (format ' ~ stored.format ~ '). Upgrade, then run `firn init .`.') %}
    {% endif %}
{% endmacro %}


{% macro now_micros() %}
    {{ return((modules.datetime.datetime.now().timestamp() * 1000000) | int) }}
{% endmacro %}


{% macro time_text(micros) %}
    {% set moment = modules.datetime.datetime(1970, 1, 1) + modules.datetime.timedelta(microseconds=micros) %}
    {{ return(moment.isoformat(' ', 'microseconds')) }}
{% endmacro %}


{# A time with no offset is UTC. #}
{% macro parse_time(subject, value) %}
    {% set text = value | string | trim %}
    {% if not modules.re.fullmatch('\\d{4}-\\d\\d-\\d\\d([ T]\\d\\d:\\d\\d(:\\d\\d(\\.\\d+)?)?(Z|[+-]\\d\\d:?\\d\\d)?)?', text) %}
        {% do firn.fail(subject, '"' ~ text ~ '" is not a time. Write it in UTC, as 2031-03-07 14:00:00.') %}
    {% endif %}
    {% set moment = modules.datetime.datetime.fromisoformat(text) %}
    {% set since = moment.replace(tzinfo=moment.tzinfo or modules.pytz.utc) - modules.datetime.datetime(1970, 1, 1, tzinfo=modules.pytz.utc) %}
    {{ return(since // modules.datetime.timedelta(microseconds=1)) }}
{% endmacro %}
