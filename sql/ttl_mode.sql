-- TTL mode: no triggers, answers of a bounded age, and the other promises intact.
\getenv root PG_ABS_SRCDIR
\i :root/test/lib/views.sql

CREATE ROLE regress_ann;
CREATE ROLE regress_ben;
CREATE TABLE prices (id int, tenant text, price int);
INSERT INTO prices VALUES (1, 'a', 10), (2, 'a', 20), (2, 'b', 21);
CREATE VIEW offers AS SELECT id, price FROM prices WHERE now() IS NOT NULL;
SELECT state_of($$SELECT cache_create('offers', key => 'id', consistency => 'ttl')$$);
SELECT FROM cache_create('offers', key => 'id', consistency => 'ttl', ttl => '1h', negative_ttl => '1h');
SELECT (SELECT count(*) FROM triggers), scopes('offers'), outcomes('offers');
CREATE VIEW served AS
	SELECT id, outcome, value FROM generate_series(1, 3) id, cache_explain('offers', id);

-- Writes go unnoticed, and cache_verify shows the differences.
SELECT * FROM cache_verify('offers');
DELETE FROM prices WHERE id = 1;
INSERT INTO prices VALUES (3, 'a', 30);
TABLE served;
SELECT * FROM cache_verify('offers') ORDER BY key;
UPDATE prices SET price = 22 WHERE tenant = 'b';
SELECT FROM cache_invalidate('offers', 1);
SELECT * FROM cache_verify('offers') ORDER BY key;
TABLE served;
SELECT FROM cache_invalidate('offers');
SELECT * FROM cache_verify('offers');

-- A transaction reads its own writes, and stores none of them.
SELECT outcomes('offers');
BEGIN;
UPDATE prices SET price = 0;
SELECT outcomes('offers');
ROLLBACK;
SELECT outcomes('offers');

-- Privileges are checked on a hit, and a new body takes effect at once.
SET ROLE regress_ann;
SELECT state_of($$SELECT cache_get('offers', 3)$$);
RESET ROLE;
CREATE OR REPLACE VIEW offers AS SELECT id, -price AS price FROM prices;
SELECT outcomes('offers');

-- Short-lived entries are stored and hit.  A stalled server may need more tries.
CREATE PROCEDURE read_until_hit(INOUT seen text DEFAULT NULL) LANGUAGE plpgsql AS $$
BEGIN
	FOR try IN 1..100 LOOP
		COMMIT;
		seen := outcomes('offers');
		EXIT WHEN seen = 'hit hit hit';
	END LOOP;
END
$$;
SELECT FROM cache_create('offers', key => 'id', consistency => 'ttl', ttl => '200ms');
CALL read_until_hit();

-- They last no longer than ttl.
UPDATE prices SET price = price + 1;
SELECT FROM pg_sleep(0.21);
SELECT outcomes('offers');
CALL read_until_hit();

-- Their age counts from the start of the transaction that loaded them.
SELECT FROM cache_invalidate('offers');
BEGIN;
SELECT FROM pg_sleep(0.21);
SELECT outcomes('offers');
COMMIT;
SELECT outcomes('offers');
CALL read_until_hit();

-- With an opaque function, entries are kept per role and per vary_by setting.
CREATE FUNCTION tenant() RETURNS text STABLE LANGUAGE plpgsql
	AS $$BEGIN RETURN current_setting('app.tenant'); END$$;
CREATE FUNCTION caller() RETURNS text STABLE LANGUAGE plpgsql AS 'BEGIN RETURN current_user; END';
CREATE VIEW own_offers AS SELECT id, price, caller() FROM prices WHERE tenant = tenant();
GRANT SELECT ON own_offers TO PUBLIC;
SELECT FROM cache_create('own_offers', key => 'id', consistency => 'ttl', ttl => '1h',
	vary_by => 'app.other, app.tenant');
SET ROLE regress_ann;
SET app.tenant = 'a';
SELECT * FROM look('own_offers', 2);
SET app.tenant = 'b';
SELECT * FROM look('own_offers', 2);
SET ROLE regress_ben;
SELECT * FROM look('own_offers', 2);
SET ROLE regress_ann;
SET app.tenant = 'a';
SET app.unrelated = 'x';
SELECT * FROM look('own_offers', 2);
RESET ROLE;

-- Such a function may read any table, so any write of one's own bypasses.
CREATE TABLE counts AS SELECT 1 AS n;
CREATE FUNCTION count_of() RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN n FROM counts; END';
CREATE VIEW counted AS SELECT count_of();
SELECT FROM cache_create('counted', key => '', consistency => 'ttl', ttl => '1h', vary_by => '');
SELECT * FROM look('counted');
BEGIN;
UPDATE counts SET n = 2;
SELECT * FROM look('counted');
ROLLBACK;
SELECT * FROM look('counted');

-- A failed load is an error, not "no such key".
CREATE VIEW inverse AS SELECT 1 AS id, 10 / (n - 1) AS value FROM counts;
SELECT FROM cache_create('inverse', key => 'id', consistency => 'ttl', ttl => '1h');
SELECT state_of($$SELECT cache_get('inverse', 1)$$);
UPDATE counts SET n = 3;
SELECT * FROM look('inverse', 1);
SELECT loads, load_errors FROM cache_stats WHERE source = 'inverse'::regclass;

-- Changing the mode adds and removes the trigger.
SELECT FROM cache_create('offers', key => 'id');
TABLE triggers;
SELECT FROM cache_create('offers', key => 'id', consistency => 'ttl', ttl => '1h');
TABLE triggers;

:clean_up;
DROP ROLE regress_ann, regress_ben;
