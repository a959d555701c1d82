-- An entry holds a whole row, however the table keeps it.
\getenv top PG_ABS_SRCDIR
\i :top/test/lib/regress_begin.sql

-- TOAST: the entry does not point into the table.
CREATE TABLE documents (id int PRIMARY KEY, packed text, outside text);
ALTER TABLE documents ALTER outside SET STORAGE EXTERNAL;
INSERT INTO documents VALUES (1, repeat('a', 100000), repeat('b', 100000));
SELECT cache_create('documents');
PREPARE document AS
	SELECT c = d, left(c.outside, 3) FROM documents d, cache_get(NULL::documents, 1) c;
EXECUTE document;
EXECUTE document;
SELECT look('documents', '1');
SELECT hits, misses, bytes > 300000 FROM cache_stats;
UPDATE documents SET outside = repeat('c', 100000);
VACUUM documents;
EXECUTE document;
SELECT look('documents', '1');

-- A row that was returned outlives its TOAST data.
CREATE TABLE copies AS SELECT cache_get(NULL::documents, 1) AS document;
TRUNCATE documents;
SELECT (document).outside = repeat('c', 100000) FROM copies;

-- Dropped, fast-default and generated columns, with an index and without.
CREATE TABLE indexed (gone text, id int PRIMARY KEY, also_gone int, price int,
	doubled int GENERATED ALWAYS AS (price * 2) STORED);
INSERT INTO indexed VALUES ('x', 1, 0, 10);
ALTER TABLE indexed DROP gone, DROP also_gone, ADD unit text DEFAULT 'kg', ADD note text;
CREATE TABLE scanned (gone text, id int);
INSERT INTO scanned VALUES ('x', 1);
ALTER TABLE scanned DROP gone, ADD unit text DEFAULT 'kg';
SELECT cache_create('indexed'), cache_create('scanned', key => 'id');
SELECT cache_get(NULL::indexed, 1), cache_get(NULL::scanned, 1) FROM generate_series(1, 2);
SELECT look('indexed', '1'), look('scanned', '1');
UPDATE indexed SET price = 20;
SELECT look('indexed', '1');

-- A key that old rows hold only as a fast default.
SELECT cache_create('scanned', key => 'unit', bloom => false);
SELECT look('scanned', $$'kg'$$);
DELETE FROM scanned;
SELECT look('scanned', $$'kg'$$);

-- A partial index does not hold every row of a key.
CREATE TABLE tasks (owner int, done boolean);
CREATE INDEX ON tasks (owner) WHERE NOT done;
INSERT INTO tasks VALUES (1, true), (1, false);
SELECT cache_create('tasks', key => 'owner');
SELECT look('tasks', '1');

-- A row of NULLs, and one of no columns, are still rows.
CREATE TABLE blank (a int);
INSERT INTO blank VALUES (NULL);
SELECT cache_create('blank', key => '');
SELECT look('blank');
ALTER TABLE blank DROP a;
SELECT look('blank');
SELECT count(*) FROM cache_rows(NULL::blank);

\i :top/test/lib/regress_end.sql
