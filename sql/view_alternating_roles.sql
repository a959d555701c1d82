-- A source that is analyzed for each role is not analyzed for each call.
\getenv root PG_ABS_SRCDIR
\i :root/test/lib/views.sql

CREATE ROLE regress_reader;
CREATE TABLE items AS SELECT 1 AS id;
CREATE FUNCTION who() RETURNS boolean STABLE LANGUAGE sql AS $$SELECT current_user = 'regress_reader'$$;
CREATE VIEW seen AS SELECT id, who() FROM items;
CREATE FUNCTION as_reader() RETURNS json SECURITY DEFINER LANGUAGE plpgsql AS
	$$BEGIN RETURN cache_get('seen', 1); END$$;
ALTER FUNCTION as_reader OWNER TO regress_reader;
GRANT SELECT ON seen TO regress_reader;
SELECT cache_create('seen', key => 'id');

BEGIN;
SELECT cache_get('seen', id)::text, as_reader()::text, count(*)
FROM unnest(array_fill(1, '{500}')) id GROUP BY 1, 2;
SELECT count(*) BETWEEN 1 AND 10 FROM pg_backend_memory_contexts WHERE name = 'cachethru definition';
COMMIT;
SELECT hits, misses FROM cache_stats WHERE source = 'seen'::regclass;

:clean_up;
DROP ROLE regress_reader;
