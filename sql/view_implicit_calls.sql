-- What the parser, planner and executor call although a view does not name it.
\getenv root PG_ABS_SRCDIR
\i :root/test/lib/views.sql

CREATE ROLE regress_implicit;
CREATE TABLE days AS SELECT 1 AS id, date '2024-03-01' AS day, timestamptz '2024-03-01 02:00+00' AS at;

-- Caches each query as a view, by its first column.
CREATE TABLE cases (name text, query text);
\set create 'SELECT format(''CREATE VIEW %I AS %s'', name, query), format(''SELECT FROM cache_create(%L, key => ''''id'''')'', name) FROM cases \\gexec'
\set look 'SELECT name, look_twice(name::regclass) FROM cases'

-- The time zone, in the casts of set operations and in initial values.
CREATE AGGREGATE latest(timestamptz) (sfunc = timestamptz_larger, stype = timestamptz, initcond = '2025-01-01');
CREATE AGGREGATE latest_utc(timestamptz) (sfunc = timestamptz_larger, stype = timestamptz, initcond = '2025-01-01 00:00+00');
CREATE AGGREGATE gather(anycompatible) (sfunc = array_append, stype = anycompatiblearray, initcond = '{2025-01-01}');
CREATE FUNCTION keep(timestamptz, timestamptz) RETURNS timestamptz IMMUTABLE STRICT RETURN $1;
CREATE AGGREGATE moving(timestamptz) (sfunc = keep, stype = timestamptz,
	msfunc = keep, minvfunc = keep, mstype = timestamptz, minitcond = '2025-01-01');
CREATE FUNCTION both_kinds(date, timestamptz) RETURNS SETOF timestamptz STABLE
	BEGIN ATOMIC SELECT $1 UNION ALL SELECT $2; END;
INSERT INTO cases VALUES
	('by_union', 'SELECT id, day FROM days UNION ALL SELECT id, at FROM days WHERE false'),
	('by_except', 'SELECT id, day FROM days EXCEPT SELECT id, at FROM days'),
	('by_nested', '(SELECT id, day FROM days INTERSECT SELECT id, day FROM days) UNION SELECT id, at FROM days WHERE false'),
	('by_array', 'SELECT id, ARRAY[day] FROM days UNION ALL SELECT id, ARRAY[at] FROM days WHERE false'),
	('by_recursion', 'WITH RECURSIVE r AS (SELECT id, at, 0 AS n FROM days UNION ALL
		SELECT r.id, day, 1 FROM r, days WHERE n = 0) SELECT id, at FROM r WHERE n = 1'),
	('by_function', 'SELECT id, min(x) FROM days, both_kinds(day, NULL) x GROUP BY id'),
	('by_cycle', $$WITH RECURSIVE r AS (SELECT id FROM days UNION ALL SELECT id FROM r WHERE false)
		CYCLE id SET mark TO timestamptz '2000-01-01 00:00+00' DEFAULT date '2024-03-01' USING path
		SELECT id, mark FROM r$$),
	('by_initcond', 'SELECT id, latest(at) FROM days GROUP BY id'),
	('by_polymorphic', 'SELECT id, gather(at) FROM days GROUP BY id'),
	('by_minitcond', 'SELECT id, moving(at) OVER (ROWS 1 PRECEDING) FROM days'),
	-- These do not depend on it, so they hit in another zone.
	('fixed_initcond', 'SELECT id, latest_utc(at) FROM days GROUP BY id'),
	('fixed_series', 'SELECT id, generate_series(1, id) FROM days'),
	('fixed_path', $$SELECT id, jsonb_path_query_first('{"time": 1}', '$.time') FROM days$$);
\set ECHO none
:create
\set ECHO all
SET TimeZone = 'Asia/Tokyo';
:look;
SET TimeZone = 'America/New_York';
:look;
RESET TimeZone;
TRUNCATE cases;

