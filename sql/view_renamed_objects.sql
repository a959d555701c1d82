-- A name in a setting or in a function's text comes to mean another object.
\getenv root PG_ABS_SRCDIR
\i :root/test/lib/views.sql

CREATE TABLE docs AS SELECT 1 AS id, 'running dogs' AS body;

-- The SET clauses keep these from being inlined, so a session may keep their plans.
CREATE TEXT SEARCH CONFIGURATION app (COPY = simple);
CREATE TEXT SEARCH CONFIGURATION app_new (COPY = english);
CREATE FUNCTION words(text) RETURNS tsvector IMMUTABLE LANGUAGE sql SET search_path = test
	AS $$SELECT to_tsvector('app', $1)$$;
CREATE VIEW by_default AS SELECT id, to_tsvector(body) FROM docs;
CREATE VIEW by_configuration AS SELECT id, words(body) FROM docs;
SELECT cache_create('by_default', key => 'id'), cache_create('by_configuration', key => 'id');
SET default_text_search_config = 'test.app';
SELECT look_twice('by_default'), look_twice('by_configuration');
ALTER TEXT SEARCH CONFIGURATION app RENAME TO app_old;
ALTER TEXT SEARCH CONFIGURATION app_new RENAME TO app;
SELECT look_twice('by_default'), look_twice('by_configuration');

-- A transaction sees its own change, and others do not keep it.
BEGIN;
ALTER TEXT SEARCH CONFIGURATION app RENAME TO app_new;
ALTER TEXT SEARCH CONFIGURATION app_old RENAME TO app;
SELECT look_twice('by_default'), look_twice('by_configuration');
ROLLBACK;
SELECT look_twice('by_default'), look_twice('by_configuration');

ALTER TEXT SEARCH CONFIGURATION app ALTER MAPPING REPLACE english_stem WITH simple;
SELECT look_twice('by_default'), look_twice('by_configuration');
RESET default_text_search_config;

CREATE TEXT SEARCH DICTIONARY stems (TEMPLATE = simple);
CREATE TEXT SEARCH DICTIONARY stems_new (TEMPLATE = snowball, language = english);
CREATE FUNCTION stem() RETURNS text[] STABLE LANGUAGE sql SET search_path = test
	AS $$SELECT ts_lexize('stems', 'dogs')$$;
CREATE VIEW by_dictionary AS SELECT id, stem() FROM docs;
SELECT cache_create('by_dictionary', key => 'id');
SELECT look_twice('by_dictionary');
ALTER TEXT SEARCH DICTIONARY stems RENAME TO stems_old;
ALTER TEXT SEARCH DICTIONARY stems_new RENAME TO stems;
SELECT look_twice('by_dictionary');
ALTER TEXT SEARCH DICTIONARY stems (language = german);
SELECT look_twice('by_dictionary');

CREATE COLLATION house FROM "C";
CREATE COLLATION house_new FROM "POSIX";
CREATE FUNCTION chosen() RETURNS bool STABLE LANGUAGE sql SET search_path = test
	AS $$SELECT 'house'::regcollation::oid < 'house_new'::regcollation::oid$$;
CREATE VIEW by_collation AS SELECT id, chosen() FROM docs;
SELECT cache_create('by_collation', key => 'id');
SELECT look_twice('by_collation');
BEGIN;
DROP COLLATION house;
CREATE COLLATION house FROM "C";
COMMIT;
SELECT look_twice('by_collation');

-- PostgreSQL does not parse a function again for these, but a load must.
CREATE TYPE level AS ENUM ('low', 'high');
CREATE FUNCTION is_ordered() RETURNS bool STABLE LANGUAGE sql SET search_path = test
	AS $$SELECT 'low'::level < 'high'$$;
CREATE VIEW by_type AS SELECT id, is_ordered() FROM docs;
SELECT cache_create('by_type', key => 'id');
SELECT look_twice('by_type');
CREATE TYPE level_new AS ENUM ('high', 'low');
ALTER TYPE level RENAME TO level_old;
ALTER TYPE level_new RENAME TO level;
SELECT look_twice('by_type');
ALTER TYPE level RENAME VALUE 'low' TO 'other';
ALTER TYPE level RENAME VALUE 'high' TO 'low';
ALTER TYPE level RENAME VALUE 'other' TO 'high';
SELECT look_twice('by_type');

CREATE FUNCTION kind(numeric) RETURNS text IMMUTABLE RETURN 'numeric';
CREATE FUNCTION kind_of_one() RETURNS text STABLE LANGUAGE sql SET search_path = test
	AS 'SELECT kind(1)';
CREATE VIEW by_overload AS SELECT id, kind_of_one() FROM docs;
SELECT cache_create('by_overload', key => 'id');
SELECT look_twice('by_overload');
CREATE FUNCTION kind(int) RETURNS text IMMUTABLE RETURN 'int';
SELECT look_twice('by_overload');

CREATE AGGREGATE total(int) (sfunc = int4pl, stype = int, initcond = '0');
CREATE VIEW by_aggregate AS SELECT id, total(id) FROM docs GROUP BY id;
SELECT cache_create('by_aggregate', key => 'id');
SELECT look_twice('by_aggregate');
CREATE OR REPLACE AGGREGATE total(int) (sfunc = int4pl, stype = int, initcond = '10');
SELECT look_twice('by_aggregate');

:clean_up;
