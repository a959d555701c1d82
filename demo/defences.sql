-- The tour's second half: each way that a cache fails its source, without and
-- with the defence.

\set QUIET on
\set ECHO none
\timing off
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;

-- Defines a cache afresh, and returns the call.
CREATE FUNCTION define(source text, options text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	call text := format('SELECT cache_create(%L, %s);', source, options);
BEGIN
	EXECUTE call;
	PERFORM cache_stats_reset(source);
	RETURN call;
END
$$;

CREATE FUNCTION stats(regclass) RETURNS cache_stats
BEGIN ATOMIC SELECT * FROM cache_stats WHERE source = $1; END;

CREATE FUNCTION report(queries bigint, remark text DEFAULT '') RETURNS text
RETURN to_char(queries, '9,999,999') || ' source queries' || remark;

CREATE FUNCTION flood() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	WHILE (SELECT bloom FROM cache_definitions WHERE source = 'users'::regclass)
		AND NOT (stats('users')).bloom_ready
	LOOP
		PERFORM pg_sleep(0.05);
	END LOOP;
	PERFORM count(cache_get('users', -n)) FROM generate_series(1, 200000) n;
	RETURN report((stats('users')).loads);
END
$$;

-- An entry's age counts from the start of its transaction, hence the commits.
CREATE PROCEDURE read_through_expiry(INOUT result text DEFAULT NULL) LANGUAGE plpgsql AS $$
DECLARE
	keys int[] := ARRAY(SELECT generate_series(1, 10000));
	peak bigint := 0;
BEGIN
	PERFORM cache_warm('users', keys);
	FOR round IN 1..22 LOOP
		PERFORM pg_sleep(0.1), cache_stats_reset('users');
		COMMIT;
		PERFORM count(cache_get('users', k)) FROM unnest(keys) k;
		peak := greatest(peak, (stats('users')).loads);
	END LOOP;
	result := report(peak, ' in the worst round');
END
$$;

CREATE FUNCTION read_in_outage() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	failures int := 0;
BEGIN
	PERFORM cache_stats_reset('rates');
	FOR n IN 1..1000 LOOP
		BEGIN
			PERFORM cache_get('rates', 'EUR');
		EXCEPTION WHEN division_by_zero THEN
			failures := failures + 1;
		END;
	END LOOP;
	RETURN report((stats('rates')).loads, format(', %s failed reads', failures));
END
$$;

CREATE VIEW headline AS SELECT 1 AS id, pg_sleep(0.3)::text AS story;
CREATE TABLE feed AS SELECT 1 AS is_up;
CREATE VIEW rates AS SELECT 'EUR' AS currency, 1.1 / is_up AS rate FROM feed;
SELECT 'consistency => ''ttl'', ttl => ''1s''' AS ttl \gset

\echo '\n== Penetration: 200,000 lookups of keys that do not exist\n'
SELECT define('users', 'bloom => false');
SELECT flood();
SELECT define('users', 'bloom => true');
SELECT flood();

\echo '\n== Avalanche: 10,000 entries loaded together, and all read every 100 ms\n'
SELECT define('users', $$ttl => '2s', jitter => 0$$);
CALL read_through_expiry();
SELECT define('users', $$ttl => '2s', jitter => 0.5$$);
CALL read_through_expiry();

\echo '\n== A hot key: 32 connections read it for 2 s, and a load takes 300 ms\n'
\set headline 'key => ''id'', vary_by => '''', ' :ttl
SELECT define('headline', :'headline');
\echo 'SET cachethru.wait_timeout = 0;  -- each reader loads for itself'
\setenv PGOPTIONS '-c cachethru.wait_timeout=0'
\ir crowd.sql
\setenv PGOPTIONS
\echo 'RESET cachethru.wait_timeout;    -- one loads, and the others wait'
\ir crowd.sql
SELECT define('headline', :'headline' || $$, hot_ttl => '1 min'$$);
\ir crowd.sql

\echo '\n== A dog pile: the same crowd, with workers that reload ahead of it\n'
SELECT define('headline', $$key => 'id', vary_by => '', consistency => 'ttl', refresh_every => '1s'$$);
\ir crowd.sql

\echo '\n== An outage: 1,000 reads of an expired entry whose source raises an error\n'
\set rates 'key => ''currency'', ' :ttl
SELECT define('rates', :'rates');
\ir outage.sql
SELECT define('rates', :'rates' || $$, stale_if_error => '1h'$$);
\ir outage.sql
