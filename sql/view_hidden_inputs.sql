-- What a result depends on although the view does not name it.
\getenv root PG_ABS_SRCDIR
\i :root/test/lib/views.sql

CREATE TABLE events (id int, at timestamptz, since timestamptz);
INSERT INTO events VALUES (1, '2024-03-01 02:00+00', '2024-01-31 02:00+00'),
	(2, '2024-03-09 12:00+00', NULL), (2, '2024-03-10 11:30+00', NULL);

-- The time zone: in the cast of a function's result, in age() and in a frame.
CREATE FUNCTION day_atomic(timestamptz) RETURNS date STABLE BEGIN ATOMIC SELECT $1; END;
CREATE FUNCTION day_text(timestamptz) RETURNS date STABLE LANGUAGE sql AS 'SELECT $1';
CREATE VIEW by_atomic AS SELECT 1 AS id, day_atomic(at) FROM events WHERE id = 1;
CREATE VIEW by_text AS SELECT 1 AS id, day_text(at) FROM events WHERE id = 1;
CREATE VIEW by_age AS SELECT 1 AS id, extract(month FROM age(at, since)) FROM events WHERE id = 1;
CREATE VIEW by_frame AS SELECT 1 AS id, max(count) FROM
	(SELECT count(*) OVER (ORDER BY at RANGE '1 day' PRECEDING) FROM events) counts;
\set zoned 'unnest(''{by_atomic, by_text, by_age, by_frame}''::regclass[]) source'
SELECT FROM :zoned, cache_create(source, key => 'id');
SET TimeZone = 'UTC';
SELECT look(source, 1), look(source, 1) FROM :zoned;
SET TimeZone = 'America/New_York';
SELECT look(source, 1), look(source, 1) FROM :zoned;

-- A user's function in such a cast, and built-ins that are wrongly IMMUTABLE.
CREATE TYPE letter AS ENUM ('a');
CREATE FUNCTION measure(letter) RETURNS int STABLE LANGUAGE plpgsql AS
	'BEGIN RETURN length(current_user); END';
CREATE CAST (letter AS int) WITH FUNCTION measure AS ASSIGNMENT;
CREATE FUNCTION through_cast() RETURNS int STABLE BEGIN ATOMIC SELECT 'a'::letter; END;
SELECT try('SELECT through_cast()');
SELECT try('SELECT id, pg_partition_root(id)::oid FROM events');

-- In TTL mode, settings must be named.
SELECT try('SELECT name, setting FROM pg_settings', $$consistency => 'ttl', ttl => '1h'$$);

-- A GIN scan that may leave rows out stores nothing.
CREATE TABLE tagged AS SELECT '{1}'::int[] AS tags FROM generate_series(1, 3000);
CREATE INDEX ON tagged USING gin (tags);
SELECT cache_create('tagged', key => 'tags', bloom => false);
\set from 'FROM cache_explain(''tagged'', ''{1}'')'
SET enable_seqscan = off;
SET gin_fuzzy_search_limit = 10;
SELECT outcome, reason :from;
RESET gin_fuzzy_search_limit;
SELECT outcome, row_count :from;
SELECT outcome, row_count :from;

-- A session that may not read views gets no hit on one.
RESET TimeZone;
SELECT (look('by_atomic', 1)).outcome FROM generate_series(1, 2);
\c
SET search_path = test, public;
SET restrict_nonsystem_relation_kind = 'view';
SELECT state_of('TABLE by_atomic'), state_of($$SELECT cache_get('by_atomic', 1)$$);
RESET restrict_nonsystem_relation_kind;

:clean_up;
