-- time_saved is net.  The loads here sleep, so that the signs are beyond doubt.
\getenv top PG_ABS_SRCDIR
\i :top/test/lib/regress_begin.sql

CREATE TABLE items AS SELECT generate_series(1, 3) AS id, 0 AS version;
ALTER TABLE items ADD PRIMARY KEY (id);
CREATE FUNCTION slow(id int) RETURNS int IMMUTABLE LANGUAGE plpgsql
	AS 'BEGIN PERFORM pg_sleep(0.05); RETURN id; END';
CREATE VIEW report AS SELECT id, version, slow(id) FROM items;
SELECT FROM cache_create('report', key => 'id', trust_immutable => true);
SELECT time_saved FROM cache_stats;

-- A miss saves nothing, and each hit saves a load.
SELECT count(cache_get('report', 1));
SELECT time_saved < 0 FROM cache_stats;
SELECT time_saved AS before, load_time AS found_time FROM cache_stats \gset
SELECT count(cache_get('report', n / n)) FROM generate_series(1, 10) n;
SELECT hits, round((time_saved - :before) / :found_time) FROM cache_stats;

-- An absent key saves only what its own load took.
SELECT count(cache_get('report', 0));
SELECT time_saved AS before, load_time - :found_time AS absent_time FROM cache_stats \gset
SELECT count(cache_get('report', n - n)) FROM generate_series(1, 10) n;
SELECT negative_hits, time_saved - :before BETWEEN 0 AND 10 * :absent_time FROM cache_stats;

-- After a reset, hits are still worth a load.
SELECT FROM cache_stats_reset('report');
SELECT time_saved FROM cache_stats;
SELECT count(cache_get('report', n / n)) FROM generate_series(1, 200) n;
SELECT loads, round(time_saved / :found_time) FROM cache_stats;
TABLE cache_advice;

-- A warm-up is a loss until its entries are read.
SELECT FROM cache_stats_reset('report');
SELECT cache_warm('report', ARRAY[2, 3]);
SELECT time_saved <= -load_time FROM cache_stats;
SELECT count(cache_get('report', n % 2 + 2)) FROM generate_series(1, 1000) n;
SELECT time_saved > 0 FROM cache_stats;

-- It is for the owner and monitors, like the other counters.
CREATE ROLE regress_stranger;
SET ROLE regress_stranger;
SELECT cachethru.time_saved('report');
RESET ROLE;
DROP ROLE regress_stranger;
DROP VIEW report;

-- Every entry is written before it is read again.
SELECT FROM cache_create('items', bloom => false);
DO $$
BEGIN
	FOR round IN 1..100 LOOP
		PERFORM cache_get('items', 1);
		UPDATE items SET version = round;
		COMMIT;
	END LOOP;
END
$$;
SELECT hits, misses, time_saved < 0 FROM cache_stats;
SELECT source, problem FROM cache_advice;

\i :top/test/lib/regress_end.sql