-- Literals in a function's text.  Those that every session reads alike still hit.
CREATE TABLE literals AS SELECT 'literal_' || n AS name, literal FROM unnest(ARRAY[
	$$date '2024-01-02'$$, $$timestamp '2024-01-02T03:04:05.6'$$, $$time '3:04'$$,
	$$timestamptz '2024-01-02 03:04+05:30'$$, $$timestamptz '2024-01-02 03:04 UTC'$$,
	$$timestamptz '-infinity'$$, $$'[2024-01-02,)'::daterange$$, $$'{}'::timestamptz[]$$,
	$$interval '1 day'$$, $$interval '-1.5 days'$$, $$text 'now'$$,
	$$date '01/02/2024'$$, $$date '01-02-03'$$, $$timestamptz '2024-01-02'$$,
	$$timestamptz '2024-01-02 03:04'$$, $$'{"2024-01-02 03:04+00", 2024-01-02}'::timestamptz[]$$,
	$$'(1, 01/02/2024,)'::days$$, $$interval '-1 day 2 hours'$$, $$'{NULL}'::text[]$$]) WITH ORDINALITY l (literal, n);
SELECT format('CREATE FUNCTION %I() RETURNS bytea STABLE LANGUAGE sql AS %L', name,
		'SELECT int4send(hash_record(ROW(' || literal || ')))'),
	format('CREATE VIEW %I AS SELECT 1 AS id, %1$I()', name),
	format('SELECT FROM cache_create(%L, key => ''id'')', name)
FROM literals \set ECHO none \gexec
\set ECHO all
SELECT count(look_twice(name::regclass)) FROM literals;
SET TimeZone = 'Asia/Tokyo';
SET DateStyle = 'ISO, DMY';
SET IntervalStyle = 'sql_standard';
SELECT literal, (look(name::regclass, 1)).outcome FROM literals;
RESET TimeZone;
RESET DateStyle;
RESET IntervalStyle;

-- A type whose order and equality come from a table.
CREATE TYPE grade AS ENUM ('a', 'b');
CREATE TABLE ranks AS SELECT * FROM (VALUES ('a', 1), ('b', 2)) v (name, rank);
CREATE FUNCTION rank_of(grade) RETURNS int STABLE RETURN (SELECT rank FROM ranks WHERE name = $1::text);
CREATE FUNCTION grade_cmp(grade, grade) RETURNS int STABLE RETURN btint4cmp(rank_of($1), rank_of($2));
CREATE FUNCTION grade_lt(grade, grade) RETURNS bool STABLE RETURN grade_cmp($1, $2) < 0;
CREATE FUNCTION grade_eq(grade, grade) RETURNS bool STABLE RETURN grade_cmp($1, $2) = 0;
CREATE FUNCTION grade_gt(grade, grade) RETURNS bool STABLE RETURN grade_cmp($1, $2) > 0;
CREATE OPERATOR <<< (function = grade_lt, leftarg = grade, rightarg = grade);
CREATE OPERATOR === (function = grade_eq, leftarg = grade, rightarg = grade);
CREATE OPERATOR >>> (function = grade_gt, leftarg = grade, rightarg = grade);
CREATE OPERATOR CLASS grade_ops DEFAULT FOR TYPE grade USING btree AS
	OPERATOR 1 <<<, OPERATOR 3 ===, OPERATOR 5 >>>, FUNCTION 1 grade_cmp(grade, grade);
CREATE TYPE graded AS (g grade);
CREATE TYPE grades AS RANGE (subtype = grade);
CREATE FUNCTION never(grade, grade) RETURNS bool IMMUTABLE STRICT RETURN false;
CREATE OPERATOR !<< (function = never, leftarg = grade, rightarg = grade, negator = <<<);
CREATE FUNCTION same(anyelement, anyelement) RETURNS bool STABLE LANGUAGE sql AS 'SELECT $1::text = $2::text';
CREATE FUNCTION differ(anyelement, anyelement) RETURNS bool STABLE LANGUAGE sql AS 'SELECT $1::text <> $2::text';
CREATE OPERATOR ~~= (function = same, leftarg = anyelement, rightarg = anyelement, commutator = ~~=);
CREATE OPERATOR !~= (function = differ, leftarg = anyelement, rightarg = anyelement, negator = ~~=);
CREATE TYPE old_grade AS ENUM ('gold');
CREATE FUNCTION regrade(old_grade) RETURNS grade STABLE
	RETURN (SELECT CASE min(rank) WHEN 1 THEN 'a'::grade ELSE 'b' END FROM ranks);
