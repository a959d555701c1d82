-- Reports: keys that are days, rollups, and what must not empty their caches.
\getenv root PG_ABS_SRCDIR
\i :root/test/lib/views.sql

CREATE TABLE sales (shop int, status text, at timestamptz, total int);
INSERT INTO sales SELECT i, 'paid', '2024-01-01 23:30+00'::timestamptz + (i - 1) * '1 day'::interval, 10
FROM generate_series(1, 3) i;

-- The writer's time zone plays no part in a key that names its own.
CREATE VIEW daily AS
	SELECT date_part('day', at AT TIME ZONE 'Asia/Tokyo')::int - 1 AS day, sum(total)
	FROM sales GROUP BY 1;
SELECT FROM cache_create('daily', key => 'day');
SELECT scopes('daily'), outcomes('daily'), outcomes('daily');
BEGIN;
SET LOCAL TimeZone = 'America/Los_Angeles';
UPDATE sales SET total = 11 WHERE shop = 2;
COMMIT;
SELECT outcomes('daily');
SELECT try($$SELECT at::date FROM sales$$);
SELECT try($$SELECT (at AT TIME ZONE 'IST')::date FROM sales$$);
SELECT try($$SELECT date_trunc('month', at, 'UTC') FROM sales$$);

-- A key that is in every grouping set.
CREATE VIEW by_status AS
	SELECT shop, status, sum(total) FROM sales GROUP BY shop, ROLLUP (status);
SELECT FROM cache_create('by_status', key => 'shop');
SELECT scopes('by_status'), outcomes('by_status');
INSERT INTO sales VALUES (3, 'due', '2024-01-03 23:30+00', 5);
SELECT outcomes('by_status');
SELECT try($$SELECT shop, count(*) FROM sales GROUP BY ROLLUP (shop, status)$$);

-- ANALYZE changes no result, but DDL in its transaction may.
ANALYZE sales;
SELECT outcomes('by_status');
BEGIN;
ANALYZE sales;
TRUNCATE sales;
COMMIT;
SELECT outcomes('by_status'), outcomes('by_status');

-- Monitoring judges a function's text by the path that defined the cache.
CREATE FUNCTION sold(int) RETURNS bigint LANGUAGE sql STABLE
	AS 'SELECT count(*) FROM sales WHERE shop = $1';
CREATE VIEW counts AS SELECT shop, sold(shop) FROM generate_series(1, 3) shop;
SELECT FROM cache_create('counts', key => 'shop');
SELECT outcomes('counts'), outcomes('counts');
SET search_path = public;
SELECT state, reason FROM cache_definitions WHERE source = 'test.counts'::regclass;
SET search_path = test, public;

-- A STABLE function in C is trusted only inside an IMMUTABLE wrapper.
CREATE FUNCTION stable_in_c(text) RETURNS text LANGUAGE c STABLE STRICT
	AS '$libdir/fuzzystrmatch', 'soundex';
CREATE FUNCTION wrapper(text) RETURNS text IMMUTABLE RETURN stable_in_c($1);
SELECT try($$SELECT shop, wrapper(status) FROM sales$$);
SELECT try($$SELECT shop, wrapper(status) FROM sales$$, 'trust_immutable => true');
SELECT try($$SELECT shop, stable_in_c(status) FROM sales$$, 'trust_immutable => true');

:clean_up;
