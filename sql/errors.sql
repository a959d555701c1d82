-- Bad input gets its SQLSTATE and a way out.
\getenv top PG_ABS_SRCDIR
\i :top/test/lib/regress_begin.sql

CREATE TABLE users (id int PRIMARY KEY, name text, profile json);
CREATE TABLE seats (aisle text, seat int, PRIMARY KEY (aisle, seat));
CREATE TABLE logs (line text);
CREATE TEMPORARY TABLE scratch (id int PRIMARY KEY);
CREATE SEQUENCE numbers;
CREATE TYPE pair AS (a int, b int);
INSERT INTO users VALUES (1, 'Ada');
SELECT cache_create('users'), cache_create('seats');
SELECT look('users', '1');
PREPARE errors AS SELECT call || E'\n' || error_of('SELECT ' || call) || E'\n'
	FROM unnest($1::text[]) call;

-- Sources
EXECUTE errors(ARRAY[
	$$cache_get('logs', 1)$$,
	$$cache_rows(NULL::logs, 1)$$,
	$$cache_invalidate('logs')$$,
	$$cache_stats_reset('logs')$$,
	$$cache_get(NULL, 1)$$,
	$$cache_get('users'::regclass, 1)$$,
	$$cache_create(NULL)$$,
	$$cache_create(0)$$,
	$$cache_create('logs')$$,
	$$cache_create('numbers')$$,
	$$cache_create('users_pkey')$$,
	$$cache_create('pair', key => 'a')$$,
	$$cache_create('scratch')$$,
	$$cache_create('pg_class', key => 'oid')$$]);

-- Keys
EXECUTE errors(ARRAY[
	$$cache_get('users')$$,
	$$cache_get('users', 1, 2)$$,
	$$cache_get(NULL::seats, 'a')$$,
	$$cache_invalidate('seats', 'a')$$,
	$$cache_get_many('seats', ARRAY['a'])$$,
	$$cache_get('users', true)$$,
	$$cache_get('seats', 1, 1)$$,
	$$cache_get_many('users', ARRAY[current_date])$$,
	$$cache_get_many('users', array_fill(1, '{1000001}'))$$]);

-- Options
SELECT option || E'\n' || error_of($$SELECT cache_create('users', $$ || option || ')') || E'\n'
FROM unnest(ARRAY[
	$$key => 'nope'$$,
	$$key => 'ctid'$$,
	$$key => 'id, id'$$,
	$$key => 'id,'$$,
	$$key => 'id); DROP TABLE users; --'$$,
	$$key => 'profile'$$,
	$$key => repeat('id,', 32) || 'id'$$,
	$$consistency => 'eventual'$$,
	$$ttl => '0'$$,
	$$ttl => '-1s'$$,
	$$ttl => '1000 years'$$,
	$$negative_ttl => '-1s'$$,
	$$ttl => '1s', negative_ttl => '2s'$$,
	$$jitter => -0.1$$,
	$$jitter => 1.1$$,
	$$jitter => 'NaN'$$,
	$$admit_after => 0$$,
	$$admit_after => 4$$]) option;

-- PostgreSQL's own errors
\set VERBOSITY sqlstate
SELECT cache_get('nope', 1);
SELECT cache_get('', 1);
SELECT cache_get('users', 'one');
SELECT cache_get('users', '1.5');
SELECT cache_get('users', '');
SELECT cache_get_many('users', '{1,one}');
BEGIN READ ONLY;
SELECT cache_create('users');
ROLLBACK;
SET cachethru.memory = '1GB';
SET cachethru.wait_timeout = -1;
SET cachethru.no_such_setting = 1;
SELECT cachethru.note_write();
SECURITY LABEL FOR cachethru ON TABLE users IS '{"format": 99}';
SECURITY LABEL FOR cachethru ON TABLE users IS '[]';
SECURITY LABEL FOR cachethru ON COLUMN users.id IS '0';

-- No row can have these keys.
SELECT cache_get('users', NULL), cache_get(NULL::users, NULL::int),
	cache_get('seats', 'a', NULL), cache_get('users', 10000000000);

-- None of that disturbed the cache.
SELECT look('users', '1');

\i :top/test/lib/regress_end.sql
