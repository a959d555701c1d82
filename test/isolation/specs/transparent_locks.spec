# A transparent read waits for a partition's lock before it takes its snapshot.

setup
{
	CREATE TABLE parts (id int PRIMARY KEY, price int) PARTITION BY RANGE (id);
	CREATE TABLE parts_1 PARTITION OF parts FOR VALUES FROM (0) TO (100);
	INSERT INTO parts VALUES (1, 10), (2, 20);
	SELECT FROM cache_create('parts', bloom => false, transparent => true);
}

teardown { DROP TABLE parts; }

session reader
setup
{
	DEALLOCATE ALL;
	SET plan_cache_mode = force_generic_plan;
	PREPARE price (int) AS SELECT price FROM parts WHERE id = $1;
}
step warm     { EXECUTE price(2); }
step hits     { SELECT hits FROM cache_stats WHERE source = 'parts'::regclass; }
step read     { SELECT price FROM parts WHERE id = 1; }
step read_hot { SELECT price FROM parts WHERE id = 2; }

session loader
step reload { BEGIN; TRUNCATE parts_1; INSERT INTO parts_1 VALUES (1, 11), (2, 21); }
step commit { COMMIT; }

permutation warm warm hits reload read commit
permutation warm reload read_hot commit
