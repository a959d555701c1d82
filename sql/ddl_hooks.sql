-- Following DDL neither loses a repair nor changes what a statement does.
\getenv top PG_ABS_SRCDIR
\i :top/test/lib/regress_begin.sql

CREATE TABLE users (id int PRIMARY KEY, name text);
INSERT INTO users VALUES (1, 'Ada');
CREATE VIEW names AS SELECT id, name FROM users;
SELECT FROM cache_create('users', bloom => false);
SELECT FROM cache_create('names', key => 'id');

-- An event trigger rolls back a subtransaction that ran a statement of its own.
CREATE FUNCTION stumble() RETURNS event_trigger LANGUAGE plpgsql AS $$
BEGIN
	NOTIFY migrations;
	RAISE division_by_zero;
EXCEPTION WHEN division_by_zero THEN
END
$$;
CREATE EVENT TRIGGER stumble ON ddl_command_end EXECUTE FUNCTION stumble();
ALTER TABLE users RENAME id TO number;
SELECT look('users', '1'), look('names', '1');
CREATE OR REPLACE VIEW names AS SELECT number + 0 AS id, name FROM users;
SELECT look('names', '1');
ALTER TABLE users ENABLE TRIGGER ALL;
SELECT look('users', '1');
DROP EVENT TRIGGER stumble;

-- A view takes over a cache again after a rollback, but not after cache_drop.
BEGIN;
DROP VIEW names;
SAVEPOINT dropped;
CREATE VIEW names AS SELECT 0 AS id;
ROLLBACK TO dropped;
CREATE VIEW draft AS SELECT number AS id, name FROM users;
ALTER VIEW draft RENAME TO names;
COMMIT;
SELECT look('names', '1');
BEGIN;
DROP VIEW names;
CREATE VIEW names AS SELECT number AS id FROM users;
SELECT FROM cache_drop('names');
ALTER VIEW names OWNER TO CURRENT_USER;
COMMIT;
SELECT source FROM cache_definitions;

-- Creating a view takes CREATE on its schema, and not USAGE.
CREATE ROLE regress_migrator;
CREATE SCHEMA closed;
GRANT CREATE ON SCHEMA closed TO regress_migrator;
SET ROLE regress_migrator;
CREATE OR REPLACE VIEW closed.v AS SELECT 1 AS id;
RESET ROLE;
GRANT SELECT, TRIGGER ON users TO regress_migrator;
SELECT FROM cache_create('closed.v', key => 'id');
SET ROLE regress_migrator;
CREATE OR REPLACE VIEW closed.v AS SELECT number AS id FROM users;
RESET ROLE;
SELECT look('closed.v', '1');

-- PostgreSQL's own first error comes first.
\set VERBOSITY sqlstate
SET default_transaction_read_only = on;
CREATE OR REPLACE VIEW elsewhere.test.v AS SELECT 1;
CREATE RULE "_RETURN" AS ON SELECT TO elsewhere.test.v DO INSTEAD SELECT 1;
ALTER TABLE elsewhere.test.t ATTACH PARTITION p DEFAULT;
CREATE TRIGGER t AFTER INSERT ON missing FOR EACH ROW EXECUTE FUNCTION cachethru.note_write();
RESET default_transaction_read_only;
\set VERBOSITY default

-- A label that a later release wrote stops no DDL.
CREATE TABLE future (id int);
CREATE FUNCTION one() RETURNS int RETURN 1;
SELECT FROM cache_create('future', key => 'id', bloom => false);
UPDATE pg_seclabel SET label = '{"format": 2}' WHERE objoid = 'future'::regclass AND objsubid = 0;
CREATE OR REPLACE FUNCTION one() RETURNS int RETURN 2 - 1;
\set VERBOSITY sqlstate
ALTER TABLE future RENAME id TO number;
\set VERBOSITY default
DROP TABLE future;

SET client_min_messages = warning;
DROP SCHEMA closed CASCADE;
DROP OWNED BY regress_migrator;
DROP ROLE regress_migrator;
\i :top/test/lib/regress_end.sql