CREATE CAST (old_grade AS grade) WITH FUNCTION regrade AS IMPLICIT;
CREATE TABLE pair AS SELECT 1 AS id, 'a'::grade AS a, 'b'::grade AS b, 'gold'::old_grade AS old;
CREATE TABLE marks AS SELECT 1 AS id, unnest('{a, b}'::grade[]) AS g;
INSERT INTO cases VALUES
	('by_cast', 'SELECT id, a FROM pair WHERE false UNION ALL SELECT id, old FROM pair'),
	('by_order', 'SELECT id, g FROM marks ORDER BY g LIMIT 1'),
	('by_aggregate_order', 'SELECT id, array_agg(g::text ORDER BY g) FROM marks GROUP BY id'),
	('by_window', 'SELECT id, n FROM (SELECT id, g, rank() OVER (ORDER BY g) n FROM marks) s WHERE g::text = ''a'''),
	('by_greatest', 'SELECT id, greatest(a, b) FROM pair'),
	('by_arrays', 'SELECT id, ARRAY[a] < ARRAY[b] AS less FROM pair'),
	('by_rows', 'SELECT id, ROW(a)::graded < ROW(b)::graded AS less FROM pair'),
	('by_records', 'SELECT id, x < y AS less FROM (SELECT id, ROW(a) x, ROW(b) y FROM pair OFFSET 0) s'),
	('by_whole_rows', 'SELECT 1 AS id, x < y AS less FROM (SELECT a FROM pair OFFSET 0) x, (SELECT b FROM pair OFFSET 0) y'),
	('by_max', 'SELECT id, max(ARRAY[g]) FROM marks GROUP BY id'),
	('by_range', 'SELECT id, grades(a, NULL) @> b AS within FROM pair'),
	('by_negator', 'SELECT id, NOT (a !<< b) AS less FROM pair'),
	('fixed_operator', 'SELECT id, NOT (a ~~= b) AS differ FROM pair');
\set ECHO none
:create
\set ECHO all
:look;
UPDATE ranks SET rank = 3 WHERE name = 'a';
:look;

-- Equality, in grouping and in set operations.
TRUNCATE cases;
INSERT INTO cases VALUES
	('by_group', 'SELECT 1 AS id, count(*) FROM (SELECT FROM marks GROUP BY g) s'),
	('by_distinct', 'SELECT id, count(DISTINCT g) FROM marks GROUP BY id'),
	('by_intersect', 'SELECT 1 AS id, count(*) FROM (SELECT a FROM pair INTERSECT SELECT b FROM pair) s'),
	('by_position', 'SELECT id, array_position(ARRAY[a], b) FROM pair');
\set ECHO none
:create
\set ECHO all
:look;
UPDATE ranks SET rank = 2;
:look;

-- The cast of a set operation is replaced, and then dropped.
CREATE FUNCTION always_a(old_grade) RETURNS grade IMMUTABLE RETURN 'a'::grade;
SELECT look_twice('by_cast');
DROP CAST (old_grade AS grade);
CREATE CAST (old_grade AS grade) WITH FUNCTION always_a AS IMPLICIT;
SELECT look_twice('by_cast');
SET client_min_messages = error;
DROP CAST (old_grade AS grade);
SELECT state_of('TABLE by_cast'), state_of($$SELECT cache_get('by_cast', 1)$$);

