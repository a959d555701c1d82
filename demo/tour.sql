-- The tour.  Statements are echoed as they run, each with its time.

\pset footer off
\set QUIET off
\set ECHO queries
\timing on

\echo '\n== Cache a million-row table by its primary key\n'
SELECT cache_create('users') \g /dev/null

\echo '\n== A miss loads the row; a hit comes from shared memory\n'
SELECT outcome, value FROM cache_explain('users', 42);
SELECT outcome, value FROM cache_explain('users', 42);
SELECT cache_get('users', 42);

\echo '\n== The read after a write is fresh, with no invalidation code\n'
UPDATE users SET name = 'Ada' WHERE id = 42;
SELECT outcome, value FROM cache_explain('users', 42);

\echo '\n== A lookup per row of a million: plain SQL, then the cache\n'
SELECT count((SELECT name FROM users WHERE id = o.user_id)) FROM orders o;
SELECT count((cache_get(NULL::users, o.user_id)).name) FROM orders o;

\echo '\n== Any query can be cached as a view: spend sums 200 orders a user\n'
SELECT cache_create('spend', key => 'user_id') \g /dev/null
SELECT k, outcome, value FROM generate_series(1, 2) k, cache_explain('spend', k);

\echo '\n== A missing key is remembered too\n'
SELECT outcome, value FROM cache_explain('spend', -1);
SELECT outcome, value FROM cache_explain('spend', -1);

\echo '\n== A write to an order of user 1 drops only that key\n'
UPDATE orders SET total = total + 1000 WHERE id = 1;
SELECT k, outcome, value FROM generate_series(1, 2) k, cache_explain('spend', k);

\echo '\n== A stampede: 32 connections miss one slow key, and one of them loads it\n'
CREATE VIEW sales AS
SELECT product, count(DISTINCT user_id) AS buyers, sum(total) FROM orders GROUP BY product;
SELECT * FROM sales WHERE product = 3;
SELECT cache_create('sales', key => 'product') \g /dev/null
\echo '\nIn 32 connections at once: SELECT cache_get(''sales'', 3);'
\! echo "SELECT cache_get('sales', 3)" | pgbench -n -c 32 -t 1 -f - | grep 'latency average'
\echo
SELECT hits + misses AS lookups, waits, loads FROM cache_stats WHERE source = 'sales'::regclass;
