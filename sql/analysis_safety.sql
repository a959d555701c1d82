-- Looking into a source runs nobody's code, and no role can spoil another's cache.
\getenv root PG_ABS_SRCDIR
\i :root/test/lib/views.sql

CREATE ROLE regress_bob;
CREATE TABLE words (id int, word text);
INSERT INTO words VALUES (1, 'hello');
GRANT SELECT ON words TO regress_bob;

-- Parsing an array literal runs the checks of its domain.  Only the next
-- SELECT may show that one ran.
SET client_min_messages = error;
\set VERBOSITY terse
CREATE FUNCTION tell(anyelement) RETURNS boolean LANGUAGE plpgsql AS
	$$BEGIN RAISE INFO 'a check ran'; RETURN true; END$$;
CREATE DOMAIN telling AS int CHECK (tell(VALUE));
SELECT cardinality('{1}'::telling[]);
SET check_function_bodies = off;

-- A function with such a literal is opaque, whoever defines the cache.
SET ROLE regress_bob;
CREATE FUNCTION literal() RETURNS int STABLE LANGUAGE sql AS $$SELECT cardinality('{1}'::test.telling[])$$;
CREATE VIEW with_literal AS SELECT literal();
RESET ROLE;
SELECT state_of($$SELECT cache_create('with_literal', key => '')$$);

-- Nor does it get in the way of monitoring and DDL if it is labelled anyway.
SET ROLE regress_bob;
SECURITY LABEL FOR cachethru ON VIEW with_literal IS '{"format":1,"name":"literal","key_count":0}';
RESET ROLE;
SELECT source, state FROM cache_definitions;
CREATE FUNCTION unrelated() RETURNS int RETURN 1;
CREATE OR REPLACE FUNCTION unrelated() RETURNS int RETURN 2;
DROP VIEW with_literal;

-- Monitoring and DDL look at a source as its owner, on the caller's search_path.
CREATE FUNCTION tagged(int) RETURNS text[] STABLE LANGUAGE sql AS
	$$SELECT '{a}'::text[] || word FROM words WHERE id = $1$$;
CREATE VIEW tags AS SELECT 1 AS id, tagged(1);
SELECT cache_create('tags', key => 'id');
CREATE FUNCTION guarded() RETURNS text[] STABLE SECURITY DEFINER LANGUAGE sql AS $$SELECT '{a}'::text[]$$;
REVOKE EXECUTE ON FUNCTION guarded FROM PUBLIC;
SET ROLE regress_bob;
CREATE FUNCTION mine() RETURNS int RETURN 1;
CREATE DOMAIN pg_temp.text AS pg_catalog.text CHECK (tell(VALUE));
SELECT FROM cache_definitions;
SELECT FROM cache_dependencies;
CREATE OR REPLACE FUNCTION mine() RETURNS int RETURN 2;

-- The body of a SECURITY DEFINER function is parsed as its owner too.
CREATE VIEW calls_guarded AS SELECT guarded();
SELECT state_of($$SELECT cache_create('calls_guarded', key => '')$$);
DROP DOMAIN pg_temp.text;

-- DDL by a role to whom "words" means another table leaves the triggers alone.
CREATE TEMPORARY TABLE words (id int, word text);
CREATE OR REPLACE FUNCTION mine() RETURNS int RETURN 3;
DROP TABLE pg_temp.words;
RESET ROLE;
SELECT outcomes('tags'), outcomes('tags');
UPDATE words SET word = 'howdy';
SELECT look('tags', 1), look('tags', 1);

-- A temporary type comes first even in a function with its own search_path.
CREATE FUNCTION recast(text) RETURNS text STABLE SET search_path = test LANGUAGE sql AS 'SELECT $1::text';
CREATE VIEW recast AS SELECT id, recast(word) FROM words;
GRANT SELECT ON recast TO regress_bob;
SELECT cache_create('recast', key => 'id');
SET ROLE regress_bob;
SELECT outcome FROM cache_explain('recast', 9);
CREATE DOMAIN pg_temp.text AS varchar(2);
SELECT value FROM cache_explain('recast', 1);
\c
SET search_path = test, public;
SELECT look('recast', 1), look('recast', 1);

-- A trigger's arguments are anybody's text.
SET ROLE regress_bob;
CREATE TABLE own (id int);
CREATE TRIGGER star AFTER INSERT ON own FOR EACH ROW
	EXECUTE FUNCTION cachethru.note_write('n', '"=*"', '*');
CREATE TRIGGER literal AFTER INSERT ON own FOR EACH ROW
	EXECUTE FUNCTION cachethru.note_write('n', '"=id + cardinality(''{1}''::test.telling[])"', '*');
INSERT INTO own VALUES (1);

-- A label cannot borrow the name of another role's cache, to invalidate it.
SELECT state_of($$SECURITY LABEL FOR cachethru ON TABLE own IS
	'{"format":1,"name":"test.recast","key_count":0}'$$);
SELECT state_of($$SELECT cache_invalidate('own')$$);
SELECT look('recast', 1);

-- Text is not a row type.
SELECT state_of($$SELECT * FROM cache_rows('recast'::text, 1)$$);
CREATE OPERATOR ### (FUNCTION = cache_get, LEFTARG = anyelement, RIGHTARG = anycompatible);
SELECT state_of($$SELECT 'recast'::text ### 1$$);

:clean_up;
DROP ROLE regress_bob;
