# On a standby, TTL caches work and exact ones bypass, until it is promoted.

use strict;
use warnings;

use Cachethru       qw(sql sqlstate counter session wait_until);
use Cachethru::Shop qw(start_shop works $HEALTHY);
use PostgreSQL::Test::Cluster;
use Test::More;

my $primary = start_shop('primary', 'max_prepared_transactions = 2');
my $standby = PostgreSQL::Test::Cluster->new('standby');

$primary->backup('backup');
$standby->init_from_backup($primary, 'backup', has_streaming => 1);
$standby->start;

sub replay {
	my ($statements) = @_;

	sql($primary, $statements);
	return $primary->wait_for_catchup($standby, 'replay',
		$primary->lsn('write'));
}

my $reader = session($standby);
my $BYPASS = qr/\A(?:\w+: bypass: .*standby\n?){5}\z/;

like($reader->run('SELECT health()'),
	$BYPASS, 'the five exact caches bypass, and say why');
replay('UPDATE orders SET total = total + 1; DELETE FROM tags WHERE id = 2');
like($reader->run('SELECT health()'), $BYPASS, 'so they see replayed writes');
is( sql($standby, 'SELECT state, count(*) FROM cache_definitions GROUP BY 1 ORDER BY 1'),
	"active|1\nbypassed|5",
	'cache_definitions agrees');

# A TTL cache that is defined while the standby runs.  After each change, two
# lookups in a connection that has read the old entry.
my $TTL = q{consistency => 'ttl', ttl => '1h'};
for my $case (
	[   "CREATE TABLE rates AS SELECT 1 AS id, 10 AS rate;
		SELECT cache_create('rates', key => 'id', $TTL)",
		'miss', '(1,10)'
	],
	[ 'UPDATE rates SET rate = 2',                   'hit',  '(1,10)' ],
	[ 'ALTER TABLE rates ALTER rate TYPE numeric(3, 1)', 'miss', '(1,2.0)' ],
	[ q{ALTER TABLE rates ADD unit text DEFAULT 'kg'},   'miss', '(1,2.0,kg)' ],
	[ "SELECT cache_create('rates', key => 'rate', $TTL)", 'miss', '' ])
{
	my ($change, $outcome, $row) = @$case;
	my $hit = $row ? 'hit' : 'negative_hit';

	replay($change);
	is( $reader->run(
			q{SELECT outcome FROM cache_explain('rates', 1);} x 2
			  . 'SELECT cache_get(NULL::rates, 1)'),
		"$outcome\n$hit\n$row",
		$change =~ s/\s+/ /gr);
}

replay('CREATE ROLE guest; GRANT SELECT ON rates TO guest');
my $as_guest =
  q{SET ROLE guest; SELECT outcome FROM cache_explain('rates', 1); RESET ROLE};
is($reader->run($as_guest), 'negative_hit', 'a replayed GRANT');
replay('REVOKE SELECT ON rates FROM guest');
is($reader->run($as_guest), 'ERROR:  42501', 'a replayed REVOKE');

replay(q{SELECT cache_create('rates', key => 'id', consistency => 'ttl', ttl => '0.5s')});
for my $unit (qw(lb oz)) {
	replay("UPDATE rates SET unit = '$unit'");
	wait_until($standby, "SELECT bool_or(outcome = 'hit' AND value ->> 'unit' = '$unit')
		FROM unnest('{1, 1}'::int[]) id, cache_explain('rates', id)");
}
pass('a replayed write shows once the entry expires');

# These entries outlive the test, so only a worker can bring the new row.
replay("SELECT cache_create('rates', key => 'id', $TTL, refresh_every => '0.5s')");
my $misses = counter($standby, 'rates', 'misses');
my $look = q{SELECT outcome, value ->> 'unit' FROM cache_explain('rates', 1);};
is(sql($standby, $look x 2), "miss|oz\nhit|oz", 'a cache with refresh_every');
replay(q{UPDATE rates SET unit = 'g'});
ok($standby->poll_query_until('postgres', $look, 'hit|g'),
	"is refreshed by the standby's own worker");
is(counter($standby, 'rates', 'misses') - $misses, 1, 'with no further miss');

replay("CREATE UNLOGGED TABLE scratch (id int PRIMARY KEY); SELECT cache_create('scratch');
	CREATE UNLOGGED TABLE drafts (id int PRIMARY KEY); SELECT cache_create('drafts', $TTL)");
is($reader->run($_), 'ERROR:  0A000', "an unlogged table: $_")
  for 'TABLE scratch', q{SELECT cache_get('scratch', 1)}, q{SELECT cache_get('drafts', 1)},
  q{SELECT cache_get_many('drafts', ARRAY[1, 2])}, q{SELECT cache_warm('drafts', ARRAY[1])};
is($reader->run('SELECT count(*) > 0 FROM cache_dependencies'),
	't', 'the monitoring views pass over it');
replay('DROP TABLE scratch, drafts');

replay(q{SELECT cache_drop('rates')});
is($reader->run(q{SELECT cache_get('rates', 1)}),
	'ERROR:  42704', 'a replayed cache_drop');
is(sqlstate($standby, "SELECT $_('users')"), '25006', "$_ is refused")
  for qw(cache_create cache_drop cache_invalidate);

# Promotion, with a snapshot and a prepared transaction from before it.
my $old = session($standby);
$old->run('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT health()');
replay(q{BEGIN; DELETE FROM orders WHERE id = 101; PREPARE TRANSACTION 'pending';
	UPDATE users SET name = 'new'});
$standby->promote;
like($reader->run('SELECT health()'),
	qr/^spend: bypass: .*pg_prepared_xacts/m,
	'an inherited prepared transaction holds the caches off');
is($reader->run(q{COMMIT PREPARED 'pending'; SELECT health()}),
	$HEALTHY, 'then they work, in a connection from before the promotion');
like($old->run('SELECT health()'),
	qr/^users: bypass/m, 'a snapshot from before it gets no newer row');
is($old->run('COMMIT; SELECT health()'), $HEALTHY, 'and has stored no older one');
works($standby, 'the new primary');
wait_until($standby,
	q{SELECT outcome = 'bloom_reject' FROM cache_explain('users', (random() * 1e9)::int)});
pass('it builds its filters');

$_->quit for $reader, $old;
done_testing();
