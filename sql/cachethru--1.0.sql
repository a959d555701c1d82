\echo Use "CREATE EXTENSION cachethru" to load this file. \quit

-- Internals.  Users' dumps name cachethru.note_write(), so it never moves.

DO $$
BEGIN
	IF pg_catalog.current_schema() <> 'cachethru' THEN
		CREATE SCHEMA cachethru;
	END IF;
END
$$;
GRANT USAGE ON SCHEMA cachethru TO PUBLIC;

CREATE FUNCTION cachethru.note_write() RETURNS trigger
	AS 'MODULE_PATHNAME', 'cachethru_note_write' LANGUAGE C;

CREATE FUNCTION cachethru.plan_read(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'cachethru_plan_read' LANGUAGE C STRICT;

-- Stands for a cache in a query's range table.  Calling it is an error.
CREATE FUNCTION cachethru.marker(anyelement, internal, VARIADIC "any")
	RETURNS SETOF anyelement
	AS 'MODULE_PATHNAME', 'cachethru_marker' LANGUAGE C STABLE PARALLEL RESTRICTED;

-- Where the library is not preloaded, a restore still needs its label provider,
-- and ALTER TABLE and DROP EXTENSION its hooks.
CREATE FUNCTION cachethru.load_library() RETURNS event_trigger
	AS 'MODULE_PATHNAME', 'cachethru_load_library' LANGUAGE C;
CREATE EVENT TRIGGER cachethru_load_library ON ddl_command_start
	WHEN TAG IN ('SECURITY LABEL', 'ALTER TABLE', 'DROP EXTENSION')
	EXECUTE FUNCTION cachethru.load_library();

-- Each function that takes a key has four forms: for no value, one, several,
-- and several that a driver left untyped.  A lone "any" would refuse an untyped
-- $1, and regclass beside anyelement would make every call ambiguous.
DO $$
DECLARE
	reads CONSTANT text := 'STABLE PARALLEL SAFE SUPPORT cachethru.plan_read';
	explanation CONSTANT text := $out$, OUT outcome text, OUT reason text,
		OUT value json, OUT age interval, OUT expires_in interval,
		OUT row_count bigint$out$;
	f record;
	key text;
BEGIN
	FOR f IN SELECT * FROM (VALUES
		('cache_get', 'text', '', 'json', 'get_json', reads,
		 'the row with this key as JSON, or NULL'),
		('cache_get', 'anyelement', '', 'anyelement', 'get_row', reads,
		 'the row with this key, or NULL'),
		('cache_rows', 'anyelement', '', 'SETOF anyelement', 'rows',
		 reads || ' ROWS 10', 'every row with this key'),
		('cache_explain', 'text', explanation, 'record', 'explain', reads,
		 'look up a key, and say how it was answered'),
		('cache_invalidate', 'regclass', '', 'void', 'invalidate', 'VOLATILE',
		 'drop one key from a cache, or all of them')
		) AS v(name, source, outputs, result, symbol, properties, comment)
	LOOP
		FOREACH key IN ARRAY ARRAY['', ', key anycompatible',
			', key "any", VARIADIC more "any"', ', key text, VARIADIC more text[]']
		LOOP
			EXECUTE pg_catalog.format(
				'CREATE FUNCTION %I(source %s%s%s) RETURNS %s AS %L, %L LANGUAGE C %s',
				f.name, f.source, key, f.outputs, f.result, 'MODULE_PATHNAME',
				'cachethru_' || f.symbol, f.properties);
			EXECUTE pg_catalog.format('COMMENT ON FUNCTION %I(source %s%s) IS %L',
				f.name, f.source, key, f.comment);
		END LOOP;
	END LOOP;
END
$$;

CREATE FUNCTION cache_get_many(source text, keys anycompatiblearray)
	RETURNS json
	AS 'MODULE_PATHNAME', 'cachethru_get_many_json'
	LANGUAGE C STABLE PARALLEL SAFE SUPPORT cachethru.plan_read;
COMMENT ON FUNCTION cache_get_many(text, anycompatiblearray)
	IS 'a JSON array of the row for each key, with null for none';

CREATE FUNCTION cache_get_many(source anyelement, keys anycompatiblearray)
	RETURNS SETOF anyelement
	AS 'MODULE_PATHNAME', 'cachethru_get_many_rows'
	LANGUAGE C STABLE PARALLEL SAFE SUPPORT cachethru.plan_read ROWS 100;
COMMENT ON FUNCTION cache_get_many(anyelement, anycompatiblearray)
	IS 'the rows with these keys, in the order of the keys';

-- Defining.  A NULL option has its default, which lives in options.c.

CREATE FUNCTION cache_create(
	source regclass,
	key text DEFAULT NULL,
	consistency text DEFAULT NULL,
	ttl interval DEFAULT NULL,
	negative_ttl interval DEFAULT NULL,
	jitter real DEFAULT NULL,
	hot_ttl interval DEFAULT NULL,
	stale_if_error interval DEFAULT NULL,
	refresh_every interval DEFAULT NULL,
	bloom boolean DEFAULT NULL,
	admit_after integer DEFAULT NULL,
	vary_by text DEFAULT NULL,
	trust_immutable boolean DEFAULT NULL,
	transparent boolean DEFAULT NULL)
	RETURNS void AS 'MODULE_PATHNAME', 'cachethru_create' LANGUAGE C;
COMMENT ON FUNCTION cache_create IS 'define the cache on a relation, or replace it';

CREATE FUNCTION cache_drop(source regclass, if_exists boolean DEFAULT false)
	RETURNS void AS 'MODULE_PATHNAME', 'cachethru_drop' LANGUAGE C;
COMMENT ON FUNCTION cache_drop IS 'remove a cache and its triggers';

CREATE FUNCTION cache_warm(source regclass) RETURNS bigint
	AS 'MODULE_PATHNAME', 'cachethru_warm' LANGUAGE C;
COMMENT ON FUNCTION cache_warm(regclass)
	IS 'load all keys until the cache is full, and count them';

CREATE FUNCTION cache_warm(source regclass, keys anycompatiblearray) RETURNS bigint
	AS 'MODULE_PATHNAME', 'cachethru_warm' LANGUAGE C;
COMMENT ON FUNCTION cache_warm(regclass, anycompatiblearray)
	IS 'load these keys until the cache is full, and count them';

CREATE FUNCTION cache_verify(source regclass)
	RETURNS TABLE (key text, cached json, actual json)
	AS 'MODULE_PATHNAME', 'cachethru_verify' LANGUAGE C;
COMMENT ON FUNCTION cache_verify IS 'the entries that differ from their source';

CREATE FUNCTION cache_stats_reset() RETURNS void
	AS 'MODULE_PATHNAME', 'cachethru_stats_reset' LANGUAGE C;
COMMENT ON FUNCTION cache_stats_reset()
	IS 'zero the counters of all the caches that the caller owns';

CREATE FUNCTION cache_stats_reset(source regclass) RETURNS void
	AS 'MODULE_PATHNAME', 'cachethru_stats_reset' LANGUAGE C;
COMMENT ON FUNCTION cache_stats_reset(regclass) IS 'zero the counters of a cache';

-- Watching.

CREATE FUNCTION cachethru.definitions() RETURNS TABLE (
	source regclass,
	key text,
	consistency text,
	ttl interval,
	negative_ttl interval,
	jitter real,
	hot_ttl interval,
	stale_if_error interval,
	refresh_every interval,
	bloom boolean,
	admit_after integer,
	vary_by text,
	trust_immutable boolean,
	transparent boolean,
	state text,
	reason text)
	AS 'MODULE_PATHNAME', 'cachethru_definitions' LANGUAGE C;
CREATE VIEW cache_definitions AS SELECT * FROM cachethru.definitions();
COMMENT ON VIEW cache_definitions IS 'each cache, its options, and whether it works';

CREATE FUNCTION cachethru.dependencies() RETURNS TABLE (
	source regclass,
	depends_on regclass,
	scope text,
	lacks_index boolean)
	AS 'MODULE_PATHNAME', 'cachethru_dependencies' LANGUAGE C;
CREATE VIEW cache_dependencies AS SELECT * FROM cachethru.dependencies();
COMMENT ON VIEW cache_dependencies
	IS 'the tables beneath each exact cache, and what a write to each drops';

CREATE FUNCTION cachethru.stats() RETURNS TABLE (
	source regclass,
	hits bigint,
	negative_hits bigint,
	bloom_rejects bigint,
	stale_hits bigint,
	misses bigint,
	bypasses bigint,
	loads bigint,
	load_errors bigint,
	load_time double precision,
	waits bigint,
	evictions bigint,
	oversized bigint,
	loaded_keys bigint,
	entries bigint,
	bytes bigint,
	bloom_ready boolean,
	stats_reset timestamptz)
	AS 'MODULE_PATHNAME', 'cachethru_stats' LANGUAGE C;
CREATE VIEW cache_stats AS
	SELECT *, coalesce((hits + negative_hits + bloom_rejects + stale_hits)
		* load_time / nullif(loaded_keys, 0), 0) AS time_saved
	FROM cachethru.stats();
COMMENT ON VIEW cache_stats
	IS 'counters of the caches that the caller owns or monitors';

CREATE FUNCTION cachethru.progress() RETURNS TABLE (
	pid integer,
	source regclass,
	phase text,
	done bigint,
	total bigint)
	AS 'MODULE_PATHNAME', 'cachethru_progress' LANGUAGE C;
CREATE VIEW cache_progress AS SELECT * FROM cachethru.progress();
COMMENT ON VIEW cache_progress IS 'running warm-ups and Bloom filter builds';

CREATE FUNCTION cachethru.memory() RETURNS TABLE (
	total_bytes bigint,
	entry_bytes bigint,
	used_bytes bigint,
	free_bytes bigint,
	index_bytes bigint,
	history_bytes bigint,
	stamp_bytes bigint,
	filter_bytes bigint,
	filter_used_bytes bigint,
	entries bigint,
	negative_entries bigint,
	max_entries bigint,
	max_entry_bytes bigint,
	max_caches bigint)
	AS 'MODULE_PATHNAME', 'cachethru_memory_usage' LANGUAGE C;
CREATE VIEW cache_memory AS SELECT * FROM cachethru.memory();
COMMENT ON VIEW cache_memory IS 'the shared memory of all caches on this server';

CREATE VIEW cache_advice AS
WITH counts AS (
	SELECT *, answered + misses + bypasses AS lookups,
		misses - entries - evictions - oversized AS reloads
	FROM cachethru.stats(),
		LATERAL (SELECT hits + negative_hits + bloom_rejects + stale_hits) AS a(answered)
), definitions AS (
	SELECT * FROM cachethru.definitions()
), dependencies AS (
	SELECT * FROM cachethru.dependencies()
)
SELECT source, 'bypassed' AS problem, format(
	'Every lookup reads the source, because %s. Remove the cause, then call '
	'cache_create() again if cache_definitions still shows it.', reason) AS advice
FROM definitions WHERE state = 'bypassed'
UNION ALL
SELECT source, 'no filter', format(
	'Absent keys reach the table, because %s. Raise cachethru.memory, or pass '
	'bloom => false.', reason)
FROM definitions WHERE state = 'active' AND reason IS NOT NULL
UNION ALL
SELECT source, 'scope all', format(
	'Each change to %s drops all entries, and %s of %s lookups have loaded a key '
	'again. Join that table by equality to one that has the key, keep LIMIT and '
	'windows within one key, or use consistency => ''ttl''.',
	depends_on, reloads, lookups)
FROM dependencies JOIN definitions USING (source) JOIN counts USING (source)
WHERE scope = 'all' AND key <> '' AND reloads > 0 AND reloads * 10 >= lookups
UNION ALL
SELECT source, 'no index', format(
	'Each miss reads all of %s. Create an index on the columns by which it has the '
	'key or is joined.', depends_on)
FROM dependencies WHERE lacks_index
UNION ALL
SELECT source, 'too little memory', format(
	'%s entries were evicted in %s lookups. Raise cachethru.memory, and '
	'cachethru.max_entries if it is set, or cache fewer columns.', evictions, lookups)
FROM counts WHERE evictions > 0 AND evictions * 20 >= lookups
UNION ALL
SELECT source, 'oversized', format(
	'%s results were too large to store. Raise cachethru.max_entry_size, or cache '
	'fewer rows or columns for each key.', oversized)
FROM counts WHERE oversized > 0
UNION ALL
SELECT source, 'saves no time', format(
	'Only %s of %s lookups were answered from the cache, and the others cost more '
	'than the plain query. See the reason in cache_explain(), or drop the cache.',
	answered, lookups)
FROM counts
-- A key's first load is not wasted.
WHERE lookups >= 100 AND answered * 3 < misses - entries + bypasses
	AND (misses - entries + bypasses) * 2 > lookups;
COMMENT ON VIEW cache_advice IS 'what is costing each cache its hits, and the fix';

COMMENT ON SCHEMA cachethru IS 'internals of cachethru';
COMMENT ON FUNCTION cachethru.note_write IS 'trigger that invalidates caches';
COMMENT ON FUNCTION cachethru.plan_read IS 'planner support for the read functions';
COMMENT ON FUNCTION cachethru.marker IS 'stands for a transparent cache in a plan';
COMMENT ON FUNCTION cachethru.load_library IS 'loads the library';
COMMENT ON EVENT TRIGGER cachethru_load_library
	IS 'lets restores and DROP EXTENSION work where cachethru is not preloaded';
COMMENT ON FUNCTION cachethru.definitions IS 'rows of cache_definitions';
COMMENT ON FUNCTION cachethru.dependencies IS 'rows of cache_dependencies';
COMMENT ON FUNCTION cachethru.stats IS 'rows of cache_stats';
COMMENT ON FUNCTION cachethru.progress IS 'rows of cache_progress';
COMMENT ON FUNCTION cachethru.memory IS 'row of cache_memory';

GRANT SELECT ON cache_definitions, cache_dependencies, cache_stats, cache_progress,
	cache_advice TO PUBLIC;
REVOKE EXECUTE ON FUNCTION cachethru.memory() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION cachethru.memory() TO pg_monitor;
GRANT SELECT ON cache_memory TO pg_monitor;
