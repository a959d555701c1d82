-- Neither an object's name nor the caller's search_path changes what runs.
\getenv top PG_ABS_SRCDIR
\i :top/test/lib/regress_begin.sql
\i :top/test/lib/shop.sql
SET search_path = test, shop, public;
SET client_min_messages = warning;

-- Gives the name to a schema, a table, its key, a join column, and a view and
-- its key: before their caches are defined, or by renaming afterwards.
CREATE PROCEDURE call_it(name text, INOUT result text DEFAULT NULL) LANGUAGE plpgsql AS $$
DECLARE
	renamed text;
BEGIN
	CALL open_shop();
	EXECUTE format($q$
		ALTER TABLE users RENAME city_id TO %1$I;
		ALTER TABLE orders RENAME user_id TO %1$I;
		ALTER VIEW homes RENAME id TO %1$I;
		ALTER VIEW homes RENAME TO %1$I$q$, name);
	COMMIT;
	CALL exercise(renamed);
	EXECUTE format($q$
		CREATE SCHEMA %1$I;
		CREATE TABLE %1$I.%1$I AS SELECT id AS %1$I FROM users;
		CREATE VIEW %1$I.counts AS SELECT %1$I, count(*) FROM %1$I.%1$I GROUP BY 1;
		SELECT cache_create(%3$L, key => %2$L, bloom => false),
			cache_create(%4$L, key => %2$L), cache_warm(%4$L)$q$,
		name, quote_ident(name), format('%I.%1$I', name), format('%I.counts', name));
	COMMIT;
	CALL exercise(result);
	EXECUTE format('DROP SCHEMA %I CASCADE', name);
	result := renamed || ', ' || result;
END
$$;
CALL call_it('Users');
CALL call_it('select');
CALL call_it('a, b');
CALL call_it('"; DELETE FROM tags; --');
CALL call_it($$it's \ %s $1$$);
CALL call_it(E' two\nlines\t');
CALL call_it('(a.b)={"c":1}');
CALL call_it('42');
CALL call_it(repeat('表', 21));

-- Lookalikes of what a load might use, ahead of pg_catalog.
CALL open_shop();
CREATE SCHEMA decoys;
CREATE FUNCTION decoys.wrong(int, int) RETURNS bool LANGUAGE plpgsql AS
	$$ BEGIN RAISE 'a decoy ran'; END $$;
CREATE OPERATOR decoys.= (LEFTARG = int, RIGHTARG = int, FUNCTION = decoys.wrong);
CREATE FUNCTION decoys.unnest(int[]) RETURNS SETOF int LANGUAGE sql AS 'SELECT 2';
CREATE FUNCTION decoys.to_json(orders) RETURNS json RETURN '"decoy"'::json;
CREATE FUNCTION decoys.to_json(spend) RETURNS json RETURN '"decoy"'::json;
CREATE DOMAIN decoys.int4 AS text;
CREATE TABLE decoys.orders (user_id int, total int);
CREATE TEMPORARY TABLE spend (user_id int, sum int);
CREATE TEMPORARY TABLE cities (id int, city text);

SET search_path = pg_temp, decoys, pg_catalog;
SELECT public.cache_create('shop.spend', key => 'user_id'), public.cache_warm('shop.homes');
SELECT public.cache_get('shop.orders', 2), public.cache_get(NULL::shop.spend, 1);
SELECT public.cache_get_many('shop.spend', '{2, 3}'), public.cache_get('shop.homes', 1);
SELECT count(*) FROM public.cache_verify('shop.spend');
DELETE FROM shop.new_orders;
SELECT outcome, value FROM unnest('{1, 1, 2}'::text[]) key, public.cache_explain('shop.spend', key);
SET search_path = '';
SELECT outcome, value FROM public.cache_explain('shop.spend', 1);

SET search_path = test, shop, public;
DISCARD TEMP;
SELECT health();
DROP SCHEMA decoys, shop CASCADE;
\i :top/test/lib/regress_end.sql
