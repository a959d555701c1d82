# A statement that waits for DDL sees the rows that the DDL leaves.  Each lookup
# gives what the plain SELECT beside it does, or else asks to be run again.

setup
{
	SET client_min_messages = warning;
	CREATE TABLE prices (id int PRIMARY KEY, price int);
	CREATE TABLE parts (id int PRIMARY KEY, price int) PARTITION BY RANGE (id);
	CREATE TABLE parts_1 PARTITION OF parts FOR VALUES FROM (0) TO (10);
	CREATE TABLE parts_2 PARTITION OF parts FOR VALUES FROM (10) TO (20);
	INSERT INTO prices VALUES (1, 10);
	INSERT INTO parts VALUES (1, 10);
	CREATE VIEW v AS SELECT id, price FROM prices;
	SELECT cache_create('prices', bloom => false), cache_create('parts', bloom => false),
		cache_create('v', key => 'id');

	CREATE FUNCTION plain(source text, OUT price text) LANGUAGE plpgsql AS
		$$BEGIN EXECUTE format('SELECT price FROM %s WHERE id = 1', source) INTO price; END$$;
	CREATE FUNCTION kept(form text) RETURNS text LANGUAGE plpgsql AS $$
	BEGIN
		CASE form
			WHEN 'table' THEN RETURN cache_get('prices', 1)->>'price';
			WHEN 'view' THEN RETURN cache_get('v', 1)->>'price';
			WHEN 'typed' THEN RETURN (cache_get(NULL::prices, 1)).price::text;
			WHEN 'partition' THEN RETURN cache_get_many('parts', ARRAY[2, 1])->1->>'price';
			WHEN 'partition twice' THEN RETURN (cache_get('parts', 1)->>'price') || (cache_get('parts', 1)->>'price');
		END CASE;
	END
	$$;
	CREATE FUNCTION computed(source text) RETURNS text LANGUAGE plpgsql
		SET plan_cache_mode = force_generic_plan AS
		$$BEGIN RETURN cache_get(source, 1)->>'price'; END$$;
	CREATE FUNCTION stable(source text) RETURNS text STABLE LANGUAGE plpgsql
		SET plan_cache_mode = force_generic_plan AS
		$$BEGIN RETURN cache_get(source, 1)->>'price'; END$$;

	CREATE FUNCTION opaque() RETURNS int STABLE LANGUAGE plpgsql AS
		$$BEGIN RETURN (SELECT price FROM prices); END$$;
	CREATE VIEW hidden AS SELECT opaque();
	SELECT FROM cache_create('hidden', key => '', consistency => 'ttl', ttl => '1h', vary_by => '');
}

teardown
{
	SET client_min_messages = warning;
	DROP TABLE IF EXISTS prices, old_prices, parts CASCADE;
	DROP FUNCTION plain, kept, computed, stable, opaque CASCADE;
}

session ddl
setup            { BEGIN; }
step refill      { TRUNCATE prices; INSERT INTO prices VALUES (1, 11); }
step rewrite     { DROP VIEW v; ALTER TABLE prices ALTER price TYPE numeric(6, 2); }
step add_column  { ALTER TABLE prices RENAME price TO cost; ALTER TABLE prices ADD price int; UPDATE prices SET price = 12; }
step swap        { ALTER TABLE prices RENAME TO old_prices;
				   CREATE TABLE prices (price text, id int PRIMARY KEY);
				   INSERT INTO prices VALUES ('thirteen', 1);
				   SELECT cache_create('prices', bloom => false); }
step new_view    { DROP VIEW v; CREATE VIEW v AS SELECT price + 4 AS price, id FROM prices; }
step redirect    { CREATE OR REPLACE VIEW v AS SELECT id - 1 AS id, price FROM prices; INSERT INTO prices VALUES (2, 15); }
step refill_part { TRUNCATE parts_1; INSERT INTO parts VALUES (1, 16); }
step new_part    { DROP TABLE parts_1;
				   CREATE TABLE parts_1 PARTITION OF parts FOR VALUES FROM (0) TO (10);
				   INSERT INTO parts VALUES (1, 17); }
step lock_only   { LOCK prices; GRANT SELECT ON prices TO PUBLIC; }
step lock_parts  { LOCK parts; }
step commit      { COMMIT; }

session plain
step p_table { SELECT plain('prices'); }
step p_view  { SELECT plain('v'); }
step p_parts { SELECT plain('parts'); }

session reader
step warm        { SELECT kept('table'), kept('view'), kept('typed'), kept('partition'),
					   kept('partition twice'), computed('prices'); }
step forget      { SELECT cache_invalidate('parts'); }
step r_table     { SELECT kept('table'); }
step r_view      { SELECT kept('view'); }
step r_typed     { SELECT kept('typed'); }
step r_parsed    { SELECT price FROM cache_rows(NULL::prices, 1); }
step r_parsed_v  { SELECT price FROM cache_rows(NULL::v, 1); }
step r_part      { SELECT kept('partition'); }
step r_part_2    { SELECT kept('partition twice'); }
step r_name      { SELECT computed('prices'); }
step r_name_v    { SELECT computed('v'); }
step r_name_part { SELECT computed('parts'); }
step r_names     { SELECT cache_get(name, 1) FROM unnest(ARRAY['prices']) name; }
step r_stable    { SELECT stable('prices') FROM generate_series(1, 3); }
step r_copy      { CREATE TEMP TABLE copied AS SELECT cache_get('prices', 1); }
step r_copied    { WITH gone AS (DELETE FROM copied RETURNING *) TABLE gone; }
step r_joined    { SELECT p.price FROM cache_rows(NULL::prices, 1) p JOIN parts USING (id); }
step r_hidden    { SELECT outcome, value FROM cache_explain('hidden'); }
step hits        { SELECT bool_and(hits > 0) FROM cache_stats WHERE source <> 'hidden'::regclass; }

# The source is in the kept plan.
permutation warm warm hits refill p_table r_table(p_table) commit
permutation warm refill p_view r_view(p_view) commit
permutation warm rewrite p_table r_typed(p_table) commit
permutation warm swap p_table r_typed(p_table) commit
permutation warm refill_part p_parts r_part_2(p_parts) commit
permutation warm refill r_copy commit r_copied

# The statement was parsed with the row type as it was before the wait.
permutation warm rewrite p_table r_parsed(p_table) commit
permutation warm swap p_table r_parsed(p_table) commit
permutation warm r_parsed_v new_view p_view r_parsed_v(p_view) commit
permutation warm swap lock_parts r_joined commit

# It is not in the plan, and the lookup takes a new snapshot.
permutation warm forget refill_part p_parts r_part(p_parts) commit
permutation warm refill p_table r_name(p_table) commit
permutation warm add_column p_table r_name(p_table) commit
permutation warm swap p_table r_name(p_table) commit
permutation warm redirect p_view r_name_v(p_view) commit
permutation warm new_part p_parts r_name_part(p_parts) commit
permutation warm refill r_stable commit

# An opaque function finds no row, as it does in plain SQL, but that is not stored.
permutation refill r_hidden commit r_hidden r_hidden

# Here it may not.  Waiting for a lock is no error by itself.
permutation warm refill r_names commit
permutation warm lock_only r_names commit
