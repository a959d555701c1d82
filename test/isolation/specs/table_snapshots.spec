# Lookups on a table beside concurrent writers, at each isolation level.
#
# look() shows how a lookup was answered, and fails unless the plain SELECT
# returns the same under the same snapshot.  The reader's level varies.  The
# bystander works at READ COMMITTED: it shows what the cache holds for others.

setup
{
	CREATE TABLE posts (id int PRIMARY KEY, author int, title text);
	CREATE INDEX posts_by_author ON posts (author);
	INSERT INTO posts VALUES (1, 1, 'a'), (2, 1, 'b'), (3, 2, 'c');
	SELECT cache_create('posts', key => 'author', bloom => false);

	CREATE FUNCTION look(VARIADIC authors int[]) RETURNS text
	LANGUAGE plpgsql STABLE AS $$
	DECLARE
		wanted int;
		answer record;
		cached text;
		plain text;
		report text[];
	BEGIN
		FOREACH wanted IN ARRAY authors LOOP
			SELECT * INTO answer FROM cache_explain('posts', wanted);
			SELECT string_agg(title ->> 0, '' ORDER BY title) INTO cached
			FROM jsonb_path_query(answer.value::jsonb, '$[*].title') title;
			SELECT string_agg(title, '' ORDER BY title) INTO plain
			FROM posts WHERE author = wanted;
			IF cached IS DISTINCT FROM plain THEN
				RAISE 'a % gave %, but the plain query gives %', answer.outcome, cached, plain;
			END IF;
			report := report || format('%s: %s %s', wanted, answer.outcome, coalesce(cached, '-'));
		END LOOP;
		RETURN array_to_string(report, ', ');
	END
	$$;

	-- Being volatile, this sees what its calling statement has written so far.
	CREATE FUNCTION look_now(author int) RETURNS text
	LANGUAGE plpgsql AS $$ BEGIN RETURN look(author); END $$;
}

teardown
{
	DROP TABLE posts;
	DROP FUNCTION look, look_now;
}

