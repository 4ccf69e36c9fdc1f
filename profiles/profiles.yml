firn:
  target: local
  outputs:
    # The server that `firn server start` runs on this machine.
    local: &local
      type: spark
      method: thrift
      host: 127.0.0.1
      port: "{{ env_var('FIRN_THRIFT_PORT', '10000') | int }}"
      user: firn
      # "default" gives the plain schemas staging and marts. Any other name is put in front of them.
      schema: "{{ env_var('FIRN_SCHEMA', 'default') }}"
      threads: 2
      poll_interval: 0
      # A statement sent twice could commit twice.
      query_retries: 0

    # Spark on this machine, with the tables in Glue and S3. Credentials come from the usual AWS chain.
    glue:
      <<: *local
      firn:
        catalog:
          type: glue
          warehouse: "{{ env_var('FIRN_WAREHOUSE') }}"

    rest:
      <<: *local
      firn:
        s3: true
        catalog:
          type: rest
          uri: "{{ env_var('FIRN_CATALOG_URI') }}"
          warehouse: "{{ env_var('FIRN_WAREHOUSE') }}"

    # With FIRN_SPARK_MASTER, such as spark://HOST:7077, the server is the driver of that cluster.
    postgres:
      <<: *local
      firn:
        master: "{{ env_var('FIRN_SPARK_MASTER', '') }}"
        catalog:
          type: jdbc
          uri: "{{ env_var('FIRN_CATALOG_URI') }}"
          jdbc.user: "{{ env_var('FIRN_CATALOG_USER', 'firn') }}"
          jdbc.password: "{{ env_var('DBT_ENV_SECRET_CATALOG_PASSWORD', '') }}"
          jdbc.schema-version: V1
          # Spark never closes a session's catalog connections, and dbt opens a session per node. So PostgreSQL
          # (14 or later) ends the idle ones, and Iceberg reconnects when it meets that.
          jdbc.options: -c idle_session_timeout=20s
          retryable_status_codes: 57P05
          warehouse: "{{ env_var('FIRN_WAREHOUSE') }}"

    # The Thrift server and Spark Connect of an EMR cluster, which has a catalog of its own.
    emr:
      <<: *local
      host: "{{ env_var('FIRN_HOST') }}"
      port: "{{ env_var('FIRN_THRIFT_PORT', '10001') | int }}"
      user: hadoop
      threads: 4

    # Inside spark-submit; see `firn package`. All threads would share one Spark session, so there is one.
    job:
      type: spark
      method: session
      host: none
      schema: "{{ env_var('FIRN_SCHEMA', 'default') }}"
      threads: 1
