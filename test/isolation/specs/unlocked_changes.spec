# Changes that wait for no lock that a lookup or a writer holds.

setup
{
	CREATE TYPE pair AS (a int, b int);
	CREATE TABLE pairs (k pair PRIMARY KEY, v int);
	INSERT INTO pairs VALUES ((1, 1), 0);

	CREATE TABLE parted (id int, v int) PARTITION BY LIST (id);
	CREATE TABLE part_1 PARTITION OF parted FOR VALUES IN (1);
	CREATE TABLE part_2 PARTITION OF parted FOR VALUES IN (2);
	INSERT INTO parted VALUES (1, 0), (2, 0);

	-- A load stops here while the gate is closed.  Getting the lock brings it
	-- news of the catalogs.
	CREATE TABLE gate ();
	CREATE FUNCTION gate() RETURNS text STABLE LANGUAGE plpgsql AS $$
	BEGIN
		PERFORM FROM public.gate;
		RETURN 'own';
	END $$;
	CREATE SCHEMA live CREATE VIEW v AS SELECT id, gate() FROM parted;
	CREATE SCHEMA next CREATE VIEW v AS SELECT id, 7 AS gate, 8 AS more FROM parted;

	SET client_min_messages = warning;
	SELECT FROM cache_create('pairs', bloom => false);
	SELECT FROM cache_create('parted', key => 'id', bloom => false);
	SELECT FROM cache_create('live.v', key => 'id', consistency => 'ttl', ttl => '1h', vary_by => '');
}

teardown
{
	DROP SCHEMA live, next CASCADE;
	DROP TABLE pairs, parted, gate;
	DROP TYPE pair;
	DROP FUNCTION gate;
}

session reader
step r_begin  { BEGIN; }
step r_grow   { ALTER TYPE pair ADD ATTRIBUTE c int; }
step r_pair   { SELECT outcome, value FROM cache_explain('pairs', '(1,1,)'); }
step r_part   { SELECT outcome, value FROM cache_explain('parted', 1); }
step r_other  { SELECT outcome, value FROM cache_explain('parted', 2); }
step r_view   { SELECT cache_get_many('live.v', ARRAY[1, 2]); }
step r_verify { SELECT count(*) FROM cache_verify('live.v'); }
step r_commit { COMMIT; }

session writer
step w_begin    { BEGIN; }
step w_pair     { UPDATE pairs SET v = 1; }
step w_truncate { TRUNCATE part_2; }
step w_swap     { ALTER SCHEMA live RENAME TO old; ALTER SCHEMA next RENAME TO live;
                  ALTER SCHEMA old RENAME TO next; }
step w_commit   { COMMIT; }

session keeper
step close { BEGIN; LOCK gate; }
step open  { ROLLBACK; }

# A key's type gains a field between a write and its commit.
permutation w_begin w_pair r_grow r_pair r_pair w_commit r_pair r_pair

# A hit neither waits for a partition's lock nor holds one.
permutation r_part r_other w_begin w_truncate r_part w_commit r_other
permutation r_part r_other r_begin r_part w_truncate r_other r_commit

# Another view takes the source's name between two loads of one call.
permutation r_view close r_verify w_swap open
