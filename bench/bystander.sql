-- A table without a cache, on the servers with and without the library.

CREATE TABLE bystander AS
SELECT i AS id, md5(i::text) AS name FROM generate_series(1, 100000::bigint) i;
ALTER TABLE bystander ADD PRIMARY KEY (id);
GRANT SELECT ON bystander TO bench;
VACUUM (FREEZE, ANALYZE) bystander;
