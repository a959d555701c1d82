-- For defences.sql: a crowd reads the headline, once that is in the cache.

SELECT cache_invalidate('headline') \g /dev/null
SELECT cache_get('headline', 1) \g /dev/null
SELECT cache_stats_reset('headline') \g /dev/null
\! echo "SELECT cache_get('headline', 1)" | pgbench -n -c 32 -T 2 -R 2000 -f - >/dev/null
SELECT report(loads, format(', %s reads held up', misses + waits)) FROM stats('headline');
