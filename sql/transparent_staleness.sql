-- A transparent TTL cache gives old rows to an application's reads, and to nothing else.
\getenv top PG_ABS_SRCDIR
\i :top/test/lib/transparent.sql
SET client_min_messages = warning;

CREATE TABLE prices (id int PRIMARY KEY, price int);
INSERT INTO prices VALUES (1, 10);
SELECT cache_create('prices', consistency => 'ttl', ttl => '1h', transparent => true);
CREATE FUNCTION price() RETURNS int STABLE LANGUAGE plpgsql AS
	'BEGIN RETURN (SELECT price FROM test.prices WHERE id = 1); END';
CREATE PROCEDURE get_price(OUT price int) LANGUAGE sql AS 'SELECT test.price()';
CREATE FUNCTION report() RETURNS trigger LANGUAGE plpgsql AS
	$$BEGIN RAISE WARNING '% sees %', TG_NAME, test.price(); RETURN NEW; END$$;
CREATE DOMAIN current_price int CHECK (VALUE = price());
PREPARE price AS SELECT price FROM prices WHERE id = 1;
SELECT price();
EXECUTE price;
UPDATE prices SET price = 20;

-- These have the old price.
\set old 'SELECT price FROM prices WHERE id = 1; SELECT price(); EXECUTE price; CALL get_price(NULL);'
:old
BEGIN;
INSERT INTO orders VALUES (9, 9, 9);
SELECT price();
ROLLBACK;

-- All the rest have the new one, even through the plans that are kept by now.
COPY (SELECT price FROM prices WHERE id = 1) TO STDOUT;
COPY (SELECT price()) TO STDOUT;
CREATE TABLE t1 AS SELECT price FROM prices WHERE id = 1;
CREATE TABLE t2 AS EXECUTE price;
SELECT price() INTO t3;
EXPLAIN ANALYZE CREATE TABLE t4 AS SELECT price() \g /dev/null
DO 'BEGIN CREATE TABLE t5 AS SELECT price(); END';
CREATE MATERIALIZED VIEW t6 AS SELECT price();
CREATE TABLE t7 AS SELECT 1 AS n;
ALTER TABLE t7 ADD price int DEFAULT price(), ALTER n TYPE int USING price();
SELECT * FROM t1, t2, t3, t4, t5, t6, t7;

INSERT INTO t1 VALUES (price()) RETURNING *;
UPDATE t2 SET price = price() RETURNING *;
WITH w AS (INSERT INTO t1 VALUES (price())) SELECT;
MERGE INTO t1 USING t2 ON false WHEN NOT MATCHED THEN INSERT VALUES (price());
SELECT DISTINCT price FROM t1;

CREATE TRIGGER early BEFORE INSERT ON t3 FOR EACH ROW EXECUTE FUNCTION report();
CREATE CONSTRAINT TRIGGER deferred AFTER INSERT ON t3 INITIALLY DEFERRED
	FOR EACH ROW EXECUTE FUNCTION report();
INSERT INTO t3 VALUES (1);

ALTER TABLE t2 ADD CONSTRAINT current CHECK (price = price()) NOT VALID;
ALTER TABLE t2 VALIDATE CONSTRAINT current;
ALTER TABLE t4 ALTER price TYPE current_price;

-- After commands that fail, the application has its cache again.
\set VERBOSITY sqlstate
INSERT INTO t1 VALUES (1 / (price() - 20));
CREATE TABLE t8 AS SELECT 1 / (price() - 20);
SELECT left(error_of('INSERT INTO t1 VALUES (1 / (price() - 20))'), 5), price();
:old

-- Foreign keys are checked with a SELECT, which for a partitioned table has no ONLY.
CREATE TABLE parents (id int PRIMARY KEY) PARTITION BY LIST (id);
CREATE TABLE parents_1 PARTITION OF parents FOR VALUES IN (1, 2);
CREATE TABLE children (id int) PARTITION BY LIST (id);
CREATE TABLE children_1 (id int);
INSERT INTO parents VALUES (1);
SELECT cache_create('parents', key => '', consistency => 'ttl', ttl => '1h', transparent => true);
ALTER TABLE children_1 ADD CONSTRAINT parent FOREIGN KEY (id) REFERENCES parents NOT VALID;
ALTER TABLE children ADD FOREIGN KEY (id) REFERENCES parents;
SELECT cache_create('children', key => '', consistency => 'ttl', ttl => '1h', transparent => true);
TABLE parents;
TABLE children;
UPDATE parents SET id = 2;
TABLE parents;
SET session_replication_role = replica;
INSERT INTO children_1 VALUES (1);
RESET session_replication_role;
ALTER TABLE children_1 VALIDATE CONSTRAINT parent;
ALTER TABLE children ATTACH PARTITION children_1 DEFAULT;
UPDATE children_1 SET id = 2;
ALTER TABLE children_1 VALIDATE CONSTRAINT parent;
ALTER TABLE children ATTACH PARTITION children_1 DEFAULT;
ALTER TABLE parents DETACH PARTITION parents_1;
\set VERBOSITY default

\i :top/test/lib/regress_end.sql
