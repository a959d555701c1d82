-- JSON that was made under some settings is not served under others.
\getenv top PG_ABS_SRCDIR
\i :top/test/lib/regress_begin.sql

SET TimeZone = 'UTC';
SET DateStyle = 'ISO, MDY';
SET IntervalStyle = postgres;
CREATE TYPE stay AS (during tstzrange);
CREATE DOMAIN moment AS timestamptz;
CREATE TABLE times (id int PRIMARY KEY, at timestamptz);
CREATE TABLE nested (id int PRIMARY KEY, stays stay[]);
CREATE TABLE domains (id int PRIMARY KEY, at moment);
CREATE TABLE spans (id int PRIMARY KEY, span interval);
CREATE TABLE floats (id int PRIMARY KEY, third float8);
CREATE TABLE points (id int PRIMARY KEY, place point);
CREATE TABLE blobs (id int PRIMARY KEY, data bytea);
CREATE TABLE names (id int PRIMARY KEY, relation regclass);
CREATE TABLE plain (id int PRIMARY KEY, name text);
INSERT INTO times VALUES (1, '2024-01-02 12:00+00');
INSERT INTO nested VALUES (1, ARRAY[ROW('[2024-01-02 12:00+00,)')::stay]);
INSERT INTO domains VALUES (1, '2024-01-02 12:00+00');
INSERT INTO spans VALUES (1, '1 day 2 hours');
INSERT INTO floats VALUES (1, 1.0 / 3);
INSERT INTO points VALUES (1, point(1.0 / 3, 0));
INSERT INTO blobs VALUES (1, 'abc');
INSERT INTO names VALUES (1, 'plain');
INSERT INTO plain VALUES (1, 'Ada');
SELECT count(cache_create(oid)) FROM pg_class
WHERE relnamespace = 'test'::regnamespace AND relkind = 'r';

-- Reads before, under and after a setting.  Whether a change costs a miss is
-- left open, but the read after that hits.
CREATE FUNCTION under(source text, setting text, value text) RETURNS SETOF text
LANGUAGE plpgsql AS $$
DECLARE
	choice text;
BEGIN
	FOREACH choice IN ARRAY ARRAY[current_setting(setting), value, current_setting(setting)]
	LOOP
		PERFORM set_config(setting, choice, true);
		RETURN NEXT regexp_replace(test.look('test.' || source, '1'), '^(miss|hit), ', '');
	END LOOP;
END
$$;
SELECT under('times', 'TimeZone', 'Asia/Tokyo');
SELECT under('domains', 'TimeZone', 'Asia/Tokyo');
SELECT under('nested', 'TimeZone', 'Asia/Tokyo');
SELECT under('nested', 'DateStyle', 'German');
SELECT under('spans', 'IntervalStyle', 'iso_8601');
SELECT under('floats', 'extra_float_digits', '-10');
SELECT under('points', 'extra_float_digits', '-10');
SELECT under('blobs', 'bytea_output', 'escape');
SELECT under('names', 'search_path', 'public');

-- A regclass prints the name that its relation has now.
ALTER TABLE plain RENAME TO renamed;
SELECT look('names', '1');

-- A setting that changes within one statement.
SELECT set_config('TimeZone', zone, true), cache_get('times', 1), cache_get_many('times', '{1}')
FROM unnest('{UTC,UTC,Asia/Tokyo,UTC}'::text[]) zone;

-- Typed rows, and rows that print alike, are shared across settings.
SELECT look('renamed', '1'), cache_get(NULL::times, 1);
SELECT cache_stats_reset();
SET TimeZone = 'Asia/Tokyo';
SELECT look('renamed', '1'), cache_get(NULL::times, 1);
SELECT sum(hits), sum(misses) FROM cache_stats;

-- A text key is read under the caller's settings.
CREATE TABLE days (day date PRIMARY KEY);
INSERT INTO days VALUES ('2024-01-02'), ('2024-02-01');
SELECT cache_create('days');
SELECT look('days', $$'01/02/2024'$$);
SET DateStyle = 'ISO, DMY';
SELECT look('days', $$'01/02/2024'$$);

\i :top/test/lib/regress_end.sql
