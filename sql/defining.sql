-- cache_create and cache_drop.
\getenv top PG_ABS_SRCDIR
\i :top/test/lib/regress_begin.sql

SET IntervalStyle = postgres;
CREATE TABLE users (id int PRIMARY KEY, code int, name text);
INSERT INTO users VALUES (1, 2, 'Ada'), (2, 1, 'Bea');
PREPARE definitions AS
	SELECT source, key, consistency, ttl, negative_ttl, jitter, admit_after, state, reason
	FROM cache_definitions ORDER BY source::text;
PREPARE traces AS
	SELECT (SELECT count(*) FROM pg_trigger WHERE tgrelid = 'users'::regclass),
		(SELECT count(*) FROM pg_seclabel WHERE objoid = 'users'::regclass);

SELECT cache_create('users');
EXECUTE definitions;
SELECT source, depends_on, scope FROM cache_dependencies;
SELECT look('users', '1');

-- A new definition serves none of the old entries, and watches its own key.
SELECT cache_create('users', key => ' CODE ', consistency => 'Exact', ttl => '1 hour',
	negative_ttl => '5s', jitter => 0.5, admit_after => 1);
EXECUTE definitions;
SELECT look('users', '1');
UPDATE users SET name = 'Bo' WHERE code = 1;
SELECT look('users', '1');

-- Omitted options return to their defaults.
SELECT cache_create('users', ttl => '10s');
EXECUTE definitions;
SELECT cache_create('users');
EXECUTE definitions;
SELECT look('users', '1');

-- Defining and dropping are transactional.
BEGIN;
SELECT cache_create('users', key => 'code');
SELECT cache_get('users', 1);
ROLLBACK;
BEGIN;
SELECT cache_drop('users');
ROLLBACK;
EXECUTE definitions;
SELECT look('users', '1');
UPDATE users SET name = 'Ann' WHERE id = 1;
SELECT look('users', '1');

SELECT cache_drop('users');
EXECUTE definitions;
EXECUTE traces;
SELECT error_of($$SELECT cache_get('users', 1)$$);
SELECT error_of($$SELECT cache_drop('users')$$);
SELECT cache_drop('users', if_exists => true);
BEGIN;
SELECT cache_create('users');
ROLLBACK;
EXECUTE traces;

-- A write while there was no cache, and one before cache_create commits.
UPDATE users SET name = 'Amy' WHERE id = 1;
BEGIN;
UPDATE users SET name = 'Bel' WHERE id = 2;
SELECT cache_create('users');
SELECT look('users', '2');
COMMIT;
SELECT look('users', '1'), look('users', '2');

-- Dropping the table drops its cache, and frees the entries.
SELECT entries AS before FROM cache_memory \gset
DROP TABLE users;
EXECUTE definitions;
SELECT :before - entries FROM cache_memory;

-- Odd names
CREATE SCHEMA "My Schema";
CREATE TABLE "My Schema"."a.b ""c""" ("Key, 1" int, "select" text, "é'\" text);
INSERT INTO "My Schema"."a.b ""c""" VALUES (1, 'x', 'old');
\set odd '"My Schema"."a.b ""c"""'
SELECT cache_create(:'odd', key => '"Key, 1", select');
EXECUTE definitions;
SELECT look(:'odd', $$1, 'x'$$);
UPDATE :odd SET "é'\" = 'new';
SELECT look(:'odd', $$1, 'x'$$), cache_get(NULL:::odd, 1, 'x');

-- A name resolves as a regclass does.
CREATE TABLE things (id int PRIMARY KEY, place text);
CREATE TABLE "Things" (LIKE things INCLUDING ALL);
CREATE TABLE "My Schema".things (LIKE things INCLUDING ALL);
INSERT INTO things VALUES (1, 'lower');
INSERT INTO "Things" VALUES (1, 'upper');
INSERT INTO "My Schema".things VALUES (1, 'other schema');
SELECT cache_create('things'), cache_create('"Things"'), cache_create('"My Schema".things');
SELECT name, look(name, '1')
FROM unnest(ARRAY['things', 'THINGS', ' test . things ', '"Things"']) name;
CREATE FUNCTION thing() RETURNS json LANGUAGE plpgsql AS
	$$ BEGIN RETURN cache_get('things', 1); END $$;
BEGIN;
SELECT thing(), thing();
SET LOCAL search_path = "My Schema", test, public;
SELECT thing(), thing();
COMMIT;
DROP TABLE :odd, "My Schema".things;
DROP SCHEMA "My Schema";

CREATE UNLOGGED TABLE scratch (id int PRIMARY KEY);
INSERT INTO scratch VALUES (1);
SELECT cache_create('scratch');
SELECT look('scratch', '1');

\i :top/test/lib/regress_end.sql
