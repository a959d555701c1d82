-- An update drops only the entries of caches that read a changed column.
\getenv root PG_ABS_SRCDIR
\i :root/test/lib/views.sql

CREATE TABLE users (id int PRIMARY KEY, name text, team int, active bool, last_seen int,
	shout text GENERATED ALWAYS AS (upper(name)) STORED);
INSERT INTO users SELECT i, 'user' || i, 1, true, 0 FROM generate_series(1, 3) i;

CREATE VIEW profile AS SELECT id, shout FROM users WHERE active;
CREATE VIEW whole_row AS SELECT id, to_jsonb(u) FROM users u;
CREATE VIEW teams AS SELECT team, count(*) FROM users GROUP BY team;
CREATE VIEW top AS SELECT id FROM users ORDER BY name LIMIT 2;
SELECT FROM cache_create('users', bloom => false);
SELECT FROM cache_create('profile', key => 'id');
SELECT FROM cache_create('whole_row', key => 'id');
SELECT FROM cache_create('teams', key => 'team');
SELECT FROM cache_create('top', key => 'id');
CREATE VIEW all_outcomes AS
	SELECT source::text, outcomes(source) FROM cache_definitions ORDER BY 1;
TABLE triggers;
TABLE all_outcomes;

UPDATE users SET last_seen = 1 WHERE id = 1;
TABLE all_outcomes;

-- Columns that only filter, group, sort or feed a generated column are read.
UPDATE users SET active = false WHERE id = 2;
TABLE all_outcomes;
UPDATE users SET team = 3 WHERE id = 2;
TABLE all_outcomes;
UPDATE users SET name = 'zed' WHERE id = 1;
TABLE all_outcomes;

-- What counts is the change of value, not the SET list.
UPDATE users SET name = name, team = team, last_seen = 2 WHERE id = 3;
TABLE all_outcomes;
CREATE FUNCTION deactivate() RETURNS trigger LANGUAGE plpgsql
	AS 'BEGIN NEW.active := false; RETURN NEW; END';
CREATE TRIGGER zz BEFORE UPDATE ON users FOR EACH ROW EXECUTE FUNCTION deactivate();
SELECT count(outcomes) FROM all_outcomes;
UPDATE users SET last_seen = 3 WHERE id = 3;
TABLE all_outcomes;
DROP TRIGGER zz ON users;

-- The caches follow renamed columns, and a whole row gains a new one.
ALTER TABLE users RENAME active TO enabled;
ALTER TABLE users RENAME id TO user_id;
ALTER TABLE users ADD extra int;
SELECT count(outcomes) FROM all_outcomes;
UPDATE users SET enabled = true WHERE user_id = 2;
UPDATE users SET extra = 1 WHERE user_id = 3;
TABLE all_outcomes;

-- Dropping some caches leaves the others exact; the trigger goes with the last.
SELECT FROM cache_drop('users');
SELECT FROM cache_drop('top');
DROP VIEW whole_row, teams;
SELECT count(outcomes) FROM all_outcomes;
UPDATE users SET name = 'new' WHERE user_id = 2;
TABLE all_outcomes;
TABLE triggers;
DROP VIEW profile;
TABLE triggers;

:clean_up;