-- A type gains an order of its own.
CREATE TYPE size AS ENUM ('large', 'small');
CREATE VIEW biggest AS SELECT id, greatest('large'::size, ('{small}'::size[])[id]) FROM days;
SELECT cache_create('biggest', key => 'id');
CREATE FUNCTION size_cmp(size, size) RETURNS int IMMUTABLE RETURN bttextcmp($2::text, $1::text);
SELECT look_twice('biggest');
CREATE OPERATOR CLASS size_ops DEFAULT FOR TYPE size USING btree AS FUNCTION 1 size_cmp(size, size);
SELECT look_twice('biggest');

-- Input functions check domains.  One with a harmless check is cached exactly.
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE DOMAIN mine AS text CHECK (current_user <> 'regress_implicit');
CREATE TYPE form AS (n positive, owner mine);
CREATE VIEW populated AS SELECT id, (json_populate_record(NULL::form, '{"n": 1}')).n FROM days;
GRANT SELECT ON populated TO regress_implicit;
SELECT cache_create('populated', key => 'id');
SELECT look_twice('populated');
SET ROLE regress_implicit;
SELECT state_of('TABLE populated'), state_of($$SELECT cache_get('populated', 1)$$);
RESET ROLE;
CREATE DOMAIN small AS int CHECK (VALUE < 10);
CREATE FUNCTION parse(text) RETURNS int STABLE LANGUAGE sql AS 'SELECT cardinality($1::small[])';
CREATE VIEW parsed AS SELECT id, parse('{' || id || '}') FROM days;
SELECT cache_create('parsed', key => 'id');
SELECT look_twice('parsed');
ALTER DOMAIN small ADD CHECK (VALUE < 1);
SELECT state_of('TABLE parsed'), state_of($$SELECT cache_get('parsed', 1)$$);

-- Grouping needs EXECUTE on the equality function.
CREATE VIEW grouped AS SELECT 1 AS id, count(*) FROM (SELECT FROM marks GROUP BY g) s;
GRANT SELECT ON grouped, ranks TO regress_implicit;
REVOKE EXECUTE ON FUNCTION grade_eq FROM PUBLIC;
SELECT cache_create('grouped', key => 'id');
SELECT look_twice('grouped');
SET ROLE regress_implicit;
SELECT state_of('TABLE grouped'), state_of($$SELECT cache_get('grouped', 1)$$);
RESET ROLE;

-- What reads the clock or the catalogs in such places is refused.
CREATE AGGREGATE until_now(timestamptz) (sfunc = timestamptz_larger, stype = timestamptz, initcond = 'now');
CREATE FUNCTION first_class(regclass, int) RETURNS regclass IMMUTABLE RETURN $1;
CREATE AGGREGATE named(int) (sfunc = first_class, stype = regclass, initcond = 'days');
CREATE DOMAIN recent AS int CHECK (VALUE < extract(year FROM now()));
CREATE FUNCTION escaped() RETURNS date LANGUAGE sql AS $$SELECT E'\x74oday'::date$$;
CREATE FUNCTION continued() RETURNS date LANGUAGE sql AS $$SELECT date 'to'
	'day'$$;
CREATE FUNCTION noon() RETURNS timetz LANGUAGE sql AS $$SELECT timetz '12:00'$$;
CREATE FUNCTION noon_utc() RETURNS timetz LANGUAGE sql AS $$SELECT timetz '12:00+00'$$;
SELECT expression, try('SELECT id, ' || expression || ' FROM days GROUP BY id, at') FROM unnest(ARRAY[
	'until_now(at)', 'named(id)::oid', $$(id::text || '')::recent[]$$,
	'escaped()', 'continued()', 'noon()', 'noon_utc()',
	$$json_populate_record(ROW(at), '{}')::text$$,
	$$jsonb_populate_record(ROW(id, ROW(at)), '{}')::text$$,
	$$json_populate_record((SELECT ROW(at)), '{}')::text$$,
	$$json_populate_record(ROW(id), '{}')::text$$,
	'xmlelement(name a, id::regclass)']) expression;

:clean_up;
DROP ROLE regress_implicit;
