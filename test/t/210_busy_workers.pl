# With no worker to be had, a stale_if_error reader neither queues for one nor
# loses its copy.

use strict;
use warnings;

use Cachethru qw(start_node sql sqlstate session wait_until pgbench);
use Test::More;

# A reader that queued would wait for an hour, and so time the test out.
my $node = start_node('busy', 'cachethru.stale_timeout = 1h',
	'cachethru.wait_timeout = 1h', 'max_logical_replication_workers = 0');

# A load fails or hangs as its row says.
sql($node, <<'SQL');
CREATE FUNCTION obey(command text) RETURNS text STABLE PARALLEL SAFE LANGUAGE plpgsql AS $$
BEGIN
	IF command = 'hang' THEN
		LOOP PERFORM pg_sleep(1); END LOOP;
	ELSIF command ~ '^\d' THEN
		RAISE 'the source is down' USING ERRCODE = command;
	END IF;
	RETURN command;
END
$$;
CREATE TABLE data (source text, id int, command text);
SQL
for my $name (qw(watched slow_1 slow_2 slow_3 slow_4)) {
	sql($node, <<"SQL");
INSERT INTO data SELECT '$name', generate_series(1, 4), 'old';
CREATE VIEW $name AS SELECT id, obey(command) AS value FROM data WHERE source = '$name';
SELECT cache_create('$name', key => 'id', consistency => 'ttl', ttl => '200ms',
	stale_if_error => '1h', vary_by => '');
SQL
}

sub command {
	my ($name, $command) = @_;
	return "UPDATE data SET command = '$command' WHERE source = '$name';";
}

# Leaves an expired copy of each key, whose next load obeys the command.
sub expire {
	my ($name, $command) = @_;

	sql($node, command($name, 'old') . "SELECT cache_invalidate('$name')");
	for my $id (1 .. 4) {
		wait_until($node,
			"SELECT count(*) > 0 FROM unnest(ARRAY[$id, $id]) id, cache_explain('$name', id) WHERE outcome = 'hit'");
	}
	return sql($node, command($name, $command) . 'SELECT pg_sleep(0.2)');
}

sub await_hanging_workers {
	my ($count) = @_;
	return wait_until($node, <<"SQL");
SELECT count(*) = $count FROM pg_stat_activity
WHERE backend_type = 'cachethru worker' AND wait_event = 'PgSleep'
SQL
}

# Asks for reloads that never end, without waiting for them.
sub hang {
	my ($name, $keys) = @_;

	expire($name, 'hang');
	return sql($node,
		"SET cachethru.stale_timeout = 0; SELECT cache_get('$name', id) FROM generate_series(1, $keys) id");
}

sub restart_with {
	my ($settings) = @_;

	$node->append_conf('postgresql.conf', $settings);
	return $node->restart;
}

my $READ = q{SELECT outcome, value->>'value', reason FROM cache_explain('watched', 1)};
my $reader;

sub check_reads {
	my ($title) = @_;

	$reader = session($node);
	expire('watched', 'new');
	is($reader->run($READ), 'miss|new|', "$title: a healthy source is read");
	expire('watched', '58000');
	is($reader->run("BEGIN; $READ; SELECT 1; COMMIT"),
		"stale|old|the source is down\n1", "$title: a failing one is served stale");
	sql($node, command('watched', 'new'));
	wait_until($node, q{SELECT cache_get('watched', 1)->>'value' = 'new'});
	return $reader->quit;
}

hang('slow_1', 4);
await_hanging_workers(3);
check_reads('one slow cache');

restart_with('');
hang("slow_$_", 1) for 1 .. 4;
await_hanging_workers(4);
check_reads('four slow caches');

restart_with('cachethru.max_workers = 1');
hang('slow_1', 1);
await_hanging_workers(1);
check_reads('one worker');

# The launcher takes the only process.
restart_with('max_worker_processes = 1');
check_reads('no process');

expire('watched', 'new');
is(sql($node, <<"SQL"), 'miss|new|', 'no process: also in a parallel plan');
SELECT FROM set_config((SELECT name FROM pg_settings
	WHERE name IN ('force_parallel_mode', 'debug_parallel_query')), 'on', false);
$READ
SQL

expire('watched', '58000');
is( pgbench($node, [ '--client=8', '--transactions=200' ],
		[ 1, q{SELECT 1 / count(cache_get('watched', 1 + :client_id % 4))} ]),
	'', 'no process: a crowd is served stale');

expire('watched', '57014');
is(sql($node, $READ), 'stale|old|the source is down', "no process: a remote's timeout is a failure");

expire('watched', '42501');
is(sqlstate($node, $READ), '42501', "a reader's own reload hides no privilege error");

expire('watched', 'hang');
my $TIMED_OUT = 'stale|old|the source did not answer within cachethru.stale_timeout';
is(sql($node, "SET cachethru.stale_timeout = '100ms'; BEGIN; $READ; $READ; COMMIT"),
	"$TIMED_OUT\n$TIMED_OUT", 'it gives up on a source that hangs');
is( sql($node, <<'SQL'), 'old old old old', 'for a batch too');
SET cachethru.stale_timeout = '100ms';
SELECT string_agg(value, ' ') FROM cache_get_many(NULL::watched, '{1, 2, 3, 4}'::int[])
SQL
is(sqlstate($node, "SET statement_timeout = '100ms'; $READ"),
	'57014', 'it hides no statement timeout');

$reader = session($node);
$reader->start($READ);
wait_until($node,
	q{SELECT count(pg_cancel_backend(pid)) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'});
is($reader->result, 'ERROR:  57014', 'and no cancel');
sql($node, command('watched', 'new'));
is($reader->run($READ), 'miss|new|', 'the session goes on');
$reader->quit;

done_testing();
