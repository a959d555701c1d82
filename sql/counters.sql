-- What is counted, negative entries, and admission.
\getenv top PG_ABS_SRCDIR
\i :top/test/lib/regress_begin.sql

CREATE TABLE users (id int PRIMARY KEY, name text);
INSERT INTO users SELECT n, 'user ' || n FROM generate_series(1, 5) n;
SELECT cache_create('users', bloom => false);
CREATE VIEW tally AS
	SELECT hits, negative_hits, misses, bypasses, loads, load_errors, entries
	FROM cache_stats WHERE source = 'users'::regclass;

-- Each lookup counts once.
SELECT look('users', '1'), look('users', '9');
SET cachethru.enabled = off;
SELECT look('users', '1'), look('users', '2');
SELECT reason FROM cache_explain('users', 1);
RESET cachethru.enabled;
\pset tuples_only off
TABLE tally;
\pset tuples_only on
SELECT load_time > 0, bytes > 0, waits, evictions, oversized FROM cache_stats;
SELECT used_bytes + free_bytes = entry_bytes,
	entry_bytes + index_bytes + history_bytes + stamp_bytes <= total_bytes,
	total_bytes = pg_size_bytes(current_setting('cachethru.memory')),
	entries >= 2, negative_entries >= 1
FROM cache_memory;

-- A reset keeps the entries, and a rollback keeps the counts.
SELECT stats_reset AS earlier FROM cache_stats \gset
SELECT cache_stats_reset('users');
TABLE tally;
SELECT stats_reset > :'earlier' FROM cache_stats;
BEGIN;
SELECT look('users', '1');
ROLLBACK;
TABLE tally;
SELECT cache_stats_reset();
TABLE tally;

-- Invalidation goes on while reads are off.
SET cachethru.enabled = off;
UPDATE users SET name = 'Ada' WHERE id = 1;
RESET cachethru.enabled;
SELECT look('users', '1');

-- A negative entry has a lifetime of its own, and gives way to an insert.
SELECT outcome, expires_in <= '1 minute' FROM cache_explain('users', 9);
INSERT INTO users VALUES (9, 'Ivy');
SELECT look('users', '9');
SELECT cache_create('users', negative_ttl => '0', bloom => false);
SELECT look('users', '8');
SELECT entries FROM tally;

-- admit_after
SELECT cache_create('users', admit_after => 2, bloom => false);
SELECT outcome FROM unnest('{1,1,1}'::int[]) id, cache_explain('users', id);
SELECT cache_create('users', admit_after => 3, bloom => false);
SELECT id, outcome FROM unnest('{2,3,2,3,2,2}'::int[]) id, cache_explain('users', id);
SELECT entries FROM tally;

\i :top/test/lib/regress_end.sql
