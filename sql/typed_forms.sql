-- A kept statement that names its source by row type follows DDL as a plain one does.
\getenv top PG_ABS_SRCDIR
\i :top/test/lib/regress_begin.sql

-- A new temporary schema would make the transaction that creates it bypass.
CREATE TEMP TABLE first ();
DROP TABLE first;

CREATE TABLE prices (id int PRIMARY KEY, price int);
INSERT INTO prices VALUES (1, 10);
SELECT cache_create('prices', bloom => false);
PREPARE plain AS SELECT price::text FROM prices WHERE id = 1;
PREPARE one AS SELECT (Cache_Get(NULL::prices, 1)).price::text;
PREPARE rows (int) AS SELECT price::text FROM cache_rows(key => $1, source => NULL::prices);
PREPARE many AS SELECT (SELECT price::text FROM cache_get_many(NULL::prices, ARRAY[1, 2]));
CREATE FUNCTION in_plpgsql() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	CREATE TEMP TABLE copied AS SELECT price FROM cache_rows(NULL::prices, 1);
	RETURN (cache_get(NULL::prices, 1)).price || ' ' || (SELECT price FROM copied);
END
$$;
CREATE PROCEDURE show(price text) LANGUAGE plpgsql AS $$BEGIN RAISE NOTICE '%', price; END$$;
CREATE PROCEDURE in_call() LANGUAGE plpgsql AS $$BEGIN CALL show((cache_get(NULL::prices, 1)).price::text); END$$;
\set read 'CALL in_call(); EXECUTE plain; EXECUTE one; EXECUTE rows(1); EXECUTE many; SELECT in_plpgsql(); DROP TABLE copied'
\set hits 'SELECT hits FROM cache_stats WHERE source = ''prices''::regclass'
:read;
:hits;

ALTER TABLE prices ALTER price TYPE numeric(12, 2);
:read;
:hits;

CREATE TABLE new_prices (note text, price text, id int PRIMARY KEY);
INSERT INTO new_prices VALUES ('', 'ninety-nine', 1);
SELECT cache_create('new_prices', bloom => false);
ALTER TABLE prices RENAME TO old_prices;
ALTER TABLE new_prices RENAME TO prices;
:read;
:hits;

DROP TABLE prices;
CREATE VIEW prices AS SELECT id, price + 1 AS price FROM old_prices;
SELECT cache_create('prices', key => 'id');
:read;
BEGIN;
DROP VIEW prices;
CREATE VIEW prices AS SELECT price + 2 AS price, id FROM old_prices;
COMMIT;
:read;
:hits;

-- A view stores no trace of that: its owner needs no privilege on the source.
CREATE ROLE regress_author;
SET ROLE regress_author;
/* a comment */ create VIEW through AS SELECT price FROM cache_rows(NULL::prices, 1);
RESET ROLE;
TABLE through;
SELECT pg_get_viewdef('through') ~ 'cachethru';

-- The source is in the statement's plan, so it is checked and locked with no call.
SET ROLE regress_author;
SELECT error_of($$SELECT cache_get('prices', g) FROM generate_series(1, 0) g$$);
RESET ROLE;
PREPARE never AS SELECT cache_get('prices', g) FROM generate_series(1, 0) g;
EXECUTE never;
BEGIN;
EXECUTE never;
SELECT relation::regclass::text FROM pg_locks
WHERE pid = pg_backend_pid() AND relation::regclass::text ~ 'prices$' ORDER BY 1;
COMMIT;

\i :top/test/lib/regress_end.sql
DROP ROLE regress_author;
