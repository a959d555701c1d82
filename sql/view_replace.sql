-- A cache follows changes to its view, and to the views beneath it.
\getenv root PG_ABS_SRCDIR
\i :root/test/lib/views.sql

CREATE TABLE old (id int, a int, b int);
CREATE TABLE new (id int, a int);
INSERT INTO old VALUES (1, 10, 3), (2, 20, 2), (3, 30, 1);
INSERT INTO new VALUES (1, 100), (2, 200), (3, 300);
CREATE VIEW bottom AS SELECT id, a FROM old;
CREATE VIEW middle AS SELECT * FROM bottom;
CREATE VIEW top AS SELECT * FROM middle;
SELECT FROM cache_create('top', key => 'id', jitter => 0.25);
SELECT outcomes('top');

-- A new expression, a column that was unread, and another column as the key.
CREATE OR REPLACE VIEW top AS SELECT id, a + 1 AS a FROM middle;
SELECT outcomes('top');
CREATE OR REPLACE VIEW bottom AS SELECT id, a + b AS a FROM old;
SELECT outcomes('top');
UPDATE old SET b = 4 WHERE id = 2;
SELECT outcomes('top');
CREATE OR REPLACE VIEW bottom AS SELECT b AS id, a FROM old;
SELECT outcomes('top');
UPDATE old SET a = 11 WHERE id = 1;
SELECT outcomes('top');

-- Another table, a wider scope, and a wider row.
CREATE OR REPLACE VIEW bottom AS SELECT id, a FROM new;
SELECT scopes('top'), outcomes('top');
TABLE triggers;
UPDATE new SET a = 101 WHERE id = 1;
SELECT outcomes('top');
CREATE OR REPLACE VIEW middle AS SELECT * FROM bottom ORDER BY a LIMIT 2;
SELECT scopes('top'), outcomes('top');
UPDATE new SET a = 0 WHERE id = 3;
SELECT outcomes('top');
CREATE OR REPLACE VIEW middle AS SELECT * FROM bottom;
SELECT scopes('top'), outcomes('top');
CREATE OR REPLACE VIEW top AS SELECT id, a, 'more' AS more FROM middle;
SELECT cache_get(NULL::top, 1), outcomes('top');

-- A replacement that is rolled back leaves no trace.
BEGIN;
CREATE OR REPLACE VIEW bottom AS SELECT id, a FROM old;
SELECT outcomes('top');
ROLLBACK;
SELECT scopes('top'), outcomes('top');
TABLE triggers;

-- A body that cannot be cached bypasses and says why, until it is put right.
CREATE OR REPLACE VIEW bottom AS SELECT id, a FROM new WHERE now() IS NOT NULL;
SELECT state, reason FROM cache_definitions;
UPDATE new SET a = 102 WHERE id = 1;
SELECT * FROM look('top', 1);
CREATE OR REPLACE VIEW bottom AS SELECT id, a FROM new;
SELECT state, reason, outcomes('top') FROM cache_definitions;
SELECT outcomes('top');

-- DROP and CREATE in one transaction keeps the cache and its options, and finds
-- the key by name.
BEGIN;
DROP VIEW bottom CASCADE;
CREATE VIEW top AS SELECT a, b, id FROM old;
COMMIT;
SELECT source, key, jitter, state, scopes(source), outcomes(source) FROM cache_definitions;
TABLE triggers;
UPDATE old SET b = 5 WHERE id = 3;
SELECT outcomes('top');

BEGIN;
DROP VIEW top;
CREATE VIEW top AS SELECT id, a FROM new;
ROLLBACK;
SELECT scopes('top'), outcomes('top');

BEGIN;
DROP VIEW top;
CREATE VIEW top AS SELECT id, a FROM old WHERE random() >= 0;
COMMIT;
SELECT * FROM look('top', 1);

-- Not for another owner, and not across transactions.
CREATE ROLE regress_other;
BEGIN;
DROP VIEW top;
SET LOCAL ROLE regress_other;
CREATE VIEW top AS SELECT 1 AS id;
COMMIT;
SELECT count(*) FROM cache_definitions;
SELECT FROM cache_create('top', key => 'id');
DROP VIEW top;
CREATE VIEW top AS SELECT id FROM old;
SELECT state_of($$SELECT cache_get('top', 1)$$);
TABLE triggers;
DROP ROLE regress_other;

:clean_up;
