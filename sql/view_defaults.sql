-- A call that leaves out an argument depends on what its default depends on.
\getenv root PG_ABS_SRCDIR
\i :root/test/lib/views.sql

CREATE TABLE t (id int, at timestamptz);
CREATE TABLE rates AS SELECT 1 AS rate;
INSERT INTO t VALUES (1);

CREATE FUNCTION moment(n int DEFAULT 0, at timestamptz DEFAULT now()) RETURNS timestamptz RETURN at;
SELECT try('SELECT id, moment() FROM t');
SELECT try('SELECT id, moment(n => id) FROM t');
SELECT try('SELECT id, moment(id, at) FROM t');
SELECT try('SELECT id, moment(at => at) FROM t');

CREATE FUNCTION rate() RETURNS int RETURN (SELECT rate FROM rates);
CREATE FUNCTION label(tenant text DEFAULT current_setting('app.tenant'), rate int DEFAULT rate())
	RETURNS text RETURN tenant || rate;
CREATE VIEW labels AS SELECT id, label() FROM t;
SELECT FROM cache_create('labels', key => 'id');
SELECT scopes('labels');
SET app.tenant = 'a';
SELECT * FROM look('labels', 1);
SET app.tenant = 'b';
SELECT * FROM look('labels', 1);
UPDATE rates SET rate = 2;
SELECT * FROM look('labels', 1);
SELECT * FROM look('labels', 1);

:clean_up;
