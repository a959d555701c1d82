# Nobody queues up behind a load that fails, or whose result is not stored.

use strict;
use warnings;

use Cachethru qw(start_node sql counter lookup session wait_until wait_for_readers);
use Test::More;

my $node = start_node('unshared', 'deadlock_timeout = 1h');

# A load stays inside the source until the gate has reached its session's
# value of app.stage.  Sequences show at once, whatever the snapshot.
sql($node, <<'SQL');
CREATE UNLOGGED SEQUENCE gate MINVALUE 0;
CREATE TABLE trouble (code text);
CREATE TABLE items AS SELECT generate_series(1, 20) AS id;
CREATE FUNCTION visit(id int) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
	code text := (SELECT code FROM trouble);
BEGIN
	IF code = 'lock' THEN
		PERFORM pg_advisory_xact_lock_shared(1);
	END IF;
	WHILE pg_sequence_last_value('gate') < current_setting('app.stage', true)::int LOOP
		PERFORM pg_sleep(0.01);
	END LOOP;
	IF code <> 'lock' THEN
		RAISE 'failed in %', current_setting('app.pid') USING ERRCODE = code;
	END IF;
	RETURN id;
END
$$;
CREATE VIEW source AS SELECT id, visit(id) FROM items;
CREATE FUNCTION try(keys int[]) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	RETURN cache_get_many('source', keys);
EXCEPTION WHEN OTHERS OR query_canceled THEN
	RETURN SQLERRM;
END
$$;
SELECT cache_create('source', key => 'id', consistency => 'ttl', ttl => '1h', vary_by => '');
SQL

my @readers = map { session($node) } 1 .. 6;
my ($loader, @waiters) = @readers;
my $EXPLAIN = q{SELECT outcome FROM cache_explain('source', 1)};

$_->run('SET app.pid = ' . $_->pid) for @readers;
$loader->run('SET app.stage = 1');
$_->run('SET app.stage = 2') for @waiters;

sub open_gate {
	my ($stage) = @_;
	return sql($node, "SELECT setval('gate', $stage)");
}

sub set_trouble {
	my ($code) = @_;

	open_gate(0);
	sql($node, q{DELETE FROM trouble; SELECT cache_invalidate('source'), cache_stats_reset()});
	return $code && sql($node, "INSERT INTO trouble VALUES ('$code')");
}

sub wait_for {
	my ($loading, $waiting) = @_;
	return wait_for_readers($node, 'PgSleep', $loading, $waiting);
}

sub start_crowd {
	my ($query, $loading, $waiting) = @_;

	$loader->start($query);
	wait_for(1, 0);
	$_->start($query) for @waiters;
	return wait_for($loading, $waiting);
}

sub flies_once {
	my ($title) = @_;

	set_trouble();
	start_crowd($EXPLAIN, 1, 5);
	open_gate(2);
	return is_deeply([ map { $_->result } @readers ], [ 'miss', ('hit') x 5 ], $title);
}

# The error is caught, and the transaction goes on.  57014 is what a remote
# server's statement_timeout gives.
for my $case ([ '58000', '1' ], [ '57014', '1' ], [ '58000', '1, 2, 3' ]) {
	my ($code, $keys) = @$case;

	set_trouble($code);
	$_->run('BEGIN') for @readers;
	start_crowd("SELECT try(ARRAY[$keys])", 1, 5);
	open_gate(1);
	is($loader->result, 'failed in ' . $loader->pid, "$code for $keys: the loader fails");
	wait_for(5, 0);
	open_gate(2);
	is_deeply(
		[ map { $_->result } @waiters ],
		[ map { 'failed in ' . $_->pid } @waiters ],
		'its waiters all load at once, and each has its own error');
	$_->run('COMMIT') for @readers;
	flies_once('the next crowd shares one load');
}

set_trouble();
start_crowd('SELECT try(ARRAY[1])', 1, 5);
sql($node, 'SELECT pg_cancel_backend(' . $loader->pid . ')');
like($loader->result, qr/^canceling statement/, 'a cancel is no failure of the source');
wait_for(1, 4);
open_gate(2);
$_->result for @waiters;
is(counter($node, 'source', 'loads, hits'), '2|4', 'so only one waiter takes over');

set_trouble('lock');
start_crowd($EXPLAIN, 6, 0);
open_gate(2);
is_deeply([ map { $_->result } @readers ], [ ('bypass') x 6 ],
	'nobody waits for a load that has had a side effect');
set_trouble();
lookup($node, q{'source', 1});
flies_once('until a load has been stored again');
$_->quit for @readers;

sql($node, q{SELECT cache_create('source', key => 'id', consistency => 'ttl', ttl => '1h',
	refresh_every => '200ms', vary_by => '')});
is(sql($node, "$EXPLAIN; $EXPLAIN"), "miss\nhit", 'an entry is stored');
sql($node, q{INSERT INTO trouble VALUES ('lock')});
wait_until($node, "SELECT outcome = 'bypass' FROM cache_explain('source', 1)");
is(lookup($node, q{'source', 1}), 'bypass|{"id":1,"visit":1}',
	'and goes when its refresh has a side effect');

done_testing();
