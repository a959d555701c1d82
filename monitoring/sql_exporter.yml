# For Debian's prometheus-sql-exporter (justwatchcom/sql_exporter).  A query
# gives the metric sql_<name>, with the label "col" naming each of its values.
jobs:
  - name: cachethru
    interval: 15s
    # One for each database with caches.  With no user named, it logs in under
    # its system user's name, as peer authentication requires, and then acts as
    # pg_monitor.  Debian's service runs as postgres, and has PGHOST in
    # /etc/default/prometheus-sql-exporter.
    connections:
      - postgres:///postgres?sslmode=disable&role=pg_monitor
    queries:
      - name: cachethru_lookups_total
        help: Lookups, by how they were answered
        labels: [source]
        allow_zero_rows: true
        values: [hits, negative_hits, bloom_rejects, stale_hits, misses, bypasses]
        query: SELECT * FROM cache_stats

      - name: cachethru_events_total
        help: Loads, their failures and waiters, and results that were not kept
        labels: [source]
        allow_zero_rows: true
        values: [loads, loaded_keys, load_errors, waits, evictions, oversized]
        query: SELECT * FROM cache_stats

      - name: cachethru_load_seconds_total
        help: Time spent reading the source
        labels: [source]
        allow_zero_rows: true
        values: [seconds]
        query: SELECT source, load_time / 1000 AS seconds FROM cache_stats

      - name: cachethru_cache
        help: The state of each cache
        labels: [source]
        allow_zero_rows: true
        values: [entries, bytes, bloom_ready, seconds_saved, bypassed, problems]
        query: |
          SELECT source, entries, bytes, coalesce(bloom_ready::int, 0) AS bloom_ready,
            time_saved / 1000 AS seconds_saved, (state = 'bypassed')::int AS bypassed,
            coalesce(problems, 0) AS problems
          FROM cache_definitions
            JOIN cache_stats USING (source)
            LEFT JOIN (SELECT source, count(*) AS problems FROM cache_advice GROUP BY source) a
              USING (source)

      - name: cachethru_memory
        help: The shared memory of all caches on the server
        values: [total_bytes, used_bytes, free_bytes, filter_bytes, filter_used_bytes, entries, negative_entries, max_entries]
        query: SELECT * FROM cache_memory
