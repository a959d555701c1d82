-- No mode caches a side effect, or what belongs to one session.
\getenv root PG_ABS_SRCDIR
\i :root/test/lib/views.sql

CREATE TABLE t (id int);
CREATE SEQUENCE tickets;
CREATE FUNCTION next_ticket() RETURNS bigint STABLE LANGUAGE sql AS $$SELECT nextval('tickets')$$;
CREATE FUNCTION nested() RETURNS bigint IMMUTABLE RETURN next_ticket();
CREATE FUNCTION by_default(bigint = nextval('tickets')) RETURNS bigint RETURN $1;
CREATE FUNCTION renamed(regclass) RETURNS bigint LANGUAGE internal AS 'nextval_oid';
CREATE FUNCTION add_ticket(bigint, int) RETURNS bigint RETURN nested();
CREATE AGGREGATE ticket_of(int) (sfunc = add_ticket, stype = bigint);
CREATE FUNCTION inserts() RETURNS int BEGIN ATOMIC INSERT INTO t VALUES (1) RETURNING id; END;
CREATE FUNCTION in_cte() RETURNS int LANGUAGE sql AS
	'WITH gone AS (DELETE FROM t RETURNING id) SELECT min(id) FROM gone';
CREATE FUNCTION locks_row() RETURNS int LANGUAGE sql AS
	'SELECT (SELECT id FROM t FOR KEY SHARE)';
CREATE FUNCTION notifies() RETURNS int LANGUAGE sql AS 'NOTIFY channel; SELECT 1';
CREATE FUNCTION shows() RETURNS int LANGUAGE sql AS 'SHOW work_mem; SELECT 1';
CREATE FUNCTION shows_and_locks() RETURNS int LANGUAGE sql AS 'SHOW work_mem; LOCK t; SELECT 1';
CREATE DOMAIN announced AS int CHECK (pg_try_advisory_xact_lock(VALUE));

\set ttl '$$consistency => ''ttl'', ttl => ''1h'', vary_by => ''''$$'
SELECT call, left(try('SELECT 1, ' || call || '::text'), 5),
	try('SELECT 1, ' || call || '::text', :ttl)
FROM unnest(ARRAY[
	$$nextval('tickets')$$, $$setval('tickets', 1)$$, 'pg_advisory_lock(1)',
	'pg_advisory_unlock_all()', $$pg_notify('a', 'b')$$,
	$$set_config('app.a', 'b', true)$$, 'setseed(0)', 'lo_create(0)',
	'txid_current()', 'pg_current_xact_id()', 'pg_stat_reset()',
	'nested()', 'by_default()', $$renamed('tickets')$$, 'ticket_of(1)',
	'1::announced', 'inserts()', 'in_cte()', 'locks_row()', 'notifies()',
	'shows_and_locks()', '(SELECT id FROM t FOR UPDATE)',
	$$currval('tickets')$$, 'lastval()', 'pg_backend_pid()',
	'inet_client_addr()', 'current_query()',
	'txid_current_if_assigned()',
	-- These only read, so TTL mode takes them.
	'shows()', 'clock_timestamp()', 'random()', 'pg_sleep(0)',
	$$pg_relation_size('t')$$, 'lo_get(1)']) call;

CREATE VIEW ticket AS SELECT nextval('tickets');
SELECT cache_create('ticket', key => '', consistency => 'ttl', ttl => '1h');

-- A source that gains one is no longer served from the cache.
CREATE FUNCTION number() RETURNS bigint RETURN 0;
CREATE VIEW numbered AS SELECT number();
SELECT cache_create('numbered', key => '', consistency => 'ttl', ttl => '1h');
SELECT outcome, value FROM cache_explain('numbered');
SELECT outcome, value FROM cache_explain('numbered');
SET client_min_messages = error;
CREATE OR REPLACE FUNCTION number() RETURNS bigint RETURN nextval('tickets');
SELECT outcome, value FROM cache_explain('numbered');
SELECT outcome, value FROM cache_explain('numbered');

-- Sessions share what information_schema shows, until one has temporary tables.
CREATE VIEW scratch_tables AS
	SELECT count(*) FROM information_schema.tables WHERE table_name = 'scratch';
SELECT cache_create('scratch_tables', key => '', consistency => 'ttl', ttl => '1h');
\set read 'SELECT outcome, value FROM cache_explain(''scratch_tables'')'
:read;
CREATE TEMP TABLE scratch ();
:read;
:read;
\c
SET search_path = test, public;
:read;

-- What a function sends depends on the client's encoding.
CREATE VIEW sent AS SELECT textsend(chr(233));
SELECT cache_create('sent', key => '', consistency => 'ttl', ttl => '1h');
SET client_encoding = 'UTF8';
SELECT outcome, value FROM cache_explain('sent');
SELECT outcome, value FROM cache_explain('sent');
SET client_encoding = 'LATIN1';
SELECT outcome, value FROM cache_explain('sent');
RESET client_encoding;

:clean_up;
