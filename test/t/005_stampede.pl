# Connections that miss on one key load it once, and wait only so long.

use strict;
use warnings;

use Cachethru qw(start_node sql counter session wait_until wait_for_readers pgbench);
use Test::More;

my $node = start_node('stampede', 'deadlock_timeout = 1h');

sql($node, <<'SQL');
CREATE TABLE events AS SELECT generate_series(1, 500000) AS id;
CREATE TABLE users (id int PRIMARY KEY, name text);
INSERT INTO users VALUES (1, 'Ada'), (2, 'Bea');
SELECT cache_create('events', key => 'id', bloom => false);
SELECT cache_create('users', bloom => false);
SQL

# With no index, each load scans the table.
is( pgbench(
		$node,
		[ '--client=16', '--transactions=1' ],
		[   1,
			q{SELECT 1 / count(*) FROM cache_rows(NULL::events, 7);
			SELECT 1 / (cache_get('events', 0) IS NULL)::int;}
		]),
	'',
	'a crowd gets its answers');
is(counter($node, 'events', 'loads, hits, negative_hits'),
	'2|15|15', 'from one load of the row, and one of the absent key');

my $gate = session($node);
my @readers = map { session($node) } 1 .. 4;
my $ada = '{"id":1,"name":"Ada"}';

# Empties the cache and locks the index, so that every load stalls.
sub close_gate {
	my ($settings) = @_;

	sql($node, q{SELECT cache_invalidate('users'), cache_stats_reset()});
	$_->run('RESET ALL; ' . ($settings // '')) for @readers;
	return $gate->run('BEGIN; ALTER INDEX users_pkey SET TABLESPACE pg_default');
}

sub start_reading {
	my (@sessions) = @_;
	$_->start(q{SELECT cache_get('users', 1)}) for @sessions;
	return;
}

# Returns once that many connections are loading, and that many waiting.
sub wait_for {
	my ($loading, $waiting) = @_;
	return wait_for_readers($node, 'relation', $loading, $waiting);
}

sub open_gate {
	my ($title, $counts, @sessions) = @_;

	$gate->run('COMMIT');
	is_deeply([ map { $_->result } @sessions ], [ ($ada) x @sessions ], $title);
	return is(counter($node, 'users', 'loads, load_errors, hits'),
		$counts, "$title: loads, errors and hits");
}

my ($first, @others) = @readers;

sub start_crowd {
	start_reading($first);
	wait_for(1, 0);
	start_reading(@others);
	return wait_for(1, 3);
}

sub cancel {
	my ($session) = @_;
	sql($node, 'SELECT pg_cancel_backend(' . $session->pid . ')');
	return is($session->result, 'ERROR:  57014', 'a cancel gets through');
}

close_gate();
start_crowd();
is(sql($node, q{SELECT pid FROM pg_locks WHERE locktype = 'advisory'}),
	$first->pid, 'the loader holds an advisory lock');
open_gate('one loads for all', '1|0|3', @readers);
is(counter($node, 'users', 'waits'), 3, 'the others are counted as waiting');

close_gate();
start_crowd();
cancel($first);
wait_for(1, 2);
open_gate('one waiter takes over from a failed loader', '2|1|2', @others);

close_gate();
start_crowd();
cancel($others[0]);
open_gate('a waiter leaves', '1|0|2', $first, @others[ 1, 2 ]);

# With the first load stalled, the waiters give up and reach the gate too.
# Returns how many milliseconds the last of them took.
sub give_up {
	my ($setting) = @_;

	close_gate("SET $setting");
	start_reading(@readers);
	wait_for(4, 0);
	wait_until($node, 'SELECT count(waitstart) = 4 FROM pg_locks');
	my $waited = sql($node, <<'SQL');
SELECT 1000 * extract(epoch FROM max(waitstart) - min(query_start))
FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE NOT granted
SQL
	open_gate("waiting ends with $setting", '4|0|0', @readers);
	return $waited;
}

cmp_ok(give_up(q{cachethru.wait_timeout = '200ms'}),
	'>=', 3 * 200, 'each timeout lets only one waiter through');
give_up('cachethru.wait_timeout = 0');
give_up(q{deadlock_timeout = '50ms'});

is( $first->run(
		q{BEGIN; SELECT count(cache_get('users', n)) FROM generate_series(1, 1000) n;
		SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'; COMMIT}),
	"2\n0",
	'no lock outlasts its load');

$_->quit for $gate, @readers;
done_testing();
