# Connections that miss the same slow key share one load.

use strict;
use warnings;

use Cachethru qw(start_node sql counter lookup session wait_until log_count);
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep);

my $CLIENTS = 64;
my $node    = start_node('flight', 'max_connections = 80');

# A load of a key logs itself, and lasts until the gate has reached that key.
# Sequences show at once, and sleeping is not a lock wait, which waiters treat
# differently.
sql($node, <<'SQL');
CREATE UNLOGGED SEQUENCE gate;
SELECT setval('gate', 1);
CREATE TABLE lockable ();
CREATE FUNCTION slow(id int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
	RAISE LOG 'loading a key';
	WHILE pg_sequence_last_value('gate') < id LOOP
		PERFORM pg_sleep(0.01);
	END LOOP;
	PERFORM FROM lockable;
	RETURN id * 10;
END
$$;
CREATE TABLE items AS SELECT generate_series(1, 20) AS id;
CREATE VIEW report AS SELECT id, slow(id) FROM items;
SELECT cache_create('report', key => 'id', trust_immutable => true);
SQL

my @clients = map { session($node) } 1 .. $CLIENTS;
my $key     = 1;
my $log_start;

sub next_key {
	sql($node, q{SELECT cache_stats_reset('report')});
	$log_start = -s $node->logfile;
	return ++$key;
}

sub open_gate { return sql($node, "SELECT setval('gate', $key)") }
sub loads     { return log_count($node, qr/LOG: +loading a key/, $log_start) }
sub row       { return qq({"id":$key,"slow":${key}0}) }

sub ask {
	my @askers = @_;
	$_->start("SELECT outcome, value FROM cache_explain('report', $key)")
	  for @askers;
	return;
}

sub wait_for {
	my ($loads, $waiters) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;

	while (loads() < $loads) {
		die "timed out waiting for $loads loads\n" if time > $deadline;
		sleep 0.02;
	}
	return wait_until($node, <<"SQL");
SELECT count(*) >= $waiters
FROM pg_stat_activity WHERE wait_event_type = 'Extension'
SQL
}

# Checks that one of them loaded the key, and that the rest got its result.
sub share_one_load {
	my ($title, @askers) = @_;
	return is_deeply([ sort map { $_->result } @askers ],
		[ ('hit|' . row()) x $#askers, 'miss|' . row() ], $title);
}

next_key();
ask(@clients);
wait_for(1, $CLIENTS - 1);
is(
	lookup($node, q{'report', 1}),
	'miss|{"id":1,"slow":10}',
	'another key loads meanwhile'
);
is(lookup($node, q{'report', 1}), 'hit|{"id":1,"slow":10}', 'and hits');
wait_until($node, <<'SQL');
SELECT max(query_start) < now() - interval '11 s'
FROM pg_stat_activity WHERE wait_event_type = 'Extension'
SQL
open_gate();
share_one_load('64 connections share a load of over 10 s', @clients);
is(loads(), 2, 'each of the two keys was loaded once');
is(counter($node, 'report', 'loads, waits'), '2|63', 'the counters agree');

for my $way (qw(cancel terminate)) {
	my ($loader, @waiters) = (session($node), @clients[ 0 .. 7 ]);

	next_key();
	ask($loader);
	wait_for(1, 0);
	ask(@waiters);
	wait_for(1, scalar @waiters);
	sql($node, "SELECT pg_${way}_backend(" . $loader->pid . ')');
	is($loader->result, 'ERROR:  57014', 'the loader gets its error')
	  if $way eq 'cancel';
	wait_for(2, $#waiters);
	open_gate();
	share_one_load("$way: the waiters get the row", @waiters);
	is(loads(), 2, "$way: only one of them took over");
	$loader->quit;
}

my ($first, $second) = @clients;

next_key();
ask($first);
wait_for(1, 0);
ask($second);
wait_for(1, 1);
sql($node, 'SELECT pg_cancel_backend(' . $second->pid . ')');
is($second->result, 'ERROR:  57014', 'a waiter can be cancelled');
$second->run(q{SET cachethru.wait_timeout = '50ms'});
ask($second);
wait_for(2, 0);
open_gate();
is($_->result, 'miss|' . row(), 'after wait_timeout, both load')
  for $first, $second;
$second->run('RESET cachethru.wait_timeout');

# No deadlock detector sees this cycle.  A waiter that stayed in it would run
# into statement_timeout before wait_timeout.
next_key();
open_gate();
$second->run(q{BEGIN; SET LOCAL statement_timeout = '100s'; LOCK lockable});
ask($first);
wait_until($node, 'SELECT count(*) = 1 FROM pg_locks WHERE NOT granted');
ask($second);
is(
	$second->result,
	'miss|' . row(),
	'a waiter whose lock blocks the loader loads for itself'
);
$second->run('COMMIT');
is($first->result, 'miss|' . row(),                 'the loader then finishes');
is(lookup($node, "'report', $key"), 'hit|' . row(), 'and the key is cached');

# Each of two loads looks up the key that the other is loading.
next_key();
sql($node, <<"SQL");
CREATE FUNCTION inner_lookup(id int) RETURNS json LANGUAGE plpgsql SET app.is_inner = on
	AS \$\$ BEGIN RETURN cache_get('crossed', id); END \$\$;
CREATE FUNCTION crossing(id int) RETURNS int LANGUAGE plpgsql AS \$\$
BEGIN
	IF current_setting('app.is_inner', true) = 'on' THEN
		RETURN id;
	END IF;
	PERFORM slow($key);
	PERFORM inner_lookup(3 - id);
	RETURN id;
END
\$\$;
CREATE VIEW crossed AS SELECT id, crossing(id) FROM items;
SELECT cache_create('crossed', key => 'id', consistency => 'ttl', ttl => '1h', vary_by => '');
SQL
$clients[ $_ - 1 ]
  ->start("SET statement_timeout = '100s'; SELECT cache_get('crossed', $_)")
  for 1, 2;
wait_for(2, 0);
open_gate();
for my $id (1, 2) {
	my $row = qq({"id":$id,"crossing":$id});
	is($clients[ $id - 1 ]->result, $row, "nested lookup $id does not hang");
	is(lookup($node, "'crossed', $id"), "hit|$row", "key $id is cached");
}

$_->quit for @clients;
done_testing();
