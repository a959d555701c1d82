-- Partitioned tables, as sources and beneath views.
\getenv root PG_ABS_SRCDIR
\i :root/test/lib/views.sql

CREATE TABLE events (id int, region int, amount int) PARTITION BY LIST (region);
CREATE TABLE north PARTITION OF events FOR VALUES IN (1);
CREATE TABLE south PARTITION OF events FOR VALUES IN (2) PARTITION BY RANGE (id);
CREATE TABLE south_all (amount int, gone text, region int, id int);
ALTER TABLE south_all DROP gone;
ALTER TABLE south ATTACH PARTITION south_all DEFAULT;
INSERT INTO events VALUES (1, 1, 10), (2, 2, 20), (3, 2, 30);

CREATE VIEW totals AS SELECT id, sum(amount) FROM events GROUP BY id;
SELECT FROM cache_create('events', key => 'id', bloom => false);
SELECT FROM cache_create('totals', key => 'id');
SELECT FROM cache_create('south_all', key => 'id', bloom => false);
SELECT scopes('events'), scopes('totals'), scopes('south_all');
CREATE VIEW all_outcomes AS
	SELECT outcomes('events') a, outcomes('totals') b, outcomes('south_all') c;
TABLE all_outcomes;
TABLE all_outcomes;

-- Writes through the root, through a middle table, and straight to a leaf.
UPDATE events SET amount = 21 WHERE id = 2;
TABLE all_outcomes;
INSERT INTO south VALUES (1, 2, 11);
TABLE all_outcomes;
DELETE FROM south_all WHERE id = 3;
TABLE all_outcomes;
COPY events FROM stdin;
3	1	31
\.
TABLE all_outcomes;

-- A row moves to another partition.
UPDATE events SET region = 1 WHERE id = 2;
TABLE all_outcomes;

-- A write to a leaf does not lock the root, yet the transaction reads it.
BEGIN;
UPDATE south_all SET amount = 0;
TABLE all_outcomes;
ROLLBACK;
TABLE all_outcomes;

-- Partitions come and go with no manual step, also one with a cache of its own.
CREATE TABLE east PARTITION OF events FOR VALUES IN (3);
SELECT outcomes('events'), outcomes('totals');
INSERT INTO east VALUES (3, 3, 32);
SELECT outcomes('events'), outcomes('totals');

CREATE TABLE west (region int, amount int, id int);
INSERT INTO west VALUES (4, 12, 1);
SELECT FROM cache_create('west', key => 'amount', bloom => false);
ALTER TABLE events ATTACH PARTITION west FOR VALUES IN (4);
SELECT outcomes('events'), outcomes('totals'), outcomes('west');
UPDATE events SET amount = 2 WHERE region = 4;
SELECT outcomes('events'), outcomes('totals'), outcomes('west');

ALTER TABLE events DETACH PARTITION west;
SELECT outcomes('events'), outcomes('totals'), outcomes('west');
UPDATE west SET amount = 3;
SELECT outcomes('events'), outcomes('totals'), outcomes('west');

ALTER TABLE events DETACH PARTITION east CONCURRENTLY;
SELECT outcomes('events'), outcomes('totals');
TRUNCATE south_all;
TABLE all_outcomes;
DROP TABLE north;
SELECT outcomes('events'), outcomes('totals');
SELECT outcomes('events'), outcomes('totals');

-- One leaf without its trigger is enough to bypass.
ALTER TABLE south_all DISABLE TRIGGER ALL;
INSERT INTO events VALUES (1, 2, 1);
SELECT outcome, reason FROM look('totals', 1);
ALTER TABLE south_all ENABLE TRIGGER ALL;
TABLE all_outcomes;
TABLE all_outcomes;

:clean_up;
