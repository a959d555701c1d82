\set ECHO none
-- A small application with each kind of cache, and checks that go on working
-- whatever becomes of its tables.  Schema "shop" must be in search_path.

-- Every cache has a one-column key, and is read with the keys 1 to 3.  No other
-- column has those values, so a trigger that watches the wrong one shows.
CREATE PROCEDURE open_shop(bloom bool DEFAULT false) LANGUAGE plpgsql
SET client_min_messages = warning AS $$
BEGIN
	DROP SCHEMA IF EXISTS shop CASCADE;
	CREATE SCHEMA shop;
	CREATE TYPE shop.mood AS ENUM ('sad', 'glad');
	CREATE TABLE shop.tags (note text, id int PRIMARY KEY, code int NOT NULL);
	CREATE TABLE shop.cities (id int PRIMARY KEY, city text);
	CREATE TABLE shop.users (id int PRIMARY KEY, name text, city_id int, mood mood);
	CREATE TABLE shop.orders (id int PRIMARY KEY, user_id int, total int) PARTITION BY RANGE (id);
	CREATE TABLE shop.old_orders PARTITION OF orders FOR VALUES FROM (100) TO (200);
	CREATE TABLE shop.new_orders PARTITION OF orders FOR VALUES FROM (200) TO (300);
	INSERT INTO tags VALUES ('red', 1, 21), ('blue', 2, 22);
	INSERT INTO cities VALUES (11, 'Oslo'), (12, 'Rome');
	INSERT INTO users VALUES (1, 'Ada', 11, 'glad'), (2, 'Bea', 12, 'sad');
	INSERT INTO orders VALUES (101, 1, 10), (102, 2, 20), (201, 1, 30);

	CREATE VIEW shop.spend AS SELECT user_id, sum(total) FROM orders GROUP BY user_id;
	CREATE VIEW shop.homes AS
		SELECT u.id, mood, city FROM users u JOIN cities c ON c.id = city_id;
	CREATE VIEW shop.squares AS SELECT n, n * n AS square FROM generate_series(1, 2) n;
	PERFORM cache_create('tags', bloom => bloom), cache_create('users', bloom => bloom),
		cache_create('orders', key => 'user_id', bloom => bloom),
		cache_create('spend', key => 'user_id'), cache_create('homes', key => 'id'),
		cache_create('squares', key => 'n', consistency => 'ttl', ttl => '1h');
END
$$;

-- Looks up each key twice as JSON, then typed.  Raises an error unless all three
-- answers are the plain query's.  Any kind of hit is reported as "hit".
CREATE FUNCTION lookups()
RETURNS TABLE (source regclass, key int, first text, second text, reason text)
LANGUAGE plpgsql STABLE AS $$
DECLARE
	sorted CONSTANT text := 'SELECT ARRAY(SELECT to_jsonb(s.*) FROM %s ORDER BY 1)';
	key_column text;
	answer record;
	plain jsonb[];
	cached jsonb[];
BEGIN
	IF to_regclass('cache_definitions') IS NULL THEN
		RETURN;
	END IF;
	FOR source, key_column, key IN
		SELECT d.source, d.key, n FROM cache_definitions d, generate_series(1, 3) n
	LOOP
		EXECUTE format(sorted, format('%s s WHERE %s = %L', source, key_column, key)) INTO plain;
		FOR round IN 1..3 LOOP
			IF round < 3 THEN
				answer := cache_explain(source::text, key::text);
				first := second;
				second := regexp_replace(answer.outcome, 'negative_hit|bloom_reject', 'hit');
				reason := answer.reason;
				cached := ARRAY(SELECT jsonb_path_query(answer.value::jsonb, '$[*]') ORDER BY 1);
			ELSE
				EXECUTE format(sorted, format('cache_rows(NULL::%s, %L::text) s', source, key))
					INTO cached;
			END IF;
			IF cached <> plain THEN
				RAISE 'key % of % gave %, but the plain query gives %', key, source, cached, plain;
			END IF;
		END LOOP;
		RETURN NEXT;
	END LOOP;
END
$$;

-- "exact and hitting", or else the caches that do not hit, and why.
CREATE FUNCTION health() RETURNS text LANGUAGE sql STABLE AS $$
	SELECT CASE WHEN count(*) = 0 THEN 'no caches' ELSE coalesce(
		string_agg(DISTINCT concat_ws(': ', source, second, reason), E'\n')
			FILTER (WHERE second <> 'hit'),
		'exact and hitting') END
	FROM lookups()
$$;

-- The keys that were not in their cache.  They all are afterwards.
CREATE FUNCTION dropped() RETURNS text LANGUAGE sql STABLE AS $$
	SELECT coalesce(string_agg(source || ' ' || keys, ', ' ORDER BY source::text), 'nothing')
	FROM (SELECT source,
			string_agg(concat(key, ' ' || nullif(second, 'hit')), ' ' ORDER BY key) AS keys
		  FROM lookups() WHERE first <> 'hit' GROUP BY source) missed
$$;

-- Empties and refills each table in turn, so that a write which goes unnoticed
-- raises an error.  Returns the health, which must be the same throughout.
CREATE PROCEDURE exercise(INOUT result text DEFAULT NULL) LANGUAGE plpgsql AS $$
DECLARE
	tab regclass;
	write text;
	rows text;
BEGIN
	result := health();
	FOREACH tab IN ARRAY ARRAY(SELECT oid FROM pg_class WHERE relkind = 'r' AND oid >= 16384)
	LOOP
		FOREACH write IN ARRAY ARRAY[
			'WITH w AS (DELETE FROM ONLY %s t RETURNING t) SELECT array_agg(t) FROM w',
			'INSERT INTO %s SELECT * FROM unnest($1::%1$s[]) RETURNING $1']
		LOOP
			EXECUTE format(write, tab) INTO rows USING rows;
			COMMIT;
			IF health() <> result THEN
				RAISE 'after a write to %: %', tab, health();
			END IF;
		END LOOP;
	END LOOP;
END
$$;

-- What the extension has put in the catalogs, with its details.
CREATE FUNCTION traces() RETURNS TABLE (trace text, detail text) LANGUAGE sql STABLE AS $$
	SELECT coalesce(pg_describe_object(classoid, objoid, objsubid), 'a stray label'), label
	FROM pg_seclabel WHERE provider = 'cachethru'
	UNION ALL
	SELECT format('trigger %s on %s', tgenabled, tgrelid::regclass), encode(tgargs, 'escape')
	FROM pg_trigger WHERE tgfoid::regproc::text LIKE '%note_write'
	ORDER BY 1, 2
$$;
\set ECHO all
