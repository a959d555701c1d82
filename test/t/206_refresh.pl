# refresh_every: workers reload the entries in use, so that readers do not.

use strict;
use warnings;

use Cachethru qw(sql counter lookup wait_until);
use Cachethru::Source;
use Test::More;

my $source = Cachethru::Source->new('refresh', 'cachethru.max_entries = 100');
my $node = $source->node;

sub catches_up {
	my ($value, $title) = @_;

	sql($node, "UPDATE data SET value = '$value'; SELECT cache_stats_reset()");
	$source->read_until(1, "value->>'value' = '$value'");
	return is(counter($node, 'source', 'misses, waits'), '0|0', $title);
}

# Key 2 is in use throughout, and shows that the periods go by.
$source->define(q{consistency => 'ttl', ttl => '1h', refresh_every => '200ms'});
is($source->look(1), 'miss|old', 'the first reader loads');
wait_until($node, 'SELECT loads >= 6 FROM cache_stats');
$source->read_until(2, '(SELECT loads > 12 FROM cache_stats)');
is($source->loads(1), 6, 'a key that nobody reads is refreshed five times');
is($source->look(1), 'hit|old', 'and stays');
catches_up('wanted', 'and again once it is read, with no reader loading');

$source->stall(1);
$source->look(1);
my $worker = $source->stalled;
my $loads = $source->loads;
$source->age('1s');
is($source->crowd('source', 1, '--transactions=5'),
	'', 'a crowd is answered while a load outlasts five periods');
is($source->loads, $loads, 'and no other load starts');

sql($node, "SELECT pg_terminate_backend($worker, 60000)");
isnt($source->stalled, $worker, 'a terminated worker is replaced');
$source->resume;
catches_up('newer', 'and readers do not notice');

sql($node, q{SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
	WHERE backend_type = 'cachethru launcher'});
catches_up('newest', 'nor when the launcher is terminated');

$source->fail_with('58000');
$source->read_until(1, '(SELECT load_errors >= 3 FROM cache_stats)');
is($source->look(1), 'hit|newest', 'a failed refresh leaves the entry');
$source->fail_with();
catches_up('mended', 'and refreshing goes on');
sql($node, q{SELECT cache_drop('source')});

# With this period, no refresh can make up for an eviction.
sql($node, 'CREATE DATABASE other');
sql($node, <<'SQL', 'other');
CREATE EXTENSION cachethru;
CREATE VIEW answer AS SELECT 42 AS n;
SELECT cache_create('answer', key => '', consistency => 'ttl', refresh_every => '1h');
SQL

sub is_loaded {
	my ($title, $count) = @_;

	wait_until($node, "SELECT loads = $count FROM cache_stats", 'other');
	return is(lookup($node, q{'answer'}, 'other'), 'hit|{"n":42}', $title);
}

is_loaded('a keyless cache is loaded from its creation, in any database', 1);
$node->restart;
is_loaded('and after a restart', 1);
sql($node, q{SELECT cache_create('data');
	SELECT count(cache_get('data', id)) FROM generate_series(1, 10) round, data
	WHERE id <= 200 + round});
cmp_ok(counter($node, 'data', 'evictions'), '>', 500, 'others are evicted');
is_loaded('but it is not', 1);
sql($node, q{SELECT cache_invalidate('answer')}, 'other');
is_loaded('an invalidation has it loaded again', 2);

sql($node, <<'SQL', 'other');
CREATE VIEW endless AS SELECT pg_sleep(3600)::text AS nap;
SELECT cache_create('endless', key => '', consistency => 'ttl', refresh_every => '1h',
	vary_by => '');
SQL

sub await_endless_load {
	my ($database) = @_;
	return wait_until($node, "SELECT count(*) = 1 FROM pg_stat_activity
		WHERE datname = '$database' AND wait_event = 'PgSleep'");
}

for my $mode (qw(smart fast)) {
	await_endless_load('other');
	ok($node->stop($mode), "a load does not hold up a $mode shutdown");
	$node->start;
}
await_endless_load('other');
is($node->psql('postgres', 'CREATE DATABASE copy TEMPLATE other'),
	0, 'nor a copy of its database');
await_endless_load('other');
is($node->psql('postgres', 'DROP DATABASE other'), 0, 'nor DROP DATABASE');

done_testing();
