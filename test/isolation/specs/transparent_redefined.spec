# A cache is dropped or redefined after a statement that reads it is planned.

setup
{
	CREATE TABLE pairs (a int PRIMARY KEY, b int);
	INSERT INTO pairs VALUES (1, 2), (2, 1);
	CREATE VIEW source AS TABLE pairs;
	CREATE FUNCTION gate() RETURNS int STABLE LANGUAGE plpgsql
		AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN 0; END';
	SELECT FROM cache_create('source', key => 'a', transparent => true);

	-- This keeps the table's triggers: dropping them would wait for the reader.
	SELECT FROM cache_create('pairs', key => 'a', bloom => false);
}

teardown
{
	DROP TABLE pairs CASCADE;
	DROP FUNCTION gate;
}

# The gate is an OFFSET, which is computed before the lookup.  This session's
# plan is made by its first read and then kept.
session reader
setup
{
	DEALLOCATE ALL;
	PREPARE r AS SELECT * FROM source WHERE a IN (1, 1, 3) OFFSET gate();
}
step read { EXECUTE r; }
step plan { EXPLAIN (COSTS OFF) EXECUTE r; }
step hits { SELECT hits FROM cache_stats WHERE source = 'source'::regclass; }

session owner
setup       { SET client_min_messages = warning; }
step close  { SELECT FROM pg_advisory_lock(1); }
step open   { SELECT FROM pg_advisory_unlock(1); }
step drop   { SELECT FROM cache_drop('source'); }
step rekey  { SELECT FROM cache_create('source', key => 'b', transparent => true); }
step nokey  { SELECT FROM cache_create('source', key => '', transparent => true); }
step to_ttl { SELECT FROM cache_create('source', key => 'a', consistency => 'ttl', ttl => '1h'); }
step warm   { SELECT cache_get('source', 1); }
step write  { UPDATE pairs SET b = 9 WHERE a = 1; }

# The statement gets the rows of its own key and snapshot, and the next one sees
# the write.
permutation plan read read hits close read drop write open read
permutation read close read rekey warm open write read
permutation read close read nokey open write read
permutation read close read to_ttl write warm open read
