-- Each way to read, from the table and then from the cache.
\getenv top PG_ABS_SRCDIR
\i :top/test/lib/regress_begin.sql

CREATE TABLE users (id int PRIMARY KEY, name text);
INSERT INTO users VALUES (1, 'Ada'), (2, 'Bea'), (3, NULL), (4, 'Dan'), (5, 'Eve');
SELECT cache_create('users', bloom => false);
CREATE VIEW tally AS
	SELECT source, format('%s hits, %s negative, %s misses, %s bypasses, %s loads',
		hits, negative_hits, misses, bypasses, loads) AS counts
	FROM cache_stats;

-- JSON
SELECT id, cache_get('users', id) FROM unnest('{1,1,3,3,9,9}'::int[]) id;
SELECT pg_typeof(cache_get('users', 1)), cache_get('users', 9) IS NULL;
SELECT counts FROM tally;

-- Typed.  Key 1 has only its JSON so far; afterwards both forms hit.
SELECT cache_stats_reset('users');
SELECT id, cache_get(NULL::users, id) FROM unnest('{1,1,2,2,9}'::int[]) id;
SELECT cache_get('users', 1), cache_get('users', 2), (cache_get(NULL::users, 2)).name;
SELECT * FROM cache_rows(NULL::users, 1);
SELECT count(*) FROM cache_rows(NULL::users, 9);
SELECT counts FROM tally;

-- Batches keep the order, repeat a repeated key, and load their misses at once.
SELECT cache_stats_reset('users');
SELECT cache_get_many('users', ARRAY[5, 1, 8, 5, 4]);
SELECT counts FROM tally;
SELECT cache_get_many('users', ARRAY[5, 1, 8, 5, 4]);
SELECT * FROM cache_get_many(NULL::users, ARRAY[2, 8, 1, 2]);
SELECT counts FROM tally;
SELECT cache_get_many('users', ARRAY[NULL, 1]), cache_get_many('users', '{}'::int[]);
SELECT * FROM cache_get_many(NULL::users, ARRAY[NULL, 1]);
SELECT cache_get_many('users', NULL::int[]) IS NULL;
SELECT count(*) FROM cache_get_many(NULL::users, NULL::int[]);
SELECT cache_get_many('users', '{2, 1}'), cache_get_many('users', ARRAY[[1], [2]]);

-- cache_explain
SELECT outcome, reason, value, age >= '0', expires_in, row_count
FROM cache_explain('users', 1);
SELECT outcome, reason, value, row_count FROM cache_explain('users', 9);
SELECT outcome, reason, value, row_count FROM cache_explain('users', NULL);

-- Drivers leave parameters untyped.  A generic plan must not keep a value.
SET plan_cache_mode = force_generic_plan;
PREPARE as_json AS SELECT cache_get('users', $1);
PREPARE as_row AS SELECT * FROM cache_get(NULL::users, $1);
PREPARE as_batch AS SELECT cache_get_many('users', $1);
PREPARE any_source AS SELECT cache_get($1, $2);
PREPARE constant AS SELECT cache_get('users', 1);
SELECT cache_stats_reset('users');
EXECUTE as_json('1');
EXECUTE as_row('2');
EXECUTE as_batch('{2,1}');
EXECUTE any_source('users', '2');
EXECUTE constant;
SELECT counts FROM tally;
UPDATE users SET name = 'Ann' WHERE id = 1;
EXECUTE constant;
RESET plan_cache_mode;

BEGIN READ ONLY;
SELECT look('users', '7');
SELECT look('users', '1');
COMMIT;

-- A composite key goes in the order that the definition gives.
CREATE TABLE seats (aisle text, seat int, guest text, PRIMARY KEY (aisle, seat));
INSERT INTO seats VALUES ('a', 1, 'Ada'), ('a', 2, 'Bea'), ('b', 1, 'Cy');
SELECT cache_create('seats', bloom => false);
SELECT key, look('seats', key) FROM unnest(ARRAY[$$'a', 1$$, $$'a', '1'$$,
	$$'a', 2$$, $$'b', 1$$, $$'b', 2$$, $$'a', NULL$$]) key;
PREPARE seat AS SELECT cache_get('seats', $1, $2);
EXECUTE seat('b', '1');
SELECT (cache_get(NULL::seats, 'a', 2)).guest, cache_get('seats', 'a', VARIADIC '{2}'::text[]);
SELECT cache_create('seats', key => 'seat, aisle', bloom => false);
SELECT look('seats', $$2, 'a'$$);

-- A key need not be unique, nor indexed.
CREATE TABLE comments (id int PRIMARY KEY, user_id int, body text);
INSERT INTO comments VALUES (1, 1, 'a'), (2, 2, 'b'), (3, 1, 'c'), (4, NULL, 'd');
SELECT cache_create('comments', key => 'user_id', bloom => false);
SELECT key, look('comments', key) FROM unnest('{1,2,3,"NULL"}'::text[]) key;
SELECT cache_stats_reset('comments');
SELECT * FROM cache_rows(NULL::comments, 1) ORDER BY id;
SELECT user_id FROM cache_get_many(NULL::comments, ARRAY[2, 3, 1]);
SELECT u.name, c.body FROM users u, cache_rows(NULL::comments, u.id) c ORDER BY 1, 2;
SELECT counts FROM tally WHERE source = 'comments'::regclass;
SELECT error_of($$SELECT cache_get('comments', 1)$$);
SELECT error_of($$SELECT cache_get(NULL::comments, 1)$$);
SELECT error_of($$SELECT cache_get_many('comments', ARRAY[2, 1])$$);

-- With no key, the table is one entry.
CREATE TABLE config (theme text);
SELECT cache_create('config', key => '', bloom => false);
SELECT look('config');
INSERT INTO config VALUES ('dark');
SELECT look('config');
SELECT cache_get('config'), cache_get(NULL::config);
INSERT INTO config VALUES ('light');
SELECT look('config');
SELECT * FROM cache_rows(NULL::config) ORDER BY 1;

-- One call site, with a source that changes from row to row.
SELECT source, cache_get(source, 2) FROM unnest('{users,comments,users}'::text[]) source;

-- A parallel plan stays parallel, and its workers hit and count.
CREATE TABLE orders AS SELECT n % 2 + 1 AS user_id FROM generate_series(1, 10000) n;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET parallel_leader_participation = off;
PREPARE names AS
	SELECT count(*) FROM orders WHERE (cache_get(NULL::users, user_id)).name = 'Bea';
SELECT cache_get(NULL::users, 1), cache_get(NULL::users, 2);
SELECT cache_stats_reset('users');
EXPLAIN (COSTS OFF) EXECUTE names;
EXECUTE names;
SELECT counts FROM tally WHERE source = 'users'::regclass;
BEGIN;
UPDATE users SET name = 'Bea' WHERE id = 1;
EXECUTE names;
ROLLBACK;

\i :top/test/lib/regress_end.sql
