# Exact caches on a logical subscriber notice everything that is replicated.

use strict;
use warnings;

use Cachethru       qw(sql wait_until);
use Cachethru::Shop qw(start_shop works $HEALTHY);
use Test::More;

my @settings =
  ('wal_level = logical', 'max_prepared_transactions = 2',
	'max_worker_processes = 16');
my $publisher =
  start_shop('publisher', @settings, 'logical_decoding_work_mem = 64kB');
my $subscriber = start_shop('subscriber', @settings);

my $CONTENTS = join '', map { "SELECT * FROM $_ WHERE id < 1000 ORDER BY id;" }
  qw(tags cities users orders);

sub catch_up {
	$publisher->wait_for_catchup('shop');
	return $subscriber->poll_query_until('postgres', $CONTENTS,
		sql($publisher, $CONTENTS))
	  || die "the subscriber's rows differ\n";
}

sub drops {
	my ($statements, $keys) = @_;

	sql($publisher, $statements);
	catch_up();
	return is(sql($subscriber, 'SELECT dropped()'), $keys, $statements);
}

sql($publisher, 'CREATE PUBLICATION shop FOR ALL TABLES');

# Without filters, it is certain which lookups miss.
sql($subscriber, <<'SQL');
CALL open_shop(bloom => false);
TRUNCATE tags, cities, users, orders;
SELECT health();
SQL
sql($subscriber,
		q{CREATE SUBSCRIPTION shop CONNECTION $$}
	  . $publisher->connstr('postgres')
	  . q{$$ PUBLICATION shop WITH (streaming = on, two_phase = on)});
wait_until($subscriber,
	q{SELECT subtwophasestate = 'e' FROM pg_subscription});
catch_up();
is( sql($subscriber, 'SELECT dropped()'),
	'homes 1 2, orders 1 2, spend 1 2, tags 1 2, users 1 2',
	'the initial copy');

drops(q{INSERT INTO users VALUES (3, 'Cy', 12)},       'homes 3, users 3');
drops(q{UPDATE cities SET city = 'Bern' WHERE id = 12}, 'homes 2 3');
drops('UPDATE tags SET id = 3 WHERE id = 1',            'tags 1 3');
drops('DELETE FROM orders WHERE id = 201',              'orders 1, spend 1');
drops('UPDATE orders SET id = 202, user_id = 3 WHERE id = 102',
	'orders 2 3, spend 2 3');
drops('TRUNCATE old_orders', 'orders 1 2 3, spend 1 2 3');
drops(q{BEGIN; DELETE FROM tags WHERE id = 2; PREPARE TRANSACTION 'pending'},
	'tags 2 bypass');
drops(q{COMMIT PREPARED 'pending'}, 'tags 2');

# Rows now go to the root, which routes them.
sql($publisher, 'ALTER PUBLICATION shop SET (publish_via_partition_root)');
sql($subscriber,
	'ALTER SUBSCRIPTION shop REFRESH PUBLICATION WITH (copy_data = off)');
drops('INSERT INTO orders VALUES (103, 2, 5)',     'orders 2, spend 2');
drops('UPDATE orders SET id = 203 WHERE id = 103', 'orders 2, spend 2');

# This is too large to be held back until its commit.
sql($publisher, <<'SQL');
BEGIN;
UPDATE tags SET note = 'streamed';
INSERT INTO tags SELECT '', n, 0 FROM generate_series(1000, 5000) n;
COMMIT;
SQL
catch_up();
is(sql($subscriber, 'SELECT health()'), $HEALTHY, 'a streamed transaction');
wait_until($publisher, 'SELECT stream_txns > 0 FROM pg_stat_replication_slots');

sql($subscriber, 'DROP SUBSCRIPTION shop');
works($subscriber, 'the subscriber on its own');
works($publisher,  'the publisher');

done_testing();