session reader
step read_committed  { BEGIN ISOLATION LEVEL READ COMMITTED; }
step repeatable_read { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step serializable    { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step r_look      { SELECT look(1, 2, 3); }
step r_look_late { SELECT look(1, 2, 3) FROM pg_advisory_xact_lock_shared(1); }
step r_update    { UPDATE posts SET title = 'r' WHERE id = 1; }
step r_returning { UPDATE posts SET title = 'r' WHERE id = 1 RETURNING look(1), look_now(1); }
step r_move      { UPDATE posts SET author = 3 WHERE id = 3; }
step r_savepoint { SAVEPOINT s; }
step r_undo      { ROLLBACK TO s; }
step r_release   { RELEASE s; }
step r_rollback  { ROLLBACK; }
step r_commit    { COMMIT; }

session writer
step w_begin      { BEGIN; }
step w_update     { UPDATE posts SET title = 'w' WHERE id = 1; }
step w_insert     { INSERT INTO posts VALUES (4, 3, 'w'); }
step w_move       { UPDATE posts SET author = 3 WHERE id = 3; }
step w_truncate   { TRUNCATE posts; }
step w_invalidate { DO $$ BEGIN PERFORM cache_invalidate('posts', 1); END $$; }
step w_stall_statement { DO $$ BEGIN PERFORM pg_advisory_xact_lock(1); END $$; }
# This changes nothing, but locks the index, so that a load stops half way.
step w_stall_load { ALTER INDEX posts_by_author SET TABLESPACE pg_default; }
step w_commit     { COMMIT; }
step w_rollback   { ROLLBACK; }

session other_writer
step o_begin  { BEGIN; }
step o_update { UPDATE posts SET title = 'o' WHERE id = 2; }
step o_commit { COMMIT; }

session bystander
step b_look { SELECT look(1, 2, 3); }

# A write commits in the middle of a load.
permutation w_begin w_update w_stall_load read_committed r_look w_commit b_look r_look r_commit
permutation w_begin w_update w_stall_load repeatable_read r_look w_commit b_look r_look r_commit
permutation w_begin w_update w_stall_load serializable r_look w_commit b_look r_look r_commit

# A write commits between a statement's snapshot and its lookup.
permutation w_begin w_update w_stall_statement read_committed r_look_late w_commit b_look r_commit
permutation w_begin w_update w_stall_statement repeatable_read r_look_late w_commit b_look r_commit
permutation w_begin w_update w_stall_statement serializable r_look_late w_commit b_look r_commit

# A load finishes before a write commits.
permutation w_begin w_update read_committed r_look r_look w_commit b_look r_look r_commit
permutation w_begin w_update repeatable_read r_look r_look w_commit b_look r_look r_commit
permutation w_begin w_update serializable r_look r_look w_commit b_look r_look r_commit

# Two writers of one key, of which the later commits first.
permutation w_begin w_update o_begin o_update o_commit read_committed r_look r_look w_commit b_look r_look r_commit
permutation w_begin w_update o_begin o_update o_commit repeatable_read r_look r_look w_commit b_look r_look r_commit
permutation w_begin w_update o_begin o_update o_commit serializable r_look r_look w_commit b_look r_look r_commit

# The same, but the earlier commits first.
permutation w_begin w_update o_begin o_update w_commit read_committed r_look r_look o_commit b_look r_look r_commit
permutation w_begin w_update o_begin o_update w_commit repeatable_read r_look r_look o_commit b_look r_look r_commit
permutation w_begin w_update o_begin o_update w_commit serializable r_look r_look o_commit b_look r_look r_commit

# An old snapshot neither stores an old row nor is served a new one.
permutation b_look read_committed r_look w_update r_look b_look r_look r_commit b_look
permutation b_look repeatable_read r_look w_update r_look b_look r_look r_commit b_look
permutation b_look serializable r_look w_update r_look b_look r_look r_commit b_look

# Another's write rolls back.
permutation b_look w_begin w_update read_committed r_look w_rollback r_look r_commit
permutation b_look w_begin w_update repeatable_read r_look w_rollback r_look r_commit
permutation b_look w_begin w_update serializable r_look w_rollback r_look r_commit

# The reader's own write rolls back.
permutation read_committed r_update r_look b_look r_look r_rollback r_look
permutation repeatable_read r_update r_look b_look r_look r_rollback r_look
permutation serializable r_update r_look b_look r_look r_rollback r_look

# One savepoint rolls back, and another commits.
permutation b_look read_committed r_savepoint r_update r_look r_undo r_look r_move r_release r_look r_commit b_look
permutation b_look repeatable_read r_savepoint r_update r_look r_undo r_look r_move r_release r_look r_commit b_look
permutation b_look serializable r_savepoint r_update r_look r_undo r_look r_move r_release r_look r_commit b_look

# An insert over a negative entry.
permutation b_look w_begin w_insert read_committed r_look w_commit b_look r_look r_commit
permutation b_look w_begin w_insert repeatable_read r_look w_commit b_look r_look r_commit
permutation b_look w_begin w_insert serializable r_look w_commit b_look r_look r_commit

# A row changes its key.
permutation b_look read_committed r_look w_move b_look r_look r_commit
permutation b_look repeatable_read r_look w_move b_look r_look r_commit
permutation b_look serializable r_look w_move b_look r_look r_commit

# RETURNING runs before the trigger does.
permutation b_look read_committed r_returning b_look r_commit b_look
permutation b_look repeatable_read r_returning b_look r_commit b_look
permutation b_look serializable r_returning b_look r_commit b_look

# A lookup waits for TRUNCATE, as a query does.
permutation b_look w_begin w_truncate read_committed r_look w_commit b_look r_look r_commit b_look
permutation b_look w_begin w_truncate repeatable_read r_look w_commit b_look r_look r_commit b_look
permutation b_look w_begin w_truncate serializable r_look w_commit b_look r_look r_commit b_look

# A load that began before cache_invalidate committed is not stored.
permutation w_begin w_invalidate w_stall_load read_committed r_look w_commit b_look r_commit
permutation w_begin w_invalidate w_stall_load repeatable_read r_look w_commit b_look r_commit
permutation w_begin w_invalidate w_stall_load serializable r_look w_commit b_look r_commit
