\set ECHO none
-- What the regression files for transparent reads share: regress_begin.sql, a
-- cached table, a cached view, and same().
\ir regress_begin.sql
\set ECHO none
SET plan_cache_mode = force_generic_plan;

CREATE TABLE users (id bigint PRIMARY KEY, name varchar(20), active boolean);
CREATE TABLE orders (id int PRIMARY KEY, user_id bigint, total int);
INSERT INTO users VALUES (1, 'Ada', true), (2, 'Bob', false), (3, 'Cy', true);
INSERT INTO orders VALUES (1, 1, 10), (2, 1, 5), (3, 2, 20);
CREATE VIEW spend AS
	SELECT user_id, count(*) AS orders, sum(total) AS total FROM orders GROUP BY user_id;

CREATE PROCEDURE make_transparent(source regclass, key text)
SET client_min_messages = warning LANGUAGE plpgsql AS $$
BEGIN
	PERFORM cache_create(source, key => key, bloom => false, transparent => true);
END
$$;
CALL make_transparent('users', 'id');
CALL make_transparent('spend', 'user_id');

CREATE FUNCTION counters() RETURNS bigint[] SECURITY DEFINER BEGIN ATOMIC
	SELECT ARRAY[sum(hits + negative_hits), sum(misses), sum(bypasses)] FROM cache_stats;
END;

-- A statement's rows, sorted unless it orders them, and what its lookups came
-- to, as in "2 hit + 1 miss", or "plain" if it made none.
CREATE FUNCTION run(statement text, as_cursor boolean DEFAULT false,
	OUT rows text[], OUT outcomes text) LANGUAGE plpgsql AS $$
DECLARE
	before bigint[] := test.counters();
	portal refcursor;
	r record;
BEGIN
	rows := '{}';
	IF as_cursor THEN
		OPEN portal FOR EXECUTE statement;
		LOOP
			FETCH portal INTO r;
			EXIT WHEN NOT FOUND;
			rows := rows || r::text;
		END LOOP;
		CLOSE portal;
	ELSE
		FOR r IN EXECUTE statement LOOP
			rows := rows || r::text;
		END LOOP;
	END IF;
	IF statement !~ 'ORDER BY' THEN
		rows := ARRAY(SELECT unnest(rows) ORDER BY 1);
	END IF;
	SELECT coalesce(string_agg(new - old || ' ' || word, ' + '), 'plain') INTO outcomes
	FROM unnest(before, test.counters(), '{hit, miss, bypass}'::text[]) u(old, new, word)
	WHERE new > old;
END
$$;

-- Runs a statement twice, and shows both outcomes and the rows.  Raises an error
-- unless it has the same rows with the cache off.  Turning it off discards kept
-- plans, so a test of those gives an equivalent query to run as a cursor.
CREATE FUNCTION same(statement text, equivalent text DEFAULT NULL) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
	first record := test.run(statement);
	second record := test.run(statement);
	enabled text := current_setting('cachethru.enabled');
	plain record;
BEGIN
	IF equivalent IS NULL THEN
		SET LOCAL cachethru.enabled = off;
		plain := test.run(statement);
		PERFORM set_config('cachethru.enabled', enabled, true);
	ELSE
		plain := test.run(equivalent, as_cursor => true);
	END IF;
	IF first.rows <> plain.rows OR second.rows <> plain.rows OR plain.outcomes ~ 'hit|miss' THEN
		RAISE 'the cache gave % and %, but the plain query gives %', first, second, plain;
	END IF;
	RETURN format('%s, %s: %s', first.outcomes, second.outcomes,
		coalesce(nullif(array_to_string(plain.rows, ' '), ''), '(none)'));
END
$$;
\set ECHO all
