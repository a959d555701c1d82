\echo Use "ALTER EXTENSION cachethru UPDATE" to load this file. \quit

-- Undo what ALTER DEFAULT PRIVILEGES did to the objects of version 1.0, and
-- keep what an administrator has granted or revoked since.
DO $$
DECLARE
	extension CONSTANT oid :=
		(SELECT oid FROM pg_catalog.pg_extension WHERE extname = 'cachethru');
	memory CONSTANT regprocedure := 'cachethru.memory()';
	statement text;
BEGIN
	-- pg_init_privs has nothing on a function that no script has granted.  But a
	-- GRANT or REVOKE writes a new version of its row, and the first version has
	-- the same transaction and command as its row in pg_depend.
	FOR statement IN
		SELECT pg_catalog.format('GRANT EXECUTE ON FUNCTION %s TO PUBLIC',
			p.oid::regprocedure)
		FROM pg_catalog.pg_depend d JOIN pg_catalog.pg_proc p ON p.oid = d.objid
		WHERE d.classid = 'pg_catalog.pg_proc'::regclass AND d.deptype = 'e'
			AND d.refobjid = extension AND p.oid <> memory
			AND p.xmin = d.xmin AND p.cmin = d.cmin
			AND NOT pg_catalog.has_function_privilege('public', p.oid, 'EXECUTE')
	UNION
		-- The server's memory is for pg_monitor.
		SELECT pg_catalog.format('REVOKE ALL ON %s FROM %s', o.name,
			CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END)
		FROM (SELECT tableoid, oid, 'FUNCTION ' || memory, proowner, proacl
				FROM pg_catalog.pg_proc WHERE oid = memory
			UNION ALL
				SELECT tableoid, oid, 'cache_memory', relowner, relacl
				FROM pg_catalog.pg_class WHERE oid = 'cache_memory'::regclass
			) AS o(classoid, objoid, name, owner, acl)
			JOIN pg_catalog.pg_init_privs i USING (classoid, objoid),
			pg_catalog.aclexplode(o.acl) a
		WHERE o.acl = i.initprivs
			AND a.grantee NOT IN (o.owner, 'pg_monitor'::regrole)
	LOOP
		EXECUTE statement;
	END LOOP;
END
$$;

CREATE FUNCTION cachethru.time_saved(source regclass) RETURNS double precision
	AS 'MODULE_PATHNAME', 'cachethru_time_saved' LANGUAGE C STRICT;
COMMENT ON FUNCTION cachethru.time_saved IS 'a column of cache_stats';
GRANT EXECUTE ON FUNCTION cachethru.time_saved TO PUBLIC;

CREATE OR REPLACE VIEW cache_stats AS
	SELECT *, cachethru.time_saved(source) FROM cachethru.stats();

CREATE FUNCTION cachethru.bypasses() RETURNS TABLE (
	source regclass,
	reason text,
	bypasses bigint,
	advice text)
	AS 'MODULE_PATHNAME', 'cachethru_bypasses' LANGUAGE C;
COMMENT ON FUNCTION cachethru.bypasses IS 'rows of cache_bypasses';
GRANT EXECUTE ON FUNCTION cachethru.bypasses TO PUBLIC;

CREATE VIEW cache_bypasses AS SELECT * FROM cachethru.bypasses();
COMMENT ON VIEW cache_bypasses IS 'how often each cache was bypassed, by reason';
GRANT SELECT ON cache_bypasses TO PUBLIC;

CREATE OR REPLACE VIEW cache_advice AS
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
SELECT source, 'often bypassed', format(
	'%s of %s lookups bypassed the cache, %s of them because %s. %s',
	c.bypasses, lookups, b.bypasses, b.reason, b.advice)
FROM counts c JOIN definitions USING (source)
	JOIN (SELECT DISTINCT ON (source) * FROM cachethru.bypasses()
		ORDER BY source, bypasses DESC, reason) b USING (source)
WHERE state = 'active' AND lookups >= 100 AND c.bypasses * 10 >= lookups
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
	'The cache has cost more time than it has saved: it answered %s of %s lookups, '
	'and loaded %s keys. See the reason in cache_explain(), refresh it less often '
	'if workers load it, or drop it.', answered, lookups, loaded_keys)
FROM counts
-- A cache that is still filling has had no chance to pay for its entries.
WHERE lookups + loaded_keys >= 100 + 4 * entries AND cachethru.time_saved(source) < 0;
