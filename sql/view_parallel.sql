-- A lookup keeps its query's parallel plan only if the source is parallel safe.
\getenv root PG_ABS_SRCDIR
\i :root/test/lib/views.sql

CREATE TABLE items AS SELECT i AS id, i * 10 AS price FROM generate_series(1, 3) i;
CREATE TABLE probes AS SELECT i % 3 + 1 AS id FROM generate_series(1, 3000) i;
CREATE FUNCTION twice(int) RETURNS int PARALLEL SAFE RETURN 2 * $1;
CREATE VIEW doubled AS SELECT id, twice(price) FROM items;
SELECT FROM cache_create('doubled', key => 'id');

CREATE FUNCTION is_parallel(query text) RETURNS bool LANGUAGE plpgsql AS $$
DECLARE
	plan text;
BEGIN
	EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
	RETURN plan LIKE '%"Gather"%';
END
$$;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET parallel_leader_participation = off;
PREPARE by_type AS SELECT sum((cache_get(NULL::doubled, id)).twice) FROM probes;
PREPARE by_name AS SELECT sum((cache_get('doubled', id) ->> 'twice')::int) FROM probes;
\set plans 'SELECT is_parallel(''EXECUTE by_type''), is_parallel(''EXECUTE by_name'')'

-- Workers hit, see committed writes, and see the leader's own.
:plans;
SELECT outcomes('doubled');
EXECUTE by_type;
EXECUTE by_name;
SELECT hits, misses, bypasses FROM cache_stats;
UPDATE items SET price = 11 WHERE id = 1;
EXECUTE by_type;
BEGIN;
UPDATE items SET price = 12 WHERE id = 1;
EXECUTE by_type;
ROLLBACK;
EXECUTE by_name;

-- Prepared plans notice when the source stops being safe.
ALTER FUNCTION twice PARALLEL UNSAFE;
:plans;
EXECUTE by_type;
ALTER FUNCTION twice PARALLEL SAFE;
:plans;
CREATE OR REPLACE VIEW doubled AS SELECT id, price AS twice FROM items;
CREATE FUNCTION unsafe(int) RETURNS int PARALLEL UNSAFE RETURN $1;
:plans;
CREATE OR REPLACE VIEW doubled AS SELECT id, unsafe(price) AS twice FROM items;
:plans;
EXECUTE by_name;

-- A source that is not known until the query runs may be unsafe.
SELECT is_parallel($$SELECT count(cache_get('doubled' || left(id::text, 0), id)) FROM probes$$);

-- A Gather that is planned before an unsafe lookup starts no parallel mode.
CREATE FUNCTION catching(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS
	'BEGIN RETURN 1 / $1; EXCEPTION WHEN OTHERS THEN RETURN -1; END';
CREATE VIEW caught AS SELECT id, catching(id - 1) FROM items;
SELECT FROM cache_create('caught', key => 'id', trust_immutable => true);
SELECT * FROM (SELECT count(*) FROM probes) p, (SELECT sum(catching) FROM cache_rows(NULL::caught, 1)) c;
SELECT count(*) FROM probes UNION SELECT (cache_get(NULL::caught, 2)).catching ORDER BY 1;

:clean_up;
