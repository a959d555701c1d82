# CREATE OR REPLACE beneath a cached view, while other transactions are open.

setup
{
	CREATE TABLE old (id int, a int, b int);
	CREATE TABLE new (id int, a int);
	INSERT INTO old VALUES (1, 10, 2), (2, 20, 1);
	INSERT INTO new VALUES (1, 100), (2, 200);
	CREATE FUNCTION extra() RETURNS bigint RETURN 0;
	CREATE VIEW bottom AS SELECT id, a FROM old;
	CREATE VIEW top AS SELECT id, a + extra() AS a FROM bottom;
	SELECT cache_create('top', key => 'id');
}

teardown
{
	DROP TABLE old, new CASCADE;
	DROP FUNCTION IF EXISTS extra;
}

session reader
step r_begin  { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step r_look   { SELECT outcome, value, (SELECT a FROM top WHERE id = 1) AS plain
                FROM unnest(ARRAY[1, 1]) k, cache_explain('top', k); }
step r_get    { SELECT cache_get('top', 1); }
step r_commit { COMMIT; }

session writer
step w_begin  { BEGIN; }
step w_unread { UPDATE old SET b = b + 5 WHERE id = 1; }
step w_other  { UPDATE old SET a = a + 1 WHERE id = 2; }
step w_new    { UPDATE new SET a = a + 1 WHERE id = 1; }
step w_commit { COMMIT; }

session owner
setup             { SET client_min_messages = warning; }
step o_begin      { BEGIN; }
step new_column   { CREATE OR REPLACE VIEW bottom AS SELECT id, a + b AS a FROM old; }
step new_key      { CREATE OR REPLACE VIEW bottom AS SELECT b AS id, a FROM old; }
step new_table    { CREATE OR REPLACE VIEW bottom AS SELECT id, a FROM new; }
step new_function { CREATE OR REPLACE FUNCTION extra() RETURNS bigint RETURN (SELECT sum(a) FROM new); }
step recreate     { DROP VIEW top; CREATE VIEW top AS SELECT id, a FROM new; }
step o_commit     { COMMIT; }

# The write mattered to no entry, or to another key, when it was made.  So the
# change waits for the writer, and later writes are noted the new way.
permutation r_look w_begin w_unread new_column w_commit r_look w_unread r_look
permutation r_look w_begin w_other new_key w_commit r_look w_other r_look
permutation r_look w_begin w_new new_table w_commit r_look w_new r_look
permutation r_look w_begin w_new new_function r_look w_commit r_look w_new r_look
permutation r_look w_begin w_new o_begin recreate w_commit o_commit r_look w_new r_look

# A writer that starts after the change waits for it instead.
permutation r_look o_begin new_table w_begin w_new o_commit r_look w_commit r_look

# A reader that waited for the change reads the new view.  Whether it may store
# that depends on how soon it wakes.
permutation r_look o_begin new_table r_get o_commit r_get r_look

# An old snapshot reads the new view's old rows, and shares none of them.
permutation r_begin w_new new_table r_look r_commit r_look

# Replacing a function does not wait for readers.
permutation r_begin r_look new_function w_new r_look r_commit r_look
