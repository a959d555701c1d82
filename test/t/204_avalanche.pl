# Entries that are loaded together expire apart, and cache_warm loads them.

use strict;
use warnings;

use Cachethru qw(sql counter session);
use Cachethru::Source;
use Test::More;

my $source = Cachethru::Source->new('avalanche', 'cachethru.max_entries = 10000');
my $node = $source->node;

sql($node, <<'SQL');
CREATE TABLE users (id int PRIMARY KEY);
INSERT INTO users SELECT generate_series(1, 30000);
SQL

# Warms 10,000 keys, and counts the loads when they are read a second later.
sub reloads {
	my ($options) = @_;

	sql($node, "SELECT cache_create('users', consistency => 'ttl', $options);
		SELECT cache_warm('users', ARRAY(SELECT generate_series(1, 10000)));
		SELECT cache_stats_reset()");
	$source->age('1s');
	sql($node, q{SELECT count(cache_get('users', n)) FROM generate_series(1, 10000) n});
	return counter($node, 'users', 'loads');
}

is(reloads(q{ttl => '100s', jitter => 0}), 0, 'with no jitter, none goes early');
my $early = reloads(q{ttl => '100s', jitter => 1});
ok($early > 40 && $early < 5000, "with jitter, they go a few at a time: $early");
is(reloads(q{ttl => '1s', jitter => 0.5}), 10_000, 'and none outlasts its ttl');

sql($node, q{SELECT cache_create('users'); SELECT cache_get('users', 30000)});
my $warmed = sql($node, q{SELECT cache_warm('users')});
is(counter($node, 'users', 'entries, evictions'),
	'10000|0', 'cache_warm fills the cache and evicts nothing');
is($warmed, 9999, 'it counts what it stored');
cmp_ok(counter($node, 'users', 'loads'), '<', 30_000, 'and stops there');
is(sql($node, q{SELECT outcome FROM cache_explain('users', 30000)}),
	'hit', 'what was there before stays');
sql($node, q{SELECT cache_drop('users')});

my $warmer = session($node);

sub start_warming {
	my ($arguments) = @_;

	$source->define(q{consistency => 'ttl', ttl => '1h'});
	$source->stall(2);
	$warmer->start("SELECT cache_warm($arguments)");
	return $source->stalled;
}

my $pid = start_warming(q{'source', ARRAY[1, 2, 3, 4]});
is(sql($node, 'TABLE cache_progress'),
	"$pid|source|warming|1|4", 'a warm-up shows its progress');
is(sql($node, 'SET ROLE pg_checkpoint; TABLE cache_progress'),
	'', 'but not to other roles');
sql($node, "SELECT pg_cancel_backend($pid)");
is($warmer->result, 'ERROR:  57014', 'it can be cancelled');
is(sql($node, 'TABLE cache_progress'), '', 'which ends its report');
$source->resume;
is($source->look(1), 'hit|old', 'what it had loaded stays');
is($source->look(2), 'miss|old', 'and the rest is left');

$pid = start_warming(q{'source'});
is(sql($node, 'SELECT pid, phase, total > 0 FROM cache_progress'),
	"$pid|warming|t", 'warming a whole source shows too');
$source->resume;
is($warmer->result, 1000, 'and loads every key');
is(sql($node, 'TABLE cache_progress'), '', 'until it ends');
sql($node, q{SELECT count(cache_get('source', id)) FROM data});
is($source->loads, 1000, 'so that readers load none');

$warmer->quit;
done_testing();
